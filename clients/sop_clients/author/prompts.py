"""Writes a stage's brief: its instructions from briefs/, and the material that it may see.

Only the cases' own stage sees labels, and it sees no rule, so that their agreement means something.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template
from typing import Any

from sop_bundles.audit.findings import some
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN, RULE_COLUMN
from sop_bundles.files.problems import quote
from sop_clients.author.code import MODULES
from sop_clients.author.questions import open_questions
from sop_clients.author.stages import Stage, Work
from sop_clients.author.trial import bundle_files, laid_out, read_parts

_BRIEFS = Path(__file__).with_name("briefs")
# A wheel has the manual's page among the briefs. A checkout has it in docs/.
_MANUALS = (_BRIEFS / "manual.md", Path(__file__).parents[3] / "docs" / "reference" / "rules.md")
_TAUGHT = ("The table", "The language", "Loose arguments", "What is right")
_MOST_VALUES = 12

Material = Iterator[tuple[str, str]]


def brief(stage: Stage, work: Work) -> str:
    pages = ["preface", stage.name]
    if stage.name in ("schema", "cases") and work.workbook:
        pages.append(f"{stage.name}-workbook")
    template = Template("\n".join((_BRIEFS / f"{page}.md").read_text(encoding="utf-8") for page in pages))
    instructions = template.substitute(
        title=stage.title,
        cases=work.least_cases,
        modules=", ".join(MODULES),
        language=_language() if stage.name == "rules" else "",
    )
    material = _bundle(work) if stage.name == "rules" else _material(stage, work)
    sections = [f"### {heading}\n\n{_fenced(text)}" for heading, text in material if text]
    return "\n".join([instructions, "## Material\n", *sections])


def repair_brief(original: str, answer: str, problems: str) -> str:
    return (
        f"{original}\n## Your last answer was refused\n\n{_fenced(answer)}\nThe validator found:\n\n"
        f"{problems}\n\nPut these right, and give the whole file again.\n"
    )


def _language() -> str:
    """The manual's first example, and its sections on writing rules."""
    page = next(path for path in _MANUALS if path.is_file()).read_text(encoding="utf-8")
    start, *sections = re.sub(r"\[([^\]\n]+)\]\([\w./-]*(?:\.md|#)[^)]*\)", r"\1", page).split("\n## ")
    example = re.findall(r"```sh\n.*?```\n", start, re.DOTALL)[0]
    return "\n## ".join([example, *(one for one in sections if one.partition("\n")[0] in _TAUGHT)])


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}\n"


def _material(stage: Stage, work: Work) -> Material:
    yield "Title", work.title
    yield "Context", work.context
    if stage.name == "draft":
        return
    yield "The procedure", work.sop
    yield "Questions that the author has not answered", "\n".join(open_questions(work.texts.get("sop", "")))
    yield from ((f"The document {name}", text) for name, text in work.documents.items())
    yield "The schema", work.texts.get("schema", "")
    if stage.name == "tools":
        columns = work.schema.column_types
        yield (
            "The cases' values",
            _columns((name, [one.data[name] for one in work.cases]) for name in columns),
        )
    for name, sheet in work.workbook.items() if stage.name in ("schema", "cases") else ():
        rows = {"row": list(sheet.columns), **{str(number): row for number, row in sheet.rows.items()}}
        yield f"The sheet {name}", "\n".join(f"{number}: {_json(row)}" for number, row in rows.items())


def _bundle(work: Work) -> Material:
    """What the loader reads in the bundle, without its answers."""
    if work.bundle:
        folder, tools = read_parts(work.bundle)
    else:
        with laid_out(work, bundle_files(work)) as root:
            folder, tools = read_parts(root)
    metadata, cases = folder.metadata, folder.cases
    yield "Context", work.context
    yield "The procedure", folder.text
    yield from ((f"The document {name}", text) for name, text in folder.documents.items())
    hidden = {*metadata.output_columns, *metadata.tag_columns, EXPECTED_ACTIONS}
    hidden |= {RULE_COLUMN if work.bundle else ID_COLUMN} - set(metadata.input_columns or ())
    shown = (name for name in cases.columns if name not in hidden)
    yield "The tasks' columns", _columns((name, [row.get(name) for row in cases.rows]) for name in shown)
    declared = {name: one.model_dump(exclude_defaults=True) for name, one in metadata.decision.items()}
    outputs = (f"{name}: {_json(declared.get(name, {}))}" for name in metadata.output_columns)
    yield "The output columns", "\n".join(outputs)
    if state := tools.tables and tools.tables.state:
        for name, table in metadata.tables.items():
            values = _columns(
                (one, state.database.shared_cells(name, one)) for one in state.schemas[name].columns
            )
            yield f"The table {name}", f"{table.model_dump_json(exclude_defaults=True)}\n{values}"
    yield "The tools", "\n".join(spec.model_dump_json(exclude_none=True) for spec in tools.specs)
    keys = {"input_columns", "lookups", "table_tools", "people", "conversation"}
    yield "What agents get, and how", metadata.model_dump_json(include=keys, exclude_defaults=True)
    yield "The owner's rules", work.own_rules


def _columns(columns: Iterable[tuple[str, Iterable[Any]]]) -> str:
    """Each with some of its values. They are sorted, so that they show no case."""
    lines = []
    for name, cells in columns:
        values = sorted(
            {"blank" if cell is None else quote(cell) for cell in cells}, key=lambda v: (v != "blank", v)
        )
        lines.append(f"{name}: {some(values, _MOST_VALUES)}")
    return "\n".join(lines)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
