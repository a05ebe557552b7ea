"""Stage 1, the data schema: inputs, tool results, decision points and outcomes."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from sop_bundles.files.problems import quote
from sop_clients.author.stages.parsing import Name, Part, Sentence, parse_json, refuse, repeated, unknown
from sop_clients.author.stages.records import CaseSheet, Table, Workbook, as_type
from sop_mcp._util.terminal import printable
from sop_mcp.values import fold_choice

ValueType = Literal["text", "integer", "number", "boolean", "date", "list"]
NUMERIC = ("integer", "number")
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "date": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "list": (list,),
}


class Datum(Part):
    """One value of a case."""

    name: Name
    type: ValueType
    description: Sentence
    values: list[str] = Field(default=[])
    minimum: int | float | None = None
    maximum: int | float | None = None
    nullable: bool = False
    fields: list["Datum"] = Field(default=[])
    """Of each element of a list of objects. Without them, a list holds text."""

    def problems(self, value: Any, where: str) -> Iterator[str]:
        """How a value breaks this declaration."""
        where = f"{where}, {self.name}"
        if value is None:
            if not self.nullable:
                yield f"{where}: is null, but is not nullable in the schema."
        elif type(value) not in _PYTHON_TYPES[self.type]:
            yield f"{where}: {quote(value)} is not of type {self.type}."
        elif self.type == "list":
            for number, item in enumerate(value, 1):
                if self.fields:
                    yield from object_problems(self.fields, item, f"{where} #{number}")
                else:
                    yield from self._text_problems(item, f"{where} #{number}")
        elif self.type == "date" and not _is_date(value):
            yield f"{where}: {quote(value)} is not a date written as YYYY-MM-DD."
        elif self.type == "text":
            yield from self._text_problems(value, where)
        elif self.type in NUMERIC and not self._in_range(value):
            yield f"{where}: {value} is outside the range {self.minimum} to {self.maximum}."

    def _in_range(self, number: float) -> bool:
        return self.minimum is None or self.maximum is None or self.minimum <= number <= self.maximum

    def _text_problems(self, value: Any, where: str) -> Iterator[str]:
        if not isinstance(value, str) or not _is_plain(value):
            yield f"{where}: {quote(value)} must be text, not empty or padded, with no control characters."
        elif self.values and value not in self.values:
            yield f"{where}: {quote(value)} is not one of {', '.join(self.values)}."


def _is_plain(text: str) -> bool:
    """Whether a cell of a table keeps the text as it is."""
    return bool(text) and text == text.strip() == printable(text)


def _is_date(text: str) -> bool:
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def object_problems(data: Sequence[Datum], given: Any, where: str) -> Iterator[str]:
    names = [datum.name for datum in data]
    if not isinstance(given, Mapping):
        yield f"{where}: must be an object with {', '.join(names)}."
        return
    yield from unknown(given, names, where, "in the schema at this place")
    for datum in data:
        if datum.name in given:
            yield from datum.problems(given[datum.name], where)
        else:
            yield f"{where}: {datum.name} is missing."


class Outcome(Datum):
    tolerance: float = Field(default=0.0, ge=0)


class Action(Part):
    """Something that the SOP tells the agent to do. It adds a record, unless it `updates` a table's."""

    name: Name
    description: Sentence
    fields: list[Datum] = Field(min_length=1)
    free_text: list[str] = Field(default=[])
    irreversible: bool = False
    updates: str | None = None


class Branch(Part):
    id: Name
    when: Sentence
    then: Sentence
    failure: bool = False
    """Whether it deals with data that is missing, invalid or out of reach."""


class Limit(Part):
    """A value at which a decision changes."""

    field: str
    value: int | float


class DecisionPoint(Part):
    question: Sentence
    uses: list[str] = Field(min_length=1)
    limits: list[Limit] = Field(default=[])
    branches: list[Branch] = Field(min_length=2)


class Schema(Part):
    description: Sentence
    inputs: list[Datum] = Field(min_length=1)
    facts: list[Datum]
    outcomes: list[Outcome] = Field(min_length=1)
    decision_points: list[DecisionPoint] = Field(min_length=1)
    actions: list[Action] = Field(default=[])
    tables: list[Table] = Field(default=[])
    case_sheet: CaseSheet | None = None

    @property
    def data(self) -> dict[str, Datum]:
        """All that a case holds besides its outcome."""
        return {datum.name: datum for datum in (*self.inputs, *self.facts)}

    @property
    def branches(self) -> list[Branch]:
        return [branch for point in self.decision_points for branch in point.branches]


def read_schema(text: str, workbook: Workbook | None = None) -> Schema:
    schema, sheets = parse_json(text, Schema), workbook or {}
    refuse(problem for table in schema.tables for problem in table.problems(sheets))
    refuse([*_problems(schema, sheets), *_action_problems(schema, sheets)])
    refuse(_case_sheet_problems(schema, sheets))
    return schema


def sheet_cases(schema: Schema, workbook: Workbook) -> dict[int, dict[str, Any]]:
    """By row, the inputs, facts and outcomes that the team's sheet of cases holds."""
    if schema.case_sheet is None:
        return {}
    data, columns = schema.data | {one.name: one for one in schema.outcomes}, schema.case_sheet.columns
    return {
        number: {name: as_type(row[column], data[name].type) for name, column in columns.items()}
        for number, row in workbook[schema.case_sheet.sheet].records().items()
    }


def _case_sheet_problems(schema: Schema, workbook: Workbook) -> Iterator[str]:
    if (given := schema.case_sheet) is None:
        return
    data = schema.data | {one.name: one for one in schema.outcomes}
    refuse(unknown([given.sheet], workbook, "case_sheet", "a sheet of the workbook"))
    refuse(unknown(given.columns, data, "case_sheet", "an input, a fact or an outcome"))
    refuse(unknown(given.columns.values(), workbook[given.sheet].columns, "case_sheet", "one of its columns"))
    if any(table.sheet == given.sheet for table in schema.tables):
        yield f"{given.sheet} holds the cases and their answers, so it cannot be a table."
    for number, row in sheet_cases(schema, workbook).items():
        for name, value in row.items():
            yield from data[name].problems(value, f"{given.sheet}, row {number}")


def _action_problems(schema: Schema, workbook: Workbook) -> Iterator[str]:
    tools = [tool for table in schema.tables for tool in table.tools(workbook[table.sheet])]
    names = [*tools, *(one.name for one in schema.tables), *(one.name for one in schema.actions)]
    yield from repeated(names, "Among tables, their tools and actions, the name")
    keys = {table.name: table.key for table in schema.tables if table.key}
    for action in schema.actions:
        where, fields = f"actions, {action.name}", [one.name for one in action.fields]
        yield from _declaration_problems(action.fields)
        prose = [one.name for one in action.fields if one.type == "text" and not one.values]
        yield from unknown(action.free_text, prose, f"{where}, free_text", "a field of text without values")
        if {"tool", "optional"} & set(fields) or any(one.type == "list" for one in action.fields):
            yield f"{where}: a field is no list, and is not named tool or optional."
        if action.updates is not None:
            yield from unknown([action.updates], keys, f"{where}, updates", "a table with a key")
            if action.updates in keys and (keys[action.updates] not in fields or len(fields) < 2):
                yield f"{where}: its fields must be {keys[action.updates]} and the columns that it sets."


def _problems(schema: Schema, workbook: Workbook) -> Iterator[str]:
    if not (schema.facts or schema.tables):
        yield "facts: there must be at least one, for tools to return."
    columns = [f"{one.name}.{column}" for one in schema.tables for column in workbook[one.sheet].columns]
    yield from _declaration_problems([*schema.inputs, *schema.facts, *schema.outcomes])
    yield from repeated((branch.id for branch in schema.branches), "The branch id")
    for outcome in schema.outcomes:
        if outcome.fields:
            yield f"{outcome.name}: an outcome is one value or a list of text, not a list of objects."
        if outcome.tolerance and outcome.type not in NUMERIC:
            yield f"{outcome.name}: only a number can have a tolerance."
        if len(outcome.values) == 1:
            yield f"{outcome.name}: an outcome needs at least two values to choose from."
        yield from repeated(map(fold_choice, outcome.values), f"In {outcome.name}, the value")
    for number, point in enumerate(schema.decision_points, 1):
        where = f"decision_points #{number}"
        yield from unknown(point.uses, [*schema.data, *columns], where, "an input or a fact")
        for limit in point.limits:
            datum = schema.data.get(limit.field)
            if datum is None or datum.type not in NUMERIC:
                yield f"{where}: a limit needs an input or fact that is a number, not {quote(limit.field)}."
            else:
                yield from datum.problems(limit.value, f"{where}, limits")


def _declaration_problems(data: Sequence[Datum]) -> Iterator[str]:
    yield from repeated((datum.name for datum in data), "The name")
    for datum in data:
        low, high = datum.minimum, datum.maximum
        if datum.type not in NUMERIC:
            if low is not None or high is not None:
                yield f"{datum.name}: only a number has a minimum and a maximum."
        elif low is None or high is None or not -1e15 < low <= high < 1e15:
            yield f"{datum.name}: a number needs a minimum and a maximum, in order, of up to 15 digits."
        if datum.values and (datum.type not in ("text", "list") or datum.fields):
            yield f"{datum.name}: only text and lists of text have values."
        if not all(map(_is_plain, datum.values)):
            yield f"{datum.name}: a value is empty or padded, or has a control character."
        if datum.fields and datum.type != "list":
            yield f"{datum.name}: only a list has fields."
        yield from _declaration_problems(datum.fields)


def mentions(text: str, phrase: str) -> bool:
    """Whether the text has the phrase as whole words, case and separators aside."""
    return re.search(rf"(?<!\w){re.escape(fold_choice(phrase))}(?!\w)", fold_choice(text)) is not None
