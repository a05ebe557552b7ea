"""The step of loading that reads a bundle's tables, their tools and the expected actions."""

import hashlib
import json
import re
from dataclasses import replace

from sop_bundles.bundle import Bundle, ToolError
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS
from sop_bundles.declarations.section import FILE
from sop_bundles.documents.bundle_files import BundleFiles
from sop_bundles.files.problems import Problems, quote
from sop_bundles.key.actions import read_actions
from sop_bundles.key.expected import ExpectedActions
from sop_bundles.loader.parts import Parts
from sop_bundles.tables.columns import Schema
from sop_bundles.tables.files import Rows, load_table, task_rows
from sop_bundles.tables.record_warnings import respelt_keys
from sop_bundles.tables.state import TableState
from sop_bundles.tables.table_tools import DeclaredTool
from sop_bundles.tables.toolbox import TASK_TABLES, TableToolbox
from sop_mcp.records import Task, TaskKey


def add_tables(parts: Parts, problems: Problems) -> Parts:
    """The parts with the tables' tools, and with a last step that puts expected changes in the key."""
    metadata = parts.metadata
    files = BundleFiles(parts.source.path, parts.pictures, metadata.encoding)
    if parts.generated:
        parts = replace(parts, withheld=parts.withheld | {TASK_TABLES, EXPECTED_ACTIONS})
    loaded: dict[str, tuple[Schema, Rows]] = {}
    for name, declared in metadata.tables.items():
        taken = name.casefold() in map(str.casefold, loaded) or name.lower().startswith("sqlite_")
        if taken or not re.fullmatch(r"\w[\w .-]{0,63}", name):
            problems.add(FILE, f"{quote(name)} cannot name a table. Use letters, digits and _, once each.")
        elif table := load_table(name, declared, parts, files.cell, problems):
            loaded[name] = table
    if len(loaded) < len(metadata.tables):
        return replace(parts, implemented=parts.implemented.union(metadata.table_tools))
    parts = parts.with_warnings(*respelt_keys(list(loaded.values())))
    schemas = {name: schema for name, (schema, _) in loaded.items()}
    generated = parts.generated

    def own_rows(task: Task) -> dict[str, Rows]:
        return task_rows(task.row.get(TASK_TABLES) or {}, schemas, files.cell) if generated else {}

    state = TableState(schemas, {name: rows for name, (_, rows) in loaded.items()}, own_rows)
    tools = _tools(parts, state, problems)
    served = {f"table {name}": _digest(*table) for name, table in loaded.items()}
    served |= {f"file {name}": digest for name, digest in files.digests.items()}
    declarations = {n: tool.model_dump(exclude_defaults=True) for n, tool in metadata.table_tools.items()}
    parts = parts.with_tools(tool.spec for tool in tools.values()).with_warnings(*files.warnings)
    _check_overrides(parts, tools, problems)
    whole = len(tools) == len(metadata.table_tools)
    actions = read_actions(parts, tools, list(loaded.values()), problems) if whole else None
    if actions is None and not problems:
        parts = _without_actions(parts, tools, problems)

    def finish(bundle: Bundle) -> Bundle:
        toolbox = TableToolbox(bundle.toolbox, state, tools)
        specs = tuple(schema.spec for schema in schemas.values())
        bundle = replace(bundle, toolbox=toolbox, table_tools=toolbox, tables=specs)
        if actions is None:
            return bundle
        expected, labelled = ExpectedActions(bundle, toolbox, actions), bundle.key

        def key(task: Task) -> TaskKey:
            return labelled(task).model_copy(update={"changes": expected.changes(task)})

        return replace(bundle, key=key, expected_actions=expected)

    served = {**parts.served, **served, "table_tools": json.dumps(declarations, sort_keys=True)}
    return replace(parts, served=served, finish=(*parts.finish, finish))


def _tools(parts: Parts, state: TableState, problems: Problems) -> dict[str, DeclaredTool]:
    tools = {}
    searched: dict[str, dict[str, None]] = {}
    for name, declared in parts.metadata.table_tools.items():
        try:
            if name in parts.implemented:
                raise ToolError("Another tool has this name. Rename one.")
            tools[name] = tool = DeclaredTool(name, declared, state)
        except ToolError as error:
            problems.add(FILE, f"table_tools.{name}: {error}")
            continue
        if tool.kind == "list":
            state.database.index(declared.target, declared.by)
        elif tool.kind == "search":
            searched.setdefault(declared.target, {}).update(dict.fromkeys(tool.searched))
    for table, columns in searched.items():
        state.database.make_searchable(table, list(columns))
    return tools


def _check_overrides(parts: Parts, tools: dict[str, DeclaredTool], problems: Problems) -> None:
    """An entry of `toolspecs.json` must offer arguments that its tool can use."""
    for spec in (spec for spec in parts.tools if spec.name in tools):
        tool, offered = tools[spec.name], spec.input_schema.get("properties", {})
        if offered.keys() - tool.arguments.keys() or set(tool.required) - offered.keys():
            message = (
                f"{spec.name} has the arguments {', '.join(offered) or 'none'}, but as a table tool it takes"
            )
            problems.add("toolspecs.json", f"{message} {', '.join(tool.arguments)}. Name them alike.")


def _without_actions(parts: Parts, tools: dict[str, DeclaredTool], problems: Problems) -> Parts:
    remedy = f"Add {EXPECTED_ACTIONS}.csv, or a sheet of that name."
    if not parts.metadata.output_columns:
        problems.add(FILE, f'has no "output_columns" and no expected actions, so nothing is graded. {remedy}')
    if writers := [name for name, tool in tools.items() if tool.writes]:
        return parts.with_warnings(f"What {', '.join(writers)} changes is not graded. {remedy}")
    return parts


def _digest(schema: Schema, rows: Rows) -> str:
    columns = [
        [column.name, column.type, column.nested, column.free_text] for column in schema.columns.values()
    ]
    digest = hashlib.sha256(json.dumps([schema.key, columns]).encode())
    for start in range(0, len(rows), 10_000):
        digest.update(json.dumps(rows[start : start + 10_000]).encode())
    return digest.hexdigest()
