"""Prints grades on a terminal. Every piece of text goes through `plain`, so none is markup."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sop_grader.metrics.formatting import gate_lines
from sop_grader.metrics.models import Verdict
from sop_grader.reports.tables import Summary, Table
from sop_mcp._util.terminal import printable

_GATE_STYLES = {Verdict.PASS: "bold green", Verdict.FAIL: "bold red", Verdict.INCONCLUSIVE: "bold yellow"}
_NARROWEST_WORDS = 16
_LONGEST_NAME = 40
_WIDEST_TERMS = 110
_HEADING = "\u202c"
"""Holds the line of a heading, which spans the columns. `plain` lets it into no cell."""


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def print_table(table: Table, console: Console) -> None:
    """Words wrap on a narrow terminal. Figures are never cut: the table overflows instead."""
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    rows = [[plain(cell.replace("\n", " ")) for cell in row] for row in table.rows]
    least = 0
    for place, name in enumerate(table.header):
        width = max(cell_len(cell) for cell in (printable(name), *(row[place].plain for row in rows)))
        words = place in table.words
        wraps = words and width > (_LONGEST_NAME if place == 0 else _NARROWEST_WORDS)
        least += 2 + (_NARROWEST_WORDS if wraps else width)
        grid.add_column(plain(name), justify="left" if words else "right", no_wrap=not wraps, overflow="fold")
    for place, row in enumerate(rows):
        if place in table.sections:
            grid.add_row(Text(_HEADING))
        grid.add_row(*row)
    if table.title:
        console.print()
        say(console, table.title, "bold")
    options = console.options.update(width=max(console.width, least))
    headings = iter(table.sections.values())
    for segments in console.render_lines(grid, options, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        if line.plain == _HEADING:
            say(console, next(headings), "bold")
        else:
            console.print(line, soft_wrap=True)


def print_tables(tables: Iterable[Table], console: Console) -> None:
    """Each term is explained under the first table that has it."""
    explained: set[str] = set()
    for table in (table for table in tables if table.rows):
        if explained and not table.title:
            console.print()
        print_table(table, console)
        terms = [f"{name}: {meaning}." for name, meaning in table.terms if name not in explained]
        explained.update(table.header)
        lines: list[str] = []
        for term in terms:
            if lines and len(lines[-1]) + len(term) < min(console.width, _WIDEST_TERMS) - 2:
                lines[-1] += f"  {term}"
            else:
                lines.append(term)
        for line in lines:
            say(console, line, "dim")


def print_notes(notes: Iterable[str], console: Console, style: str = "dim") -> None:
    for place, note in enumerate(notes):
        say(console, note if place else f"\n{note}", style)


def print_summary(summary: Summary, console: Console) -> None:
    say(console, summary.title, "bold")
    for warning in filter(None, summary.warnings):
        say(console, warning, "yellow")
    print_tables(summary.tables, console)
    print_notes(summary.notes, console)
    print_notes(summary.advice, console, "")
    for name, gate in summary.gates:
        if gate:
            console.print()
            *evidence, verdict = gate_lines(gate, name)
            for line in evidence:
                say(console, line)
            say(console, verdict, _GATE_STYLES[gate.verdict])
