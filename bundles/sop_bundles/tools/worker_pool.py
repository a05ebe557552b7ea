"""Runs a user's `tools.py` in worker processes, so that its failures cost one call each.

A worker takes one call at a time. It keeps episodes' tool state only as a cache: any worker can rebuild
it from the episode's calls, which it asks for. `worker_tools.py` is the other end of the pipe.
"""

import math
import os
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Attempt, ToolError, ToolFailureError
from sop_bundles.files.problems import Problems
from sop_bundles.files.text import read_text
from sop_bundles.tools.functions import returned_calls
from sop_bundles.tools.worker_process import Answers, NotLoadedError, Worker, WorkerLostError
from sop_mcp._util.strict_json import content_hash
from sop_mcp._util.terminal import printable
from sop_mcp.records import Event, Failure

MAX_WORKERS = 16
_USUAL_WORKERS = min(os.cpu_count() or 1, 4)
_PATIENCE = 0.1
"""Seconds that a call waits for a busy worker before another may be started."""
_SPARE_SECONDS = 10.0
_LEAST_START_SECONDS = 30.0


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


def _calls(history: Sequence[Event], first: int) -> dict[str, Any]:
    """The calls from that event on, between marks that tell this course of the episode from any other."""

    def mark(count: int) -> list[int]:
        return [count, hash(history[count - 1].model_dump_json()) if 0 < count <= len(history) else 0]

    calls = [
        [event.tool, event.effective_arguments, event.result] for event in returned_calls(history[first:])
    ]
    return {"from": mark(first), "to": mark(len(history)), "calls": calls}


def _stop_all(workers: list[Worker]) -> None:
    for worker in list(workers):
        worker.stop()


class WorkerPool:
    """Runs a user's `tools.py`."""

    def __init__(self, path: Path, code: str, tools: Sequence[str], seed: int, timeout: float) -> None:
        self._path = path
        self.code = code
        self._seed = seed
        self._timeout = timeout
        self._warned = False
        setup = {"path": str(path), "code": code, "tools": list(tools), "timeout": timeout}
        self._workers = Workers(setup, path.parent)
        self.close = self._workers.close

    def run(self, tool: str, attempt: Attempt, arguments: Mapping[str, Any], tables: Any) -> Any:
        request = {
            "episode": attempt.id,
            "seed": content_hash([self._seed, attempt.task.hash, attempt.trial]),
            "task": dict(attempt.task.row),
            "news": _calls(attempt.history, max(len(attempt.history) - 1, 0)),
            **({} if tables is None else {"writes": tables.writes}),
            "tool": tool,
            "arguments": dict(arguments),
        }
        answers: Answers = {
            "calls": partial(_calls, attempt.history),
            "tables": lambda method, /, *args, **named: getattr(tables, method)(*args, **named),
        }
        try:
            reply = self._workers.ask(attempt.id, request, self._timeout, answers)
        except NotLoadedError as error:
            if not self._warned:
                self._warned = True
                print(printable(f"Warning: {self._path} {error}"), file=sys.stderr)
            raise ToolFailureError(
                f"{tool} is unavailable, as its code {error}.", Failure.UNAVAILABLE
            ) from None
        except WorkerLostError as error:
            raise ToolFailureError(f"{tool} {error}.", Failure.BROKEN) from None
        if "failure" in reply:
            raise ToolFailureError(reply["error"], Failure(reply["failure"]))
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply["result"]


class Workers:
    """Processes that run one file, in `folder`. They start on demand, and `close` ends them."""

    def __init__(self, setup: Mapping[str, Any], folder: Path | None, longest_wait: float = math.inf) -> None:
        """A request that has waited `longest_wait` seconds may have a process beyond MAX_WORKERS."""
        self._longest_wait = longest_wait
        self._setup = setup
        self._folder = folder
        self._workers: list[Worker] = []
        self._changed = threading.Condition()
        weakref.finalize(self, _stop_all, self._workers)

    def ask(self, episode: str, request: dict[str, Any], timeout: float, answers: Answers) -> dict[str, Any]:
        """As `Worker.ask`, of one that has served the episode if it is free."""
        worker, reply = self._acquire(episode), None
        try:
            if not worker.ready:
                self._load(worker)
            reply = worker.ask(request, timeout, answers)
            return reply
        finally:
            self._release(worker, episode, usable=reply is not None)

    def close(self) -> None:
        with self._changed:
            workers, self._workers[:] = list(self._workers), []
            self._changed.notify_all()
        _stop_all(workers)

    def _load(self, worker: Worker) -> None:
        limit = max(self._setup["timeout"], _LEAST_START_SECONDS)
        try:
            reply = worker.ask({**self._setup, "start_timeout": limit}, limit, {})
        except WorkerLostError as error:
            raise NotLoadedError(error) from None
        if "error" in reply:
            raise NotLoadedError(f"does not load: {reply['error']}")
        worker.ready, worker.since = True, time.monotonic()

    def _acquire(self, episode: str) -> Worker:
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
                    self._workers.append(Worker(self._folder))
                    return self._workers[-1]
                else:
                    self._changed.wait(_PATIENCE)

    def _may_grow(self, waited: float) -> bool:
        """Quick calls share a few workers. While every worker is stuck in a call, their number doubles."""
        if not self._workers:
            return True
        if waited < _PATIENCE or (len(self._workers) >= MAX_WORKERS and waited < self._longest_wait):
            return False
        running = [worker for worker in self._workers if worker.ready]
        if len(self._workers) - len(running) >= len(running):
            return False
        stuck = all(time.monotonic() - worker.since >= _PATIENCE for worker in running)
        return stuck or len(self._workers) < _USUAL_WORKERS

    def _release(self, worker: Worker, episode: str, usable: bool) -> None:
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
