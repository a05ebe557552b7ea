"""Plans a run and hands its servers to a client: in its configuration, or as an extension."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from sop_bundles.catalog import ALL, load_bundles, resolve
from sop_bundles.planning import fresh_run_name, make_plan, settle_seed
from sop_clients.connect import server_entry
from sop_clients.connect.clients import Client
from sop_clients.connect.config_text import Document
from sop_clients.connect.mcpb import pack_extension
from sop_clients.connect.server_entry import DB_VARIABLE, is_url, names_sop, tool_names
from sop_mcp._util.files import write_atomically
from sop_mcp._util.paths import expand_home
from sop_mcp.cli.options import PlanRequest
from sop_mcp.errors import BundleError, SopError
from sop_mcp.records import Plan
from sop_mcp.store import open_store


class Connection:
    """A run, and the servers that record to it. `add_to` or `write_extension` plans it."""

    run: str
    started: int
    """Attempts that the run had before; only a run that was named can have any."""
    store_name: str
    """An absolute path, or a URL without its password."""

    def __init__(
        self, client: Client, sops: Sequence[str], request: PlanRequest, roots: Sequence[Path], db: str | None
    ) -> None:
        self._client, self._sops, self._request, self._roots = client, sops, request, roots
        self._location, self._names_store = server_entry.absolute_store(db), bool(db)
        self.servers: dict[str, Plan] = {}
        """By the server's name in the client."""
        self.others: list[str] = []
        """Servers from an earlier `connect` that are still in the configuration."""
        self.warnings: list[str] = []

    @property
    def has_password(self) -> bool:
        # Such as `password` and `sslpassword`. libpq decodes a parameter's name too.
        named = re.search(r"[?&]\w*(password|secret|token|client_key|server_key)=", unquote(self._location))
        return is_url(self._location) and bool(named or re.search(r"://[^/]*:[^/]+@", self._location))

    def add_to(self, document: Document) -> None:
        """Merge one server for each SOP into the configuration. It gets a database URL as given."""
        with self._planned() as folders:
            for name, plan in self.servers.items():
                _make_room(self._client, document, name, plan.sop)
                entry = server_entry.make_entry(self._client, plan, folders[name], self._location)
                document.merge([name], entry)  # so that what the user added (env, trust, time-outs) stays
        self.others = [name for name in _our_servers(document) if name not in self.servers]

    def write_extension(self, path: Path) -> Path:
        """Write a Claude Desktop extension that carries this program and one SOP, and return where."""
        if path.suffix != ".mcpb":
            raise SopError(f"Claude Desktop knows an extension by its name: write {path.name}.mcpb.")
        if len(resolve(self._sops, self._roots)) != 1:
            raise SopError("An extension serves one SOP. Name one, and build another file for the next.")
        if is_url(self._location):
            raise SopError(
                "An extension is a file to pass around, so it takes no database URL. "
                "Give --db a file, or connect without --extension."
            )
        path = expand_home(path, "--extension").absolute()
        with self._planned() as folders:
            ((name, plan),) = self.servers.items()
            # Without --db, the extension uses the data folder of whoever installs it.
            packed = pack_extension(name, plan, folders[name], self._location if self._names_store else None)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), packed, private=True)
        except OSError as error:
            raise SopError(
                f"Cannot write {path}: {error.strerror}. Give --extension another file."
            ) from error
        return path

    @contextmanager
    def _planned(self) -> Iterator[dict[str, Path]]:
        """Give each server's bundle, and then store the run, unless the block has refused a server.

        The plans are stored now, not when a server starts, so that an SOP that the client never starts leaves
        the grade partial, and the latest run is this one.
        """
        request, folders = self._request, {}
        with open_store(self._location) as store:
            earlier = store.find_plans(request.run) if request.run is not None else []
            label = request.label or (earlier[0].label if earlier else self._client.name)
            self.run, options = request.run or fresh_run_name(label), settle_seed(store, request)
            bundles = load_bundles(self._sops, self._roots, options, warn=self.warnings.append)
            try:
                planned = [make_plan(bundle, self.run, label) for bundle in bundles]
            finally:
                for bundle in bundles:
                    bundle.close()
            for bundle, (plan, _) in zip(bundles, planned, strict=True):
                name = server_entry.entry_name(plan.sop, tool_names(plan.procedure))
                self.servers[name], folders[name] = plan, bundle.path
            yield folders
            store.add_plans(planned)
            self.started = sum(plan.planned - store.remaining(self.run, plan.sop) for plan in earlier)
            self.store_name = store.name if is_url(self._location) else self._location
        self.warnings += self._cautions()

    def _cautions(self) -> Iterator[str]:
        client = self._client
        tools = [(name, tool) for name, plan in self.servers.items() for tool in tool_names(plan.procedure)]
        if client.tool_limit and len(tools) > client.tool_limit:
            yield (
                f"These servers have {len(tools)} tools, and {client.title} takes {client.tool_limit} from "
                "all its servers together. An agent cannot call a tool that is left out: connect fewer SOPs "
                "at once."
            )
        for name, tool in tools:
            if client.name_limit and len(name) + len(tool) > client.name_limit:
                yield (
                    f"{client.title} will hide the tool {tool} of {name}: the two names have more than "
                    f"{client.name_limit} characters. Give the tool a shorter name."
                )
        unseen = sorted(name for name in os.environ if name.startswith("PG"))
        if unseen and is_url(self._location):
            yield f"The server may not get {', '.join(unseen)}. Put what it needs in the --db URL."


def remove_servers(document: Document, sops: Sequence[str], roots: Sequence[Path]) -> list[str]:
    """Take out the servers that `connect` wrote for these SOPs, or for `all`, and name them."""
    ours, chosen = _our_servers(document), set()
    for sop in sops:
        matches = ours if sop == ALL else _servers_of(sop, ours, roots)
        if not matches and sop != ALL:
            known = f"It has {', '.join(ours)}." if ours else "It has none from `sop-mcp connect`."
            raise SopError(f"{document.where} has no server for {sop!r}, so nothing was removed. {known}")
        chosen.update(matches)
    for name in chosen:
        document.remove(name)
    return sorted(chosen)


def _our_servers(document: Document) -> list[str]:
    return [name for name, entry in document.servers.items() if server_entry.is_ours(name, entry)]


def _servers_of(sop: str, servers: Sequence[str], roots: Sequence[Path]) -> list[str]:
    try:
        bundle = resolve([sop], roots)[0].name
    except BundleError:  # the bundle may be gone by now
        bundle = Path(sop).name
    return [name for name in servers if name == sop or names_sop(name, bundle)]


def _make_room(client: Client, document: Document, name: str, sop: str) -> None:
    """Take out what an earlier `connect` wrote for this SOP, and a new entry would not replace."""
    ours = _our_servers(document)
    if name in document.servers and name not in ours:
        raise SopError(
            f"{client.title} already has a server named {name} that `sop-mcp connect` did not write. "
            "Nothing was changed. Rename or remove that server, and try again."
        )
    for stale in ours:
        if stale != name and names_sop(stale, sop):
            document.remove(stale)
    env = document.servers.get(name, {}).get("env")
    if isinstance(env, dict) and DB_VARIABLE in env:
        document.remove(name, "env", DB_VARIABLE)
