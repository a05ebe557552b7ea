"""`sop-mcp connect`."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from sop_clients.connect.clients import CLIENTS, Client
from sop_clients.connect.config_file import ConfigFile
from sop_clients.connect.config_text import Document
from sop_clients.connect.connect import Connection, remove_servers
from sop_clients.connect.server_entry import DB_VARIABLE, absolute_store, is_url
from sop_mcp._util.paths import expand_home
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
    target = CLIENTS[client]
    if remove:
        file, document = _open(target, config)
        if removed := remove_servers(document, sops, bundles):
            backup = file.replace(document.text)
            _say(f"Removed {', '.join(removed)} from {file.path}. The recorded runs are kept.")
            _say(f"Backup: {backup}")
        else:
            _say(f"{file.path} has no servers from `sop-mcp connect`.")
        return
    connection, first = Connection(target, sops, plan, bundles, db), target.reload
    if only_print:
        document = Document(target)
        connection.add_to(document)
        click.echo(document.text.encode("utf-8"), nl=False)
        if connection.has_password:
            connection.warnings.append("This configuration holds the database's password. Keep it private.")
        first = f"Merge this into {target.config_path()}. {first}"
    elif extension:
        _say(f"Wrote {connection.write_extension(extension)}")
        first = "Open that file with Claude Desktop, install it, and switch it on."
    else:
        file, document = _open(target, config)
        connection.add_to(document)
        backup = file.replace(document.text, secret=connection.has_password)
        _say(f"Added {', '.join(connection.servers)} to {file.path}")
        if backup:
            _say(f"Backup: {backup}")
    for warning in connection.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    for line in _advice(target, connection, first):
        _say(line, err=only_print)


def _open(client: Client, config: Path | None) -> tuple[ConfigFile, Document]:
    file = ConfigFile.read(expand_home(config or client.config_path(), "--config").absolute())
    if file.path.name == ".mcp.json":  # which several clients share, VS Code among them
        client = replace(client, servers_key="mcpServers")
    return file, Document(client, file.text, str(file.path))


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
    if is_url(connection.store_name):
        return f"{_join(words)}    # with {DB_VARIABLE} set to your URL for {connection.store_name}"
    if connection.store_name != absolute_store(None) or DB_VARIABLE in os.environ:
        words[2:2] = ["--db", connection.store_name]
    return _join(words)


def _join(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
