"""Grades a run, from the store or from an export. Neither needs a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sop_grader.grades import RunGrade
from sop_grader.keyring import Keyring
from sop_grader.marking import Mark, Marker
from sop_grader.outcomes import SopOutcomes
from sop_grader.recordings import ExportedRun, Recording, StoredRun
from sop_grader.scores import score_run, score_sop
from sop_grader.tally import Tally
from sop_grader.tracefile import TraceFile, open_traces
from sop_mcp.records import Plan
from sop_mcp.store import Store

__all__ = ["Graded", "assess_export", "assess_stored", "grade_run", "grade_traces"]


@dataclass(frozen=True)
class Graded:
    """A grade with all that lies behind it. A scores-only export has no marks, markers or recording."""

    grade: RunGrade
    outcomes: Mapping[str, SopOutcomes]
    marks: Sequence[Mark] = ()
    markers: Mapping[str, Marker] = field(default_factory=dict)
    recording: Recording | None = None


def grade_run(store: Store, run: str, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade a run in the store. With `bundles`, their labels replace the recorded ones."""
    return assess_stored(store, run, Keyring(bundles)).grade


def grade_traces(path: str | Path, run: str | None = None, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade an exported file. It needs its key, or its bundles unless they are built in."""
    with open_traces(path) as traces:
        return assess_export(traces, run, Keyring(bundles)).grade


def assess(recording: Recording, marker_for: Callable[[Plan], Marker], notes: Sequence[str] = ()) -> Graded:
    markers = {plan.sop: marker_for(plan) for plan in recording.plans}
    tallies = {sop: Tally(marker) for sop, marker in markers.items()}
    marks = [tallies[episode.sop].add(episode) for episode in recording.episodes()]
    outcomes, grades, all_notes = {}, {}, list(notes)
    for sop, tally in tallies.items():
        outcomes[sop], grades[sop], sop_notes = tally.finish()
        all_notes += sop_notes
    return Graded(score_run(outcomes, grades, all_notes), outcomes, marks, markers, recording)


def find_marker(recording: Recording, plan: Plan, keyring: Keyring) -> Marker:
    return Marker(plan, keyring.key(plan, recording.key(plan)))


def assess_stored(store: Store, run: str, keyring: Keyring | None = None) -> Graded:
    """Like `grade_run`, with what comparisons and reports need."""
    recording = StoredRun(store, run)
    return assess(recording, partial(find_marker, recording, keyring=keyring or Keyring()))


def assess_export(traces: TraceFile, run: str | None = None, keyring: Keyring | None = None) -> Graded:
    """Like `grade_traces`. Reports read the file again, so make them while it is open."""
    run = traces.choose_run(run)
    recording = ExportedRun(traces, run)
    if recording.plans:
        return assess(recording, partial(find_marker, recording, keyring=keyring or Keyring()), traces.notes)
    outcomes = {sop: one for (name, sop), one in traces.scores.items() if name == run}
    grades = {sop: score_sop(one) for sop, one in outcomes.items()}
    return Graded(score_run(outcomes, grades, traces.notes), outcomes)
