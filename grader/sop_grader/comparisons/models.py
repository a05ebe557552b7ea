"""A comparison of two runs. Its field names are the keys of `compare --format json`."""

from collections.abc import Iterable

from pydantic import Field

from sop_grader.comparisons.pairing import Pair
from sop_grader.metrics.intervals import SIGNIFICANT, Interval
from sop_grader.metrics.models import Gate, Metric, RunGrade
from sop_mcp.records import Record


class Side(Record):
    run: str
    label: str
    active_at: float
    partial: bool
    lost: int

    @classmethod
    def of(cls, grade: RunGrade) -> "Side":
        return cls(**grade.model_dump(include=set(cls.model_fields)))


class Flip(Record):
    """A task that did better or worse. The episodes, where known, show the change."""

    sop: str
    task_id: str | None
    hash: str
    base_tsr: float
    new_tsr: float
    base_episode: str | None
    new_episode: str | None
    broken_rules: tuple[str, ...] = ()
    """In the run that did worse, unless that is a scores-only export."""

    @classmethod
    def of(
        cls, pair: Pair, base_episode: str | None, new_episode: str | None, rules: Iterable[str]
    ) -> "Flip":
        return cls(
            sop=pair.sop,
            task_id=pair.task_id,
            hash=pair.hash,
            base_tsr=pair.base.tsr or 0,
            new_tsr=pair.new.tsr or 0,
            base_episode=base_episode,
            new_episode=new_episode,
            broken_rules=tuple(dict.fromkeys(rules)),
        )


class RuleChange(Record):
    """A rule that was broken on some paired task. The counts are of tasks."""

    sop: str
    rule: str
    base_rule: str = Field(default="", exclude=True)
    """What the base calls it."""
    says: str
    base: int
    new: int
    worse: int
    better: int


class ChangedTask(Record):
    """A task of both runs whose content differs between them."""

    sop: str
    task_id: str | None


class Movement(Record):
    """How one rate moved, over the tasks for which both runs have it."""

    tasks: int
    base: float
    new: float
    difference: float
    interval: Interval
    test: str
    """Either "mcnemar_mid_p" or "sign_flip"; for logs, "fisher"."""
    p_value: float
    worse: bool
    """Whether it got worse beyond noise; for one SOP, after correction for their number."""


class Change(Record):
    """Over the tasks on which both runs have an attempt that has ended; None when there are none."""

    tasks: int = 0
    broke: int = 0
    fixed: int = 0
    base_tsr: float | None = None
    new_tsr: float | None = None
    difference: float | None = None
    interval: Interval | None = None
    test: str | None = None
    """Either "mcnemar_mid_p" or "sign_flip"."""
    p_value: float | None = None
    p_holm: float | None = None
    """Corrected for the number of SOPs; for one SOP's row only."""
    compliant_tsr: Movement | None = None
    harm_rate: Movement | None = None
    rules_kept: Movement | None = None
    """Of logs, which share no tasks."""
    kept_by_rule: dict[str, Movement] = Field(default_factory=dict)
    """The same for each rule that was broken, corrected for their number."""

    @property
    def dropped(self) -> bool:
        """Whether one SOP's drop is significant after correction."""
        return (self.difference or 0) < 0 and self.p_holm is not None and self.p_holm < SIGNIFICANT


class Comparison(Record):
    """How a new run differs from a base run."""

    base: Side
    new: Side
    partial: bool
    """Whether a task that both runs planned has an attempt that is open or was not made."""
    only_base: int
    """How many tasks the new run did not plan."""
    only_new: int
    overall: Change
    bounds: Interval
    """The interval, widened to take in the worst and the best that such attempts could bring."""
    sops: dict[str, Change]
    broke: list[Flip]
    fixed: list[Flip]
    differences: list[str]
    """What else differs between the runs."""
    notes: list[str]
    gate: Gate | None = None
    tasks_to_settle: int | None = None
    changed: tuple[ChangedTask, ...] = ()
    """These are left out of every figure."""
    displaced: int = 0
    """Of `only_base`, the tasks that added cases pushed out of a sample. They do not hinder a pass."""
    metric: Metric = Metric.TSR
    """What `bounds` and the gate are of."""
    harmed: tuple[Flip, ...] = ()
    """Tasks that did more harm, whether or not they broke."""
    lapsed: tuple[Flip, ...] = ()
    """Tasks that got worse only in compliance."""
    rules: tuple[RuleChange, ...] = ()
    """The worst change first."""
