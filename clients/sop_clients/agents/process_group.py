"""Runs programs in process groups of their own, keeps the ends of their output, and leaves nothing behind."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from sop_clients.agents import cleaner
from sop_clients.agents.base import LONGEST_OUTPUT, Setup, proxy_exemption
from sop_clients.agents.confinement import Confinement, exit_status, reported
from sop_clients.agents.windows_job import CREATE_SUSPENDED, resume_in_job
from sop_clients.redaction import redact
from sop_mcp.records import AgentReport

Reader = Callable[[bytes], None]

_WINDOWS = sys.platform == "win32"
_GRACE_SECONDS = 2.0
_MARGIN = 8192  # longer than any key
_KEPT = LONGEST_OUTPUT // 2 + _MARGIN


class Output:
    """The beginning and the end of what a program printed, in bounded memory."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        room = _KEPT - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_KEPT]
        self._size += len(data)

    def text(self) -> str:
        if self._size == len(self._head) + len(self._tail):
            return redact((self._head + self._tail).decode("utf-8", "replace"), LONGEST_OUTPUT)
        # A secret that was cut in two is no longer recognised, so the text beside the cut goes too.
        head, tail = (redact(part.decode("utf-8", "replace")) for part in (self._head, self._tail))
        gap = f"\n[the middle of {self._size} bytes is left out]\n"
        return redact(head[:-_MARGIN] + gap + tail[_MARGIN:], LONGEST_OUTPUT + len(gap))


class _Watcher(asyncio.SubprocessProtocol):
    """Tells the exit from the end of output, which a program's children can put off for ever."""

    def __init__(self, readers: Mapping[int, Reader]) -> None:
        self._readers = dict(readers)
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        self._readers[fd](bytes(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._readers.pop(fd, None)
        if not self._readers:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


class Launcher:
    """Starts an agent's programs and gives them folders. None outlives the runner, even after `kill -9`."""

    def __init__(self, setup: Setup, command: Sequence[str] = ()) -> None:
        self._confinement = Confinement(setup, command)
        self._root = tempfile.mkdtemp(prefix="sop-mcp-")
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", cleaner.__file__, self._root],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        setup.stack.callback(self._close)

    def _close(self) -> None:
        self._tell("")  # its input may also be open in a process that an agent function forked
        self._cleaner.communicate()
        shutil.rmtree(self._root, ignore_errors=True)

    def _tell(self, line: str) -> None:
        with suppress(OSError, ValueError):  # without the cleaner, an orderly end still cleans up
            if self._cleaner.stdin:
                self._cleaner.stdin.write(f"{line}\n".encode())

    def folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="", dir=self._root, ignore_cleanup_errors=True)

    def report(self, **fields: Any) -> AgentReport:
        """It says so if the programs could read the answers."""
        return AgentReport(unconfined=not self._confinement.active, **fields)

    async def run(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        stdout: Reader,
        stderr: Reader | None = None,
        *,
        stdin: Path | None = None,
        cwd: Path | None = None,
    ) -> int:
        """The exit status, negative for a signal; OSError if it cannot start. Cancelling ends the group.

        `variables` add to the environment. Without a reader of its own, stderr is merged into stdout.
        """
        confined, environment = self._confinement.active, {**os.environ, **proxy_exemption(), **variables}
        if cwd:
            environment["PWD"] = str(cwd)  # opencode trusts it over its real folder
        with (
            open(stdin or os.devnull, "rb") as given,  # noqa: PTH123
            tempfile.TemporaryFile("a+b", buffering=0, dir=self._root) as status,
        ):
            program, *rest = self._confinement.command(arguments, status)
            if _WINDOWS:  # which by itself finds no .cmd file, such as those that npm installs
                program = shutil.which(program) or program
            transport, watcher = await asyncio.get_running_loop().subprocess_exec(
                lambda: _Watcher({1: stdout, 2: stderr} if stderr else {1: stdout}),
                program,
                *rest,
                env=self._confinement.environment(environment),
                cwd=cwd,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
                pass_fds=[status.fileno()] if confined else [],
                start_new_session=True,
                creationflags=CREATE_SUSPENDED if _WINDOWS else 0,
            )
            with closing(transport):
                await self._outlast(transport.get_pid(), watcher, status)
                returned = transport.get_returncode() or 0
            return exit_status(status, returned) if confined else returned

    async def _outlast(self, pid: int, watcher: _Watcher, status: IO[bytes]) -> None:
        self._tell(f"+{pid}")
        end = resume_in_job(pid) if _WINDOWS else partial(cleaner.end_group, pid)
        try:
            await watcher.exited.wait()
        except asyncio.CancelledError:
            if not _WINDOWS:
                # Bubblewrap would take the program with it at once, so it is left out.
                cleaner.end_group(reported(status, "child-pid") or pid, gently=True)
                await _briefly(watcher.exited)
            raise
        finally:
            end()
            self._tell(f"-{pid}")
            await _briefly(watcher.exited)
            await _briefly(watcher.drained)


async def _briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await event.wait()
