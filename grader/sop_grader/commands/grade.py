"""`sop-mcp grade`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from sop_grader.answer_key.resolve import KeyResolver
from sop_grader.exports.reader import open_traces
from sop_grader.gates import exit_status, gate_run
from sop_grader.grading import Graded, assess_export, assess_stored
from sop_grader.reports.junit import grade_junit
from sop_grader.reports.markdown import grade_markdown
from sop_grader.reports.output import (
    chosen_format,
    json_text,
    output_option,
    refuse_overwriting,
    show,
    write,
)
from sop_grader.reports.terminal import print_grade
from sop_grader.rows import csv_text, grade_rows
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import Fraction, bundles_option, db_option, format_option
from sop_mcp.store import open_store


@click.command("grade")
@click.argument("run", required=False)
@click.option(
    "--traces", type=click.Path(path_type=Path), metavar="FILE", help="Grade this export, not the store."
)
@click.option("--min-tsr", type=Fraction(), metavar="X", help="Exit with 1 if the macro TSR is below X.")
@click.option("--details", is_flag=True, help="Add process scores, cost, fields and tags to the table.")
@click.option("--no-reference", is_flag=True, help="Do not run reference programs; what needs them is null.")
@format_option("csv", "markdown", "junit", "html")
@output_option
@bundles_option
@db_option
def command(
    run: str | None,
    traces: Path | None,
    min_tsr: float | None,
    details: bool,
    no_reference: bool,
    output_format: str,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Score RUN, by default the run that was last active.

    With --bundles, today's labels replace the recorded ones. With --min-tsr, a partial run that could
    end on either side exits with 3.
    """
    refuse_overwriting(output, traces)
    resolver = KeyResolver(bundles, reference=not no_reference)
    with ExitStack() as stack:
        if traces:
            graded = assess_export(stack.enter_context(open_traces(traces)), run, resolver)
        else:
            store = stack.enter_context(open_store(db, create=False))
            graded = assess_stored(store, store.latest_run() if run is None else run, resolver)
        gate = None if min_tsr is None else gate_run(graded.grade, min_tsr)
        graded = replace(graded, grade=graded.grade.model_copy(update={"gate": gate}))
        output_format = chosen_format(output_format, output)
        if output_format == "table":
            show(lambda console: print_grade(graded.grade, console, details=details), output)
        else:
            write([_document(graded, output_format, details)], output)
    if output or output_format != "table":
        for message in [*graded.grade.notes, *([f"{gate.verdict.upper()}: {gate.reason}"] if gate else [])]:
            click.echo(printable(message), err=True)
    click.get_current_context().exit(exit_status(gate))


def _document(graded: Graded, output_format: str, details: bool) -> str:
    if output_format == "html":
        from sop_grader.reports.html import grade_report  # only pages need jinja2

        return grade_report(graded)
    if output_format == "markdown":
        return grade_markdown(graded.grade, details=details)
    if output_format == "junit":
        return grade_junit(graded)
    return csv_text(grade_rows(graded.grade)) if output_format == "csv" else json_text(graded.grade)
