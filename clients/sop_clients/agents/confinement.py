"""Hides the store and the answers from the programs that a run starts. On Linux, bubblewrap does it."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from sop_bundles.files.readers.cache import cache_folder
from sop_bundles.key.files import answer_files
from sop_clients.agents.base import Setup
from sop_mcp.store.url import default_store_path

# They lead to the answers, or to other agents' episodes.
_WITHHELD = ("SOP_MCP_DB", "SOP_MCP_BUNDLES", "SOP_MCP_CACHE", "SOP_MCP_GRADER_TOKEN", "SOP_MCP_TOKEN")
_POSTGRES_SIGN_IN = ("PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE")
# With these, root could take a cover off or reach under it.
_CAPABILITIES = ("SYS_ADMIN", "SYS_PTRACE", "SYS_MODULE", "SYS_RAWIO", "DAC_READ_SEARCH", "MKNOD")
_ROOT = ("--dev-bind", "/", "/")
_SANDBOX = (
    *("--unshare-pid", "--proc", "/proc", "--new-session", "--die-with-parent"),
    *(word for name in _CAPABILITIES for word in ("--cap-drop", f"CAP_{name}")),
)
_SIGNALLED = 128


class Confinement:
    """Only what is hidden differs: a program keeps its files, devices and network."""

    def __init__(self, setup: Setup, command: Sequence[str]) -> None:
        self._store = setup.store
        scripts = [Path(os.path.realpath(word)) for word in command if word.endswith(".py")][:1]
        self._hidden = [path for bundle in setup.bundles for path in answer_files(bundle, scripts)]
        # The user's other stores hold the same answers.
        for store in (self._store, os.environ.get("SOP_MCP_DB"), default_store_path()):
            if store and "://" not in str(store):
                file = os.path.realpath(os.path.expanduser(store))  # noqa: PTH111 - it never raises
                self._hidden += [Path(file + suffix) for suffix in ("", "-wal", "-shm")]
        if "://" in self._store:
            self._hidden += [Path.home() / ".pgpass", Path.home() / ".pg_service.conf"]
            self._hidden += [Path(os.environ[name]) for name in _POSTGRES_SIGN_IN[1:] if os.environ.get(name)]
        self._hidden = [path.resolve() for path in self._hidden]  # now, since a program can replace a link
        self._bwrap = _working_bwrap()
        self.active = self._bwrap is not None

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """Without what opens the store, under whatever name."""
        names, marks = set(_WITHHELD), []
        if "://" in self._store:
            names.update(_POSTGRES_SIGN_IN)
            signed_in = re.search(r"://[^/@]*:[^/@]+@[^/?]*", self._store)  # whatever the database
            marks = [signed_in[0] if signed_in else self._store]
            with suppress(ValueError):
                if password := urlsplit(self._store).password:
                    names.update(name for name in given if given[name] in (password, unquote(password)))
        return {
            name: value
            for name, value in given.items()
            if name not in names and not any(mark in value for mark in marks)
        }

    def command(self, arguments: Sequence[str], status: IO[bytes]) -> list[str]:
        """The command to start. Bubblewrap reports to `status`, which it must inherit."""
        if self._bwrap is None:
            return list(arguments)
        hidden = [*self._hidden, cache_folder()]  # which holds SOPs, and decides what later runs serve
        paths = {path.resolve() for path in hidden if path and os.path.exists(path)}  # noqa: PTH110
        covers = []
        for path in sorted(path for path in paths if paths.isdisjoint(path.parents)):
            covers += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        sandbox = [*_ROOT, *_pinned(paths), *_SANDBOX, *covers]
        return [self._bwrap, *sandbox, "--json-status-fd", str(status.fileno()), "--", *arguments]


def _pinned(paths: Iterable[Path]) -> list[str]:
    """Keeps the folders above these paths from being renamed, after which the next program would find them.

    Linux renames no mount point. They are mounted on in a second view of the files, which /proc then covers,
    since a mount point in the program's own view would also stop links and moves across it.
    """
    folders = {folder for path in paths for folder in path.parents[:-1]}
    pins = (("--tmpfs", f"/proc{folder}") for folder in sorted(folders, reverse=True))
    return ["--dev-bind", "/", "/proc", *chain(*pins)]


def _working_bwrap() -> str | None:
    """It may be installed and yet be denied its namespaces, as in most containers."""
    wanted = sys.platform == "linux" and os.environ.get("SOP_MCP_CONFINE") != "0"
    if not wanted or (bwrap := shutil.which("bwrap")) is None:
        return None
    trial = [bwrap, *_ROOT, *_pinned([]), *_SANDBOX, "--json-status-fd", "2", "--", "/bin/sh", "-c", ":"]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
        return str(Path(bwrap).absolute())
    return None


def reported(status: IO[bytes], key: str) -> int | None:
    """`child-pid`, which leads the program's session, or `exit-code`, once bubblewrap has written it."""
    status.seek(0)
    lines = [json.loads(line) for line in status if line.endswith(b"\n")]
    return next((int(line[key]) for line in lines if key in line), None)


def exit_status(status: IO[bytes], returned: int) -> int:
    """The program's own, negative for a signal; OSError if it never started."""
    if returned >= 0 and reported(status, "exit-code") is None:
        raise OSError(errno.ENOEXEC, "it does not start, or is among the files that hold the answers")
    return _SIGNALLED - returned if _SIGNALLED < returned < _SIGNALLED + signal.NSIG else returned
