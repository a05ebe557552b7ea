"""`sop-mcp review`."""

from functools import partial
from pathlib import Path

import click

from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_grader.reports.output import answer, chosen_format, output_option, tell, write
from sop_grader.reports.review import print_review
from sop_grader.review.disputes import review
from sop_mcp.cli.options import bundles_option, db_option, format_option
from sop_mcp.errors import SopError
from sop_mcp.store import open_store


@click.command("review")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--details", is_flag=True, help="Show every task and every rationale, whole.")
@format_option("html")
@output_option
@bundles_option
@db_option
def command(
    runs: tuple[str, ...],
    details: bool,
    output_format: str,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Find the tasks whose label or rule may be at fault, and not the agent.

    These are the tasks on which all attempts agree against the label, and those on which good agents
    split. A task needs three attempts, from several runs or trials. Weak agents are left out.
    It also names any misreading of a rule that explains a run's failures.
    """
    output_format, resolver = chosen_format(output_format, output), KeyResolver(bundles)
    if output_format not in ("table", "json", "html"):
        raise SopError(
            f"A review cannot be written as {output_format}. Give --output a .txt, .json or .html file."
        )
    with open_store(db, create=False) as store:
        found = review([assess_stored(store, run, resolver) for run in dict.fromkeys(runs)], resolver)
    if output_format == "html":
        from sop_grader.reports.html import review_report  # only pages need jinja2

        write([review_report(found)], output)
    else:
        answer(found, partial(print_review, found, details=details), output_format, output)
    if output or output_format != "table":
        tell(*found.notes)
