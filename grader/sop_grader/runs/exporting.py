"""Writes a run as JSON Lines, and loads such a file into a store."""

import base64
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from sop_grader.checks.verdict import Mark, Result
from sop_grader.exports.format import FORMAT, KeyLine, OutcomeLine, line
from sop_grader.exports.reader import TraceFile
from sop_grader.exports.trajectories import UNREWARDED, atif, chat
from sop_grader.grading import Graded, assess_stored, find_key
from sop_grader.key.key import Key
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.log_grade import scores_only
from sop_grader.redaction import public_episode, public_json
from sop_grader.run_source import StoredRun
from sop_mcp._util.strict_json import dumps
from sop_mcp.errors import SopError
from sop_mcp.identity import passage_hash, passages, reply_hash, text_hash
from sop_mcp.records import AnswerKey, Episode, Origin, Plan
from sop_mcp.store import Store

_TASKS_A_LINE = 500


def export_run(
    store: Store,
    run: str,
    *,
    with_key: bool = False,
    bundles: Sequence[Path] = (),
    results: Collection[str] = (),
) -> Iterator[str]:
    """The run's lines, each with its newline: plans, their keys if asked for, episodes, then pictures.

    With `results`, only episodes that came out so are written, with any dropped try whose harm they bear.
    The file then grades as a partial run.
    """
    recording, resolver = StoredRun(store, run), KeyResolver(bundles)
    keys = [
        (plan, find_key(recording, plan, resolver)) for plan in recording.plans if with_key and not plan.log
    ]
    episodes = recording.episodes()
    if results:
        episodes = (episode for _, episode, _ in _marked(store, run, bundles, results, tries=True))
    for plan in recording.plans:
        yield line("plan", plan.model_dump(mode="json", exclude={"bundle_path"}))
    for plan, key in keys:
        yield from _key_lines(plan, key)
    pictures = {
        one.digest: one for plan in recording.plans for one in plan.figures or plan.procedure.pictures
    }
    for episode in episodes:
        shown = [*episode.pictures, *(one for call in episode.calls for one in call.pictures)]
        pictures |= {one.digest: one for one in shown}
        yield public_json(episode, type="episode", format=FORMAT) + "\n"
    for digest, picture in pictures.items():
        if found := store.picture(digest):
            content = base64.b64encode(found[1]).decode()
            yield line("picture", picture.model_dump() | {"run": run, "content": content})


def export_trajectories(
    store: Store,
    run: str,
    form: Literal["atif", "chat"],
    *,
    bundles: Sequence[Path] = (),
    results: Collection[str] = (),
) -> Iterator[str]:
    """A line for each episode that came out as one of `results`; by default all that have a reward."""
    if store.plans(run)[0].log:
        raise SopError(f"The run {run!r} is of logs, which have no reward to train on. Export it as jsonl.")
    write = atif if form == "atif" else chat
    marked = _marked(store, run, bundles, results or set(Result) - UNREWARDED)
    return (dumps(write(plan, public_episode(episode), mark)) + "\n" for plan, episode, mark in marked)


def _marked(
    store: Store, run: str, bundles: Sequence[Path], results: Collection[str], *, tries: bool = False
) -> Iterator[tuple[Plan, Episode, Mark]]:
    """The run is graded at once, so that an error comes before the first line."""
    graded = assess_stored(store, run, KeyResolver(bundles))
    marks = {mark.id: mark for mark in graded.marks if mark.result in results}
    if tries:
        attempts = {(mark.sop, mark.task_id, mark.trial) for mark in marks.values() if mark.lost_before}
        marks |= {
            m.id: m for m in graded.marks if m.spoils_attempt and (m.sop, m.task_id, m.trial) in attempts
        }
    return (
        (graded.graders[episode.sop].plan, episode, mark)
        for episode in store.episodes(run)
        if (mark := marks.get(episode.id)) and mark.status is episode.status
    )


def _key_lines(plan: Plan, key: Key) -> Iterator[str]:
    ids, place = list(plan.tasks), {"run": plan.run, "sop": plan.sop}
    for start in range(0, len(ids), _TASKS_A_LINE):
        part = ids[start : start + _TASKS_A_LINE]
        tasks = {task_id: key.tasks[task_id] for task_id in part}
        reference = {task_id: key.reference[task_id] for task_id in part if task_id in key.reference}
        record = KeyLine.model_validate(dict(key) | place | {"tasks": tasks, "reference": reference})
        yield line("key", place | record.model_dump(mode="json", exclude_defaults=True))


def export_scores(store: Store, run: str, *, bundles: Sequence[Path] = ()) -> Iterator[str]:
    """Just hashes and outcomes: a baseline for `compare` that is safe to commit."""
    return _score_lines(assess_stored(store, run, KeyResolver(bundles, reference="for_rules")))


def _score_lines(graded: Graded) -> Iterator[str]:
    if graded.grade.log:
        yield line("log_scores", scores_only(graded.grade).model_dump(mode="json"))
    # Every SOP is opened first, so that a file cut short anywhere is seen to be.
    for sop, outcomes in graded.outcomes.items():
        text, hidden = graded.graders[sop].plan.procedure.text, outcomes.setup.secret_seed
        opening = outcomes.setup.model_dump(mode="json", exclude={"options": {"seed"}} if hidden else None)
        hashes = {"text_hash": text_hash(text), "passages": sorted(set(map(passage_hash, passages(text))))}
        hashes["rules"] = sorted(graded.rule_ids(sop).values())
        yield line("scores", opening | hashes | {"seed_hash": hidden, "tasks": len(outcomes.tasks)})
    for sop, outcomes in graded.outcomes.items():
        editable = outcomes.setup.files_hash and outcomes.setup.origin is not Origin.BUILTIN
        plan = graded.graders[sop].plan
        secret = text_hash(plan.procedure.text + plan.labels_hash)
        rule_ids = graded.rule_ids(sop)
        for (digest, occurrence), task in sorted(outcomes.tasks.items()):
            counts = asdict(task)
            counts["replies"] = graded.replies(sop, task) if editable else None
            counts["answer"] = graded.answer(sop, task)
            counts["tags"] = [reply_hash(secret, tag) for tag in graded.tags(sop, task)]
            for name in ("applied", "broken", "lapsed"):
                counts[name] = sorted(rule_ids[rule] for rule in counts[name] if rule in rule_ids)
            if outcomes.setup.secret_seed:  # a rank is a quick hash of the seed and an id
                counts["rank"] = None
            record = OutcomeLine(run=graded.grade.run, sop=sop, hash=digest, occurrence=occurrence, **counts)
            yield line("outcome", record.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Imported:
    runs: list[str]
    episodes: int
    """How many were new to the store, or had got further than its record."""
    notes: list[str]


def import_traces(store: Store, traces: TraceFile) -> Imported:
    """Load an export, all or nothing. Doing so again changes nothing."""
    if traces.scores or traces.log_scores:
        raise SopError(
            f"{traces.name} holds scores only, and no episodes to import. "
            "Give it to `sop-mcp compare` or `sop-mcp grade --traces` as it is."
        )
    plans = [
        (plan, AnswerKey(**dict(traces.keys[at])) if at in traces.keys else None)
        for at, plan in traces.plans.items()
    ]
    added = store.import_episodes(plans, traces.episodes(lambda _: True))
    for picture in (traces.picture(*at) for at in traces.pictures):
        store.keep_picture(picture.run, picture, picture.content)
    for (run, sop), key in traces.keys.items():
        stored = StoredRun(store, run)
        known = stored.key(traces.plans[run, sop])
        if key.reference and known and not known.reference and known.tasks == key.tasks:
            stored.keep_reference(traces.plans[run, sop], key)
    return Imported(traces.runs, added, traces.notes)
