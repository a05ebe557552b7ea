"""`sop-mcp export`."""

import sys
from pathlib import Path

import click

from sop_grader.exports.writer import export_run, export_scores
from sop_grader.reports.output import output_option, write
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import bundles_option, db_option
from sop_mcp.errors import SopError
from sop_mcp.store import open_store


@click.command("export")
@click.argument("run")
@click.option(
    "--with-key", is_flag=True, help="Include the answers, so that the file can be graded anywhere."
)
@click.option("--scores-only", is_flag=True, help="Write just task hashes and outcomes, for `compare`.")
@output_option
@bundles_option
@db_option
def command(
    run: str,
    with_key: bool,
    scores_only: bool,
    output: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
) -> None:
    """Write RUN as JSON Lines: its plans, then one episode a line."""
    if with_key and scores_only:
        raise SopError("--scores-only writes no answers, and --with-key writes them all. Choose one.")
    with open_store(db, create=False) as store:
        if scores_only:
            lines = export_scores(store, run, bundles=bundles)
        else:
            lines = export_run(store, run, with_key=with_key, bundles=bundles)
        write(map(printable, lines) if output is None and sys.stdout.isatty() else lines, output)
