"""Prints the grades of the runs that `sop-mcp run` has just made."""

from collections.abc import Sequence
from pathlib import Path

from sop_grader.comparisons.many_runs import ManyRuns
from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.models import RunGrade
from sop_grader.reports.many_runs import many_summary
from sop_grader.reports.output import deliver, json_text, write
from sop_grader.reports.tables import grade_summary
from sop_grader.runs.run_list import keep_scores
from sop_mcp.store import Store


def report_runs(
    store: Store, runs: Sequence[str], output_format: str = "table", bundles: Sequence[Path] = ()
) -> list[RunGrade]:
    """Grade runs and print them, as "table" or "json". Several make one table, or a list of grades."""
    before = {summary.name: summary for summary in store.runs()}
    graded = [assess_stored(store, run, KeyResolver(bundles)) for run in runs]
    grades = [one.grade for one in graded]
    for grade in () if bundles else grades:
        keep_scores(store, before[grade.run], grade)
    if output_format == "json":
        write([json_text(grades if len(grades) > 1 else grades[0])])
    else:
        write(["\n"])
        deliver(many_summary(ManyRuns(graded)) if len(graded) > 1 else grade_summary(grades[0]), "table")
    return grades
