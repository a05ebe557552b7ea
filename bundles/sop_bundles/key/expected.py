"""Works out the net changes that a task's actions come to."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sop_bundles.bundle import Bundle
from sop_bundles.key.action import Action, any_of
from sop_bundles.key.adding_up import added_up
from sop_bundles.key.examples import as_agent
from sop_bundles.key.player import NEW_NUMBER, Player
from sop_bundles.key.ways import MAX_WAYS, Way, rounds
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.columns import ANY_VALUE
from sop_mcp.changes import Clause, ExpectedChange, RowChange, RowId, net_changes
from sop_mcp.effects.compare import ChangeDiff, compare_changes
from sop_mcp.errors import BundleError
from sop_mcp.records import Event, Task
from sop_mcp.rule_values import has_loose, loose
from sop_mcp.rules.loose import accepts, is_wording, kind_of

Steps = list[tuple[int, RowChange]]
"""The writes behind a net change, each with its action's place."""

_NAMES_A_RECORD = re.compile(r"(id|(\b|_)(no|nr|num|number|ref|ticket|case|phone))\W*$", re.IGNORECASE)


class ExpectedChanges:
    def __init__(self, bundle: Bundle, tables: BundleTables) -> None:
        self.player, self._bundle, self._declared = Player(bundle, tables), bundle, tables.tools
        self._tables = {table.name: table for table in bundle.tables}
        keys = {key for table in bundle.tables for key in table.keys}
        self._quantities = {
            (schema.name, name)
            for schema in tables.state.schemas.values()
            for name, column in schema.columns.items()
            if column.type in ("number", "integer") or (column.notation and column.notation.kind == "number")
            if name not in keys and not _NAMES_A_RECORD.search(name)
        }

    def prepared(self, actions: Sequence[Action]) -> list[Action]:
        """With demands on one record as one action, and with a choice of rows as a choice of calls."""
        joined = added_up(actions, self._declared)
        return [any_of(call for option in one.options for call in self._calls(option)) for one in joined]

    def _calls(self, action: Action) -> Iterator[Action]:
        """Where a rule leaves out an argument that the tool needs, any value of it is right."""
        declared = self._declared.get(action.tool)
        if action.number is None:
            if self.player.only_reads(action):
                yield action
                return
            needed = self.player.schemas[action.tool].get("required", ())
            if declared and not (needed or action.arguments or declared.declared.set):
                needed = declared.arguments  # it needs one of them, and any will do
            left_out = {name: loose("anything") for name in needed if name not in action.arguments}
            action = replace(action, arguments={**action.arguments, **left_out})
        choices = {
            name: value["of"]
            for name, value in action.arguments.items()
            if (kind_of(value) == "one_of" and declared is None)
            or (kind_of(value) in ("one_of", "exactly") and declared and name in declared.key_arguments)
        }
        if not all(choices.values()):
            raise BundleError(f"{action.where}: one_of has nothing to choose from. Give it a value.")
        for values in itertools.islice(itertools.product(*choices.values()), MAX_WAYS + 1):
            chosen = dict(zip(choices, values, strict=True))
            yield replace(action, arguments={**action.arguments, **chosen}) if chosen else action

    def __call__(self, task: Task, actions: Sequence[Action]) -> tuple[tuple[ExpectedChange, ...], set[int]]:
        """The net changes of `prepared` actions, and the places of those that can be done with no change."""
        found: list[ExpectedChange] = []
        ways: set[Way] = set()
        idle: set[int] = set()
        for chosen, new in rounds(actions, partial(self.player.play, task)):
            events = self.player.play(task, chosen)
            idle.update(new.keys() - {event.seq for event in events if event.changes})
            ways.update(filter(None, new.values()))
            for change, place in self._changes(task, chosen, events):
                if place in new:
                    found.append(change.model_copy(update={"way": new[place]}) if new[place] else change)
        # Where one way is to change nothing, the others need not be taken.
        free = {choice for choice, _ in ways.difference(change.way for change in found)}
        for at, change in enumerate(found):
            if change.way and change.way[0] in free:
                found[at] = change.model_copy(update={"optional": True})
        return tuple(found), idle

    def hold_typed_to_rules(self, task: Task, typed: Sequence[Action], ruled: Sequence[Action]) -> None:
        """One may be looser than the other, so they agree if following either meets the other."""

        def following(actions: Sequence[Action], others: Sequence[Action]) -> ChangeDiff:
            plain = as_agent(self._bundle, self.player, task, actions, self(task, actions)[0])
            events = self.player.play(task, plain, as_agent=True)
            return compare_changes(self._bundle.tables, self(task, others)[0], events)

        typed = self.prepared(typed)
        if (diff := following(typed, ruled)).ok or following(ruled, typed).ok:
            return
        faults = [f"they lack the {one.describe()}{_asked_by(one)}" for one in diff.missing]
        faults += [f"no rule asks for the {one.describe()}" for one in diff.unwanted]
        raise BundleError(
            f"{typed[0].where if typed else self._bundle.where(task)}: the expected actions of task "
            f"{task.id} differ from the rules': {', and '.join(faults[:2])}. Correct whichever is wrong."
        )

    def _changes(
        self, task: Task, actions: Sequence[Action], events: Sequence[Event]
    ) -> Iterator[tuple[ExpectedChange, int]]:
        """Each with the place of an action behind it."""
        fullest = self._net(events)
        some_optional = any(action.optional for action in actions)
        least = self._net(self.player.play(task, actions, optional=False)) if some_optional else fullest
        new_rows = {
            number: change.row
            for change, _ in (*fullest.values(), *least.values())
            if change.generated and self._tables[change.table].key
            for number in NEW_NUMBER.findall(str(change.row))[-1:]
        }
        for name in dict.fromkeys([*fullest, *least]):
            change, steps = least.get(name) or fullest[name]
            others = fullest[name][1] if some_optional and name in fullest else []
            last = fullest[name][0] if name in fullest else None
            if name in least and last and last.kind != change.kind:
                where = next(actions[place].where for place, _ in others if actions[place].optional)
                raise BundleError(
                    f"{where}: an optional action cannot remove a row that a required one writes."
                )
            optional = name not in least or last is None
            alternatives = _alternatives(change, steps if optional else [], others, actions) if others else {}
            expected = self._expected(change, optional, alternatives, new_rows)
            if any(actions[place].clauses for place, _ in others or steps):
                expected = self._with_clauses(expected, others or steps, actions)
            yield expected, steps[0][0]

    def _net(self, events: Sequence[Event]) -> dict[Any, tuple[RowChange, Steps]]:
        """By a name that is the same with and without the optional actions: each net change and its steps."""
        writes = [(event.seq, change) for event in events for change in event.changes]
        net = {}
        for change, numbers in net_changes(enumerate(change for _, change in writes), self._tables.values()):
            name: tuple[Any, ...] = (change.table, change.row)
            if self._tables[change.table].irreversible:
                name += (writes[numbers[0]][0],)
            while name in net:
                name += (0,)
            net[name] = change, [writes[number] for number in numbers]
        return net

    def _expected(
        self,
        change: RowChange,
        optional: bool,
        alternatives: dict[str, list[Any]],
        new_rows: Mapping[str, RowId],
    ) -> ExpectedChange:
        after, before = change.after or {}, change.before or {}
        free_text = self._tables[change.table].free_text
        choices = {column: [after[column]] for column in change.changed}
        choices |= {column: [after[column], *others] for column, others in alternatives.items()}
        is_loose = [column for column, values in choices.items() if any(map(has_loose, values))]
        # Free text that may stay as it was is held to nothing.
        unheld = [
            c for c in free_text if c not in is_loose and {None, before.get(c)} & set(choices.get(c, ()))
        ]
        any_value = [column for column, values in choices.items() if ANY_VALUE in values or column in unheld]
        named = NEW_NUMBER.findall(str([change.row, *choices.values()])) if new_rows else []
        references = [new_rows[number] for number in dict.fromkeys(named) if number in new_rows]
        return ExpectedChange(
            **dict(change),
            optional=optional or (bool(is_loose) and _is_met_already(change)),
            any_value=tuple(any_value),
            mentions=tuple(c for c in choices if c in free_text and c not in (*any_value, *is_loose)),
            loose=tuple(column for column in is_loose if column not in any_value),
            alternatives={c: tuple(values) for c, values in alternatives.items() if c not in any_value},
            references=tuple(key for key in references if not (change.generated and key == change.row)),
        )

    def _with_clauses(
        self, change: ExpectedChange, steps: Steps, actions: Sequence[Action]
    ) -> ExpectedChange:
        clauses: list[Clause] = []
        for place, step in steps:
            action = actions[place]
            for clause in action.clauses:
                shares_row = clause.rule and len(steps) > 1 and len(action.clauses) == 1
                values = dict.fromkeys(step.changed, clause.rule) if shares_row else {}
                values |= {
                    self.player.column(action.tool, name): rule for name, rule in clause.values.items()
                }
                clauses.append(clause.model_copy(update={"values": values}) if values else clause)
        action, table = actions[steps[0][0]], self._tables[change.table]
        is_new = change.generated and action.number is None
        return change.model_copy(
            update={
                "clauses": tuple(clauses),
                "repeats": is_new and action.optional and not action.advised and not table.irreversible,
                "joins": is_new and self._is_message(change),
            }
        )

    def _is_message(self, change: ExpectedChange) -> bool:
        """Two payments with a remark each are not: one row for both would pay half."""
        after, free_text = change.after or {}, self._tables[change.table].free_text
        worded = any(column in free_text or is_wording(after[column]) for column in change.changed)
        return worded and not any((change.table, column) in self._quantities for column in change.changed)


def _asked_by(change: ExpectedChange) -> str:
    rule = next((clause.rule for clause in change.clauses if clause.rule), None)
    return f", which rule {rule} asks for" if rule else ""


def _is_met_already(change: RowChange) -> bool:
    """Whether the row begins with what its loose values ask for, so that a right write may change nothing."""
    before, after = change.before, change.after
    if before is None or after is None:
        return False
    wanted = {column: after[column] for column in change.changed if after[column] != ANY_VALUE}
    return all(kind_of(one) not in (None, "filled") and accepts(one, before[c]) for c, one in wanted.items())


def _alternatives(
    change: RowChange, own_steps: Steps, steps: Steps, actions: Sequence[Action]
) -> dict[str, list[Any]]:
    """By column, the other values that it may end with, as optional actions are done or not."""
    if change.after is None or len({place for place, _ in steps}) < 2:
        return {}
    values: dict[str, list[Any]] = defaultdict(list)
    for number, (place, step) in enumerate(steps):
        for column in step.changed:
            if not actions[place].optional or (number == 0 and step.before is None):
                values[column].clear()  # a required write hides what came before it
            elif own_steps and not values[column]:
                values[column].append((step.before or {}).get(column))
            values[column].append((step.after or {})[column])
    others = {c: [value for value in found if value != change.after.get(c)] for c, found in values.items()}
    return {column: found for column, found in others.items() if found}
