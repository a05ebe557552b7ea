"""Grades and comparisons as Markdown, for a pull request or a CI job's summary."""

import re

from sop_grader.metrics.formatting import evidence_lines
from sop_grader.reports.tables import Summary, Table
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


def markdown(summary: Summary) -> str:
    """Verdicts come first."""
    parts = [f"## {_text(summary.title)}"]
    for name, gate in summary.gates:
        if gate:
            reason = f"{name}: {gate.reason}" if name else gate.reason
            parts.append(f"**{gate.verdict.upper()}**: {_text(reason)}")
            parts.append("\n".join(f"- {_text(line)}" for line in evidence_lines(gate)))
    parts += [f"> {_text(warning)}" for warning in summary.warnings if warning]
    parts += [_table(table) for table in summary.tables if table.rows]
    parts += [*map(_text, summary.advice), *map(_text, summary.notes)]
    return "\n\n".join(filter(None, parts)) + "\n"
