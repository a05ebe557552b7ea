"""`sop-mcp import`."""

from pathlib import Path

import click

from sop_grader.exports.reader import open_traces
from sop_grader.metrics.formatting import count
from sop_grader.reports.output import json_text, write
from sop_grader.runs.exporting import import_traces
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import db_option, format_option
from sop_mcp.store import open_store


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@format_option()
@db_option
def command(file: Path, output_format: str, db: str | None) -> None:
    """Load an exported run into the store, all or nothing. Loading it again changes nothing."""
    with open_traces(file) as traces, open_store(db) as store:
        imported = import_traces(store, traces)
    for note in imported.notes:
        click.echo(printable(note), err=True)
    if output_format == "json":
        write([json_text(imported)])
    else:
        click.echo(
            printable(f"Imported {count(imported.episodes, 'new episode')} of {', '.join(imported.runs)}.")
        )
