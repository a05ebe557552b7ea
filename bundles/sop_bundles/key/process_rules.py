"""Checks a bundle's process rules, and works them out for one task."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sop_bundles.bundle import Tool
from sop_bundles.declarations.metadata import ForbiddenRule, Metadata, Process
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import Cases
from sop_bundles.key.decision_fields import Output, Rows
from sop_bundles.tools.arguments import coerce, takes_text
from sop_mcp.decision import DecisionField, Scalar, same_value
from sop_mcp.errors import did_you_mean
from sop_mcp.notation import ANY, Notation
from sop_mcp.records import ProcessRules, Step, ToolSpec
from sop_mcp.rule_values import loose
from sop_mcp.values import exact, fold_choice


class StepMaker:
    """Gives a step's arguments the tool's types, and the tolerance of a column that each is or fills."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        outputs: Sequence[Output],
        filled: Mapping[str, Mapping[str, DecisionField]],
        cases: Cases,
    ) -> None:
        """`filled` has, by tool and argument, the column of a table that it fills."""
        self._tools, self._filled, self._notations = tools, filled, _notations(cases)
        self._tolerant = {one.field.column: one for one in outputs if one.field.tolerance}

    def for_row(self, process: Process, row: Mapping[str, Any]) -> ProcessRules:
        return ProcessRules(
            required=tuple(step for rule in process.required for step in self._steps(rule, row, rule.after)),
            order=tuple(process.order),
            forbidden=tuple(step for rule in process.forbidden for step in self._steps(rule, row, None)),
            writes=tuple(process.writes),
        )

    def _steps(self, rule: ForbiddenRule, row: Mapping[str, Any], after: str | None) -> Iterator[Step]:
        if not self._matches(rule.when, row) or (rule.unless and self._matches(rule.unless, row)):
            return
        fixed = rule.values | {name: self._cell(rule, name, row) for name in rule.arguments}
        for values in itertools.product(*(row.get(column) or () for column in rule.for_each.values())):
            given = fixed | dict(zip(rule.for_each, values, strict=True))
            yield Step(
                rule.tool, self.arguments(rule.tool, self.with_tolerances(given, rule.arguments)), after
            )

    def _matches(self, conditions: Mapping[str, Any], row: Mapping[str, Any]) -> bool:
        return all(
            any(_same(row.get(column), value, self._notations.get(column)) for value in _listed(values))
            for column, values in conditions.items()
        )

    def _cell(self, rule: ForbiddenRule, argument: str, row: Mapping[str, Any]) -> Any:
        """One that only its column settles, as 01/02/2026, is right as its value, or as it is shown."""
        column = rule.arguments[argument]
        cell, notation = row.get(column), self._notations.get(column)
        value = notation.value(cell) if notation and column not in self._tolerant else None
        if value in (None, ANY.value(cell)):
            return cell
        schema = self._tools[rule.tool].spec.input_schema.get("properties", {}).get(argument, {})
        return loose("one_of", value, cell) if takes_text(schema) else value

    def with_tolerances(self, arguments: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
        """`columns` are those that the arguments come from."""
        near = dict(arguments)
        for name in arguments.keys() & columns.keys():
            if output := self._tolerant.get(columns[name]):
                near[name] = _about(output.cell({columns[name]: near[name]}), output.field.tolerance)
        return near

    def arguments(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # In the tool's types, as an agent's arguments are: the id 1041 of a table may be "1041" there.
        typed = {**arguments, **coerce(dict(arguments), self._tools[tool].spec.input_schema)}
        for name, field in self._filled.get(tool, {}).items():
            if name in typed:
                typed[name] = _about(typed[name], field.tolerance)
        return typed


def _about(value: Any, tolerance: float) -> Any:
    if not tolerance or type(value) not in (int, float):
        return value
    return loose("about", value, *(float(exact(value) + side * exact(tolerance)) for side in (-1, 1)))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _notations(cases: Cases) -> dict[str, Notation | None]:
    return {name: column.notation for name, column in cases.compared.items() if not column.doubt}


def _same(cell: Any, value: Any, notation: Notation | None = None) -> bool:
    if isinstance(cell, str) and isinstance(value, Scalar):
        return _same_text(cell, value, notation)
    return same_value(value, cell)


# Comparing by value is slow, and each task asks about the same few texts.
@lru_cache(maxsize=4096, typed=True)
def _same_text(cell: str, value: Scalar, notation: Notation | None) -> bool:
    if isinstance(value, str) and fold_choice(cell) == fold_choice(value):
        return True
    return notation.equal(cell, value) if notation else same_value(value, cell)


def check_tool_names(metadata: Metadata, tools: Sequence[ToolSpec], problems: Problems) -> None:
    """Note tools and arguments that the metadata names and the bundle does not have."""
    schemas = {tool.name: tool.input_schema for tool in tools}
    named = [(tool, "distractors") for tool in metadata.distractors]
    named += [(tool, "answer_tools") for tool in metadata.answer_tools]
    named += [(rule.tool, "process") for rule in metadata.rules]
    if metadata.process:
        named += [(tool, "process.order") for pair in metadata.process.order for tool in pair]
        named += [(tool, "process.writes") for tool in metadata.process.writes]
        named += [(rule.after, "process") for rule in metadata.process.required if rule.after]
        for rule in metadata.process.required:
            if rule.tool in metadata.distractors:
                problems.add(FILE, f"{quote(rule.tool)} is both a required call and a distractor.")
    for tool, key in dict.fromkeys(named):
        if tool not in schemas:
            hint = did_you_mean(tool, schemas)
            problems.add(FILE, f"{key} names {quote(tool)}, which is not a tool.{hint}")
    used = [(one.tool, name) for one in metadata.rules for name in one.arguments | one.values | one.for_each]
    for tool, lookup in metadata.lookups.items():
        if lookup.key not in schemas.get(tool, {}).get("properties", {}):
            used.append((tool, lookup.argument))
    for tool, name in dict.fromkeys(used):
        if tool in schemas and name not in (known := schemas[tool].get("properties", {})):
            problems.add(FILE, f"{tool} has no argument {quote(name)}.{did_you_mean(name, known)}")


def _conditions(metadata: Metadata) -> Iterator[tuple[str, str, Any]]:
    """Each tool, column and value of a `when` or an `unless`."""
    for rule in metadata.rules:
        for column, values in (*rule.when.items(), *rule.unless.items()):
            yield from ((rule.tool, column, value) for value in _listed(values))


def check_conditions(metadata: Metadata, outputs: Sequence[Output], rows: Rows, problems: Problems) -> None:
    """Note rules that would silently never apply, or apply to the wrong values."""
    choices = {one.field.column: one.field.choices for one in outputs if one.field.choices}
    for tool, column, value in _conditions(metadata):
        if column in choices and value is not None and not any(_same(one, value) for one in choices[column]):
            hint = did_you_mean(str(value), choices[column])
            problems.add(FILE, f"process ({tool}): {quote(value)} is no choice of {column}.{hint}")
    for tool, column in ((rule.tool, column) for rule in metadata.rules for column in rule.for_each.values()):
        if any(not isinstance(row.get(column), list | None) for row in rows):
            problems.add(FILE, f'process ({tool}): for_each needs lists, like ["a", "b"], in {column}.')


def check_idle_conditions(metadata: Metadata, cases: Cases, problems: Problems) -> None:
    """Warn of conditions that no task meets, which are often misspelt."""
    notations = _notations(cases)
    for tool, column, value in _conditions(metadata):
        met = (_same(row.get(column), value, notations.get(column)) for row in cases.rows)
        if column not in metadata.output_columns and not any(met):
            message = f"no task has {column} = {quote(value)}."
            problems.warn("idle_condition", f"process ({tool}) in {FILE}", message, "Check the spelling.")
