"""Runs a user's `tools.py` in worker processes, so that its failures cost one call each.

A worker takes one call at a time. It keeps episodes' tool state only as a cache: any worker can rebuild
it from the history that comes with each call. `worker_main.py` is the other end of the pipe.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from sop_bundles.bundle import Attempt, ToolError, ToolFailureError
from sop_bundles.files.problems import Problems
from sop_bundles.files.text import read_text
from sop_bundles.tools.functions import returned_calls
from sop_mcp._util.strict_json import content_hash
from sop_mcp._util.terminal import printable
from sop_mcp.records import Failure

MAX_WORKERS = 16
_USUAL_WORKERS = min(os.cpu_count() or 1, 4)
_PATIENCE = 0.1
"""Seconds that a call waits for a busy worker before another may be started."""
_SPARE_SECONDS = 10.0
_LEAST_START_SECONDS = 30.0
_MAIN = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from sop_bundles.tools.worker_main import main; main()"
)


def read_code(path: Path, problems: Problems) -> str:
    """The text of `tools.py`, checked for syntax and not run."""
    code = read_text(path, problems) or ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, str(path), "exec", dont_inherit=True)
    except SyntaxError as error:
        problems.add(f"{path.name}, line {error.lineno}", f"is not valid Python: {error.msg}.")
    return code


class _WorkerLostError(Exception):
    """The process ended, or did not answer in time. The message completes a sentence about the tool."""


class _Worker:
    def __init__(self) -> None:
        self.ready = False
        self.idle = False
        self.since = time.monotonic()
        """When it last became idle or busy."""
        self.episodes: deque[str] = deque(maxlen=64)
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, folder: Path) -> None:
        paths = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-P", "-c", _MAIN, paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                env={**os.environ, "PYTHONHASHSEED": "0"},  # so that sets keep their order in a replay
                start_new_session=True,
            )
        except OSError as error:
            raise _WorkerLostError(f"could not be started: {error.strerror}") from error
        # A thread, since Windows cannot wait on a pipe with a time limit.
        threading.Thread(target=_forward, args=(self._process.stdout, self._replies), daemon=True).start()

    def _send(self, message: Mapping[str, Any]) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(json.dumps(message).encode("ascii") + b"\n")
        self._process.stdin.flush()

    def ask(
        self,
        request: Mapping[str, Any],
        timeout: float,
        answer: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict,
    ) -> dict[str, Any]:
        """The reply. An empty message reports progress, and starts the time limit again.

        Meanwhile the worker may ask questions of its own, which `answer` answers.
        """
        try:
            self._send(request)
            deadline = time.monotonic() + timeout
            while (left := deadline - time.monotonic()) > 0:
                reply: dict[str, Any] = json.loads(self._replies.get(timeout=left))
                if "question" in reply:
                    self._send(answer(reply))
                elif reply:
                    return reply
                else:
                    deadline = time.monotonic() + timeout
            raise queue.Empty
        except queue.Empty:
            raise _WorkerLostError(f"did not answer within {timeout:g} seconds") from None
        except (OSError, ValueError):
            raise _WorkerLostError("ended its process without an answer") from None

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


def _forward(stream: IO[bytes], replies: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            if line.startswith(b"\x1e"):  # start-up hooks may print before the worker has the pipe
                replies.put(line[1:])
    replies.put(b"")


def _calls(attempt: Attempt) -> list[list[Any]]:
    return [[event.tool, event.effective_arguments, event.result] for event in returned_calls(attempt)]


def _answer(attempt: Attempt, tables: Any, message: Mapping[str, Any]) -> dict[str, Any]:
    """The episode's calls, or what a method of its tables gives."""
    if message["question"] == "calls":
        return {"result": _calls(attempt)}
    try:
        return {"result": getattr(tables, message["question"])(*message["args"], **message["named"])}
    except ToolError as error:
        return {"error": str(error)}
    except (TypeError, ValueError) as error:
        return {"misuse": str(error)}


def _stop_all(workers: list[_Worker]) -> None:
    for worker in list(workers):
        worker.stop()


class WorkerPool:
    """Runs a user's `tools.py`. Processes start on demand, and `close` ends them."""

    def __init__(self, path: Path, code: str, tools: Sequence[str], seed: int, timeout: float) -> None:
        self._path = path
        self.code = code
        self._setup = {"path": str(path), "code": code, "tools": list(tools), "timeout": timeout}
        self._seed = seed
        self._timeout = timeout
        self._workers: list[_Worker] = []
        self._changed = threading.Condition()
        self._warned = False
        weakref.finalize(self, _stop_all, self._workers)

    def run(self, tool: str, attempt: Attempt, arguments: Mapping[str, Any], tables: Any) -> Any:
        request = {
            "episode": attempt.id,
            "seed": content_hash([self._seed, attempt.task.hash, attempt.trial]),
            "task": dict(attempt.task.row),
            # With tables, an episode may be long and its tools seldom need its calls, so they are asked for.
            **({"calls": _calls(attempt)} if tables is None else {"writes": tables.writes}),
            "tool": tool,
            "arguments": dict(arguments),
        }
        worker = self._acquire(attempt.id)
        usable = False
        try:
            if not worker.ready:
                self._start(worker)
            reply = worker.ask(request, self._timeout, partial(_answer, attempt, tables))
            usable = True
        except _WorkerLostError as error:
            failure = Failure.BROKEN if worker.ready else Failure.UNAVAILABLE
            raise ToolFailureError(f"{tool} {error}.", failure) from None
        finally:
            self._release(worker, attempt.id, usable)
        if "failure" in reply:
            raise ToolFailureError(reply["error"], Failure(reply["failure"]))
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        with self._changed:
            workers, self._workers[:] = list(self._workers), []
            self._changed.notify_all()
        _stop_all(workers)

    def _start(self, worker: _Worker) -> None:
        worker.start(self._path.parent)
        limit = max(self._timeout, _LEAST_START_SECONDS)
        reply = worker.ask({**self._setup, "start_timeout": limit}, limit)
        if "error" in reply:
            if not self._warned:
                self._warned = True
                print(printable(f"Warning: in {self._path.parent}, {reply['error']}"), file=sys.stderr)
            raise _WorkerLostError(f"is unavailable, as its code does not load: {reply['error']}")
        worker.ready, worker.since = True, time.monotonic()

    def _acquire(self, episode: str) -> _Worker:
        arrived = time.monotonic()
        with self._changed:
            while True:
                if idle := [worker for worker in self._workers if worker.idle]:
                    worker = max(idle, key=lambda one: (episode in one.episodes, one.since))
                    if worker.alive:
                        worker.idle, worker.since = False, time.monotonic()
                        return worker
                    self._workers.remove(worker)
                    worker.stop()
                elif self._may_grow(time.monotonic() - arrived):
                    self._workers.append(_Worker())
                    return self._workers[-1]
                else:
                    self._changed.wait(_PATIENCE)

    def _may_grow(self, waited: float) -> bool:
        """Quick calls share a few workers. While every worker is stuck in a call, their number doubles."""
        if not self._workers:
            return True
        if waited < _PATIENCE or len(self._workers) >= MAX_WORKERS:
            return False
        running = [worker for worker in self._workers if worker.ready]
        if len(self._workers) - len(running) >= len(running):
            return False
        stuck = all(time.monotonic() - worker.since >= _PATIENCE for worker in running)
        return stuck or len(self._workers) < _USUAL_WORKERS

    def _release(self, worker: _Worker, episode: str, usable: bool) -> None:
        now = time.monotonic()
        with self._changed:
            worker.idle, worker.since = True, now
            if episode not in worker.episodes:
                worker.episodes.append(episode)
            spare = [one for one in self._workers if one.idle and now - one.since > _SPARE_SECONDS]
            ending = spare[_USUAL_WORKERS - 1 :] + ([] if usable and worker in self._workers else [worker])
            self._workers[:] = [one for one in self._workers if one not in ending]
            self._changed.notify()
        _stop_all(ending)
