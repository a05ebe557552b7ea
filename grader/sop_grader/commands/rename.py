"""`sop-mcp rename`."""

import click

from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import db_option
from sop_mcp.store import open_store


@click.command("rename")
@click.argument("old")
@click.argument("new")
@db_option
def command(old: str, new: str, db: str | None) -> None:
    """Give the run OLD the name NEW. Its episodes, their ids and its scores stay as they are."""
    with open_store(db, create=False) as store:
        store.rename_run(old, new)
    click.echo(printable(f"Renamed {old!r} to {new!r}."), err=True)
