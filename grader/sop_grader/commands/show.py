"""`sop-mcp show`."""

from functools import partial
from pathlib import Path

import click

from sop_grader.grading import find_grader
from sop_grader.key.resolve import KeyResolver
from sop_grader.reports.output import answer
from sop_grader.reports.terminal_episodes import print_episode
from sop_grader.runs.episode_report import explain_episode
from sop_mcp.cli.options import bundles_option, db_option, format_option
from sop_mcp.store import open_store


@click.command("show")
@click.argument("episode")
@click.option("--full", is_flag=True, help="Show long values whole, and the agent's output and messages.")
@format_option()
@bundles_option
@db_option
def command(episode: str, full: bool, output_format: str, bundles: tuple[Path, ...], db: str | None) -> None:
    """Show one episode, call by call, with its first bad step and its label.

    EPISODE is an id from `sop-mcp runs RUN`, or at least its first four characters.
    """
    with open_store(db, create=False) as store:
        report = explain_episode(store, episode, partial(find_grader, resolver=KeyResolver(bundles)))
    answer(report, partial(print_episode, report, full=full), output_format)
