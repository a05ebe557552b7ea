"""A bundle's key: the labels, process rules and expected changes of any task, and its reference program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from sop_bundles.bundle import Bundle, Reference
from sop_bundles.declarations.metadata import Metadata
from sop_bundles.key.decision_fields import Output
from sop_bundles.key.process_rules import rules_for
from sop_mcp.records import Task, TaskKey

if TYPE_CHECKING:  # only a bundle with tables imports their code
    from sop_bundles.key.expected import ExpectedActions
    from sop_bundles.tables.bundle_tables import BundleTables

_KEYS_KEPT = 1024


@dataclass(frozen=True, eq=False)
class BundleKey:
    """Called with a task, it gives what is right for that task, or raises BundleError."""

    plain: Bundle
    """The bundle without ablations."""
    metadata: Metadata
    outputs: Sequence[Output]
    reference: Reference | None
    tables: "BundleTables | None"
    actions: "ExpectedActions | None"

    def __call__(self, task: Task) -> TaskKey:
        return self._kept(_Held(task))

    @cached_property
    def _kept(self) -> Callable[["_Held"], TaskKey]:
        """A trainer plays each task many times, and need not have its answer worked out each time."""
        return lru_cache(_KEYS_KEPT)(lambda held: self._work_out(held.task))

    def _work_out(self, task: Task) -> TaskKey:
        row, metadata = task.row, self.metadata
        return TaskKey(
            labels={one.field.name: one.label(row) for one in self.outputs},
            tags={name: str(row[name]) for name in metadata.tag_columns if row.get(name) is not None},
            rules=rules_for(metadata.process, self.plain.tools, row) if metadata.process else None,
            changes=self.actions.changes(task) if self.actions else None,
        )

    def joined(self, bundle: Bundle) -> "KeyedBundle":
        """The plain bundle, or an ablation of it, with this key."""
        return KeyedBundle(**{field.name: getattr(bundle, field.name) for field in fields(Bundle)}, key=self)


@dataclass(frozen=True, eq=False)
class _Held:
    """A task as the key of a cache."""

    task: Task

    def __hash__(self) -> int:
        return hash(self.task.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.task.row is self.task.row


@dataclass(frozen=True, eq=False, kw_only=True)
class KeyedBundle(Bundle):
    """What the loader gives. Code that answers agents takes it as a Bundle, which has no key."""

    key: BundleKey

    @property
    def answer_tools(self) -> tuple[str, ...]:
        """Tools known to return graded values."""
        metadata = self.key.metadata
        graded = set(metadata.output_columns)
        revealing = [name for name, one in metadata.lookups.items() if graded.intersection(one.columns)]
        return tuple(
            name for name in dict.fromkeys([*metadata.answer_tools, *revealing]) if name in self.tools
        )

    @property
    def question_tools(self) -> tuple[str, ...]:
        """Tools that ask a person."""
        return tuple(f"ask_{person}" for person in self.key.metadata.people)
