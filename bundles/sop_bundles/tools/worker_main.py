"""The process in which a user's `tools.py` runs. `worker_pool.py` starts it and sends it calls.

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
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from sop_bundles.bundle import Call, ToolError, ToolFailureError
from sop_bundles.files.json_values import to_json
from sop_bundles.tools.functions import before_tables, no_implementation, run_function, run_with_tables
from sop_bundles.tools.user_code import describe
from sop_bundles.tools.worker_random import Randomness, seed_entropy_sources
from sop_mcp._util.strict_json import content_hash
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
        self.with_tables: set[str] = set()
        """The tools that declare `tables`, once a call has come from a bundle that has them."""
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
        if tool not in self._code.tools or tool in self._code.with_tables:
            return None  # a look-up has no state, and that of the tables is not kept here
        arguments, name = to_json(arguments), _function_name(tool)
        with self._active():
            if callable(dispatch := getattr(self._manager, "process_tool_call", None)):
                return run_function(dispatch, tool, (tool, arguments), {})
            if self._manager is not None and callable(method := getattr(self._manager, name, None)):
                return run_function(method, tool, (), arguments)
            if callable(function := getattr(self._module, name, None)):
                calls = [Call(*call) for call in to_json(earlier, -2)]
                return run_function(function, tool, (to_json(task, -2), calls), arguments)
        raise no_implementation(tool)

    def tools_with_tables(self) -> set[str]:
        functions = {tool: getattr(self._module, _function_name(tool), None) for tool in self._code.tools}
        return {tool for tool, one in functions.items() if callable(one) and before_tables(one) is not None}

    def call_with_tables(self, request: dict[str, Any], ask: Callable[..., Any]) -> Any:
        """Such a call is never replayed, so its randomness comes from the state of the tables."""
        tool, arguments = request["tool"], request["arguments"]
        function = getattr(self._module, _function_name(tool))
        count = before_tables(function)
        leading = (request["task"], [Call(*call) for call in ask("calls")] if count == 2 else ())[:count]
        self._randomness = Randomness(content_hash([request["seed"], request["writes"], tool, arguments]))
        with self._active():
            return run_with_tables(function, tool, leading, _RemoteTables(ask), arguments)


class _RemoteTables:
    """Passes each use of `tables` to the process that holds them."""

    def __init__(self, ask: Callable[..., Any]) -> None:
        for method in ("get", "rows", "search", "sql", "insert", "update", "delete"):
            setattr(self, method, partial(ask, method))


def _function_name(tool: str) -> str:
    return tool.replace("-", "_").replace(".", "_")


def _manager_class(module: ModuleType, tools: set[str], own_modules: set[str]) -> Any:
    names = {"process_tool_call", *map(_function_name, tools)}
    managers = [
        value
        for name, value in vars(module).items()
        if isinstance(value, type) and name.endswith("Manager") and value.__module__ in own_modules
        if any(hasattr(value, method) for method in names)
    ]
    return next((one for one in managers if not any(one in other.__mro__[1:] for other in managers)), None)


class _Server:
    def __init__(self, requests: queue.SimpleQueue[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies
        self._asking = threading.Lock()
        self._episodes: OrderedDict[tuple[str, str, bool], _Episode] = OrderedDict()
        self._null = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115

    def serve(self) -> None:
        setup = json.loads(self._requests.get())
        self._timeout, self._code = setup["timeout"], _Code(setup)
        sys.path.append(str(self._code.path.parent))
        seed_entropy_sources(setup["code"])
        self._arm(setup["start_timeout"])
        try:
            # Imports happen here, where they cannot disturb an episode's randomness.
            self._first = _Episode(self._code, "0")
            self._send({"ready": True})
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            self._send({"error": describe(error, self._code.path)})
        while True:
            faulthandler.cancel_dump_traceback_later()
            request = json.loads(self._requests.get())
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

    def _ask(self, question: str, /, *args: Any, **named: Any) -> Any:
        message = {"question": question, "args": to_json(args), "named": to_json(named)}
        if len(json.dumps(message)) > _MAX_REPLY_BYTES:
            raise ToolError(f"The values are larger than the limit of {_MAX_REPLY_BYTES // 2**20} MiB.")
        with self._asking:
            self._send(message)
            reply = json.loads(self._requests.get())
        if "result" not in reply:
            raise ToolError(reply["error"]) if "error" in reply else TypeError(reply["misuse"])
        return reply["result"]

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "writes" in request:
            self._code.with_tables = self._code.with_tables or self._first.tools_with_tables()
        tool = request["tool"]
        with_tables = tool in self._code.with_tables
        key = (request["episode"], request["seed"], with_tables)
        try:
            # Out of the cache until the call has returned: one that fails may leave the state half changed.
            episode = self._episodes.pop(key, None)
            if with_tables:
                episode = episode or _Episode(self._code, request["seed"])
                result = episode.call_with_tables(request, self._ask)
            else:
                calls = request["calls"] if "calls" in request else self._ask("calls")
                episode = self._catch_up(episode, request | {"calls": calls})
                result = episode.call(tool, request["arguments"], request["task"], calls)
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
    _Server(requests, replies).serve()
