"""One episode with all that explains it: the SOP, the label and the verdict."""

from collections.abc import Iterable, Sequence

from pydantic import Field

from sop_grader.checks.changes import MISSING_CHANGE, SHORT_CHANGE, UNWANTED_CHANGE
from sop_grader.checks.finding import Finding, Penalty
from sop_grader.checks.verdict import EpisodeGrader, Mark
from sop_grader.grading import Graded, GraderFor, find_grader
from sop_grader.key.resolve import KeyResolver, MissingKeyError
from sop_grader.redaction import public_episode
from sop_grader.run_source import StoredRun
from sop_grader.runs.findings import Fault, RuleReport, counted, faults, report_rules
from sop_mcp.changes import RowChange
from sop_mcp.conversation import Turn, turns
from sop_mcp.decision import Decision
from sop_mcp.effects.compare import ChangeDiff
from sop_mcp.records import Episode, Event, Picture, Plan, RuleRow, Status
from sop_mcp.store import Store

_CHANGES = {MISSING_CHANGE: "missing", UNWANTED_CHANGE: "unwanted", SHORT_CHANGE: "deficient"}


class EpisodeReport(Episode):
    """An episode without secrets, and its marking. That is None where the key is missing."""

    agent_label: str
    sop_text: str
    sop_pictures: tuple[Picture, ...] = ()
    mark: Mark | None = None
    labels: Decision | None = None
    fields_right: dict[str, bool] = Field(default_factory=dict)
    tags: dict[str, str] = Field(default_factory=dict)
    reference_decision: Decision | None = None
    disputed: bool = False
    changes: ChangeDiff | None = None
    """Its changes to tables against the expected ones."""
    unwanted_calls: tuple[int, ...] = ()
    """The `seq` of each write that no required step called for."""
    rules: tuple[RuleReport, ...] = ()
    """Those that it did not keep."""
    plan: Plan = Field(exclude=True)
    rule_rows: tuple[RuleRow, ...] = Field(default=(), exclude=True)
    findings: Sequence[Finding] = Field(default=(), exclude=True)
    faults: dict[str | None, list[Fault]] = Field(default_factory=dict, exclude=True)

    @property
    def events(self) -> list[Event]:
        return sorted([*self.calls, *self.submissions], key=lambda event: event.seq)

    @property
    def steps(self) -> list[Turn | Event]:
        """As `events`, with what was said as turns."""
        return sorted(
            [*turns(self), *self.submissions], key=lambda step: -1 if step.seq is None else step.seq
        )

    @property
    def harmful_calls(self) -> set[int]:
        """The `seq` of each call that did harm."""
        changes = (one.done for one in self.findings if one.kind is UNWANTED_CHANGE)
        return {*self.unwanted_calls, *(seq for change in changes for seq in change.calls)}

    @property
    def wrong_changes(self) -> dict[str, list[RowChange]]:
        """By what was found of them. One that several rules ask for is here once."""
        found: dict[str, dict[int, RowChange]] = {word: {} for word in _CHANGES.values()}
        for one in self.findings:
            if one.kind in _CHANGES:
                change = one.done or one.expected
                found[_CHANGES[one.kind]][id(change)] = change
        return {word: list(changes.values()) for word, changes in found.items()}


def report_episode(
    episode: Episode, plan: Plan, grader: EpisodeGrader | None, lost: Sequence[Mark] = ()
) -> EpisodeReport:
    """`lost` are marks of the run's lost episodes, which may hold earlier tries of this attempt."""
    episode = public_episode(episode)
    report = EpisodeReport(
        **dict(episode),
        plan=plan,
        agent_label=plan.label,
        sop_text=plan.procedure.text,
        sop_pictures=plan.procedure.pictures,
    )
    if grader is None:
        return report
    marking = grader.mark(episode)
    mark, trace, findings = marking
    attempt = mark.sop, mark.task_id, mark.trial
    if mark.status is not Status.LOST:
        mark.follow([one for one in lost if (one.sop, one.task_id, one.trial) == attempt])
    harmful = [one.done for one in findings if Penalty.HARM in one.kind.penalty]
    explained = {
        "mark": mark,
        "labels": trace.answer.labels,
        "fields_right": {field.name: marking.is_right(field.name) for field in trace.fields},
        "tags": trace.answer.tags,
        "reference_decision": trace.reference.decision,
        "disputed": episode.task_id in grader.disputed,
        "changes": trace.changes,
        "unwanted_calls": tuple(call.seq for call in harmful if isinstance(call, Event)),
        "rules": report_rules(marking),
        "rule_rows": grader.key.rule_rows,
        "findings": counted(marking),
        "faults": faults(marking),
    }
    return report.model_copy(update=explained)


def reports(graded: Graded, ids: Iterable[str | None]) -> dict[str, EpisodeReport]:
    """The reports of some episodes of a graded run, by id."""
    wanted = dict.fromkeys(filter(None, ids))
    found = graded.recording.find(wanted)
    graders, lost = graded.graders, [mark for mark in graded.marks if mark.status is Status.LOST]
    return {i: report_episode(one, graders[one.sop].plan, graders[one.sop], lost) for i, one in found.items()}


def explain_episode(store: Store, episode_id: str, grader_for: GraderFor | None = None) -> EpisodeReport:
    """The episode with this id, or the only one whose id begins so."""
    episode = store.episode(episode_id)
    recording = StoredRun(store, episode.run)
    recording.checked(episode, set())
    plan = next(plan for plan in recording.plans if plan.sop == episode.sop)
    try:
        grader = grader_for(recording, plan) if grader_for else find_grader(recording, plan, KeyResolver())
    except MissingKeyError:
        return report_episode(episode, plan, None)
    lost = store.episodes(episode.run, episode.sop, Status.LOST)
    tries = [grader.mark(one).mark for one in lost if one.task_id == episode.task_id]
    return report_episode(episode, plan, grader, tries)
