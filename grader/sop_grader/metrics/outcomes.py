"""Which tasks of a run went right: all that the headline scores and a comparison need.

These records hold no text, input, label or decision, and are what `export --scores-only` writes.
"""

from dataclasses import dataclass, field
from typing import Any

from sop_grader.key.places import Place
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.models import Metric
from sop_mcp.identity import AnswerHash, seed_hash
from sop_mcp.records import Origin, PlanOptions, Record

_LEAST_RANDOM_SEED = 2**32
"""All but one in a million random seeds are as large. A smaller one could be found from any task's hash."""


@dataclass(slots=True)
class TaskOutcome:
    """Counts over the trials of one task."""

    attempted: int = 0
    completed: int = 0
    correct: int = 0
    open: int = 0
    lost: int = 0
    compliant: int | None = None
    """None where nothing says what the procedure requires."""
    harm_judged: int = 0
    """The attempts of which it is known whether they did harm."""
    harmed: int = 0
    repeated: int = 0
    dropped: int = 0
    """Of the correct ones: right only after the agent had dropped a try in which it made calls."""
    dropped_compliant: int = 0
    undecided: int = 0
    """Of those that ended and are not counted as correct: the ones that may have been right."""
    applied: tuple[str, ...] = ()
    """The rules that applied in any attempt. A scores-only export has hashes for these and the next two."""
    broken: tuple[str, ...] = ()
    """A rule is here once for each wrong attempt that broke it."""
    lapsed: tuple[str, ...] = ()
    """The same for right attempts, in which it cost only compliance."""
    visible: str | None = None
    """The hash of what an agent can see of the task."""
    id_hash: str | None = None
    """Of the task's own id, if it has one."""
    rank: str | None = None
    """Its place in the shuffle from which `--max-tasks` took the first, if it has its own id."""
    replies: dict[str, str] | None = None
    """As a scores-only export holds them; see `edit_hashes.py`."""
    answer: AnswerHash | None = None
    tags: tuple[str, ...] = ()
    """Hashes. Like `answer`, only a scores-only export holds them."""
    task_id: str | None = None
    right_episode: str | None = None
    wrong_episode: str | None = None

    @property
    def ended(self) -> int:
        return self.attempted - self.open

    @property
    def tsr(self) -> float | None:
        """An open or undecided episode has not failed, so it is left out."""
        return ratio(self.correct, self.ended - self.undecided)

    @property
    def compliant_tsr(self) -> float | None:
        return None if self.compliant is None else ratio(self.compliant, self.ended - self.undecided)

    @property
    def harm_rate(self) -> float | None:
        return ratio(self.harmed, self.harm_judged)

    def right(self, metric: Metric) -> int:
        return self.correct if metric is Metric.TSR else self.compliant or 0

    def at_worst(self, metric: Metric) -> int:
        """How many trials are right beyond doubt."""
        return self.right(metric) - (self.dropped if metric is Metric.TSR else self.dropped_compliant)

    def at_best(self, trials: int, metric: Metric) -> int:
        """How many trials will be right if all that are unknown turn out so."""
        return self.right(metric) + self.unknown(trials)

    def most_harm(self, trials: int) -> int:
        """How many trials did harm if all that are unknown did."""
        return min(trials, self.harmed + self.unknown(trials))

    def unknown(self, trials: int) -> int:
        """How many trials are open, undecided or not attempted."""
        return trials - self.ended + self.undecided


class Setup(Record):
    """How one SOP was run."""

    run: str
    sop: str
    label: str
    agent: dict[str, Any] | None = None
    """Its settings, as the plan has them."""
    version: str
    origin: Origin
    options: PlanOptions
    procedure_hash: str
    files_hash: str | None = None
    key_hash: str
    """Of the labels used, with the SOP's text, so that labels cannot be guessed from it alone."""
    copies_answers: bool
    """Whether some tool returns graded values."""
    active_at: float
    rules_hash: str | None = None
    text_hash: str | None = None
    """This and the next three are in a scores-only export alone, and not in an older one."""
    passages: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    """Hashes of their names."""
    seed_hash: str | None = None
    """Stands for a random seed."""

    @property
    def secret_seed(self) -> str | None:
        """The hash of the seed, if that is random."""
        seed = self.options.seed
        return self.seed_hash or (seed_hash(seed) if seed >= _LEAST_RANDOM_SEED else None)

    @property
    def chosen(self) -> dict[str, Any]:
        """The options, as they are compared and shown."""
        return dict(self.options) | ({"seed": f"random {self.secret_seed}"} if self.secret_seed else {})


@dataclass
class SopOutcomes:
    setup: Setup
    tasks: dict[Place, TaskOutcome] = field(default_factory=dict)

    @property
    def knows_compliance(self) -> bool:
        return all(task.compliant is not None for task in self.tasks.values())
