"""`sop-mcp connect`."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click

from sop_clients.connect.clients import CLIENTS, Client
from sop_clients.connect.connect import (
    Connection,
    Wanted,
    build_extension,
    configuration,
    connect,
    disconnect,
)
from sop_clients.connect.server_entry import DB_VARIABLE, absolute_store, is_url
from sop_mcp._util.terminal import printable
from sop_mcp.cli.options import PlanRequest, bundles_option, db_option, plan_options
from sop_mcp.records import START_TOOL, SUBMIT_TOOL

_FILE = click.Path(dir_okay=False, path_type=Path)
_BY_HAND = 10
"""More attempts than this are more than a person will sit through."""


@click.command("connect")
@click.argument("client", type=click.Choice(list(CLIENTS)), metavar="CLIENT")
@click.argument("sops", nargs=-1, required=True, metavar="SOP...")
@click.option("--print", "only_print", is_flag=True, help="Print the configuration instead of writing it.")
@click.option("--config", type=_FILE, metavar="FILE", help="Write to FILE, not to your own configuration.")
@click.option("--remove", is_flag=True, help="Take these SOPs (or `all`) out again. Their runs are kept.")
@click.option(
    "--extension", type=_FILE, metavar="FILE.mcpb", help="Build a Claude Desktop extension instead."
)
@bundles_option
@db_option
@plan_options
def command(
    client: str,
    sops: tuple[str, ...],
    only_print: bool,
    config: Path | None,
    remove: bool,
    extension: Path | None,
    bundles: tuple[Path, ...],
    db: str | None,
    plan: PlanRequest,
) -> None:
    """Add SOPs to an MCP client, as one server each, and begin a fresh run.

    CLIENT is claude-desktop, claude-code, cursor, vscode, codex or gemini. The rest of its configuration is
    kept, and backed up. For a chat, choose a few tasks:

    \b
        sop-mcp connect claude-desktop hazmat_classification --max-tasks 5
    """
    given = {"--print": only_print, "--extension": extension, "--config": config, "--remove": remove}
    flags = [flag for flag, value in given.items() if value]
    if len(flags) > 1 and (only_print or extension):
        raise click.UsageError(f"{flags[0]} and {flags[1]} do not go together. Leave one out.")
    if extension and (client != "claude-desktop" or len(sops) > 1):
        raise click.UsageError("--extension takes the client claude-desktop and one SOP.")
    target, wanted = CLIENTS[client], Wanted(sops, plan, bundles, db)
    if remove:
        removal = disconnect(target, wanted, config)
        if not removal.servers:
            _say(f"{removal.path} has no servers from `sop-mcp connect`.")
            return
        _say(f"Removed {', '.join(removal.servers)} from {removal.path}. The recorded runs are kept.")
        _say(f"Backup: {removal.backup}")
        return
    first = target.reload
    if only_print:
        text, connection = configuration(target, wanted)
        click.echo(text.encode("utf-8"), nl=False)
        first = f"Merge this into {target.config_path()}. {first}"
    elif extension:
        connection = build_extension(target, wanted, extension)
        _say(f"Wrote {connection.path}")
        first = "Open that file with Claude Desktop, install it, and switch it on."
    else:
        connection = connect(target, wanted, config)
        _say(f"Added {', '.join(connection.servers)} to {connection.path}")
        if connection.backup:
            _say(f"Backup: {connection.backup}")
    for warning in connection.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    for line in _advice(target, connection, first):
        _say(line, err=only_print)


def _say(line: str, err: bool = False) -> None:
    click.echo(printable(line), err=err)


def _advice(client: Client, connection: Connection, first: str) -> Iterator[str]:
    planned = sum(plan.planned for plan in connection.servers.values())
    yield f"Run: {connection.run} ({planned} {'attempt' if planned == 1 else 'attempts'} planned)"
    if connection.started:
        yield f"This continues a run that has {connection.started} started. Leave out --run to begin afresh."
    if any(plan.planned > _BY_HAND for plan in connection.servers.values()):
        yield (
            "A chat gets through only a few tasks, and the grade is partial until all are done. "
            "For a run that you can finish, connect again with --max-tasks 5."
        )
    if connection.others:
        yield f"Connected earlier, and unchanged: {', '.join(connection.others)}. --remove takes them out."
    if client.reads_files:
        yield f"{client.title} could read the answers from disk: deny its file and shell tools for this test."
    yield f"\n1. {first}"
    yield "2. In a new chat for each task, type:\n"
    for name in connection.servers:
        yield (
            f"     Call {START_TOOL} on {name}, follow the procedure that it returns with that "
            f"server's tools, and finish with {SUBMIT_TOOL}.\n"
        )
    yield "3. Grade the run:\n"
    yield f"     {_grade_command(connection)}"


def _grade_command(connection: Connection) -> str:
    words = ["sop-mcp", "grade", *(["--"] if connection.run.startswith("-") else []), connection.run]
    if is_url(connection.db):
        return f"{_join(words)}    # with {DB_VARIABLE} set to your URL for {connection.db}"
    if connection.db != absolute_store(None) or DB_VARIABLE in os.environ:
        words[2:2] = ["--db", connection.db]
    return _join(words)


def _join(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
