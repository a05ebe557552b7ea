"""Checks a folder's tasks and tools against each other, and builds the bundle and its key."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

from sop_bundles.bundle import Bundle, Reference
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, Metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.documents.attachments import with_pictures
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.table_file import TABLE_SUFFIXES
from sop_bundles.folder.cases import NO_CASES, UNWRITTEN_CASE, Cases, check_ids
from sop_bundles.folder.folder import Folder
from sop_bundles.key.answers import Answers, refusing
from sop_bundles.key.decision_fields import Output, check_labels, read_outputs
from sop_bundles.key.key import BundleKey
from sop_bundles.key.process_rules import check_conditions
from sop_bundles.loader.code_files import code_files
from sop_bundles.loader.tools import Gathered
from sop_bundles.loader.unintended import warn_of_unintended
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import did_you_mean
from sop_mcp.identity import files_hash, procedure_hash
from sop_mcp.records import Origin, Procedure, Task

if TYPE_CHECKING:
    from sop_bundles.key.rules import BundleRules


def build(folder: Folder, tools: Gathered, reference: Reference | None, problems: Problems) -> BundleKey:
    """The key, which holds the bundle; or a BundleError with the faults found so far and here."""
    metadata, tables, typed, rules = folder.metadata, tools.tables, None, None
    if tables:
        from sop_bundles.key.actions import read_actions  # it imports the tables' code
        from sop_bundles.tables.own_rows import with_own_rows

        folder = with_own_rows(folder, tables.own)
        typed = read_actions(folder, tools.specs, tables, problems)
    # A generated built-in's rules only name its clauses. Tests check their quotes, so that it starts quickly.
    # With a table or a tool unread, each rule that names it would be blamed.
    if folder.rules and not (folder.source.builtin and folder.generated) and not problems:
        from sop_bundles.key.rule_world import RuleWorld  # kept out of a plain bundle's start
        from sop_bundles.key.rules import BundleRules

        rules = BundleRules(folder.rules, folder, RuleWorld(folder, tools.specs, tables), problems)
    if folder.rules:
        problems.raise_any()
    if rules and rules.outputs:
        from sop_bundles.key.ruled_outputs import ruled_outputs

        outputs, labelled = ruled_outputs(folder, rules, problems)
    else:
        outputs = read_outputs(metadata, folder.sample, folder.text, folder.cases.compared, problems)
        labelled = folder.cases
    if folder.cases is NO_CASES:
        raise problems.error()
    acts = bool(typed) or _acts_untyped(folder, tools, rules, problems)
    _check_columns(metadata, folder.cases, rules.outputs if rules else (), problems)
    check_ids(folder.cases, metadata.task_id_column, problems)
    check_labels(outputs, labelled, problems)
    check_conditions(metadata, outputs, labelled.rows, problems)
    inputs = _input_columns(folder, tools, problems)
    problems.raise_any()
    if folder.origin is Origin.USER:
        warn_of_unintended(folder, tools, outputs, inputs, labelled, problems)
    bundle = _bundle(folder, tools, outputs, inputs)
    answers = Answers(bundle, folder, outputs, rules, tables, typed, acts=acts)
    if rules:
        work_out = rules if tools.workers else answers  # a user's tools.py is not run yet
        with refusing(problems):
            for task in bundle.tasks:
                work_out(task)
    return BundleKey(bundle, metadata, reference, tables, answers)


def _acts_untyped(folder: Folder, tools: Gathered, rules: "BundleRules | None", problems: Problems) -> bool:
    """Whether changes are graded in a bundle that has no typed actions. If not, something else must be."""
    tables = tools.tables
    if rules and tables and any(tools.tools[name].spec.writes is not False for name in rules.asked_tools):
        return True
    if all(UNWRITTEN_CASE in row.values() for row in folder.cases.rows):
        problems.warn("unfinished", folder.cases.file, "has no case yet.", "Type some, and write the rules.")
        return tables is not None
    if problems:
        return False
    remedy = f"Add {EXPECTED_ACTIONS}.csv or a sheet of that name, or rules that say what must be done."
    judges = rules and (rules.book.guards or rules.book.demands)
    if (tables or rules) and not (folder.metadata.output_columns or judges):
        problems.add(FILE, f'has no "output_columns" and no expected actions, so nothing is graded. {remedy}')
    if tables and (writers := [name for name, tool in tables.tools.items() if tool.writes]):
        problems.warn("ungraded_writes", FILE, f"what {', '.join(writers)} changes is not graded.", remedy)
    return False


def _bundle(folder: Folder, tools: Gathered, outputs: Sequence[Output], inputs: Sequence[str]) -> Bundle:
    metadata, cases, workers = folder.metadata, folder.cases, tools.workers
    procedure = Procedure(
        name=folder.source.name,
        text=folder.text,
        tools=tuple(tools.specs),
        fields=tuple(output.field for output in outputs),
        description=metadata.description,
    )
    code = workers.code if workers else None
    looked_up = (column for one in metadata.lookups.values() for column in (one.key, *one.columns))
    visible = {*inputs, *looked_up, *tools.withheld}
    places = cache(lambda: {task_id: place for place, task_id in enumerate(cases.ids)})

    def where(task: Task) -> str:
        own = cases.where(places()[task.made_from or task.id])
        return f"a case made from {own}" if task.made_from else own

    def visible_hash(task: Task) -> str:
        place = places()[task.made_from or task.id]
        # Code gets the whole row, and so may show any of it.
        own = cases.hash_over(visible, place) if cases.hash_over and not tools.coded else cases.hashes[place]
        return content_hash([own, task.changed]) if task.made_from else own

    bundle = Bundle(
        procedure=procedure,
        tasks=[
            Task(task_id, {column: row[column] for column in inputs if column in row}, row, row_hash)
            for task_id, row, row_hash in zip(cases.ids, cases.rows, cases.hashes, strict=True)
        ],
        tools=tools.tools,
        close=workers.close if workers else lambda: None,
        origin=folder.origin,
        path=folder.source.path,
        options=folder.options,
        limits=folder.limits,
        tables=tuple(one.spec for one in tools.tables.state.schemas.values()) if tools.tables else (),
        enforce_arguments=metadata.arguments == "enforce",
        distractors=tuple(metadata.distractors),
        read_picture=folder.pictures.data,
        documents=folder.documents,
        figures=folder.pictures.named_in([folder.text, folder.documents]),
        generated=folder.generated,
        own_ids=not folder.generated and metadata.task_id_column in cases.columns,
        where=where,
        procedure_hash=procedure_hash(
            procedure,
            unhashed_tools=tools.unhashed,
            inputs=inputs,
            lookups={name: (one.key, one.columns) for name, one in metadata.lookups.items()},
            arguments=metadata.arguments,
            code=code,
        ),
        files_hash=files_hash({**folder.served, **tools.served, **_code_files(folder, code)}),
        visible_hash=visible_hash,
    )
    return with_pictures(bundle, folder.pictures) if folder.pictures or tools.tables or workers else bundle


def _check_columns(metadata: Metadata, cases: Cases, ruled: Collection[str], problems: Problems) -> None:
    """The outputs that rules give need no column, unless agents are to be shown it."""
    unshown = "output_columns", "column_types", "process"
    named = {c: key for c, key in metadata.named_columns() if not (c in ruled and key.startswith(unshown))}
    for column, key in named.items():
        if column not in cases.columns:
            hint = did_you_mean(column, cases.columns) or " Add it, or correct the name."
            problems.add(cases.file, f"has no column {quote(column)}, which {key} in {FILE} names.{hint}")


def _input_columns(folder: Folder, tools: Gathered, problems: Problems) -> list[str]:
    metadata = folder.metadata
    withheld = {*metadata.output_columns, *metadata.tag_columns, *tools.withheld}
    for tool, lookup in metadata.lookups.items():
        if lookup.key in withheld and lookup.key not in folder.metadata.topics.values():
            message = f"the key of lookups.{tool} is an output or tag, so it would confirm a guess."
            problems.add(FILE, f"{message} Use an input column.")
        for column in (column for column in lookup.columns if column in metadata.tag_columns):
            message = f"lookups.{tool} returns the tag column {quote(column)}, which agents must not see."
            problems.add(FILE, f"{message} Remove it from one of the two.")
        if metadata.tables and EXPECTED_ACTIONS in lookup.columns:
            problems.add(FILE, f"lookups.{tool} returns {EXPECTED_ACTIONS}, which are the answer. Remove it.")
    if metadata.input_columns is None:
        withheld |= {c for one in metadata.lookups.values() for c in one.columns if c != one.key}
        return [column for column in folder.cases.columns if column not in withheld]
    for column in sorted(withheld.intersection(metadata.input_columns)):
        message = f"{quote(column)} is in input_columns, but outputs, tags and people's replies are withheld."
        problems.warn("withheld_input", FILE, message, "Take it off that list.")
    return [column for column in dict.fromkeys(metadata.input_columns) if column not in withheld]


def _code_files(folder: Folder, code: str | None) -> dict[str, str]:
    if code is None:
        return {}
    hashed = {FILE, "tools.py", "toolspecs.json"}
    hashed.update(path.name for path in (folder.tasks_file, folder.sop_path) if path)
    hashed.update([folder.rules.path.name] if folder.rules else [])
    stems = [EXPECTED_ACTIONS, *([folder.tasks_file.stem] if folder.tasks_file else [])]
    hashed.update(stem + suffix for stem in stems for suffix in TABLE_SUFFIXES)  # copies too
    return code_files(folder.source.path, code, hashed | ({"tables"} if folder.metadata.tables else set()))
