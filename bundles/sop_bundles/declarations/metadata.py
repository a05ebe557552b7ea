"""The keys of `metadata.json`. `metadata.schema.json` is generated from these models."""

import codecs
import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from sop_bundles.declarations.person import Conversation, Person
from sop_bundles.declarations.section import FILE, FieldDeclaration, Section, argument_name
from sop_bundles.declarations.tables import TableDeclaration, TableTool
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.columns import ColumnType
from sop_mcp.errors import did_you_mean

EXPECTED_ACTIONS = "expected_actions"
RULES = "rules"
ID_COLUMN = "task_id"
RULE_COLUMN = "rule"
REMARKS = frozenset({"note", "notes", "comment", "comments", "remark", "remarks"})
"""Columns of the rules and of expected actions that are for people, unless a tool has such an argument."""


class Lookup(Section):
    """A tool that returns columns of the episode's own task."""

    key: str = Field(description="The argument, and the column that it must equal.")
    columns: list[str] = Field(min_length=1, description="The columns to return.")
    description: str = ""

    @property
    def argument(self) -> str:
        """The key's name as model APIs accept it: a spreadsheet's `Order ID` is `Order_ID`."""
        return argument_name(self.key)


class ForbiddenRule(Section):
    """A call that the SOP forbids."""

    tool: str
    arguments: dict[str, str] = Field(default={}, description="For an argument, the column with its value.")
    values: dict[str, Any] = Field(default={}, description="For an argument, its value in every task.")
    for_each: dict[str, str] = Field(
        default={}, description="For an argument, a list column: a call an element."
    )
    when: dict[str, Any] = Field(default={}, description="Applies if every column has (one of) these values.")
    unless: dict[str, Any] = Field(
        default={}, description="Lapses if every column has (one of) these values."
    )


class RequiredRule(ForbiddenRule):
    """A call that the SOP requires."""

    after: str | None = Field(default=None, description="The call counts only after this tool has succeeded.")


class Process(Section):
    """Rules on how a task is done. They are scored beside the decision."""

    required: list[RequiredRule] = Field(default=[])
    order: list[tuple[str, str]] = Field(
        default=[], description="The second tool is not called before the first."
    )
    forbidden: list[ForbiddenRule] = Field(default=[])
    writes: list[str] = Field(
        default=[], description="Tools whose every successful call must match a required step of its own."
    )


class Logs(Section):
    """How production's logs differ from the test."""

    tools: dict[str, str] = Field(default={}, description="For a tool of the logs, its name in the rules.")
    failed: str | None = Field(
        default=None, description="A condition on result, args and tool: the call failed."
    )
    join_by: str | None = Field(
        default=None, description="Conversations that share this key's value are one."
    )


class Growth(Section):
    """A limit that is `base`, and `per_item` more for each item of a task."""

    base: int = Field(ge=1)
    per_item: int = Field(default=0, ge=0)


class GeneratorSettings(Section):
    """How `cases.py` is used."""

    tasks: int = Field(default=200, ge=1, description="The number of tasks, unless --cases gives another.")
    size: int = Field(default=1, ge=1, le=1000, description="Items in a task, unless --size gives another.")
    calls: Growth | None = Field(default=None, description="The default limit on an episode's tool calls.")
    turns: Growth | None = Field(default=None, description="The default limit on a baseline agent's turns.")
    seconds: Growth | None = Field(default=None, description="The default limit on an episode's time.")


def _known_codec(name: str) -> str:
    try:
        b"a".decode(codecs.lookup(name).name, "ignore")
    except LookupError:
        raise ValueError("not a known encoding; write it like cp1251") from None
    return name


class Metadata(Section):
    """The metadata.json of a sop-mcp bundle. Other keys are allowed, and ignored."""

    model_config = ConfigDict(extra="ignore")

    name: str = Field(
        default="", description="The SOP's name, in letters, digits, _ . and -. Default: the folder's."
    )
    description: str = Field(default="", description="One line for listings.")
    provenance: str = Field(default="", description="Who wrote the procedure, and how it was labelled.")
    sop_file: str | None = Field(default=None, description="The SOP's file, if it is not named sop.")
    documents: list[str] = Field(default=[], description="Files and folders that agents can search and read.")
    id_column: str | None = Field(default=None, description="The column that names each task.")
    input_columns: list[str] | None = Field(default=None, description="What the agent is given.")
    output_columns: list[str] = Field(default=[], description="What the agent decides. Never input.")
    tag_columns: list[str] = Field(default=[], description="What scores are broken down by. Never input.")
    arguments: Literal["enforce", "record"] = Field(
        default="record", description="Whether a call that breaks its schema is refused, or only recorded."
    )
    column_types: dict[str, ColumnType] = Field(default={}, description="Types of a table's columns.")
    encoding: Annotated[str, AfterValidator(_known_codec)] | None = Field(
        default=None, description="The code page of files that are not Unicode."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The table's decimal separator.")
    decision: dict[str, FieldDeclaration] = Field(
        default={}, description="Decision fields, by output column."
    )
    lookups: dict[str, Lookup] = Field(default={}, description="Look-up tools, by name.")
    tables: dict[str, TableDeclaration] = Field(default={}, description="Tables that tasks share, by name.")
    table_tools: dict[str, TableTool] = Field(default={}, description="Tools on the tables, by name.")
    people: dict[str, Person] = Field(
        default={}, description="For each person to ask, the column that holds the reply on each topic."
    )
    conversation: Conversation | None = None
    distractors: list[str] = Field(default=[], description="Tools that no task needs.")
    answer_tools: list[str] = Field(default=[], description="Tools that return graded values.")
    process: Process | None = None
    logs: Logs | None = None
    generator: GeneratorSettings | None = None

    @property
    def rules(self) -> list[ForbiddenRule]:
        return [*self.process.required, *self.process.forbidden] if self.process else []

    @property
    def task_id_column(self) -> str:
        return self.id_column or ID_COLUMN

    @property
    def asked_people(self) -> dict[str, Person]:
        """Those who have a tool `ask_NAME`: all but the customer."""
        customer = self.conversation and self.conversation.customer
        return {name: person for name, person in self.people.items() if name != customer}

    @property
    def topics(self) -> dict[str, str]:
        """The customer's, each with its column."""
        customer = self.conversation and self.people.get(self.conversation.customer)
        return customer.topics if customer else {}

    @property
    def row_sources(self) -> dict[str, str | None]:
        """The names of the tables and of people's replies, each with any sheet that is declared for it."""
        replies = [person.table for person in self.people.values() if person.table]
        return {name: table.sheet for name, table in self.tables.items()} | dict.fromkeys(replies)

    def other_sheets(self) -> list[str]:
        """The sheets of a workbook that are named as something other than the tasks."""
        return [EXPECTED_ACTIONS, RULES, *(sheet or name for name, sheet in self.row_sources.items())]

    @property
    def uses_rule_column(self) -> bool:
        """Whether a task's `rule` is one of its facts or answers, and so cannot name clauses."""
        return any(column == RULE_COLUMN and key != "tag_columns" for column, key in self.named_columns())

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Each column that is named, with the key that names it."""
        for key in ("output_columns", "input_columns", "tag_columns", "column_types"):
            yield from ((column, key) for column in getattr(self, key) or ())
        if self.id_column:
            yield self.id_column, "id_column"
        for tool, lookup in self.lookups.items():
            yield from ((column, f"lookups.{tool}") for column in (lookup.key, *lookup.columns))
        for name, person in self.people.items():
            yield from ((column, f"people.{name}") for column in person.columns)
        yield from ((one, "conversation") for one in (self.conversation.columns if self.conversation else ()))
        for rule in self.rules:
            columns = (*rule.arguments.values(), *rule.for_each.values(), *rule.when, *rule.unless)
            yield from ((column, f"process ({rule.tool})") for column in columns)


# Bundles of format 1 may use these words, or ones like them, for notes of their own.
_ONCE_FREE: dict[str | None, type] = {"sop_file": str, "id_column": str, "documents": list}
_ONCE_FREE |= dict.fromkeys(("people", "tables", "table_tools", "logs", "generator", "conversation"), dict)
_OTHER_WORDS = {"inputs": "input_columns", "outputs": "output_columns"}


def parse_metadata(raw: Mapping[str, Any], problems: Problems) -> Metadata:
    """The metadata without its faulty keys, so that the rest of the bundle can still be checked."""
    given = dict(raw)
    for key, value in raw.items():
        meant = key if key in Metadata.model_fields else _misspelt(key, raw)
        if meant in _ONCE_FREE and (meant != key or not isinstance(value, _ONCE_FREE[meant] | None)):
            example = {"str": "a name", "list": "a list", "dict": "an object"}[_ONCE_FREE[meant].__name__]
            remedy = f"For sop-mcp, write {meant!r} with {example}."
            problems.warn("ignored_key", FILE, f"{quote(key)} is ignored.", remedy)
            del given[key]
        elif meant and meant != key:
            problems.add(FILE, f"{quote(key)} is not a key. Did you mean {meant!r}?")
            given.setdefault(meant, value)
    try:
        metadata = Metadata.model_validate(given)
    except ValidationError as error:
        broken = {problem["loc"][0] for problem in error.errors()}
        for problem in error.errors():
            *_, last = problem["loc"]
            if problem["type"] == "extra_forbidden":
                keys = {key for one in json_schema()["$defs"].values() for key in one.get("properties", ())}
                message = f"is not a key.{did_you_mean(str(last), keys - {last})}"
            elif problem["type"] == "missing":
                message = "is missing."
            else:
                expected = re.sub(r"a valid dictionary.*", "an object", problem["msg"])
                message = f"is {quote(problem['input'])}. {expected.removeprefix('Value error, ')}."
            problems.add(FILE, f"{'.'.join(map(str, problem['loc']))} {message}")
        metadata = Metadata.model_validate({key: item for key, item in given.items() if key not in broken})
    return metadata


def _misspelt(key: str, raw: Mapping[str, Any]) -> str | None:
    word = key.strip().casefold()
    nearest = difflib.get_close_matches(word, Metadata.model_fields, n=1, cutoff=0.8)
    meant = nearest[0] if nearest else _OTHER_WORDS.get(word)
    # Beside our own key, a similar word of description is someone else's key.
    descriptive = word in _OTHER_WORDS or meant in ("name", "description", "provenance")
    return None if descriptive and meant in raw else meant


def json_schema() -> dict[str, Any]:
    """The published JSON Schema."""
    schema = Metadata.model_json_schema()
    declaration = schema["$defs"]["FieldDeclaration"]["properties"]
    declaration["labels"] = {**declaration["choices"], "description": "An older word for choices."}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
