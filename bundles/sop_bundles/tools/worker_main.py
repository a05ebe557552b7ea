"""The process in which a user's `tools.py` runs. `workers.py` starts it and sends it calls.

Each episode gets the file run afresh, with its own modules and random state. Messages are lines of JSON.
"""

import contextlib
import faulthandler
import io
import json
import os
import queue
import signal
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from sop_bundles.bundle import Call, ToolError, ToolFailureError
from sop_bundles.loader.user_code import describe
from sop_bundles.tools.json_values import to_json
from sop_bundles.tools.toolbox import no_implementation, run_function
from sop_bundles.tools.worker_random import Randomness, seed_entropy_sources
from sop_mcp.records import Failure

_CACHED_EPISODES = 64
_MAX_REPLY_BYTES = 8 * 2**20
_GRACE_SECONDS = 5


class _Code:
    """The user's file, and the tools that it is to implement."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self.path = Path(setup["path"])
        self.compiled = compile(setup["code"], setup["path"], "exec", dont_inherit=True)
        self.tools = set(setup["tools"])
        self.neighbours = {path.stem for path in self.path.parent.iterdir()}


class _Episode:
    """One episode's copy of the user's code."""

    def __init__(self, code: _Code, seed: str) -> None:
        self._code = code
        self._randomness = Randomness(seed)
        self._module = ModuleType(code.path.stem)
        self._module.__file__ = str(code.path)
        self._modules = {self._module.__name__: self._module}
        self.applied: list[list[Any]] = []
        """The tool and arguments of each call that has shaped the state."""
        with self._active():
            exec(code.compiled, vars(self._module))
            manager = _manager_class(self._module, code.tools, set(self._own_modules()))
            self._manager = manager() if manager else None

    def _own_modules(self) -> list[str]:
        folder = str(self._code.path.parent)
        return [
            name
            for name in list(sys.modules)
            if (top := name.partition(".")[0]) in self._code.neighbours
            and str(getattr(sys.modules[name], "__file__", "")).startswith(str(Path(folder, top)))
        ]

    @contextlib.contextmanager
    def _active(self) -> Iterator[None]:
        sys.modules.update(self._modules)
        count = len(sys.modules)
        try:
            with self._randomness.in_use():
                yield
        finally:
            if len(sys.modules) != count:
                self._modules.update({name: sys.modules[name] for name in self._own_modules()})
            for name in self._modules:
                sys.modules.pop(name, None)

    def call(self, tool: str, arguments: dict[str, Any], task: Any, earlier: list[list[Any]]) -> Any:
        self.applied.append([tool, arguments])
        if tool not in self._code.tools:
            return None  # a look-up, which has no state
        arguments, name = to_json(arguments), tool.replace("-", "_").replace(".", "_")
        with self._active():
            if callable(dispatch := getattr(self._manager, "process_tool_call", None)):
                return run_function(dispatch, tool, (tool, arguments), {})
            if self._manager is not None and callable(method := getattr(self._manager, name, None)):
                return run_function(method, tool, (), arguments)
            if callable(function := getattr(self._module, name, None)):
                calls = [Call(*call) for call in to_json(earlier, -2)]
                return run_function(function, tool, (to_json(task, -2), calls), arguments)
        raise no_implementation(tool)


def _manager_class(module: ModuleType, tools: set[str], own_modules: set[str]) -> Any:
    names = {"process_tool_call", *(tool.replace("-", "_").replace(".", "_") for tool in tools)}
    managers = [
        value
        for name, value in vars(module).items()
        if isinstance(value, type) and name.endswith("Manager") and value.__module__ in own_modules
        if any(hasattr(value, method) for method in names)
    ]
    return next((one for one in managers if not any(one in other.__mro__[1:] for other in managers)), None)


class _Server:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self._episodes: OrderedDict[tuple[str, str], _Episode] = OrderedDict()
        self._null = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115

    def serve(self, requests: queue.SimpleQueue[bytes]) -> None:
        setup = json.loads(requests.get())
        self._timeout, self._code = setup["timeout"], _Code(setup)
        sys.path.append(str(self._code.path.parent))
        seed_entropy_sources(setup["code"])
        self._arm(setup["start_timeout"])
        try:
            _Episode(
                self._code, "0"
            )  # imports happen here, where they cannot disturb an episode's randomness
            self._send({"ready": True})
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            self._send({"error": describe(error, self._code.path)})
        while True:
            faulthandler.cancel_dump_traceback_later()
            request = json.loads(requests.get())
            self._arm(self._timeout)
            self._send(self._answer(request))

    def _arm(self, seconds: float) -> None:
        """End this process even if the parent is gone and a tool never lets go of the interpreter."""
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=self._null)

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message).encode("ascii")
        if len(line) > _MAX_REPLY_BYTES:
            error = f"The result is larger than the limit of {_MAX_REPLY_BYTES // 2**20} MiB."
            line = json.dumps({"error": error, "failure": Failure.BROKEN}).encode("ascii")
        self._replies.write(b"\n\x1e" + line + b"\n")
        self._replies.flush()

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        tool, key = request["tool"], (request["episode"], request["seed"])
        try:
            # Out of the cache until the call has returned: one that fails may leave the state half changed.
            episode = self._catch_up(self._episodes.pop(key, None), request)
            result = episode.call(tool, request["arguments"], request["task"], request["calls"])
        except ToolFailureError as error:
            return {"error": str(error), "failure": error.failure}
        except ToolError as error:
            return {"error": str(error)[:10_000]}
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            return {"error": f"{tool} failed: {describe(error, self._code.path)}", "failure": Failure.RAISED}
        self._episodes[key] = episode
        if len(self._episodes) > _CACHED_EPISODES:
            self._episodes.popitem(last=False)
        return {"result": result}

    def _catch_up(self, episode: _Episode | None, request: dict[str, Any]) -> _Episode:
        """Replay the calls that this process has not seen, without printing what they printed before."""
        calls = request["calls"]
        with contextlib.redirect_stdout(self._null):
            if episode is None or episode.applied != [call[:2] for call in calls[: len(episode.applied)]]:
                episode = _Episode(self._code, request["seed"])
                self._progress()
            for index in range(len(episode.applied), len(calls)):
                with contextlib.suppress(ToolError):  # as a tool that reads the clock may
                    episode.call(calls[index][0], calls[index][1], request["task"], calls[:index])
                self._progress()
        return episode

    def _progress(self) -> None:
        self._send({})
        self._arm(self._timeout)


def _receive(stream: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    """Pass requests on. The pipe closes when the parent ends, however it ends, and then so do we."""
    for line in stream:
        requests.put(line)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def main() -> None:
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The user's code reads nothing and prints to stderr, even from C or a child process.
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null if sys.stderr is None else 2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(incoming, requests), daemon=True).start()
    _Server(replies).serve(requests)
