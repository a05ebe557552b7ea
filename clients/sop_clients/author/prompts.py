"""Writes a stage's brief: its instructions from briefs/, and the material that it may see.

Only the cases' own stage sees labels. Later ones get the cases' data, and the reference program gets no more
than an agent under test does, so that its agreement with the labels means something.
"""

import json
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from string import Template

from sop_clients.author.actions import table_tools
from sop_clients.author.stage_order import Stage, Work
from sop_clients.author.stages.code import MODULES
from sop_clients.author.stages.parsing import Part
from sop_clients.author.stages.sop import HEADING

_SAMPLES = 8


def brief(stage: Stage, work: Work) -> str:
    pages = ["preface", stage.name]
    if stage.name == "cases" and work.schema.actions:
        pages.append("cases-actions")
    if stage.name in ("schema", "cases") and work.workbook:
        pages.append(f"{stage.name}-workbook")
    instructions = Template("\n".join(map(_text, pages))).substitute(
        title=stage.title, cases=work.least_cases, heading=HEADING, modules=", ".join(MODULES)
    )
    sections = [f"### {heading}\n\n{_fenced(text)}" for heading, text in _material(stage, work) if text]
    return "\n".join([instructions, "## Material\n", *sections])


def repair_brief(original: str, answer: str, problems: str) -> str:
    return (
        f"{original}\n## Your last answer was refused\n\n{_fenced(answer)}\nThe validator found:\n\n"
        f"{problems}\n\nPut these right, and give the whole file again.\n"
    )


def _text(name: str) -> str:
    return (files("sop_clients.author") / "briefs" / f"{name}.md").read_text(encoding="utf-8")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}\n"


def _lines(parts: Iterable[Part]) -> str:
    return "\n".join(part.model_dump_json(exclude_defaults=True, by_alias=True) for part in parts)


def _sheets(stage: Stage, work: Work) -> Iterator[tuple[str, str]]:
    """The cases' writer gets all that the schema uses. Later ones get a few records, as an agent might."""
    if stage.name == "schema":
        shown = {name: f"The sheet {name}" for name in work.workbook}
    elif stage.name in ("cases", "reference"):
        shown = {table.sheet: f"The table {table.name}" for table in work.schema.tables}
        if stage.name == "cases" and work.schema.case_sheet:
            shown[work.schema.case_sheet.sheet] = "The sheet of cases"
    else:
        return
    for name, heading in shown.items():
        sheet, most = work.workbook[name], _SAMPLES if stage.name == "reference" else None
        rows = [f"{n}: {json.dumps(row, ensure_ascii=False)}" for n, row in sheet.rows.items()][:most]
        header = f"row: {json.dumps(list(sheet.columns), ensure_ascii=False)}"
        yield f"{heading}, {len(rows)} of {len(sheet.rows)} rows", "\n".join([header, *rows])


def _ready_tools(work: Work) -> str:
    descriptions = {name: tool["description"] for name, tool in table_tools(work).items()}
    tools = [f"{name}({', '.join(given)}): {descriptions[name]}" for name, given in work.ready_tools.items()]
    if work.schema.tables:
        tools.append(
            "A list or search also takes page, from 1. A get tool gives an error for an unknown key."
        )
    return "\n".join([*tools, *(_lines(action.fields) for action in work.schema.actions)])


def _material(stage: Stage, work: Work) -> Iterator[tuple[str, str]]:
    if stage.number <= 2:
        yield "Title", work.title
    if stage.number <= 4:
        yield "Context", work.context
    if stage.number in (1, 2):
        yield "The author's text", work.source
    if stage.number >= 3:
        yield "The procedure", work.refinement.served
    if stage.number >= 1:
        yield from ((f"The document {name}", text) for name, text in work.documents.items())
    yield from _sheets(stage, work)
    if stage.number >= 4:
        yield "Tools that already exist", _ready_tools(work)
    if stage.number in (2, 3):
        yield "The data schema", work.texts["schema"]
    if stage.name == "cases":
        yield "Questions that the author has not answered", "\n".join(work.refinement.open_questions)
    if stage.number >= 4:
        yield "Inputs", _lines(work.schema.inputs)
    if stage.name == "reference":
        yield "Answers to return", _lines(work.schema.outcomes)
    elif stage.number >= 4:
        yield "Facts", _lines(work.schema.facts)
        samples = sorted(work.cases, key=lambda case: case.task_id)[:_SAMPLES]
        yield (
            "The data of some cases",
            "\n".join(json.dumps(case.data, ensure_ascii=False) for case in samples),
        )
    if stage.name in ("toolspecs", "tools"):
        yield "The tool APIs", _lines(work.apis)
    if stage.number == 6:
        yield "The tool specifications", _lines(work.specs)
