"""Grades and comparisons as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterable

from sop_grader.comparing import Comparison
from sop_grader.models import Gate, RunGrade
from sop_grader.reports.formatting import caveats, moment, shortfall
from sop_grader.reports.tables import Table, comparison_tables, comparison_title, grade_tables
from sop_mcp._util.terminal import printable

# An underscore inside a word is inert. The last two alternatives keep addresses from becoming links.
_MARKUP = re.compile(r"[\\`*\[\]<>|#~&!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def _table(table: Table) -> str:
    rule = ["---" if place in table.words else "--:" for place in range(len(table.header))]
    lines = [map(_text, table.header), rule, *(map(_text, row) for row in table.rows)]
    heading = f"### {_text(table.title)}\n\n" if table.title else ""
    return heading + "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _document(
    title: str, gate: Gate | None, warnings: Iterable[str | None], tables: Iterable[Table]
) -> list[str]:
    verdict = [f"**{gate.verdict.upper()}**: {_text(gate.reason)}"] if gate else []
    return [f"## {_text(title)}", *verdict, *(f"> {_text(w)}" for w in warnings if w), *map(_table, tables)]


def grade_markdown(grade: RunGrade, *, details: bool = False) -> str:
    title = f"Run {grade.run}" + (f" ({grade.label})" if grade.label else "")
    warning = shortfall(grade, grade.macro.tsr_bounds)
    parts = _document(title, grade.gate, [warning], grade_tables(grade, details=details))
    return (
        "\n\n".join([*parts, *map(_text, caveats(grade)), f"Last active {moment(grade.active_at)}."]) + "\n"
    )


def comparison_markdown(comparison: Comparison, *, details: bool = False) -> str:
    tables = comparison_tables(comparison, details=details)
    return (
        "\n\n".join(_document(comparison_title(comparison), comparison.gate, comparison.notes, tables)) + "\n"
    )
