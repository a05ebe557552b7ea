"""The store's one interface, whichever database is behind it."""

import secrets
from collections.abc import Callable
from typing import Self

from sop_mcp.store.engine import Engine
from sop_mcp.store.episodes import LiveEpisodes
from sop_mcp.store.pictures import Pictures
from sop_mcp.store.plans import Plans
from sop_mcp.store.traces import Traces

_PROBE_BYTES = 48 * 1024  # more than starting an episode or recording an ordinary call writes


class Store(Plans, LiveEpisodes, Traces, Pictures):
    """The authoritative record of every run. Get one from `open_store`.

    It is safe to share between threads. Every method may wait for the database, and raises StoreError
    if that fails; the same store works again once the database does.
    """

    def __init__(self, engine: Engine, location: str, discard: Callable[[], None] = lambda: None) -> None:
        self._discard = discard
        self._engine = engine
        self.location = location
        """Opens the same store again. It may hold a password: messages use `name`."""

    @property
    def name(self) -> str:
        """Where the store is, without any password."""
        return self._engine.name

    def check_writable(self) -> None:
        """Raise StoreError now if writing would fail later. Only a real write finds a full disk."""
        with self._engine.statement() as db:
            db.execute("UPDATE write_probe SET filler = ?", [secrets.token_hex(_PROBE_BYTES // 2)])

    def sync(self) -> None:
        """Wait until all that was committed would survive a power cut."""
        self._engine.sync()

    def without_waiting(self) -> "Store | None":
        """A view for an event loop, whose methods raise WouldBlockError where they would wait."""
        engine = self._engine.without_waiting()
        return Store(engine, self.location) if engine else None

    def close(self) -> None:
        self._engine.close()
        self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
