"""`sop-mcp delete`."""

import sys

import click

from sop_grader.metrics.formatting import agent_and_run, count, moment
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import db_option
from sop_mcp.errors import NotFoundError, SopError, did_you_mean
from sop_mcp.store import open_store


@click.command("delete")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@db_option
def command(runs: tuple[str, ...], yes: bool, db: str | None) -> None:
    """Delete runs with all their episodes, for good.

    If one of them is unknown or going on, none is deleted.
    """
    names = list(dict.fromkeys(runs))
    with open_store(db, create=False) as store:
        known = {run.name: run for run in store.runs()}
        for name in names:
            if name not in known:
                hint = did_you_mean(name, known)
                raise NotFoundError(f"{store.name} has no run {name!r}, so nothing was deleted.{hint}")
        for run in (known[name] for name in names):
            episodes = count(run.open + run.submitted + run.failed + run.lost, "episode")
            line = f"{agent_and_run(run.label, run.name)}: {episodes}, last active {moment(run.active_at)}"
            click.echo(printable(line), err=True)
        if not yes and not _confirmed(f"Delete {count(len(names), 'run')} for good?"):
            raise SopError("Nothing was deleted. Answer y, or add --yes to delete without being asked.")
        store.delete_runs(names)
    click.echo(f"Deleted {count(len(names), 'run')}.", err=True)


def _confirmed(question: str) -> bool:
    """Not `click.confirm`, which exits with a failed gate's status where there is no one to answer."""
    click.echo(f"{question} [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
