"""Plans a run and hands its servers to a client: in its configuration, as text, or as an extension."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from sop_bundles.catalog import ALL, load_bundles, resolve
from sop_bundles.planning import fresh_run_name, make_plan, settle_seed
from sop_clients.connect import server_entry
from sop_clients.connect.clients import Client
from sop_clients.connect.config_file import ConfigFile
from sop_clients.connect.config_text import Document
from sop_clients.connect.mcpb import pack_extension
from sop_mcp._util.files import write_atomically
from sop_mcp._util.paths import expand_home
from sop_mcp.cli.options import PlanRequest
from sop_mcp.errors import BundleError, SopError
from sop_mcp.records import Plan
from sop_mcp.store import open_store


@dataclass(frozen=True)
class Wanted:
    """What is to be served, and where it is to be recorded."""

    sops: Sequence[str]
    plan: PlanRequest
    bundles: Sequence[Path]
    db: str | None


@dataclass(frozen=True, kw_only=True)
class Connection:
    """A run that is planned in the store, and the servers that record to it."""

    run: str
    servers: dict[str, Plan]
    """By the server's name in the client."""
    db: str
    """An absolute path, or a URL without its password."""
    started: int
    """Attempts that the run had before; only a run that was named can have any."""
    warnings: tuple[str, ...]
    path: Path | None = None
    """The file that was written."""
    backup: Path | None = None
    others: tuple[str, ...] = ()
    """Servers from an earlier `connect` that are still in the file."""


@dataclass(frozen=True)
class Removal:
    servers: tuple[str, ...]
    path: Path
    backup: Path | None


def connect(client: Client, wanted: Wanted, config: Path | None) -> Connection:
    """Merge one server for each SOP into the client's configuration file, by default the user's own."""
    file, document = _open(client, config)
    connection = _add_servers(client, document, wanted)
    backup = file.replace(document.text, secret=_has_password(wanted.db))
    others = tuple(name for name in _our_servers(document) if name not in connection.servers)
    return replace(connection, path=file.path, backup=backup, others=others)


def configuration(client: Client, wanted: Wanted) -> tuple[str, Connection]:
    """The client's configuration text for these SOPs alone. It holds a database URL as given."""
    document = Document(client)
    connection = _add_servers(client, document, wanted)
    if _has_password(wanted.db):
        warning = "This configuration holds the database's password. Keep it private."
        connection = replace(connection, warnings=(*connection.warnings, warning))
    return document.text, connection


def build_extension(client: Client, wanted: Wanted, path: Path) -> Connection:
    """Write a Claude Desktop extension that carries this program and one SOP."""
    if path.suffix != ".mcpb":
        raise SopError(f"Claude Desktop knows an extension by its name: write {path.name}.mcpb.")
    if len(resolve(wanted.sops, wanted.bundles)) != 1:
        raise SopError("An extension serves one SOP. Name one, and build another file for the next.")
    location = server_entry.absolute_store(wanted.db)
    if server_entry.is_url(location):
        raise SopError(
            "An extension is a file to pass around, so it takes no database URL. "
            "Give --db a file, or connect without --extension."
        )
    # Without --db, the extension uses the data folder of whoever installs it.
    store = location if wanted.db or os.environ.get(server_entry.DB_VARIABLE) else None
    packed = []

    def pack(name: str, planned: Plan, folder: Path) -> None:
        packed.append(pack_extension(name, planned, folder, store))

    path = expand_home(path, "--extension").absolute()
    connection = _plan(client, wanted, pack)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.resolve(), packed[0], private=True)
    except OSError as error:
        raise SopError(f"Cannot write {path}: {error.strerror}. Give --extension another file.") from error
    return replace(connection, path=path)


def disconnect(client: Client, wanted: Wanted, config: Path | None) -> Removal:
    """Take out the servers that `connect` wrote for these SOPs, or for `all`. Their runs stay."""
    file, document = _open(client, config)
    ours = _our_servers(document)
    chosen = set()
    for sop in wanted.sops:
        matches = ours if sop == ALL else _servers_of(sop, ours, wanted.bundles)
        if not matches and sop != ALL:
            known = f"It has {', '.join(ours)}." if ours else "It has none from `sop-mcp connect`."
            raise SopError(f"{file.path} has no server for {sop!r}, so nothing was removed. {known}")
        chosen.update(matches)
    for name in chosen:
        document.remove(name)
    return Removal(tuple(sorted(chosen)), file.path, file.replace(document.text) if chosen else None)


def _open(client: Client, config: Path | None) -> tuple[ConfigFile, Document]:
    file = ConfigFile.read(expand_home(config or client.config_path(), "--config").absolute())
    if file.path.name == ".mcp.json":  # which several clients share, VS Code among them
        client = replace(client, servers_key="mcpServers")
    return file, Document(client, file.text, str(file.path))


def _our_servers(document: Document) -> list[str]:
    return [name for name, entry in document.servers.items() if server_entry.is_ours(name, entry)]


def _servers_of(sop: str, servers: Sequence[str], bundles: Sequence[Path]) -> list[str]:
    try:
        bundle = resolve([sop], bundles)[0].name
    except BundleError:  # the bundle may be gone by now
        bundle = Path(sop).name
    return [name for name in servers if name == sop or server_entry.names_sop(name, bundle)]


def _add_servers(client: Client, document: Document, wanted: Wanted) -> Connection:
    location = server_entry.absolute_store(wanted.db)

    def add(name: str, plan: Plan, folder: Path) -> None:
        ours = _our_servers(document)
        if name in document.servers and name not in ours:
            raise SopError(
                f"{client.title} already has a server named {name} that `sop-mcp connect` did not write. "
                "Nothing was changed. Rename or remove that server, and try again."
            )
        for stale in ours:
            if stale != name and server_entry.names_sop(stale, plan.sop):
                document.remove(stale)
        # Merged, so that what the user added to an earlier entry (env, trust, time-outs) stays.
        env = document.servers.get(name, {}).get("env")
        if isinstance(env, dict) and server_entry.DB_VARIABLE in env:
            document.remove(name, "env", server_entry.DB_VARIABLE)
        document.merge([name], server_entry.make_entry(client, plan, folder, location))

    return _plan(client, wanted, add)


def _plan(client: Client, wanted: Wanted, prepare: Callable[[str, Plan, Path], None]) -> Connection:
    """Store the run, unless `prepare` refuses one of its servers.

    The plans are stored now, not when a server starts, so that an SOP that the client never starts leaves
    the grade partial, and the latest run is this one.
    """
    warnings: list[str] = []
    request, location = wanted.plan, server_entry.absolute_store(wanted.db)
    with open_store(location) as store:
        earlier = store.find_plans(request.run) if request.run is not None else []
        label = request.label or (earlier[0].label if earlier else client.name)
        run = request.run or fresh_run_name(label)
        loaded = load_bundles(wanted.sops, wanted.bundles, settle_seed(store, request), warn=warnings.append)
        try:
            planned = [make_plan(bundle, run, label) for bundle in loaded]
        finally:
            for bundle in loaded:
                bundle.close()
        servers = {}
        for bundle, (plan, _) in zip(loaded, planned, strict=True):
            name = server_entry.entry_name(plan.sop, server_entry.tool_names(plan.procedure))
            prepare(name, plan, bundle.path)
            servers[name] = plan
        store.add_plans(planned)
        started = sum(plan.planned - store.remaining(run, plan.sop) for plan in earlier)
        shown = store.name if server_entry.is_url(location) else location
    warnings += _limits(client, servers)
    if server_entry.is_url(location) and (
        unseen := sorted(name for name in os.environ if name.startswith("PG"))
    ):
        warnings.append(f"The server may not get {', '.join(unseen)}. Put what it needs in the --db URL.")
    return Connection(run=run, servers=servers, db=shown, started=started, warnings=tuple(warnings))


def _limits(client: Client, servers: dict[str, Plan]) -> list[str]:
    tools = [
        (name, tool) for name, plan in servers.items() for tool in server_entry.tool_names(plan.procedure)
    ]
    warnings = []
    if client.tool_limit and len(tools) > client.tool_limit:
        warnings.append(
            f"These servers have {len(tools)} tools, and {client.title} takes {client.tool_limit} from all "
            "its servers together. An agent cannot call a tool that is left out: connect fewer SOPs at once."
        )
    warnings += [
        f"{client.title} will hide the tool {tool} of {name}: the two names have more than "
        f"{client.name_limit} characters. Give the tool a shorter name."
        for name, tool in tools
        if client.name_limit and len(name) + len(tool) > client.name_limit
    ]
    return warnings


def _has_password(db: str | Path | None) -> bool:
    location = server_entry.absolute_store(db)
    # Such as `password` and `sslpassword`. libpq decodes a parameter's name too.
    named = re.search(r"[?&]\w*(password|secret|token|client_key|server_key)=", unquote(location))
    return server_entry.is_url(location) and bool(named or re.search(r"://[^/]*:[^/]+@", location))
