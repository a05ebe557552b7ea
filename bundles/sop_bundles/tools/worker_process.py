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

from sop_bundles.bundle import ToolError, UncertainWriteError
from sop_mcp._util.terminal import printable

Answers = Mapping[str, Callable[..., Any]]
"""By name, the functions that a worker may ask its parent to call."""

_MOST_PRINTED = 64 * 1024
"""Bytes that are passed on for each request."""
_LEFT_OUT = f"\n[What the bundle's code prints beyond {_MOST_PRINTED // 1024} KiB is left out.]\n"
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
    """A process that has been started in `folder`. It is `ready` once it has loaded the user's file."""

    def __init__(self, folder: Path | None) -> None:
        self.ready = False
        self.idle = False
        self.since = time.monotonic()
        """When it last became idle or busy."""
        self.episodes: deque[str] = deque(maxlen=64)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._printed = 0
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
            raise NotLoadedError(f"could not be started: {error.strerror}") from error
        assert self._process.stdin is not None
        self._requests = self._process.stdin
        # A thread, since Windows cannot wait on a pipe with a time limit.
        threading.Thread(target=_forward, args=(self._process.stdout, self._replies), daemon=True).start()
        self._printer = threading.Thread(target=self._print, args=(self._process.stderr,), daemon=True)
        self._printer.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _print(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_MOST_PRINTED):
                room = _MOST_PRINTED - self._printed
                self._printed += len(line)
                if room >= 0:
                    text = printable(line[:room].decode("utf-8", "replace").replace("\r\n", "\n"))
                    with contextlib.suppress(OSError, ValueError, AttributeError):  # closed, or absent
                        sys.stderr.write(text + _LEFT_OUT if len(line) > room else text)

    def _send(self, message: Mapping[str, Any]) -> None:
        self._requests.write(json.dumps(message).encode("ascii") + b"\n")
        self._requests.flush()

    def ask(self, request: Mapping[str, Any], timeout: float, answers: Answers) -> dict[str, Any]:
        """The reply. Meanwhile the worker may ask questions, and may have its time limit start again."""
        self._printed = 0
        try:
            self._send(request)
            deadline = time.monotonic() + timeout
            while (left := deadline - time.monotonic()) > 0:
                message: dict[str, Any] = json.loads(self._replies.get(timeout=left))
                if "result" in message or "error" in message:
                    return message
                if "question" in message:
                    self._send(_answer(answers[message["question"]], message["args"], message["named"]))
                if message["progress"]:
                    deadline = time.monotonic() + timeout
            raise queue.Empty
        except queue.Empty:
            raise WorkerLostError(f"did not answer within {timeout:g} seconds") from None
        except (OSError, ValueError):
            raise WorkerLostError("ended its process without an answer") from None

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)  # with any program that the tool started
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._requests.close()
        if self._printer is not threading.current_thread():
            self._printer.join(_DRAIN_SECONDS)


def _answer(function: Callable[..., Any], args: list[Any], named: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": function(*args, **named)}
    except ToolError as error:
        return {"error": str(error), "uncertain": isinstance(error, UncertainWriteError)}
    except (TypeError, ValueError) as error:
        return {"misuse": str(error)}


def _forward(stream: IO[bytes], replies: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            if line.startswith(b"\x1e"):  # start-up hooks may print before the worker has the pipe
                replies.put(line[1:])
    replies.put(b"")
