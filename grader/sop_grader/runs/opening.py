"""Finds and grades the runs that a command or a function of the Python API is given."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from sop_grader.exports.reader import open_traces
from sop_grader.grading import Graded, assess_export, assess_log, assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_mcp.errors import NotFoundError, StoreError
from sop_mcp.store import open_store


class Opener(ExitStack):
    """Keeps the store and the files open until it is closed, as reports read them again."""

    def __init__(
        self, db: str | Path | None, bundles: Sequence[Path], reference: bool | Literal["for_rules"] = True
    ) -> None:
        super().__init__()
        self._db, self._bundles = db, bundles
        self._resolver = KeyResolver(bundles, reference=reference)

    def runs(self, names: Sequence[str], traces: str | Path | None = None) -> list[Graded]:
        """From the export `traces`, else the store. With no name: the file's only run, or the latest."""
        if traces is not None:
            file = self.enter_context(open_traces(traces))
            return [assess_export(file, name, self._resolver) for name in names or [file.choose_run(None)]]
        store = self.enter_context(open_store(self._db, create=False))
        return [assess_stored(store, name, self._resolver) for name in names or [store.latest_run()]]

    def log(self, traces: str | Path, sop: str | Path, run: str | None, *, keep_all: bool = False) -> Graded:
        from sop_grader.logs.episodes import LogFile  # only logs need the loader

        return assess_log(LogFile(Path(traces), sop, run, self._bundles), keep_all=keep_all)

    def side(self, name: str) -> Graded:
        """One side of a comparison: the file of this name, or else the run."""
        if is_file(name):
            return self.runs([], name)[0]
        try:
            return self.runs([name])[0]
        except (NotFoundError, StoreError) as error:
            why = f"There is no file {name[:200]!r}, so it was taken for a run. {error}"
            raise type(error)(why) from error


def is_file(name: str) -> bool:
    """A pipe is one too."""
    return os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112 - these never raise
