"""What other packages use to print grades."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from sop_grader.comparisons.many_runs import ManyRuns
from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.formatting import percent, span, value_text
from sop_grader.metrics.models import RunGrade
from sop_grader.reports.many_runs import print_many
from sop_grader.reports.output import json_text, show, write
from sop_grader.reports.tables import Table
from sop_grader.reports.terminal import print_grade, print_table, say
from sop_grader.runs.run_list import keep_scores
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
    """Grade runs and print them, as "table" or "json". Several make one table, or a list of grades."""
    before = {summary.name: summary for summary in store.runs()}
    graded = [assess_stored(store, run, KeyResolver(bundles)) for run in runs]
    grades = [one.grade for one in graded]
    for grade in () if bundles else grades:
        keep_scores(store, before[grade.run], grade)

    def print_all(console: Console) -> None:
        console.print()
        if len(graded) > 1:
            print_many(ManyRuns(graded), console)
        else:
            print_grade(grades[0], console)

    if output_format == "json":
        write([json_text(grades if len(grades) > 1 else grades[0])])
    else:
        show(print_all)
    return grades
