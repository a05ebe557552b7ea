"""Finds schemas that the bundle's own rows break, and tool lists that real clients refuse."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sop_bundles.audit.findings import Flaw, Kind, Severity, error_if, short, some
from sop_bundles.audit.probe import Survey
from sop_bundles.audit.probe_arguments import is_blank, shaped
from sop_bundles.declarations.section import argument_name
from sop_bundles.documents.library import READ_TOOL
from sop_bundles.documents.tools import LONG_SOP
from sop_bundles.loader.json_schema import as_object, normalise_schema
from sop_bundles.tools.arguments import ArgumentChecker
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import Outcome, Task, ToolSpec
from sop_mcp.rules.names import name_form

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_OWN_TOOLS = 2  # start_task and submit_decision
_MOST_TOOLS = 80
_MOST_CHARACTERS = 40_000


def find_broken_columns(survey: Survey) -> Iterator[Flaw]:
    """Check each column against the arguments of its name."""
    bundle, probes = survey.bundle, survey.probes
    columns = {name_form(name): name for p in probes for name in p.task.row if name not in survey.outputs}
    tasks = bundle.tasks
    if bundle.enforce_arguments and bundle.key.reference:
        # A value may be malformed on purpose. It does no harm if the reference is never refused.
        tasks = [probe.task for probe in probes if any(call.event.violation for call in probe.solving)]
    found: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for tool in bundle.procedure.tools:
        for argument, schema in tool.input_schema["properties"].items():
            column = columns.get(name_form(argument))
            if column and (broken := _violations(tasks, column, argument, schema)):
                found[column][tool.name] = broken
    effect = "are refused" if bundle.enforce_arguments else "go through, unless the client checks them"
    for column, by_tool in found.items():
        tools = list(by_tool)
        task, violation = next(iter(by_tool[tools[0]].items()))
        ids = tuple(dict.fromkeys(task for broken in by_tool.values() for task in broken))
        yield Flaw(
            kind=Kind.SCHEMA_MISMATCH,
            severity=error_if(bundle.enforce_arguments),
            message=f"{column} breaks the schema of {some(tools, 10)} "
            f"on {len(ids)} of {len(bundle.tasks)} tasks.",
            evidence=f"Task {task}: {short(violation)}. Such calls {effect}.",
            remedy="Correct the values, or loosen the schema in toolspecs.json.",
            tool=tools[0],
            column=column,
            tasks=ids,
        )


def find_broken_results(survey: Survey) -> Iterator[Flaw]:
    from jsonschema import Draft202012Validator  # slow to import

    for tool in (tool for tool in survey.bundle.procedure.tools if "outputSchema" in tool.listed):
        validator = Draft202012Validator(normalise_schema(tool.listed["outputSchema"]))
        broken = {
            task.id: error.message
            for task, event, _ in survey.calls[tool.name]
            if event.outcome is Outcome.OK
            for error in validator.iter_errors(as_object(event.result))
        }
        for task, violation in list(broken.items())[:1]:
            yield Flaw(
                kind=Kind.SCHEMA_MISMATCH,
                severity=Severity.ERROR,
                message=f"A result of {tool.name} breaks its outputSchema, so clients will refuse it.",
                evidence=f"Task {task}: {short(violation)}.",
                remedy="Correct the tool, or the schema in toolspecs.json.",
                tool=tool.name,
                tasks=tuple(broken),
            )


def _violations(
    tasks: Sequence[Task], column: str, argument: str, schema: Mapping[str, Any]
) -> dict[str, str]:
    checker = ArgumentChecker({"type": "object", "properties": {argument: schema}})
    verdicts: dict[str, str | None] = {}
    broken = {}
    for task in tasks:
        cell = task.row.get(column)
        if is_blank(cell) or (value := shaped(cell, schema)) is None:
            continue
        text = dumps(value)
        if text not in verdicts:
            verdicts[text] = checker.check({argument: value})[1]
        if violation := verdicts[text]:
            broken[task.id] = violation
    return broken


def find_client_problems(survey: Survey) -> Iterator[Flaw]:
    """Limits that clients and model APIs are reported to have. Loading has already normalised the schemas."""
    procedure = survey.bundle.procedure
    for tool in procedure.tools:
        yield from _tool_problems(procedure.name, tool)
    spellings = Counter(tool.name.replace("-", "_") for tool in procedure.tools)
    if alike := [tool.name for tool in procedure.tools if spellings[tool.name.replace("-", "_")] > 1]:
        yield _problem(f"{some(alike)} differ only in - and _.", "smolagents turns - into _.", "Rename one.")
    if len(procedure.tools) + _OWN_TOOLS > _MOST_TOOLS:
        yield _problem(
            f"The server lists {len(procedure.tools) + _OWN_TOOLS} tools.",
            f"Cursor warns above {_MOST_TOOLS} tools, and VS Code allows 128.",
            "Merge tools, or split the SOP.",
        )
    long = len(procedure.text) > LONG_SOP
    if long:
        yield _problem(
            f"The SOP has {len(procedure.text):,} characters, and some clients will cut it.",
            f"An agent then gets the rest only if it asks {READ_TOOL} for the pages, as it is told to.",
            f'Keep the SOP under {LONG_SOP:,} characters, and move annexes to files under "documents".',
            "start_task",
        )
    longest_input = max(len(dumps(dict(probe.task.input))) for probe in survey.probes)
    sizes = {"start_task": len(procedure.text) * (not long) + longest_input}
    for name, calls in survey.calls.items():
        sizes[name] = max((len(dumps(call.event.result)) for call in calls), default=0)
    for name, size in sizes.items():
        if size > _MOST_CHARACTERS:
            yield _problem(
                f"A result of {name} has {size:,} characters.",
                f"Codex and Gemini CLI cut a result at about {_MOST_CHARACTERS:,} characters.",
                "Shorten the SOP's text or the input." if name == "start_task" else "Return less.",
                name,
            )


def _tool_problems(sop: str, tool: ToolSpec) -> Iterator[Flaw]:
    name = tool.name
    if not _TOOL_NAME.fullmatch(name):
        yield _problem(
            f"The tool name {name} is not portable.",
            "One such name hides all of a server's tools in Claude Desktop.",
            "Use at most 64 letters, digits, _ and -.",
            name,
        )
    elif len(sop) + len(name) >= 60:
        yield _problem(
            f"The names of the SOP and of {name} have {len(sop) + len(name)} characters together.",
            "Cursor drops a tool when its name and its server's reach 60.",
            "Shorten one of them.",
            name,
        )
    for argument, schema in tool.input_schema["properties"].items():
        where = f"The argument {argument} of {name}"
        if not argument or argument_name(argument)[:64] != argument:
            yield _problem(
                f"{where} has a name that is not portable.",
                "Anthropic's API refuses the whole request.",
                "Use at most 64 letters, digits, _, . and -.",
                name,
            )
        if argument == "session_id":
            yield _problem(f"{where} can get lost.", "Claude's bridges drop this name.", "Rename it.", name)
        if any(not isinstance(option, str | None) for option in schema.get("enum", ())):
            yield _problem(
                f"{where} has an enum of values that are not strings.",
                "Gemini refuses such a tool.",
                "Use strings, or a minimum and a maximum.",
                name,
            )


def _problem(message: str, evidence: str, remedy: str, tool: str | None = None) -> Flaw:
    return Flaw(kind=Kind.CLIENT_COMPATIBILITY, message=message, evidence=evidence, remedy=remedy, tool=tool)
