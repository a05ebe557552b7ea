"""The tool `say`. The customer's replies come from the task's cells and the episode's earlier calls."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from sop_bundles.bundle import Arguments, Attempt, Tool, ToolError, ToolResult
from sop_bundles.declarations.person import DOES_NOT_KNOW, Conversation, Person
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import NO_CASES
from sop_bundles.folder.folder import Folder, ToolSet
from sop_mcp._util.strict_json import content_hash
from sop_mcp.conversation import MESSAGE, OTHER_TOPIC, SAY_TOOL, is_spoken
from sop_mcp.errors import did_you_mean
from sop_mcp.notation import ANY
from sop_mcp.records import ToolSpec
from sop_mcp.rule_values import from_json, to_text

Row = Mapping[str, Any]

_GOODBYE = "That is all, thank you. Goodbye."


def customer_tools(folder: Folder, problems: Problems) -> ToolSet:
    if (talk := folder.metadata.conversation) is None or folder.cases is NO_CASES:
        return ToolSet()
    person = folder.metadata.people.get(talk.customer)
    if person is None or person.table:
        hint = did_you_mean(talk.customer, folder.metadata.people.keys() - {talk.customer})
        message = f"conversation is with {quote(talk.customer)}, who must be under people, with no table."
        problems.add(FILE, f"{message}{hint}")
        return ToolSet()
    for message in _exposures(talk, person, folder):
        problems.add(FILE, message)
    _check_cells(talk, folder, problems)
    tool = Tool(_spec(talk, person), partial(_say, talk, person))
    served = {SAY_TOOL: content_hash([talk.model_dump(), person.model_dump()])}
    return ToolSet([tool], frozenset([*talk.columns, *person.columns]), served)


def lines(talk: Conversation, row: Row) -> list[str]:
    """What the customer says unasked, in order."""
    cell = row.get(talk.opens)
    parts = map(_words, cell) if isinstance(cell, list) else _words(cell).splitlines()
    return [line for part in parts if (line := part.strip())]


def _words(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "" if (value := from_json(cell)) is None else to_text(value)


def _agrees(talk: Conversation, row: Row) -> bool | None:
    return ANY.truth(_words(row.get(talk.agrees))) if talk.agrees else True


def _exposures(talk: Conversation, person: Person, folder: Folder) -> Iterator[str]:
    """Ways in which an agent would learn what the customer says without asking, or learn an answer."""
    metadata, own = folder.metadata, {*talk.columns, *person.columns}
    apart = "Put what the customer says in a column of its own."
    for column in sorted(own.intersection([*metadata.output_columns, *metadata.tag_columns])):
        yield f"the customer says {quote(column)}, an output or tag, which agents must not see. {apart}"
    if metadata.task_id_column in own:
        yield f"the customer says {quote(metadata.task_id_column)}, the id that agents are given. {apart}"
    for tool, lookup in metadata.lookups.items():
        for column in sorted(own.intersection(lookup.columns) - {lookup.key}):
            yield f"lookups.{tool} returns {quote(column)}, which only the customer may tell. {apart}"
    if MESSAGE in folder.cases.columns and talk.opens != MESSAGE:
        yield f"the input {MESSAGE} is the customer's first line, and a column has that name. Rename it."


def _check_cells(talk: Conversation, folder: Folder, problems: Problems) -> None:
    cases = folder.cases
    for index, row in enumerate(cases.rows if set(talk.columns) <= set(cases.columns) else ()):
        if not lines(talk, row):
            message = f"{talk.opens} is blank. Write what the customer says first."
            problems.add(cases.where(index), message, kind="blank openings")
        if _agrees(talk, row) is None:
            message = f"{talk.agrees} is {quote(_words(row.get(talk.agrees or '')))}. Write yes or no."
            problems.add(cases.where(index), message, kind="unclear consent")


def _spec(talk: Conversation, person: Person) -> ToolSpec:
    who = talk.customer.replace("_", " ")
    asks = {
        "type": "array",
        "items": {"type": "string", "enum": list(dict.fromkeys([*person.topics, OTHER_TOPIC]))},
        "description": f"The topics that the text asks about. Only these are answered. For a question on "
        f"anything else, give {OTHER_TOPIC}. Ask only for what you need.",
    }
    confirm = {
        "type": "boolean",
        "default": False,
        "description": "Whether the text asks for consent to what you propose. `agrees` gives the answer.",
    }
    return ToolSpec(
        name=SAY_TOOL,
        description=f"Say something to the {who}, whose first words are `{MESSAGE}`, and get the reply. "
        f"If you ask nothing, the {who} brings up the next matter, or leaves with `done`: "
        f"do not end the task before that. {person.description}".strip(),
        input_schema={
            "type": "object",
            "properties": {
                "text": {"type": "string", "description": "Your words."},
                "asks": asks,
                "confirm": confirm,
            },
            "required": ["text"],
        },
        writes=False,
    )


def _say(talk: Conversation, person: Person, attempt: Attempt, arguments: Arguments) -> ToolResult:
    asks, confirm = _read(person, arguments)
    row, wishes = attempt.task.row, lines(talk, attempt.task.row)
    objection = _words(row.get(talk.objects)) if talk.objects else ""
    wants, unsaid = wishes[0], wishes[1:]
    for said in (call.effective_arguments for call in attempt.history if is_spoken(call)):
        if said.get("confirm") and objection:
            wants, objection = f"{wants} {objection}", ""
        elif unsaid and not (said.get("asks") or said.get("confirm")):
            wants = unsaid.pop(0)
    if not (asks or confirm):
        return ToolResult({"reply": unsaid[0] if unsaid else _GOODBYE, "agrees": None, "done": not unsaid})
    parts = [_fact(one, row.get(person.topics[one])) if one in person.topics else wants for one in asks]
    agrees = bool(not objection and _agrees(talk, row)) if confirm else None
    if confirm:
        parts.append(objection or ("Yes, go ahead." if agrees else "No, do not do that."))
    return ToolResult({"reply": "\n".join(parts), "agrees": agrees, "done": False})


def _read(person: Person, arguments: Arguments) -> tuple[list[str], bool]:
    """A bundle may only record the calls that break a schema, and such words must not count as said."""
    text, asks, confirm = arguments.get("text"), arguments.get("asks", []), arguments.get("confirm", False)
    topics = list(dict.fromkeys([*person.topics, OTHER_TOPIC]))
    if not isinstance(text, str) or not text.strip():
        raise ToolError("Give text, the words that you say.")
    if not isinstance(asks, list) or any(topic not in topics for topic in asks):
        raise ToolError(f"asks is {quote(asks)}. Give a list of some of: {', '.join(topics)}.")
    if not isinstance(confirm, bool):
        raise ToolError(f"confirm is {quote(confirm)}. Give true or false.")
    return list(dict.fromkeys(asks)), confirm


def _fact(topic: str, cell: Any) -> str:
    words = "none" if cell == [] else _words(cell) or DOES_NOT_KNOW
    return f"{topic.replace('_', ' ').capitalize()}: {words}"
