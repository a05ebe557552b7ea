"""Adds up one SOP's episodes as they stream by. An attempt is one trial of a task, with its lost tries."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from sop_bundles.planning import sample_rank
from sop_grader.checks.process import EARLY_CALL, FORBIDDEN_CALL
from sop_grader.checks.verdict import EpisodeGrader, Mark, Marking, Result
from sop_grader.key.judge import judge_of
from sop_grader.key.key import Key
from sop_grader.key.places import occurrences
from sop_grader.metrics.cost import total_cost
from sop_grader.metrics.edit_hashes import rules_hash
from sop_grader.metrics.intervals import mean, ratio
from sop_grader.metrics.models import (
    ChangeGrade,
    Confusion,
    FaultGrade,
    FieldGrade,
    ProcessGrade,
    RuleGrade,
    SopGrade,
    TagGrade,
)
from sop_grader.metrics.outcomes import Setup, SopOutcomes, TaskOutcome
from sop_grader.metrics.rates import score_sop
from sop_mcp.decision import FieldKind, Value, constant_answer
from sop_mcp.identity import id_hash, key_hash
from sop_mcp.records import Episode, Origin, Plan, Status


class RuleCounts:
    """In how many episodes each rule applied, was broken and was undecided."""

    def __init__(self) -> None:
        self.applied, self.broken, self.undecided = Counter[str](), Counter[str](), Counter[str]()

    def add(self, mark: Mark) -> None:
        self.applied.update({*mark.applied_rules, *mark.broken_rules})
        if mark.broken_rules or mark.undecided_rules:
            self.broken.update(mark.broken_rules)
            self.undecided.update(mark.undecided_rules)

    def grade(self, rule: str, says: str) -> RuleGrade:
        return RuleGrade(
            says=says, applied=self.applied[rule], broken=self.broken[rule], undecided=self.undecided[rule]
        )


class SopAggregator:
    def __init__(self, grader: EpisodeGrader) -> None:
        self._grader = grader
        self._plan, self._key = grader.plan, grader.key
        self._tasks = _unattempted(self._plan, self._key)
        self._marks: list[Mark] = []
        """Of all episodes but the lost."""
        self._lost: dict[tuple[str, int], list[Mark]] = {}
        """By task and trial."""
        self._active_at = self._plan.created_at
        self._confusable = {
            field.name: field.kind in (FieldKind.LABEL, FieldKind.BOOLEAN) and not field.is_list
            for field in self._plan.procedure.fields
        }
        self._answers: Counter[tuple[str, Value, Value, bool]] = Counter()
        """By field, label, answer and whether they are equal."""
        self._sums: Counter[str] = Counter()

    def add(self, episode: Episode) -> Mark:
        """The episode's mark, which `finish` completes if an earlier try of its attempt was lost."""
        marking = self._grader.mark(episode)
        mark = marking.mark
        last = episode.ended_at
        if last is None:
            last = max([episode.started_at, *(event.at for event in (*episode.calls, *episode.submissions))])
        self._active_at = max(self._active_at, last)
        if mark.status is Status.LOST:
            report = episode.agent
            unused = report and report.turns == 0 and not (episode.calls or episode.submissions)
            if unused and (mark.input_tokens, mark.cost_usd) == (None, None):  # no model replied
                mark.input_tokens, mark.output_tokens, mark.cost_usd = 0, 0, 0.0
            self._lost.setdefault((mark.task_id, mark.trial), []).append(mark)
            self._tasks[mark.task_id].lost += 1
            return mark
        self._marks.append(mark)
        if (decision := mark.decision) is not None:
            labels = marking.trace.answer.labels
            for name, listed in self._confusable.items():
                label, answer = (labels.get(name), decision.get(name)) if listed else (None, None)
                self._answers[name, label, answer, marking.is_right(name)] += 1
            if decision == labels:
                mark.decision = labels  # every mark is kept, and one dict serves them all
        self._add_process(marking)
        return mark

    def _add_process(self, marking: Marking) -> None:
        tally, sums = marking.trace.tally, self._sums
        sums["calls"] += tally.calls
        sums["succeeded"] += tally.succeeded
        sums["steps"] += len(tally.done_at)
        sums["steps_missed"] += tally.done_at.count(None)
        sums["arguments_checked"] += tally.arguments_checked
        sums["arguments_right"] += tally.arguments_right
        sums["repeats"] += tally.repeats
        sums["faults"] += tally.faults
        sums["recovered"] += tally.recovered
        sums["loops"] += bool(tally.loop)
        for tool, made in tally.by_tool.items():
            if tool in self._key.distractors:
                sums["distractors"] += len(made)
        if kinds := [finding.kind for finding in marking.findings]:
            sums["too_early"] += EARLY_CALL in kinds
            sums["forbidden"] += kinds.count(FORBIDDEN_CALL)

    def _attempts(self) -> list[Mark]:
        """A mark for each. One that was not made again counts only if a lost try made it wrong."""
        unrepeated = dict(self._lost)
        for mark in self._marks:
            if tries := unrepeated.pop((mark.task_id, mark.trial), None):
                mark.follow(tries)
        spoilers = (next((one for one in tries if one.spoils_attempt), None) for tries in unrepeated.values())
        return [*self._marks, *filter(None, spoilers)]

    def finish(self) -> tuple[SopOutcomes, SopGrade, list[str]]:
        """The outcomes, the grade, and notes for its reader."""
        plan, key, marks = self._plan, self._key, self._marks
        attempts, rules = self._attempts(), RuleCounts()
        for mark in attempts:
            _count(self._tasks[mark.task_id], mark)
        ended = [mark for mark in attempts if mark.status is not Status.OPEN]
        for mark in ended if key.rule_rows else ():
            rules.add(mark)
        places = occurrences(plan.tasks)
        in_order = sorted(places, key=places.__getitem__)
        answers = [(places[task_id], key.tasks[task_id]) for task_id in in_order]
        setup = Setup(
            **plan.model_dump(
                include={"run", "sop", "label", "agent", "version", "origin", "options", "procedure_hash"}
            ),
            files_hash=plan.files_hash,
            key_hash=key_hash(plan.procedure.text, answers),
            rules_hash=rules_hash(key.rule_rows),
            copies_answers=bool(key.answer_tools),
            active_at=self._active_at,
        )
        outcomes = SopOutcomes(setup, {places[task_id]: task for task_id, task in self._tasks.items()})
        process = self._process()
        causes = Counter(mark.cause for mark in attempts if mark.cause)
        changes = self._changes(ended)
        fired, recovered = self._sums["faults"], self._sums["recovered"]
        notes = list(key.notes)
        if ungraded := ", ".join(plan.procedure.ungraded):
            notes.append(f"A chat agent gives no decision, so these columns are not graded: {ungraded}.")
        if process.rules is not None and (unknown := sum(mark.compliant is None for mark in marks)):
            notes.append(f"{unknown} right episodes have no rules, so compliance is unknown.")
        grade = score_sop(
            outcomes,
            majority_tsr=self._majority(),
            changes=changes,
            changes_right=ratio(changes.right, changes.expected) if changes else None,
            decisions_right=mean(mark.decision_right for mark in attempts),
            fields=self._fields(),
            tags=self._tags(),
            rules={rule: rules.grade(rule, says) for rule, says in key.says.items()},
            causes=dict(sorted(causes.items(), key=lambda item: (-item[1], item[0]))),
            process=process,
            faults=FaultGrade(fired=fired, recovered=recovered, recovery_rate=ratio(recovered, fired)),
            cost=total_cost([*marks, *chain(*self._lost.values())]),
            **self._reference(notes),
        )
        return outcomes, grade, [f"{plan.sop}: {note}" for note in notes]

    def _majority(self) -> float:
        """A constant answer makes no call, so it is right only where no change or rule asks for one."""
        answers = [self._key.tasks[task_id] for task_id in self._tasks]
        guards = judge_of(self._plan.procedure, self._key).guards
        idle = [
            one.labels
            for one in answers
            if one.needs_no_call and (guards is None or guards.need_no_call(one.facts))
        ]
        return constant_answer(self._plan.procedure.fields, idle).right / len(answers)

    def _changes(self, ended: Sequence[Mark]) -> ChangeGrade | None:
        if all(self._key.tasks[task_id].changes is None for task_id in self._tasks):
            return None
        expected = sum(mark.changes_expected or 0 for mark in ended)
        right = sum(mark.changes_right or 0 for mark in ended)
        unwanted = sum(mark.changes_unwanted or 0 for mark in ended)
        return ChangeGrade(expected=expected, right=right, missing=expected - right, unwanted=unwanted)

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
            cells = sorted(
                ((cell[1:], n) for cell, n in self._answers.items() if cell[0] == field.name), key=str
            )
            confusion = [Confusion(label=label, answer=answer, count=n) for (label, answer, _), n in cells]
            grades[field.name] = FieldGrade(
                accuracy=ratio(sum(n for (_, _, equal), n in cells if equal), len(self._marks)),
                confusion=confusion if self._confusable[field.name] else [],
            )
        return grades

    def _tags(self) -> dict[str, dict[str, TagGrade]]:
        attempted: Counter[tuple[str, str]] = Counter()
        correct: Counter[tuple[str, str]] = Counter()
        for task_id, task in self._tasks.items():
            for tag in self._key.tasks[task_id].tags.items():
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
        declared = any(key.tasks[task_id].rules is not None for task_id in rules)
        inferred = any(key.tasks[task_id].changes is None for task_id in rules)
        questions = [mark.needless_questions for mark in self._marks]
        ordered = sum(self._tasks[task_id].attempted for task_id, one in rules.items() if one.order)
        return ProcessGrade(
            rules="declared" if declared else "reference" if inferred else "changes" if rules else None,
            tool_accuracy=ratio(sums["succeeded"], sums["calls"]),
            steps_done=ratio(sums["steps"] - sums["steps_missed"], sums["steps"]),
            arguments_right=ratio(sums["arguments_right"], sums["arguments_checked"]),
            order_kept=ratio(ordered - sums["too_early"], ordered),
            forbidden_calls=sums["forbidden"] if declared else None,
            unearned=sum(mark.result is Result.UNEARNED for mark in self._marks) if rules else None,
            distractor_calls=sums["distractors"],
            repeats=sums["repeats"],
            loops=sums["loops"],
            needless_questions=sum(filter(None, questions)) if questions and None not in questions else None,
        )


def _unattempted(plan: Plan, key: Key) -> dict[str, TaskOutcome]:
    has_rules = any(key.rules(task_id) is not None for task_id in plan.tasks)
    sampled = plan.own_ids and plan.options.max_tasks is not None
    return {
        task_id: TaskOutcome(
            task_id=task_id,
            compliant=0 if has_rules else None,
            visible=plan.visible.get(task_id),
            id_hash=id_hash(plan.sop, task_id) if plan.own_ids else None,
            rank=sample_rank(plan.options.seed, plan.sop, task_id) if sampled else None,
        )
        for task_id in plan.tasks
    }


def _count(task: TaskOutcome, mark: Mark) -> None:
    task.attempted += 1
    task.completed += mark.status is Status.SUBMITTED
    task.repeated += bool(mark.lost_before)
    if mark.harmed is not None:
        task.harm_judged += 1
        task.harmed += mark.harmed
    task.applied = tuple({*task.applied, *mark.applied_rules}) if task.applied else mark.applied_rules
    if mark.status is Status.OPEN:
        task.open += 1
    elif mark.result is Result.UNDECIDED:
        task.undecided += 1
    elif not mark.correct:
        task.wrong_episode = task.wrong_episode or mark.id
        task.broken += mark.broken_rules
    else:
        task.lapsed += mark.broken_rules
        task.correct += 1
        task.dropped += mark.dropped
        task.right_episode = task.right_episode or mark.id
        if mark.compliant is None or task.compliant is None:
            task.compliant = None
        elif mark.compliant:
            task.compliant += 1
            task.dropped_compliant += mark.dropped
