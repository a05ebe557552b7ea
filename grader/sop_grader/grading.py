"""Grades a run, from the store or from an export. Neither needs a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sop_grader.answer_key.resolve import KeyResolver
from sop_grader.episode.verdict import EpisodeGrader, Mark
from sop_grader.exports.reader import TraceFile, open_traces
from sop_grader.metrics.aggregate import SopAggregator
from sop_grader.metrics.outcomes import SopOutcomes
from sop_grader.metrics.rates import score_run, score_sop
from sop_grader.models import RunGrade
from sop_grader.run_source import ExportedRun, Recording, StoredRun
from sop_mcp.records import Plan
from sop_mcp.store import Store

__all__ = ["Graded", "assess_export", "assess_stored", "grade_run", "grade_traces"]


@dataclass(frozen=True)
class Graded:
    """A grade with all that lies behind it. A scores-only export has no marks, graders or recording."""

    grade: RunGrade
    outcomes: Mapping[str, SopOutcomes]
    marks: Sequence[Mark] = ()
    graders: Mapping[str, EpisodeGrader] = field(default_factory=dict)
    recording: Recording | None = None


def grade_run(store: Store, run: str, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade a run in the store. With `bundles`, their labels replace the recorded ones."""
    return assess_stored(store, run, KeyResolver(bundles)).grade


def grade_traces(path: str | Path, run: str | None = None, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade an exported file. It needs its key, or its bundles unless they are built in."""
    with open_traces(path) as traces:
        return assess_export(traces, run, KeyResolver(bundles)).grade


def assess(
    recording: Recording, grader_for: Callable[[Plan], EpisodeGrader], notes: Sequence[str] = ()
) -> Graded:
    graders = {plan.sop: grader_for(plan) for plan in recording.plans}
    aggregators = {sop: SopAggregator(grader) for sop, grader in graders.items()}
    marks = [aggregators[episode.sop].add(episode) for episode in recording.episodes()]
    outcomes, grades, all_notes = {}, {}, list(notes)
    for sop, aggregator in aggregators.items():
        outcomes[sop], grades[sop], sop_notes = aggregator.finish()
        all_notes += sop_notes
    return Graded(score_run(outcomes, grades, all_notes), outcomes, marks, graders, recording)


def find_grader(recording: Recording, plan: Plan, resolver: KeyResolver) -> EpisodeGrader:
    return EpisodeGrader(plan, resolver.key(plan, recording.key(plan)))


def assess_stored(store: Store, run: str, resolver: KeyResolver | None = None) -> Graded:
    """Like `grade_run`, with what comparisons and reports need."""
    recording = StoredRun(store, run)
    return assess(recording, partial(find_grader, recording, resolver=resolver or KeyResolver()))


def assess_export(traces: TraceFile, run: str | None = None, resolver: KeyResolver | None = None) -> Graded:
    """Like `grade_traces`. Reports read the file again, so make them while it is open."""
    run = traces.choose_run(run)
    recording = ExportedRun(traces, run)
    if recording.plans:
        return assess(
            recording, partial(find_grader, recording, resolver=resolver or KeyResolver()), traces.notes
        )
    outcomes = {sop: one for (name, sop), one in traces.scores.items() if name == run}
    grades = {sop: score_sop(one) for sop, one in outcomes.items()}
    return Graded(score_run(outcomes, grades, traces.notes), outcomes)
