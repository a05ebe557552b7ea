"""Adds up one SOP's episodes as they stream by."""

import math
from collections import Counter

from sop_grader.episode.process import Review
from sop_grader.episode.verdict import EpisodeGrader, Mark, Result
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.outcomes import Setup, SopOutcomes, TaskOutcome, occurrences
from sop_grader.metrics.rates import score_sop
from sop_grader.models import Confusion, Cost, FaultGrade, FieldGrade, ProcessGrade, SopGrade, TagGrade
from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import FieldKind, Value, same_decision
from sop_mcp.records import Episode, Origin, Status

_CONSTANTS_TRIED = 10


class SopAggregator:
    def __init__(self, grader: EpisodeGrader) -> None:
        self._grader = grader
        self._plan, self._key = grader.plan, grader.key
        self._tasks = {task_id: TaskOutcome(task_id=task_id) for task_id in self._plan.tasks}
        self._marks: list[Mark] = []
        self._active_at = self._plan.created_at
        self._names = [field.name for field in self._plan.procedure.fields]
        self._answers: Counter[tuple[str, Value, Value, bool]] = Counter()
        """By field, label, answer and whether they are equal."""
        self._sums: Counter[str] = Counter()
        self._calls = self._succeeded = self._steps = self._steps_missed = 0
        self._arguments_checked = self._arguments_right = self._repeats = 0

    def add(self, episode: Episode) -> Mark:
        mark, review, right = self._grader.mark(episode)
        task = self._tasks[mark.task_id]
        last = episode.ended_at
        if last is None:
            last = max([episode.started_at, *(event.at for event in (*episode.calls, *episode.submissions))])
        self._active_at = max(self._active_at, last)
        if mark.status is Status.LOST:
            task.lost += 1
            return mark
        self._marks.append(mark)
        task.attempted += 1
        if mark.correct:
            task.correct += 1
            task.right_episode = task.right_episode or mark.id
        else:
            task.wrong_episode = task.wrong_episode or mark.id
        if mark.status is Status.OPEN:
            task.open += 1
        elif mark.status is Status.SUBMITTED and (decision := episode.decision) is not None:
            task.completed += 1
            labels = self._key.answers[mark.task_id].labels
            for name, equal in zip(self._names, right, strict=True):
                self._answers[name, labels.get(name), decision.get(name), equal] += 1
        self._add_review(review)
        agent = episode.agent
        if agent and (agent.input_tokens is not None or agent.output_tokens is not None):
            self._sums.update(tokens=1, input=agent.input_tokens or 0, output=agent.output_tokens or 0)
        return mark

    def _add_review(self, review: Review) -> None:
        self._calls += review.calls
        self._succeeded += review.succeeded
        self._steps += len(review.done_at)
        self._steps_missed += review.done_at.count(None)
        self._arguments_checked += review.arguments_checked
        self._arguments_right += review.arguments_right
        self._repeats += review.repeats
        if review.faults or review.distractor_calls or review.loop or review.too_early or review.forbidden:
            sums = self._sums
            sums["faults"] += review.faults
            sums["recovered"] += review.recovered
            sums["distractors"] += review.distractor_calls
            sums["loops"] += review.loop is not None
            sums["too_early"] += review.too_early is not None
            sums["forbidden"] += len(review.forbidden)

    def finish(self) -> tuple[SopOutcomes, SopGrade, list[str]]:
        """The outcomes, the grade, and notes for its reader."""
        plan, key, marks = self._plan, self._key, self._marks
        places = occurrences(plan.tasks)
        labels = [
            [places[task_id], key.answers[task_id].labels]
            for task_id in sorted(places, key=places.__getitem__)
        ]
        setup = Setup(
            **plan.model_dump(
                include={"run", "sop", "label", "agent", "version", "origin", "options", "procedure_hash"}
            ),
            key_hash=content_hash([plan.procedure.text, labels]),
            copies_answers=bool(key.answer_tools),
            active_at=self._active_at,
        )
        outcomes = SopOutcomes(setup, {places[task_id]: task for task_id, task in self._tasks.items()})
        process = self._process()
        compliant = Counter(mark.compliant for mark in marks)
        known = process.rules is not None and not compliant[None]
        causes = Counter(mark.cause for mark in marks if mark.cause)
        fired, recovered = self._sums["faults"], self._sums["recovered"]
        notes = list(key.notes)
        if process.rules is not None and not known:
            notes.append(f"{compliant[None]} right episodes have no rules, so compliance is unknown.")
        grade = score_sop(
            outcomes,
            majority_tsr=self._majority(),
            compliant_tsr=ratio(compliant[True], len(marks)) if known else None,
            fields=self._fields(),
            tags=self._tags(),
            causes=dict(sorted(causes.items(), key=lambda item: (-item[1], item[0]))),
            process=process,
            faults=FaultGrade(fired=fired, recovered=recovered, recovery_rate=ratio(recovered, fired)),
            cost=self._cost(),
            **self._reference(notes),
        )
        return outcomes, grade, [f"{plan.sop}: {note}" for note in notes]

    def _majority(self) -> float:
        fields = self._plan.procedure.fields
        counts = Counter(tuple(map(self._key.answers[t].labels.get, self._names)) for t in self._tasks)
        decisions = [(dict(zip(self._names, values, strict=True)), n) for values, n in counts.most_common()]
        loose = any(field.kind is FieldKind.TEXT or field.tolerance for field in fields)
        best = decisions[0][1]
        for constant, _ in decisions[:_CONSTANTS_TRIED] if loose else ():  # it may equal other labels too
            best = max(best, sum(n for labels, n in decisions if same_decision(fields, constant, labels)))
        return best / len(self._tasks)

    def _reference(self, notes: list[str]) -> dict[str, float | None]:
        reference, disputed = self._key.reference, self._grader.disputed
        if not reference:
            return {}
        if failed := sum(solved.decision is None for solved in reference.values()):
            notes.append(f"The reference program reached no decision on {failed} tasks.")
        score = (len(self._tasks) - len(self._grader.differing) - failed) / len(self._tasks)
        if self._plan.origin is Origin.ORIGINAL:
            notes.append(
                "The reference program ran on the unrepaired tools, so its score may show their faults, "
                "and no label is disputed."
            )
            return {"reference_tsr": score}
        rest = [task for task_id, task in self._tasks.items() if task_id not in disputed]
        return {
            "reference_tsr": score,
            "disputed_tasks": len(disputed),
            "undisputed_tsr": ratio(sum(t.correct for t in rest), sum(t.attempted for t in rest)),
        }

    def _fields(self) -> dict[str, FieldGrade]:
        grades = {}
        for field in self._plan.procedure.fields:
            cells = [(cell[1:], n) for cell, n in self._answers.items() if cell[0] == field.name]
            listed = cells if field.kind in (FieldKind.LABEL, FieldKind.BOOLEAN) else []
            grades[field.name] = FieldGrade(
                accuracy=ratio(sum(n for (_, _, equal), n in cells if equal), len(self._marks)),
                confusion=[
                    Confusion(label=label, answer=answer, count=n)
                    for (label, answer, _), n in sorted(listed, key=str)
                ],
            )
        return grades

    def _tags(self) -> dict[str, dict[str, TagGrade]]:
        attempted: Counter[tuple[str, str]] = Counter()
        correct: Counter[tuple[str, str]] = Counter()
        for task_id, task in self._tasks.items():
            for tag in self._key.answers[task_id].tags.items():
                attempted[tag] += task.attempted
                correct[tag] += task.correct
        tags: dict[str, dict[str, TagGrade]] = {}
        for (column, value), n in sorted(attempted.items()):
            right = correct[column, value]
            tags.setdefault(column, {})[value] = TagGrade(attempted=n, correct=right, tsr=ratio(right, n))
        return tags

    def _process(self) -> ProcessGrade:
        key, sums = self._key, self._sums
        rules = {task_id: one for task_id in self._tasks if (one := key.rules(task_id)) is not None}
        declared = any(key.answers[task_id].rules is not None for task_id in rules)
        ordered = sum(self._tasks[task_id].attempted for task_id, one in rules.items() if one.order)
        return ProcessGrade(
            rules="declared" if declared else "reference" if rules else None,
            tool_accuracy=ratio(self._succeeded, self._calls),
            steps_done=ratio(self._steps - self._steps_missed, self._steps),
            arguments_right=ratio(self._arguments_right, self._arguments_checked),
            order_kept=ratio(ordered - sums["too_early"], ordered),
            forbidden_calls=sums["forbidden"] if declared else None,
            unearned=sum(mark.result is Result.UNEARNED for mark in self._marks) if rules else None,
            distractor_calls=sums["distractors"],
            repeats=self._repeats,
            loops=sums["loops"],
        )

    def _cost(self) -> Cost:
        seconds = [mark.seconds for mark in self._marks if mark.seconds is not None]
        calls, reported = self._calls + self._sums["faults"], self._sums["tokens"]
        return Cost(
            mean_seconds=ratio(math.fsum(seconds), len(seconds)),
            calls=calls,
            mean_calls=ratio(calls, len(self._marks)),
            input_tokens=self._sums["input"] if reported else None,
            output_tokens=self._sums["output"] if reported else None,
            episodes_with_tokens=reported,
        )
