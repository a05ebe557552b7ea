"""`sop-mcp grade`."""

from pathlib import Path

import click

from sop_grader.comparisons.many_runs import DEFAULT_MARGIN, ManyRuns
from sop_grader.gates.one_run import gated
from sop_grader.gates.verdicts import WORST_FIRST, exit_status, unnamed_run
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import gate_lines
from sop_grader.metrics.models import Metric
from sop_grader.reports.junit import grade_junit
from sop_grader.reports.many_runs import many_rows, many_summary
from sop_grader.reports.output import chosen_format, deliver, json_text, output_option, tell
from sop_grader.reports.rows import csv_text, grade_rows
from sop_grader.reports.tables import Summary, grade_summary
from sop_grader.runs.opening import Opener
from sop_mcp.cli.options import Fraction, bundles_option, db_option, format_option
from sop_mcp.errors import SopError


@click.command("grade")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--traces",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Grade this export, not the store. With --sop: logs, in a file, a folder, or - for standard input.",
)
@click.option("--sop", metavar="DIR", help="The folder with the SOP and the rules that logs are judged by.")
@click.option("--min-tsr", type=Fraction(), metavar="X", help="Gate: the least macro TSR that passes.")
@click.option(
    "--max-harm",
    type=Fraction(),
    metavar="RATE",
    help="Gate: the harm rate that is tolerated; by default none.",
)
@click.option(
    "--metric",
    type=click.Choice([metric.value for metric in Metric]),
    help="What --min-tsr judges: tsr (the default); compliant_tsr, right and by the procedure; "
    "or for logs, rules_kept.",
)
@click.option(
    "--margin",
    type=Fraction(),
    metavar="X",
    help=f"With several runs: name the cheapest with a TSR within X of the best (default {DEFAULT_MARGIN}).",
)
@click.option("--details", is_flag=True, help="Add process scores, cost, fields and tags to the table.")
@click.option("--no-reference", is_flag=True, help="Do not run reference programs; what needs them is null.")
@format_option("csv", "markdown", "junit", "html")
@output_option
@bundles_option
@db_option
def command(
    runs: tuple[str, ...],
    traces: Path | None,
    sop: str | None,
    min_tsr: float | None,
    max_harm: float | None,
    metric: str | None,
    margin: float | None,
    details: bool,
    no_reference: bool,
    output_format: str,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Score RUN, by default the run that was last active. Several runs give one table.

    With --bundles, today's labels replace the recorded ones. A gate needs the run's name. It exits with 0
    for a pass, 1 for a failure, and 3 if a partial run could end on either side.
    """
    output_format = chosen_format(output_format, output, traces)
    names, several = list(dict.fromkeys(runs)), len(runs) > 1
    if metric and min_tsr is None:
        raise SopError("--metric is for a gate. Add --min-tsr, such as --min-tsr 0.9.")
    if (min_tsr, max_harm) != (None, None) and not (names or traces):
        raise unnamed_run()
    if margin is not None and not several:
        raise SopError("--margin weighs several runs. Name two or more, or gate one with `sop-mcp compare`.")
    if several and (details or output_format == "junit"):
        raise SopError(f"{'--details' if details else 'JUnit XML'} is for one run. Grade each on its own.")
    if sop is not None and (several or not traces):
        raise SopError("--sop is for one log, which --traces names. A stored run has its rules already.")
    with Opener(db, bundles, reference=not no_reference) as opener:
        if traces and sop is not None:
            graded = [opener.log(traces, sop, next(iter(names), None))]
        else:
            graded = opener.runs(names, traces)
        graded = [gated(one, min_tsr, max_harm, Metric(metric or Metric.TSR)) for one in graded]
        if several:
            if logs := [one.grade.run for one in graded if one.grade.log]:
                raise SopError(f"{logs[0]} is of logs, which have no TSR to rank. Use `sop-mcp compare`.")
            document = _of_many(ManyRuns(graded, margin), output_format)
        else:
            document = _of_one(graded[0], output_format, details)
        deliver(document, output_format, output)
    if output or output_format != "table":
        for grade in (one.grade for one in graded):
            messages = [*grade.notes, *(gate_lines(grade.gate) if grade.gate else ())]
            tell(*(f"{grade.run}: {message}" if len(graded) > 1 else message for message in messages))
    gates = [one.grade.gate for one in graded if one.grade.gate]
    worst = min(gates, key=lambda gate: WORST_FIRST.index(gate.verdict), default=None)
    click.get_current_context().exit(exit_status(worst))


def _of_many(many: ManyRuns, output_format: str) -> Summary | str:
    if output_format == "html":
        from sop_grader.reports.html import many_report  # only pages need jinja2

        return many_report(many)
    if output_format == "json":
        return json_text([entry.grade for entry in many.entries])
    return csv_text(many_rows(many)) if output_format == "csv" else many_summary(many)


def _of_one(graded: Graded, output_format: str, details: bool) -> Summary | str:
    if output_format == "html":
        from sop_grader.reports.html import grade_report

        return grade_report(graded)
    if output_format == "json":
        return json_text(graded.grade)
    if output_format == "csv":
        return csv_text(grade_rows(graded.grade))
    return grade_junit(graded) if output_format == "junit" else grade_summary(graded.grade, details=details)
