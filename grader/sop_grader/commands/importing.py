"""`sop-mcp import`."""

from pathlib import Path

import click

from sop_grader.exports.reader import open_traces
from sop_grader.logs.episodes import LogFile
from sop_grader.metrics.formatting import count
from sop_grader.reports.output import json_text, tell, write
from sop_grader.runs.exporting import import_traces
from sop_grader.runs.log_import import import_log
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import db_option, format_option
from sop_mcp.errors import SopError
from sop_mcp.store import open_store


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--sop", metavar="DIR", help="FILE is an agent's logs, and this folder has their SOP and rules."
)
@click.option("--run", metavar="NAME", help="With --sop: the name of the run; by default the file's.")
@format_option()
@db_option
def command(file: Path, sop: str | None, run: str | None, output_format: str, db: str | None) -> None:
    """Load an export, or an agent's logs, into the store: all or nothing. Doing so again changes nothing.

    Logs are a file, a folder, or - for standard input.
    """
    if sop is not None:
        log = LogFile(file, sop, run)
        with open_store(db) as store:
            imported = import_log(store, log)
    elif run is not None:
        raise SopError("--run names a run of logs, so add --sop. An export's runs keep their names.")
    else:
        with open_traces(file) as traces, open_store(db) as store:
            imported = import_traces(store, traces)
    tell(*imported.notes)
    text = f"Imported {count(imported.episodes, 'new episode')} of {', '.join(imported.runs)}.\n"
    write([json_text(imported) if output_format == "json" else printable(text)])
