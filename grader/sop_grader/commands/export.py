"""`sop-mcp export`."""

import sys
from pathlib import Path
from typing import Literal

import click

from sop_grader.checks.verdict import Result
from sop_grader.reports.output import output_option, write
from sop_grader.runs.exporting import export_run, export_scores, export_trajectories
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import bundles_option, db_option
from sop_mcp.errors import SopError
from sop_mcp.store import open_store


@click.command("export")
@click.argument("run")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "atif", "chat"]),
    default="jsonl",
    show_default=True,
    help="sop-mcp's own records, ATIF trajectories, or conversations for fine-tuning.",
)
@click.option(
    "--result",
    "results",
    type=click.Choice([result.value for result in Result]),
    multiple=True,
    help="Write only episodes with this result. May be repeated.",
)
@click.option(
    "--with-key", is_flag=True, help="Include the answers, so that the file can be graded anywhere."
)
@click.option("--scores-only", is_flag=True, help="Write just task hashes and outcomes, for `compare`.")
@output_option
@bundles_option
@db_option
def command(
    run: str,
    form: Literal["jsonl", "atif", "chat"],
    results: tuple[str, ...],
    with_key: bool,
    scores_only: bool,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Write RUN as JSON Lines, one episode a line: to keep or grade elsewhere, or to train on."""
    if with_key and scores_only:
        raise SopError("--scores-only writes no answers, and --with-key writes them all. Choose one.")
    if form != "jsonl" and (with_key or scores_only):
        raise SopError(f"--with-key and --scores-only are for --format jsonl, not {form}. Leave one out.")
    if scores_only and results:
        raise SopError("A baseline needs every task, so --scores-only takes no --result.")
    with open_store(db, create=False) as store:
        if form != "jsonl":
            lines = export_trajectories(store, run, form, bundles=bundles, results=results)
        elif scores_only:
            lines = export_scores(store, run, bundles=bundles)
        else:
            lines = export_run(store, run, with_key=with_key, bundles=bundles, results=results)
        write(map(printable, lines) if output is None and sys.stdout.isatty() else lines, output)
