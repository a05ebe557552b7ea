"""Finds and reads a bundle's rules: a CSV file, a workbook, a sheet of the tasks' workbook, or YAML."""

import re
from dataclasses import replace
from pathlib import Path

from sop_bundles.declarations.metadata import REMARKS, RULES
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.table_file import TABLE_SUFFIXES, Table, column_form, read_table
from sop_bundles.files.text import read_text
from sop_bundles.folder.folder import Folder, RuleFile
from sop_bundles.folder.places import Place, only_place, places_of, same_name, sheets_named
from sop_mcp.errors import did_you_mean
from sop_mcp.records import RuleRow

MAX_RULES = 2000
_COLUMNS = tuple(RuleRow.model_fields)
_YAML = (".yaml", ".yml")
_MOST_YAML_BYTES = 2**21
_AS_YAML = "Write a list of records, and put a value that has a colon, #, !, quotes or brackets in 'quotes'."


def read_rule_file(folder: Folder, problems: Problems) -> RuleFile | None:
    """None if the bundle has no rules. A fault that leaves none is raised, since others would follow it."""
    root, before = folder.source.path, len(problems)
    named = [path for path in sorted(root.glob("[!.~]*")) if same_name(path.stem, RULES) and path.is_file()]
    places = [
        (sheets_named(RULES, [path]) or [Place(path)])[0]
        for path in named
        if path.suffix.lower() in (*TABLE_SUFFIXES, *_YAML)
    ]
    places += sheets_named(RULES, [folder.tasks_file])
    place = only_place([one for one in places if _holds_rules(one, folder, problems)], "the rules", problems)
    if place and (table := _read(place, folder, problems)):
        if use := _other_use(place, folder):
            message = f"holds the rules, which no agent may reach, and {use}. Keep the two apart."
            problems.add(table.file, message)
        if rules := _rules(place.path, table, problems):
            return rules
    if len(problems) > before:
        problems.raise_any()
    return None


def _other_use(place: Place, folder: Folder) -> str | None:
    code = folder.source.path / "tools.py"
    for name, sheet in folder.metadata.row_sources.items():
        for other in places_of(name, sheet, folder):
            same_file = other.path.resolve() == place.path.resolve()
            if same_file and (other.sheet == place.sheet or place.path != folder.tasks_file):
                return f"{FILE} serves it as {name}"
    quoted = rf"[\"'/]{re.escape(place.path.name)}[\"']"
    is_named = code.is_file() and re.search(quoted, code.read_text("utf-8", "replace"))
    return "tools.py reads it" if is_named and place.path != folder.tasks_file else None


def _holds_rules(place: Place, folder: Folder, problems: Problems) -> bool:
    """A sheet of notes, or a tool's own data, may have the name too. It then lacks the columns."""
    has_code = any((folder.source.path / name).is_file() for name in ("tools.py", "cases.py", "reference.py"))
    if place.path != folder.tasks_file and not has_code:
        return True
    table = _read(place, folder, Problems(place.path))
    if table and len(set(_COLUMNS).intersection(map(column_form, table.header))) >= 2:
        return True
    if _other_use(place, folder):
        return False
    if table is None and place.path != folder.tasks_file:
        return True
    remedy = "If it holds rules, give it the columns rule, says and then."
    problems.warn("unread_file", table.file if table else RULES, "is not read.", remedy)
    return False


def _read(place: Place, folder: Folder, problems: Problems) -> Table | None:
    encoding = folder.metadata.encoding
    if place.path.suffix.lower() in _YAML:
        return _read_yaml(place.path, encoding, problems)
    return read_table(place.path, _COLUMNS, encoding, problems, sheet=place.sheet, what="rule")


def _rules(path: Path, table: Table, problems: Problems) -> RuleFile | None:
    forms = [column_form(name) for name in table.header]
    for name, form in zip(table.header, forms, strict=True):
        if form not in _COLUMNS and form not in REMARKS:
            hint = did_you_mean(form, _COLUMNS) or f" They have {', '.join(_COLUMNS)} and note."
            problems.add(table.file, f"has the column {quote(name)}, which rules do not have.{hint}")
    if len(table.rows) > MAX_RULES:
        problems.add(table.file, f"has over {MAX_RULES:,} rows. Put long lists of values in a table.")
        return None
    rows, lines, notes = [], [], []
    for cells, line in zip(table.rows, table.lines, strict=True):
        named = list(zip(forms, map(str, cells), strict=True))
        row = RuleRow(**{form: cell for form, cell in named if form in _COLUMNS})
        is_heading = row.says and row.says in (row.rule, row.then) and len(set(filter(None, cells))) == 1
        if (row.says or row.for_each or row.when or row.then) and not is_heading:
            rows.append(row)
            lines.append(line)
            notes.append(" ".join(cell for form, cell in named if cell and form in REMARKS))
    if not rows and not problems:
        problems.add(table.file, "has no rules. Add a row with says or then, or remove it.")
    where = replace(table, rows=[], lines=lines).where
    return RuleFile(path, tuple(rows), where, tuple(notes)) if rows else None


def _read_yaml(path: Path, encoding: str | None, problems: Problems) -> Table | None:
    """Only its nodes are read, so every value is the text that was typed."""
    import yaml  # slow to import

    if (text := read_text(path, problems, encoding=encoding, limit=_MOST_YAML_BYTES)) is None:
        return None
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problems.add(f"{path.name}, line {mark.line + 1}" if mark else path.name, f"is not YAML. {_AS_YAML}")
        return None
    if not isinstance(root, yaml.SequenceNode):
        problems.add(path.name, f"is not a list. {_AS_YAML}")
        return None
    records, lines = [], []
    for node in root.value[: MAX_RULES + 1]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        texts = [one for pair in pairs for one in pair if isinstance(one, yaml.ScalarNode)]
        record = {name.value: one.value.strip() for name, one in zip(texts[::2], texts[1::2], strict=False)}
        line = node.start_mark.line + 1
        # YAML would take the rest of `channel == "a #ops"` for a comment.
        cut = (re.match(" +#[^ ]", text[one.end_mark.index :][:80]) for one in texts if one.style is None)
        tagged = (text.startswith("!", one.start_mark.index) for one in texts)  # it would drop `!verified`
        if not pairs or len(texts) < 2 * len(pairs) or len(record) < len(pairs) or any(cut) or any(tagged):
            problems.add(f"{path.name}, line {line}", f"is no record of texts. {_AS_YAML}")
        else:
            records.append(record)
            lines.append(line)
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = [tuple(one.get(name, "") for name in header) for one in records]
    return Table(path.name, header, rows, lines, ",")
