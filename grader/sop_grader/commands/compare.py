"""`sop-mcp compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sop_grader.comparisons.comparing import Comparison, Limits, compare
from sop_grader.gates.verdicts import exit_status
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import gate_lines
from sop_grader.metrics.models import Metric
from sop_grader.reports.junit import comparison_junit
from sop_grader.reports.output import chosen_format, deliver, json_text, output_option, tell
from sop_grader.reports.rows import comparison_rows, csv_text
from sop_grader.reports.tables import Summary, comparison_summary
from sop_grader.runs.opening import Opener, is_file
from sop_mcp.cli.options import Fraction, bundles_option, db_option, format_option
from sop_mcp.errors import SopError


@click.command("compare")
@click.argument("base")
@click.argument("new")
@click.option("--margin", type=Fraction(), metavar="X", help="Gate: the drop in TSR that is tolerated.")
@click.option(
    "--max-broken",
    type=click.IntRange(min=0),
    metavar="N",
    help="Gate, in place of --margin: how many tasks may break. It suits a small set.",
)
@click.option(
    "--max-harm",
    type=Fraction(),
    metavar="RATE",
    help="Gate: the harm rate that is tolerated. Without it, new harm fails, as does a rise beyond noise.",
)
@click.option(
    "--reworded", is_flag=True, help="Tell the gate that an edit to the SOP's text changed no rule."
)
@click.option(
    "--metric",
    type=click.Choice([metric.value for metric in Metric]),
    help="What the gate judges; by default tsr.",
)
@click.option(
    "--on-inconclusive", type=click.Choice(["pass", "fail"]), help="Exit with 0 or 1 in place of 3."
)
@click.option(
    "--shared-only", is_flag=True, help="Let the gate pass although tasks of BASE are missing or changed."
)
@click.option("--details", is_flag=True, help="List every task that broke or was fixed.")
@format_option("csv", "markdown", "junit", "html")
@output_option
@bundles_option
@db_option
def command(
    base: str,
    new: str,
    metric: str | None,
    on_inconclusive: str | None,
    details: bool,
    output_format: str,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
    **given: Any,
) -> None:
    """Say whether NEW is worse than BASE, on the tasks that they share.

    Each is a run's name or an exported file. With a gate, the exit status is 0 for a pass, 1 for a
    regression or new harm, and 3 if the runs cannot tell.
    """
    limits = Limits(metric=Metric(metric or Metric.TSR), **given)
    flags = {"shared-only": limits.shared_only, "metric": metric, "reworded": limits.reworded}
    flags["on-inconclusive"] = on_inconclusive
    if limits.main is None and (flag := next(filter(flags.get, flags), None)):
        raise SopError(f"--{flag} is for a gate. Add --margin or --max-broken, such as --margin 0.05.")
    output_format = chosen_format(output_format, output, *filter(is_file, (base, new)))
    # Only a page shows where episodes went wrong.
    with Opener(db, bundles, reference=True if output_format == "html" else "for_rules") as opener:
        sides = opener.side(base), opener.side(new)
        comparison = compare(*sides, limits)
        deliver(_document(comparison, sides, output_format, details), output_format, output)
    if (gate := comparison.gate) and (output or output_format != "table"):
        tell(*gate_lines(gate))
    click.get_current_context().exit(exit_status(gate, on_inconclusive))


def _document(comparison: Comparison, sides: Sequence[Graded], form: str, details: bool) -> Summary | str:
    if form == "html":
        from sop_grader.reports.html import comparison_report  # only pages need jinja2

        return comparison_report(comparison, *sides)
    if form == "json":
        return json_text(comparison)
    if form == "csv":
        return csv_text(comparison_rows(comparison))
    if form == "junit":
        return comparison_junit(comparison)
    return comparison_summary(comparison, details=details)
