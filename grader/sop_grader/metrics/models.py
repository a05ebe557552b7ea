"""A run's grade. Its field names are the keys of `grade --format json`.

Rates are fractions. A figure that cannot be computed is None, never zero. Intervals are 95%.
"""

from enum import StrEnum

from pydantic import Field

from sop_grader.checks.finding import Cause
from sop_grader.metrics.intervals import Interval
from sop_mcp.decision import Value
from sop_mcp.records import Origin, Record


class Estimate(Record):
    rate: float | None
    interval: Interval | None


class Confusion(Record):
    label: Value
    answer: Value
    count: int


class FieldGrade(Record):
    accuracy: float | None
    """Over attempted episodes."""
    confusion: list[Confusion] = Field(default_factory=list)
    """Over completed episodes; for label and boolean fields."""


class TagGrade(Record):
    attempted: int
    correct: int
    tsr: float | None


class RuleGrade(Record):
    """Counted in episodes that have ended."""

    says: str
    applied: int
    broken: int
    undecided: int


class ProcessGrade(Record):
    """How the work was done. What needs process rules is None without them."""

    rules: str | None
    """Where the rules came from: "declared", "reference", or "changes" where only those are judged."""
    tool_accuracy: float | None
    """The share of calls that succeeded, without injected faults."""
    steps_done: float | None
    """The share of required steps that were done."""
    arguments_right: float | None
    """Of the required steps that were tried, the share tried with the right ones."""
    order_kept: float | None
    """The share of episodes with rules of order that broke none."""
    forbidden_calls: int | None
    unearned: int | None
    """Right episodes that lack a required step."""
    distractor_calls: int
    repeats: int
    loops: int
    """Episodes with a loop."""
    needless_questions: int | None = None
    """Questions to people that the task did not call for; None where nobody can be asked."""


class ChangeGrade(Record):
    """Rows of tables, over the episodes that have ended. A wrong value is one missing and one unwanted."""

    expected: int
    right: int
    missing: int
    unwanted: int


class FaultGrade(Record):
    """Transient failures injected by `--faults`."""

    fired: int
    recovered: int
    recovery_rate: float | None


class Cost(Record):
    """Time and calls are of attempts. Tokens and money take in lost tries too; a total is whole, or None."""

    mean_seconds: float | None
    """Over episodes that have ended."""
    calls: int
    mean_calls: float | None
    input_tokens: int | None
    output_tokens: int | None
    episodes_with_tokens: int
    median_seconds: float | None = None
    p95_seconds: float | None = None
    cost_usd: float | None = None
    mean_cost_usd: float | None = None
    """All that is known to have been spent, over the attempts that have a price."""
    episodes_with_cost: int = 0
    cost_estimated: bool = False
    """Whether some price is from the price list, and not from the agent."""


class Rates(Record):
    """The scores of one SOP, or their plain means over SOPs."""

    ecr: float | None
    c_tsr: float | None
    tsr: float | None
    ecr_interval: Interval | None
    c_tsr_interval: Interval | None
    tsr_interval: Interval | None
    tsr_bounds: Interval
    """The least and the most that the whole plan's TSR can come to."""
    pass_k: dict[int, Estimate] = Field(default_factory=dict)
    """The chance that all of k trials are right; with several trials only."""
    majority_tsr: float | None = None
    """What the commonest decision scores on the whole plan."""
    reference_tsr: float | None = None
    """What the reference program scores on the whole plan."""
    compliant_tsr: float | None = None
    """Right, and by the procedure."""
    undisputed_tsr: float | None = None
    """Without the tasks on which the reference program and the label disagree."""
    compliant_tsr_bounds: Interval | None = None
    harm_rate: float | None = None
    """The share of attempts with an unwanted change or write. Its mean is over the SOPs that judge that."""
    harm_rate_interval: Interval | None = None
    changes_right: float | None = None
    """The share of expected changes that were made. Its mean is over the SOPs that expect some."""
    decisions_right: float | None = None
    """SOP-Bench's TSR: right decisions, whatever else was done. Its mean is over the SOPs with a decision."""
    rules_kept: float | None = None
    """Of logs, which have no TSR: the share of conversations that broke no rule. None if none was judged."""
    rules_kept_interval: Interval | None = None
    rules_kept_bounds: Interval | None = None
    """If every undecided conversation broke a rule, and if none did."""


class Counts(Record):
    planned: int
    attempted: int
    completed: int
    correct: int
    open: int
    lost: int
    partial: bool
    repeated: int = 0
    """Attempts that were made again after a loss."""
    dropped: int = 0
    """Attempts that were right only after the agent had made calls, claimed an outage and begun again."""
    undecided: int = 0
    """Attempts that are not counted as right, and may have been."""


class SopGrade(Rates, Counts):
    tasks: int
    trials: int
    origin: Origin
    copies_answers: bool
    """Whether some tool returns graded values, so that the score measures copying."""
    size: int | None = None
    """Items in a task, where the plan sets that."""
    disputed_tasks: int | None = None
    changes: ChangeGrade | None = None
    fields: dict[str, FieldGrade] = Field(default_factory=dict)
    tags: dict[str, dict[str, TagGrade]] = Field(default_factory=dict)
    rules: dict[str, RuleGrade] = Field(default_factory=dict)
    causes: dict[Cause, int] = Field(default_factory=dict)
    process: ProcessGrade | None = None
    faults: FaultGrade | None = None
    cost: Cost | None = None


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


class Metric(StrEnum):
    """What a gate can judge."""

    TSR = "tsr"
    COMPLIANT_TSR = "compliant_tsr"
    RULES_KEPT = "rules_kept"

    @property
    def words(self) -> str:
        return self.replace("tsr", "TSR").replace("_", " ")


class Evidence(Record):
    """One task behind a gate's failure."""

    sop: str
    task_id: str
    episode: str
    call: str | None
    """The harmful call, else the first bad one, with its arguments; None if the fault is that none came."""
    detail: str
    rule: str | None = None


class Gate(Record):
    verdict: Verdict
    threshold: float
    reason: str
    metric: Metric = Metric.TSR
    limit: str = "min_tsr"
    """Which limit `threshold` is: "min_tsr", "margin", "max_broken" or, if it is alone, "max_harm"."""
    evidence: tuple[Evidence, ...] = ()
    """The first ten tasks."""


class LogGrade(Record):
    """What a run of logs has beside its rules' counts."""

    conversations: int = Field(ge=1)
    broken: int = 0
    undecided: int = 0
    """Conversations that broke no rule, and may have."""
    unjudged: int = 0
    """Conversations to which no rule applied."""
    harmed: int = 0
    refused_calls: int = 0
    """Forbidden calls that failed, and so broke no rule."""
    tried: dict[str, int] = Field(default_factory=dict)
    """By rule, the conversations with such a call."""
    unread: int = 0
    open_ended: bool = False
    """Whether an unread record may stand for many conversations."""
    never_applied: list[str] = Field(default_factory=list)
    missing_tools: list[str] = Field(default_factory=list)
    """This and the next: those that rules name, and the log never has."""
    missing_fields: list[str] = Field(default_factory=list)
    unknown_tools: list[str] = Field(default_factory=list)
    examples: list[Evidence] = Field(default_factory=list)
    """For each rule, the most broken first, the first ten conversations that broke it."""
    doubts: list[Evidence] = Field(default_factory=list)
    """The same for the undecided."""
    rules_hash: str


class _Identity(Record):
    run: str
    label: str
    """Names the agent."""
    active_at: float
    grader_version: str


class RunGrade(Counts, _Identity):
    macro: Rates
    macro_without_answer_tools: Rates | None = None
    """Only when some SOPs, and not all, have tools that return graded values."""
    sops: dict[str, SopGrade]
    cost: Cost | None = None
    """Over the episodes of all SOPs."""
    log: LogGrade | None = None
    """For a run of logs, of which nothing is known to be `correct`."""
    notes: list[str] = Field(default_factory=list)
    gate: Gate | None = None
