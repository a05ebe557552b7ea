"""Grades and comparisons as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterable

from sop_grader.comparisons.comparing import Comparison
from sop_grader.metrics.formatting import agent_and_run, caveats, evidence_lines, moment, shortfall
from sop_grader.metrics.models import Gate, RunGrade
from sop_grader.reports.tables import Table, comparison_tables, comparison_title, grade_tables
from sop_mcp._util.terminal import printable

# An underscore inside a word is inert. The last two alternatives keep addresses from becoming links.
_MARKUP = re.compile(r"[\\`*\[\]<>|#~&!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def _table(table: Table) -> str:
    rule = ["---" if place in table.words else "--:" for place in range(len(table.header))]
    lines = [list(map(_text, table.header)), rule]
    for place, row in enumerate(table.rows):
        if place in table.sections:
            lines.append([f"**{_text(table.sections[place])}**", *[""] * (len(row) - 1)])
        lines.append(list(map(_text, row)))
    heading = f"### {_text(table.title)}\n\n" if table.title else ""
    terms = " ".join(f"{name}: {meaning}." for name, meaning in table.terms)
    body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return heading + body + (f"\n\n{_text(terms)}" if terms else "")


def document(
    title: str,
    tables: Iterable[Table],
    *,
    gate: Gate | None = None,
    warnings: Iterable[str | None] = (),
    notes: Iterable[str] = (),
) -> str:
    verdict = [f"**{gate.verdict.upper()}**: {_text(gate.reason)}"] if gate else []
    if gate and gate.evidence:
        verdict.append("\n".join(f"- {_text(line)}" for line in evidence_lines(gate)))
    quoted = [f"> {_text(warning)}" for warning in warnings if warning]
    parts = [f"## {_text(title)}", *verdict, *quoted, *map(_table, tables), *map(_text, notes)]
    return "\n\n".join(parts) + "\n"


def grade_markdown(grade: RunGrade, *, details: bool = False) -> str:
    return document(
        f"Run {agent_and_run(grade.label, grade.run)}",
        grade_tables(grade, details=details),
        gate=grade.gate,
        warnings=[shortfall(grade, grade.macro.tsr_bounds)],
        notes=[*caveats(grade), f"Last active {moment(grade.active_at)}."],
    )


def comparison_markdown(comparison: Comparison, *, details: bool = False) -> str:
    tables = comparison_tables(comparison, details=details)
    return document(comparison_title(comparison), tables, gate=comparison.gate, warnings=comparison.notes)
