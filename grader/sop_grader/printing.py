"""What other packages use to print grades."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from sop_grader.grading import grade_run
from sop_grader.models import RunGrade
from sop_grader.reports.formatting import percent, span, value_text
from sop_grader.reports.output import json_text, show, write
from sop_grader.reports.tables import Table
from sop_grader.reports.terminal import print_grade, print_table, say
from sop_mcp.store import Store

__all__ = [
    "Table",
    "json_text",
    "percent",
    "print_grade",
    "print_table",
    "report_runs",
    "say",
    "show",
    "span",
    "value_text",
    "write",
]


def report_runs(
    store: Store, runs: Sequence[str], output_format: str = "table", bundles: Sequence[Path] = ()
) -> list[RunGrade]:
    """Grade runs and print them, as "table" or "json"."""
    grades = [grade_run(store, run, bundles) for run in runs]

    def print_all(console: Console) -> None:
        for grade in grades:
            console.print()
            print_grade(grade, console)

    if output_format == "json":
        write([json_text(grades if len(grades) > 1 else grades[0])])
    else:
        show(print_all)
    return grades
