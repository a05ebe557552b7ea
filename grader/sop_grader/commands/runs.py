"""`sop-mcp runs`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from sop_grader.checks.verdict import Result
from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver, MissingKeyError
from sop_grader.metrics.formatting import count, shortfall
from sop_grader.reports.output import answer, tell
from sop_grader.reports.tables import Table
from sop_grader.reports.terminal import print_table
from sop_grader.reports.terminal_episodes import print_marks, print_runs
from sop_grader.runs.run_list import RunList, matching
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
@click.option("--name", default="", metavar="TEXT", help="Only runs whose name contains TEXT, in any case.")
@click.option("--agent", default="", metavar="TEXT", help="Only runs whose agent's name contains TEXT.")
@click.option(
    "--sop", default="", metavar="TEXT", help="Only runs or episodes of an SOP whose name has TEXT."
)
@format_option()
@bundles_option
@db_option
def command(
    run: str | None,
    results: tuple[str, ...],
    output_format: str,
    bundles: tuple[Path, ...],
    db: str | None,
    **filters: str,
) -> None:
    """List the recorded runs with their scores, the one last active first. With RUN, list its episodes."""
    if results and run is None:
        raise SopError("--result picks among the episodes of one run. Name it: sop-mcp runs RUN --result ...")
    if run is not None and (filters["name"] or filters["agent"]):
        raise SopError("--name and --agent pick among runs. Leave out RUN to use them.")
    sop = filters["sop"].casefold()
    with open_store(db, create=False) as store:
        if run is None:
            runs = RunList(store, bundles).listed(matching(store, **filters))
            if runs or output_format == "json":
                answer(runs, partial(print_runs, runs), output_format)
            elif every := store.runs():
                tell(f"None of the store's {count(len(every), 'run')} matches.")
            else:
                tell("No runs yet. Record one first; try `sop-mcp demo`.")
            return
        try:
            graded = assess_stored(store, run, KeyResolver(bundles))
        except MissingKeyError as error:
            if results:
                raise
            tell(f"The episodes are not marked. {error}")
            _list_unmarked((one for one in store.episodes(run) if sop in one.sop.casefold()), output_format)
            return
    marks = [m for m in graded.marks if (not results or m.result in results) and sop in m.sop.casefold()]
    answer(marks, partial(print_marks, marks, shortfall(graded.grade)), output_format)


def _list_unmarked(episodes: Iterable[Episode], output_format: str) -> None:
    rows = [episode.model_dump(include={"id", "sop", "task_id", "trial", "status"}) for episode in episodes]
    cells = [[str(value) for value in row.values()] for row in rows]
    table = Table("", ["Episode", "SOP", "Task", "Trial", "Status"], cells, (0, 1, 4))
    answer(rows, partial(print_table, table), output_format)
