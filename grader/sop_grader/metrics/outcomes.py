"""Which tasks of a run went right: all that the headline scores and a comparison need.

These records hold no text, input, label or decision, and are what `export --scores-only` writes.
"""

from dataclasses import dataclass, field
from typing import Any

from sop_grader.key.places import Place
from sop_grader.metrics.models import Metric
from sop_mcp.records import Origin, PlanOptions, Record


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
    visible: str | None = None
    """The hash of what an agent can see of the task."""
    id_hash: str | None = None
    """Of the task's own id, if it has one."""
    rank: str | None = None
    """Its place in the shuffle from which `--max-tasks` took the first, if it has its own id."""
    replies: dict[str, str] | None = None
    """As a scores-only export holds them; see `replies.py`."""
    task_id: str | None = None
    right_episode: str | None = None
    wrong_episode: str | None = None

    @property
    def ended(self) -> int:
        return self.attempted - self.open

    def right(self, metric: Metric) -> int:
        return self.correct if metric is Metric.TSR else self.compliant or 0

    def at_worst(self, metric: Metric) -> int:
        """How many trials are right beyond doubt."""
        return self.right(metric) - (self.dropped if metric is Metric.TSR else self.dropped_compliant)

    def at_best(self, trials: int, metric: Metric) -> int:
        """How many trials will be right if all that are open or not attempted turn out so."""
        return self.right(metric) + trials - self.ended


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


@dataclass
class SopOutcomes:
    setup: Setup
    tasks: dict[Place, TaskOutcome] = field(default_factory=dict)

    @property
    def knows_compliance(self) -> bool:
        return all(task.compliant is not None for task in self.tasks.values())
