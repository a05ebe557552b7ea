"""Finds the tasks whose label or rule may be at fault, by rule and with no model.

Good agents slip too, so not every miss makes a split: see `_divides` and `_habits`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from sop_grader.grading import Graded
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.formatting import count, natural_order
from sop_grader.metrics.paired import fisher
from sop_grader.review.attempts import Answered, TaskAnswers, gather
from sop_grader.review.models import (
    Answer,
    ConfusionGroup,
    DisputedTask,
    FittingMisreading,
    Kind,
    Review,
    TagGroup,
)
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError
from sop_mcp.records import Status

FEWEST_ATTEMPTS = 3

_SIGNIFICANT = 0.01


def _divides(sides: Sequence[Sequence[Answered]]) -> bool:
    """No attempt is right, or two or more that make up a third of them gave one other answer."""
    attempts = sum(map(len, sides))
    others = [len(side) for side in sides if not side[0].right]
    return sum(others) == attempts or any(n >= 2 and 3 * n >= attempts for n in others)


def _habits(tasks: Sequence[TaskAnswers]) -> Iterator[int]:
    """The places of the tasks that one run missed as a rule, and not by a slip.

    Either all of its misses are the same confusion, or they crowd into one tag beyond chance.
    """
    by_run: dict[str, dict[int, list[Answered]]] = {}
    for place, task in enumerate(tasks):
        for one in task.answered:
            by_run.setdefault(one.attempt.run, {}).setdefault(place, []).append(one)
    for answered in by_run.values():
        wrong = {place: [one for one in some if not one.right] for place, some in answered.items()}
        missed = {place for place, some in wrong.items() if some}
        confusions = {
            content_hash([tasks[place].key.labels, one.decision, sorted(one.departure)])
            for place in missed
            for one in wrong[place]
        }
        if len(confusions) == 1:
            yield from missed
        tagged = Counter(tag for place in answered for tag in tasks[place].key.tags.items())
        for tag, hits in Counter(tag for place in missed for tag in tasks[place].key.tags.items()).items():
            chance = fisher(
                hits, len(missed) - hits, tagged[tag], len(answered) - tagged[tag], one_sided=True
            )
            if 2 * hits >= tagged[tag] and chance * len(tagged) < _SIGNIFICANT:
                yield from (place for place in missed if tag in tasks[place].key.tags.items())


def _kinds(tasks: Sequence[TaskAnswers]) -> Iterator[tuple[TaskAnswers, Kind]]:
    """The suspect labels first."""
    rest = []
    for task in tasks:
        if len(task.sides) == 1 and not task.answered[0].right:
            yield task, Kind.SUSPECT_LABEL
        else:
            rest.append(task)
    habits = set(_habits(rest))
    for place, task in enumerate(rest):
        if place in habits or _divides(task.sides):
            yield task, Kind.SPLIT


def _disputed(task: TaskAnswers, kind: Kind, places: Mapping[str, Any]) -> DisputedTask:
    answers = []
    for side in task.sides:
        first, attempts = side[0], [one.attempt for one in side]
        answers.append(
            Answer(decision=first.decision, changes=first.changes, right=first.right, attempts=attempts)
        )
    return DisputedTask(
        sop=task.plan.sop,
        task_id=task.task_id,
        kind=kind,
        expected=task.key.labels,
        answers=answers,
        episodes=[attempt.episode for answer in answers for attempt in answer.attempts],
        input=task.input,
        tags=task.key.tags,
        reference=task.reference,
        **places,
    )


def _by_tag(sop: str, found: Sequence[TaskAnswers], reviewed: Sequence[TaskAnswers]) -> list[TagGroup]:
    every = Counter(tag for task in reviewed for tag in task.key.tags.items())
    groups: dict[tuple[str, str], list[str]] = {}
    for task in found:
        for tag in task.key.tags.items():
            groups.setdefault(tag, []).append(task.task_id)
    tags = [
        TagGroup(sop=sop, column=tag[0], value=tag[1], task_ids=ids, of=every[tag])
        for tag, ids in groups.items()
    ]
    return sorted(tags, key=lambda group: -(len(group.task_ids) ** 2) / group.of)


def _by_confusion(sop: str, found: Sequence[TaskAnswers]) -> list[ConfusionGroup]:
    groups: dict[str, ConfusionGroup] = {}
    for task in found:
        other = next(side[0] for side in task.sides if not side[0].right)
        for field in task.plan.procedure.fields:
            label, answer = task.key.labels.get(field.name), other.decision.get(field.name)
            if not field.equal(answer, label):
                group = ConfusionGroup(sop=sop, field=field.name, label=label, answer=answer, task_ids=[])
                group = groups.setdefault(content_hash([field.name, label, answer]), group)
                group.task_ids.append(task.task_id)
    return sorted(groups.values(), key=lambda group: -len(group.task_ids))


def _misreadings(graded: Graded, resolver: KeyResolver, notes: list[str]) -> Iterator[FittingMisreading]:
    failing = {mark.sop for mark in graded.marks if mark.status is Status.SUBMITTED and not mark.correct}
    for sop in sorted(failing):
        grader = graded.graders[sop]
        if not any(row.then for row in grader.key.rule_rows):
            continue
        if (bundle := resolver.unchanged(grader.plan, grader.key)) is None:
            notes.append(
                f"{sop}: no misreading was sought in {graded.grade.run}, as its bundle is gone or changed."
            )
            continue
        from sop_grader.review.misreadings import fitting_misreadings  # it imports the loader's rooms

        with closing(bundle):
            yield from fitting_misreadings(graded, bundle)


def review(runs: Sequence[Graded], resolver: KeyResolver) -> Review:
    """The disputed tasks of these runs. `resolver` finds the rows that hold them."""
    if logs := [graded.grade.run for graded in runs if graded.grade.log]:
        raise SopError(f"{logs[0]} is of logs, which have no labels to review. Name runs of a test.")
    tasks, by_tag, by_confusion, reviewed = [], [], [], 0
    notes: list[str] = []
    for sop in sorted({sop for graded in runs for sop in graded.graders}):
        gathered = gather([graded for graded in runs if sop in graded.graders], sop, notes)
        enough = [task for task in gathered if len(task.answered) >= FEWEST_ATTEMPTS]
        reviewed += len(enough)
        if few := len(gathered) - len(enough):
            notes.append(
                f"{sop}: {count(few, 'task')} had fewer than {FEWEST_ATTEMPTS} decisions by good agents and "
                "could not be reviewed. Name more runs, or run with --trials 3."
            )
        kinds = list(_kinds(sorted(enough, key=lambda task: natural_order(task.task_id))))
        found = [task for task, _ in kinds]
        plans = {task.plan.run: task.plan for task in found}
        rows = {run: resolver.places(plan, {task.task_id for task in found}) for run, plan in plans.items()}
        tasks += [_disputed(task, kind, rows[task.plan.run].get(task.task_id, {})) for task, kind in kinds]
        by_tag += _by_tag(sop, found, enough)
        by_confusion += _by_confusion(sop, found)
        agents = {one.attempt.agent or one.attempt.run for task in found for one in task.answered}
        if len(agents) == 1:
            notes.append(
                f"{sop}: all these attempts are one agent's, so they may show its faults and not the SOP's."
            )
    return Review(
        runs=[graded.grade.run for graded in runs],
        reviewed=reviewed,
        tasks=tasks,
        by_tag=by_tag,
        by_confusion=by_confusion,
        misreadings=[one for graded in runs for one in _misreadings(graded, resolver, notes)],
        notes=notes,
    )
