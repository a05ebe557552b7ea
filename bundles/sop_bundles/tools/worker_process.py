"""One worker process, as its parent sees it. `worker_main.py` is what runs in it."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

from sop_mcp._util.terminal import printable

Answer = Callable[[Mapping[str, Any]], Mapping[str, Any]]

_MOST_PRINTED = 64 * 1024
"""Bytes that are passed on for each request."""
_DRAIN_SECONDS = 0.2
_MAIN = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from sop_bundles.tools.worker_main import main; main()"
)


class WorkerLostError(Exception):
    """The process ended, or did not answer in time. The message completes a sentence about the code."""


class NotLoadedError(WorkerLostError):
    """The process never became ready, whatever the request."""


class Worker:
    def __init__(self) -> None:
        self.ready = False
        self.idle = False
        self.since = time.monotonic()
        """When it last became idle or busy."""
        self.episodes: deque[str] = deque(maxlen=64)
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._printer: threading.Thread | None = None
        self._printed = 0

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, folder: Path | None) -> None:
        paths = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-P", "-c", _MAIN, paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                # Sets keep their order in a replay, and numpy reserves no memory for each core.
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )
        except OSError as error:
            raise WorkerLostError(f"could not be started: {error.strerror}") from error
        # A thread, since Windows cannot wait on a pipe with a time limit.
        threading.Thread(target=_forward, args=(self._process.stdout, self._replies), daemon=True).start()
        self._printer = threading.Thread(target=self._print, args=(self._process.stderr,), daemon=True)
        self._printer.start()

    def _print(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_MOST_PRINTED):
                room = _MOST_PRINTED - self._printed
                self._printed += len(line)
                text = printable(line[: max(room, 0)].decode("utf-8", "replace").replace("\r\n", "\n"))
                if 0 <= room < len(line):
                    text += (
                        f"\n[What the bundle's code prints beyond {_MOST_PRINTED // 1024} KiB is left out.]\n"
                    )
                if text:
                    with contextlib.suppress(
                        OSError, ValueError, AttributeError
                    ):  # a closed or absent stream
                        sys.stderr.write(text)

    def _send(self, message: Mapping[str, Any]) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(json.dumps(message).encode("ascii") + b"\n")
        self._process.stdin.flush()

    def ask(
        self,
        request: Mapping[str, Any],
        timeout: float,
        answer: Answer = dict,
    ) -> dict[str, Any]:
        """The reply. An empty message reports progress, and starts the time limit again.

        Meanwhile the worker may ask questions of its own, which `answer` answers. An answer with
        `progress` starts the limit again too.
        """
        self._printed = 0
        try:
            self._send(request)
            deadline = time.monotonic() + timeout
            while (left := deadline - time.monotonic()) > 0:
                reply: dict[str, Any] = json.loads(self._replies.get(timeout=left))
                if "question" in reply:
                    self._send(answered := answer(reply))
                    deadline = time.monotonic() + timeout if "progress" in answered else deadline
                elif reply:
                    return reply
                else:
                    deadline = time.monotonic() + timeout
            raise queue.Empty
        except queue.Empty:
            raise WorkerLostError(f"did not answer within {timeout:g} seconds") from None
        except (OSError, ValueError):
            raise WorkerLostError("ended its process without an answer") from None

    def stop(self) -> None:
        process = self._process
        if process is None:
            return
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)  # with any program that the tool started
        process.kill()
        process.wait()
        with contextlib.suppress(OSError):
            if process.stdin is not None:
                process.stdin.close()
        if self._printer and self._printer is not threading.current_thread():
            self._printer.join(_DRAIN_SECONDS)


def _forward(stream: IO[bytes], replies: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            if line.startswith(b"\x1e"):  # start-up hooks may print before the worker has the pipe
                replies.put(line[1:])
    replies.put(b"")
