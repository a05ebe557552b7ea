"""`sop-mcp runs`."""

from collections.abc import Iterable
from pathlib import Path

import click
from rich.console import Console

from sop_grader.answer_key.resolve import KeyResolver, MissingKeyError
from sop_grader.episode.verdict import Result
from sop_grader.grading import assess_stored
from sop_grader.reports.formatting import shortfall
from sop_grader.reports.output import json_text, show, write
from sop_grader.reports.tables import Table
from sop_grader.reports.terminal import print_table, say
from sop_grader.reports.terminal_episodes import print_marks, print_runs, run_record
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import bundles_option, db_option, format_option
from sop_mcp.errors import SopError
from sop_mcp.records import Episode
from sop_mcp.store import open_store


@click.command("runs")
@click.argument("run", required=False)
@click.option(
    "--result",
    "results",
    multiple=True,
    type=click.Choice([result.value for result in Result]),
    help="With RUN: only episodes that came out so. Repeatable.",
)
@format_option()
@bundles_option
@db_option
def command(
    run: str | None, results: tuple[str, ...], output_format: str, bundles: tuple[Path, ...], db: str | None
) -> None:
    """List the recorded runs, the one last active first. With RUN, list its episodes."""
    if results and run is None:
        raise SopError("--result picks among the episodes of one run. Name it: sop-mcp runs RUN --result ...")
    with open_store(db, create=False) as store:
        if run is None:
            runs = store.runs()
            if output_format == "json":
                write([json_text([run_record(one) for one in runs])])
            elif runs:
                show(lambda console: print_runs(runs, console))
            else:
                click.echo("No runs yet. Record one first; try `sop-mcp demo`.", err=True)
            return
        try:
            graded = assess_stored(store, run, KeyResolver(bundles))
        except MissingKeyError as error:
            if results:
                raise
            click.echo(printable(f"The episodes are not marked. {error}"), err=True)
            _list_unmarked(store.episodes(run), output_format)
            return
    marks = [mark for mark in graded.marks if not results or mark.result in results]

    def print_all(console: Console) -> None:
        if warning := shortfall(graded.grade, graded.grade.macro.tsr_bounds):
            say(console, warning, "yellow")
        print_marks(marks, console)

    if output_format == "json":
        write([json_text(marks)])
    else:
        show(print_all)


def _list_unmarked(episodes: Iterable[Episode], output_format: str) -> None:
    rows = [episode.model_dump(include={"id", "sop", "task_id", "trial", "status"}) for episode in episodes]
    if output_format == "json":
        write([json_text(rows)])
    else:
        cells = [[str(value) for value in row.values()] for row in rows]
        table = Table("", ["Episode", "SOP", "Task", "Trial", "Status"], cells, (0, 1, 4))
        show(lambda console: print_table(table, console))
