"""Which tasks of a run went right: all that the headline scores and a comparison need.

These records hold no text, input, label or decision, and are what `export --scores-only` writes.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sop_mcp.records import Origin, PlanOptions, Record

Place = tuple[str, int]
"""A task's hash, and which of the tasks with that hash it is."""


def occurrences(hashes: Mapping[str, str]) -> dict[str, Place]:
    """The place of each task id. Equal tasks are counted in the order of their ids, whatever the seed."""
    seen: Counter[str] = Counter()
    places = {}
    for task_id in sorted(hashes, key=lambda task_id: (len(task_id), task_id)):
        digest = hashes[task_id]
        places[task_id] = digest, seen[digest]
        seen[digest] += 1
    return places


@dataclass(slots=True)
class TaskOutcome:
    """Counts over the trials of one task."""

    attempted: int = 0
    completed: int = 0
    correct: int = 0
    open: int = 0
    lost: int = 0
    task_id: str | None = None
    right_episode: str | None = None
    wrong_episode: str | None = None

    def at_best(self, trials: int) -> int:
        """How many trials will be right if all that are open or not attempted turn out so."""
        return self.correct + self.open + trials - self.attempted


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
    key_hash: str
    """Of the labels used, with the SOP's text, so that labels cannot be guessed from it alone."""
    copies_answers: bool
    """Whether some tool returns graded values."""
    active_at: float


@dataclass
class SopOutcomes:
    setup: Setup
    tasks: dict[Place, TaskOutcome] = field(default_factory=dict)
