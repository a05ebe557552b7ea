"""Runs a program in a process group of its own, keeps the ends of its output, and leaves nothing behind."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from sop_clients.agents.base import LONGEST_OUTPUT
from sop_clients.redaction import Redactor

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

    def text(self, redact: Redactor) -> str:
        if self._size == len(self._head) + len(self._tail):
            return redact((self._head + self._tail).decode("utf-8", "replace"), LONGEST_OUTPUT)
        # A secret that was cut in two is no longer recognised, so the text beside the cut goes too.
        head, tail = (redact(part.decode("utf-8", "replace")) for part in (self._head, self._tail))
        gap = f"\n[the middle of {self._size} bytes is left out]\n"
        return redact(head[:-_MARGIN] + gap + tail[_MARGIN:], LONGEST_OUTPUT + len(gap))


class _Watcher(asyncio.SubprocessProtocol):
    """Tells the exit from the end of output, which a program's children can put off for ever."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        self._output.add(bytes(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def run_program(arguments: Sequence[str], environment: Mapping[str, str], output: Output) -> int:
    """The exit status, negative for a signal; OSError if it cannot start. Cancelling ends the group."""
    transport, watcher = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Watcher(output),
        *arguments,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        try:
            await watcher.exited.wait()
        except asyncio.CancelledError:
            _end_group(transport, gently=True)
            await _briefly(watcher.exited)
            raise
        finally:
            _end_group(transport, gently=False)
            await _briefly(watcher.exited)
            await _briefly(watcher.drained)
        return transport.get_returncode() or 0
    finally:
        transport.close()


async def _briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await event.wait()


def _end_group(transport: asyncio.SubprocessTransport, *, gently: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        if sys.platform == "win32":
            transport.kill()
        else:
            os.killpg(transport.get_pid(), signal.SIGTERM if gently else signal.SIGKILL)
