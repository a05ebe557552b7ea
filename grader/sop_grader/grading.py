"""Grades a run, from the store or from an export. Neither needs a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sop_grader.checks.verdict import EpisodeGrader, Mark
from sop_grader.exports.reader import TraceFile, open_traces
from sop_grader.key.key import Key
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.aggregate import SopAggregator
from sop_grader.metrics.cost import total_cost
from sop_grader.metrics.edit_hashes import Replies, replies_by_task, task_answer
from sop_grader.metrics.formatting import count
from sop_grader.metrics.log_grade import LogAggregator
from sop_grader.metrics.models import RunGrade
from sop_grader.metrics.outcomes import SopOutcomes, TaskOutcome
from sop_grader.metrics.rates import score_run, score_sop
from sop_grader.redaction import hide_credentials, without_handles
from sop_grader.run_source import ExportedRun, Recording, StoredRun
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.errors import SopError
from sop_mcp.identity import AnswerHash, reply_hash
from sop_mcp.records import Episode, Plan, Status, TaskKey
from sop_mcp.store import Store

if TYPE_CHECKING:
    from sop_grader.logs.episodes import LogFile

GraderFor = Callable[[Recording, Plan], EpisodeGrader]

_LAST_WORDS = 400


@dataclass(frozen=True)
class Graded:
    """A grade with all that lies behind it. A scores-only export has no marks, graders or episodes.

    A run of logs has no outcomes.
    """

    grade: RunGrade
    outcomes: Mapping[str, SopOutcomes]
    marks: Sequence[Mark] = ()
    graders: Mapping[str, EpisodeGrader] = field(default_factory=dict)
    recording: Recording = field(default_factory=Recording)

    def replies(self, sop: str, task: TaskOutcome) -> Replies | None:
        """What the tools replied on one task, as hashes. The first use reads the episodes again."""
        return self._replies.get((sop, task.task_id or "")) if self.graders else task.replies

    @cached_property
    def _replies(self) -> Mapping[tuple[str, str], Replies]:
        return replies_by_task(self.recording.episodes())

    def task_key(self, sop: str, task: TaskOutcome) -> TaskKey:
        return self.graders[sop].key.tasks[task.task_id or ""]

    def knows_tags(self, sop: str) -> bool:
        return sop in self.graders or self.outcomes[sop].setup.text_hash is not None

    def tags(self, sop: str, task: TaskOutcome) -> Sequence[str]:
        """As `column=value`, or as the hashes that a scores-only export has."""
        if sop not in self.graders:
            return task.tags
        return [f"{column}={value}" for column, value in self.task_key(sop, task).tags.items()]

    def answer(self, sop: str, task: TaskOutcome) -> AnswerHash | None:
        """The task's answer as a baseline holds it; None if it has no episode."""
        if sop not in self.graders:
            return task.answer
        secret = self._secrets.get((sop, task.task_id or ""))
        return task_answer(self.graders[sop], self.task_key(sop, task), secret) if secret else None

    def rule_ids(self, sop: str) -> dict[str, str]:
        """By what this run's outcomes call a rule, what a baseline does. A name could give a label away."""
        if sop not in self.graders:
            return {rule: rule for rule in self.outcomes[sop].setup.rules}
        grader = self.graders[sop]
        tools = sorted({tool.name for tool in grader.plan.procedure.tools} - set(grader.key.distractors))
        return {rule: reply_hash(tools, rule) for rule in grader.key.says}

    @cached_property
    def _secrets(self) -> Mapping[tuple[str, str], tuple[str, str]]:
        """What two runs of a task both know and no baseline holds: the tools and the task's input."""
        tools = {}
        for sop, grader in self.graders.items():
            own = [tool for tool in grader.plan.procedure.tools if tool.name not in grader.key.distractors]
            tools[sop] = reply_hash({tool.name: [tool.description, tool.input_schema] for tool in own})
        episodes = self.recording.episodes()
        return {(one.sop, one.task_id): (tools[one.sop], reply_hash(one.input)) for one in episodes}


def grade_run(store: Store, run: str, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade a run in the store. With `bundles`, their labels replace the recorded ones."""
    return assess_stored(store, run, KeyResolver(bundles)).grade


def grade_traces(path: str | Path, run: str | None = None, bundles: Sequence[Path] = ()) -> RunGrade:
    """Grade an exported file. It needs its key, or its bundles unless they are built in."""
    with open_traces(path) as traces:
        return assess_export(traces, run, KeyResolver(bundles)).grade


def assess(recording: Recording, grader_for: GraderFor, notes: Sequence[str] = ()) -> Graded:
    graders = {plan.sop: grader_for(recording, plan) for plan in recording.plans}
    if recording.plans[0].log:
        return _assess_log(recording, graders, notes)
    aggregators = {sop: SopAggregator(grader) for sop, grader in graders.items()}
    marks, last_ended, silent, unconfined = [], None, True, 0
    for episode in recording.episodes():
        marks.append(aggregators[episode.sop].add(episode))
        silent = silent and not _made_calls(episode, graders[episode.sop].plan)
        unconfined += bool(episode.agent and episode.agent.unconfined)
        chatted = episode.status is Status.SUBMITTED and graders[episode.sop].plan.options.chat
        last_ended = episode if episode.status is Status.FAILED or chatted else last_ended
    outcomes, grades, all_notes = {}, {}, list(notes)
    for sop, aggregator in aggregators.items():
        outcomes[sop], grades[sop], sop_notes = aggregator.finish()
        all_notes += sop_notes
    if silent and last_ended:
        all_notes.append(_no_call_note(last_ended, len(marks)))
    if unconfined:
        all_notes.append(
            f"The agent was not confined in {count(unconfined, 'episode')}, so it could have read the store "
            "and the answers. Confining it takes Linux, and a bubblewrap (bwrap) that can run."
        )
    grade = score_run(outcomes, grades, all_notes, total_cost(marks))
    return Graded(grade, outcomes, marks, graders, recording)


def _made_calls(episode: Episode, plan: Plan) -> bool:
    """For a chat agent, the runner calls `say` and submits."""
    if plan.options.chat and len(plan.procedure.tools) > 1:
        return any(call.tool != SAY_TOOL for call in episode.calls)
    return bool(episode.calls or episode.submissions)


def _assess_log(recording: Recording, graders: Mapping[str, EpisodeGrader], notes: Sequence[str]) -> Graded:
    plan = recording.plans[0]
    aggregator = LogAggregator(graders[plan.sop])
    marks = [aggregator.add(episode)[0].mark for episode in recording.episodes()]
    if len(graders) > 1 or not marks:
        raise SopError(
            f"The run {plan.run!r} of logs has no conversation, or another SOP. Import them again."
        )
    return Graded(aggregator.finish(plan, notes), {}, marks, graders, recording)


def assess_log(log: "LogFile", *, keep_all: bool = False) -> Graded:
    """Grade a log as it is read. Only the grade's examples are kept, unless all are asked for."""
    grader = EpisodeGrader(log.plan, Key.of_log(log.plan))
    aggregator, marks, kept = LogAggregator(grader), [], []
    for episode in log.episodes(skim=not keep_all):
        marking, is_example = aggregator.add(episode)
        if is_example or keep_all:
            kept.append(episode if keep_all else log.last_episode())
            marks.append((marking if keep_all else grader.mark(kept[-1])).mark)
    return Graded(aggregator.finish(log.plan), {}, marks, {log.plan.sop: grader}, Recording([log.plan], kept))


def _no_call_note(episode: Episode, episodes: int) -> str:
    """Such a score is of the connection, and the agent has often said what was wrong."""
    note = f"The agent made no call in {count(episodes, 'episode')}, so it may not have seen the tools."
    report = episode.agent
    said = [m.get("content") for m in report.messages if m.get("role") == "assistant"] if report else []
    words = next((one for one in reversed(said) if isinstance(one, str) and one.strip()), None)
    words = (words or (report.output if report else None) or "").strip()
    text = " ".join(without_handles(hide_credentials(words or episode.reason or "")).split())
    if not text:
        return note
    text = f"...{text[-_LAST_WORDS:]}" if len(text) > _LAST_WORDS else text
    return f"{note} {'Its last words' if words else 'Its last episode ended so'}: {text}"


def find_grader(recording: Recording, plan: Plan, resolver: KeyResolver) -> EpisodeGrader:
    return EpisodeGrader(plan, find_key(recording, plan, resolver))


def find_key(recording: Recording, plan: Plan, resolver: KeyResolver) -> Key:
    """The plan's key. What the reference program did is kept, so that it need not be run again."""
    if plan.log:
        return Key.of_log(plan)
    recorded = recording.key(plan)
    key = resolver.key(plan, recorded)
    solved = key.reference and all(one.decision is not None for one in key.reference.values())
    if solved and recorded and key.reference != recorded.reference and key.tasks == recorded.tasks:
        recording.keep_reference(plan, key)
    return key


def assess_stored(store: Store, run: str, resolver: KeyResolver | None = None) -> Graded:
    """Like `grade_run`, with what comparisons and reports need."""
    return assess(StoredRun(store, run), partial(find_grader, resolver=resolver or KeyResolver()))


def assess_export(traces: TraceFile, run: str | None, resolver: KeyResolver) -> Graded:
    """Like `grade_traces`. Reports read the file again, so make them while it is open."""
    run = traces.choose_run(run)
    recording = ExportedRun(traces, run)
    if recording.plans:
        return assess(recording, partial(find_grader, resolver=resolver), traces.notes)
    if run in traces.log_scores:
        return Graded(traces.log_scores[run], {})
    outcomes = {sop: one for (name, sop), one in traces.scores.items() if name == run}
    grades = {sop: score_sop(one) for sop, one in outcomes.items()}
    return Graded(score_run(outcomes, grades, traces.notes), outcomes)
