"""All that a check may look at."""

from sop_grader.checks.tally import Tally
from sop_grader.key.judge import judge_of
from sop_grader.key.key import Key, Solved
from sop_grader.key.step_matching import settled_calls
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import Episode, Outcome, Procedure, Status
from sop_mcp.rules.guards import Judgement
from sop_mcp.rules.logs import judge_log

_UNSOLVED = Solved()


class Trace:
    """One episode beside its task's key, with the facts that several checks and figures share."""

    def __init__(self, episode: Episode, procedure: Procedure, key: Key) -> None:
        judge = judge_of(procedure, key)
        self.episode = episode
        self.fields = procedure.fields
        self.key = key
        self.answer = answer = key.tasks[episode.task_id]
        self.rules = key.rules(episode.task_id)
        self.reference = key.reference.get(episode.task_id, _UNSOLVED)
        self.calls = calls = judge.with_defaults(settled_calls(episode.calls))
        self.decision = episode.decision if episode.status is Status.SUBMITTED else None
        self.tally = Tally(calls, self.rules.required if self.rules else (), self.reference)
        self.changes = None if answer.changes is None else compare_changes(key.tables, answer.changes, calls)
        self.guards = judge.guards
        self.judgements: list[Judgement] = []
        if self.guards and key.in_log:
            self.judgements = judge_log(self.guards, episode, calls)
        elif self.guards:
            self.judgements = self.guards.judge(answer.facts, calls)

    @property
    def has_rules(self) -> bool:
        """Whether anything says how the task was to be done."""
        return self.rules is not None or bool(self.judgements if self.key.in_log else self.guards)

    @property
    def decided_at(self) -> int | None:
        return next((event.seq for event in self.episode.submissions if event.outcome is Outcome.OK), None)
