"""Reads `toolspecs.json`, in Bedrock's, MCP's or OpenAI's form."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.text import read_json
from sop_bundles.loader.json_schema import SchemaError, normalise_schema, schema_faults
from sop_mcp.errors import did_you_mean
from sop_mcp.records import HANDLE_ARGUMENT, START_TOOL, SUBMIT_TOOL, ToolSpec

FILE = "toolspecs.json"
MAX_TOOLS = 1000
_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
_OUTPUT_KEYS = ("outputSchema", "output_schema")
_VALID_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def read_toolspecs(path: Path, problems: Problems, *, validate: bool) -> list[ToolSpec]:
    """The tools, with normalised schemas. `validate` also checks each against the meta-schema."""
    entries = read_json(path, problems)
    if entries is None:
        return []
    if isinstance(entries, dict):
        config = entries.get("toolConfig", entries)
        entries = config.get("tools", [config]) if isinstance(config, dict) else None
    if not isinstance(entries, list) or len(entries) > MAX_TOOLS:
        problems.add(FILE, f"must be a list of at most {MAX_TOOLS} tools.")
        return []
    tools = [read_tool(entry, number, problems, validate) for number, entry in enumerate(entries, 1)]
    return [tool for tool in tools if tool is not None]


def read_tool(entry: Any, number: int, problems: Problems, validate: bool) -> ToolSpec | None:
    if isinstance(entry, dict):
        entry = entry.get("toolSpec", entry.get("function", entry))
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        problems.add(f"{FILE}, tool {number}", 'must be an object with a "name" and an "inputSchema".')
        return None
    where = f"{FILE}, tool {quote(entry['name'])}"
    description = entry.get("description") or ""
    if not isinstance(description, str):
        problems.add(where, "its description must be text.")
    schema = next((entry[key] for key in _SCHEMA_KEYS if entry.get(key) is not None), None)
    if schema is None:
        for key in sorted(entry.keys() - {*_SCHEMA_KEYS, *_OUTPUT_KEYS}):
            if hint := did_you_mean(key, _SCHEMA_KEYS):
                problems.add(where, f"{quote(key)} is not a key.{hint}")
    if isinstance(schema, dict) and "json" in schema and "properties" not in schema:
        schema = schema["json"]
    try:
        flaws = schema_faults(schema) if validate and schema is not None else []
        schema = {} if flaws else normalise_schema({} if schema is None else schema)
    except SchemaError as error:
        flaws, schema = [str(error)], {}
    for problem in flaws:
        problems.add(where, f"invalid schema: {problem}")
    listed = _listed(entry, where, problems)
    return ToolSpec(name=entry["name"], description=str(description), input_schema=schema, listed=listed)


def _listed(entry: dict[str, Any], where: str, problems: Problems) -> dict[str, Any]:
    """What is served as it is written. No call depends on it, so what a client would refuse is left out."""
    given = {"outputSchema": entry.get("output_schema")} | entry
    sound = {
        "title": isinstance(given.get("title"), str),
        "annotations": _are_hints(given.get("annotations")),
        "outputSchema": _is_schema(given["outputSchema"]),
    }
    for key in (key for key in sound if given.get(key) and not sound[key]):
        problems.warn("ignored_key", where, f"{key} is not served.", "Write it as MCP has it.")
    return {key: given[key] for key in sound if sound[key]}


def _are_hints(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(one, (bool if key.endswith("Hint") else str if key == "title" else object) | None)
        for key, one in value.items()
    )


def _is_schema(value: Any) -> bool:
    try:
        return isinstance(value, dict) and value.get("type") == "object" and not schema_faults(value)
    except SchemaError:
        return False


def check_tools(tools: Sequence[ToolSpec], problems: Problems) -> None:
    """Note names that cannot be served, and warn of those that some clients refuse."""
    seen: set[str] = set()
    for tool in tools:
        where = f"tool {quote(tool.name)}"
        if tool.name in (START_TOOL, SUBMIT_TOOL):
            problems.add(where, "has a reserved name: the server adds a tool of this name. Rename it.")
        elif tool.name in seen:
            problems.add(where, f"is declared twice in {FILE}. Remove or rename one.")
        elif not _VALID_NAME.fullmatch(tool.name):
            problems.add(where, "needs a name of 1 to 64 letters, digits, _ and -.")
        elif not _PORTABLE_NAME.fullmatch(tool.name):
            remedy = "Use at most 64 letters, digits, _ and -."
            problems.warn("tool_name", where, "Some clients refuse its name.", remedy)
        if HANDLE_ARGUMENT in tool.input_schema.get("properties", ()):
            problems.add(where, f"has an argument with the reserved name {HANDLE_ARGUMENT}. Rename it.")
        seen.add(tool.name)
