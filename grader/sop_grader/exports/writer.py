"""Writes a run as JSON Lines, and loads such a file into a store."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sop_grader.answer_key.key import Key
from sop_grader.answer_key.resolve import KeyResolver
from sop_grader.exports.format import FORMAT, KeyLine, OutcomeLine, ReferenceEntry, line
from sop_grader.exports.reader import TraceFile
from sop_grader.exports.redaction import public_json
from sop_grader.grading import Graded, assess_stored
from sop_grader.run_source import StoredRun
from sop_mcp.errors import SopError
from sop_mcp.records import Origin, Plan
from sop_mcp.store import Store

__all__ = ["export_run", "export_scores", "import_traces"]

_TASKS_A_LINE = 500


def export_run(
    store: Store, run: str, *, with_key: bool = False, bundles: Sequence[Path] = ()
) -> Iterator[str]:
    """The run's lines, each with its newline: plans, their keys if asked for, then episodes."""
    recording, resolver = StoredRun(store, run), KeyResolver(bundles)
    keys = [(plan, resolver.key(plan, recording.key(plan))) for plan in recording.plans if with_key]
    for plan in recording.plans:
        yield line("plan", plan.model_dump(mode="json", exclude={"bundle_path"}))
    for plan, key in keys:
        yield from _key_lines(plan, key)
    for episode in recording.episodes():
        yield public_json(episode, type="episode", format=FORMAT) + "\n"


def _key_lines(plan: Plan, key: Key) -> Iterator[str]:
    ids = list(plan.tasks)
    for start in range(0, len(ids), _TASKS_A_LINE):
        part = ids[start : start + _TASKS_A_LINE]
        solved = {task_id: key.reference[task_id] for task_id in part if task_id in key.reference}
        record = KeyLine(
            run=plan.run,
            sop=plan.sop,
            tasks={task_id: key.answers[task_id].as_record() for task_id in part},
            distractors=key.distractors,
            answer_tools=key.answer_tools,
            reference={
                task_id: ReferenceEntry(decision=one.decision, steps=tuple(n.as_step() for n in one.steps))
                for task_id, one in solved.items()
            },
        )
        yield line(
            "key", {"run": plan.run, "sop": plan.sop} | record.model_dump(mode="json", exclude_defaults=True)
        )


def export_scores(store: Store, run: str, *, bundles: Sequence[Path] = ()) -> Iterator[str]:
    """Just task hashes and outcomes: a baseline for `compare` that is safe to commit."""
    return _score_lines(assess_stored(store, run, KeyResolver(bundles, reference=False)))


def _score_lines(graded: Graded) -> Iterator[str]:
    # Every SOP is opened first, so that a file cut short anywhere is seen to be.
    for outcomes in graded.outcomes.values():
        yield line("scores", outcomes.setup.model_dump(mode="json") | {"tasks": len(outcomes.tasks)})
    for sop, outcomes in graded.outcomes.items():
        for (digest, occurrence), task in sorted(outcomes.tasks.items()):
            record = OutcomeLine(
                run=graded.grade.run, sop=sop, hash=digest, occurrence=occurrence, **asdict(task)
            )
            yield line("outcome", record.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Imported:
    runs: list[str]
    episodes: int
    """How many were new to the store, or had got further than its record."""
    notes: list[str]


def import_traces(store: Store, traces: TraceFile) -> Imported:
    """Load an export, all or nothing. Doing so again changes nothing."""
    if traces.scores:
        raise SopError(
            f"{traces.name} holds scores only, and no episodes to import. "
            "Give it to `sop-mcp compare` or `sop-mcp grade --traces` as it is."
        )
    plans = [
        (plan, traces.keys[at].as_record() if at in traces.keys else None)
        for at, plan in traces.plans.items()
    ]
    added = store.import_episodes(plans, traces.episodes(lambda _: True))
    unsolved = [
        f"{sop}: the store does not keep what the reference program did, so figures that need it will be "
        "null there. Grade with --bundles DIR, or the file itself with --traces."
        for (run, sop), key in traces.keys.items()
        if key.reference and traces.plans[run, sop].origin is not Origin.BUILTIN
    ]
    return Imported(traces.runs, added, [*traces.notes, *dict.fromkeys(unsolved)])
