"""A user's `tools.py` within a worker process. `worker_pool.py` is the other end of the pipe.

Each episode gets the file run afresh, with its own modules and random state.
"""

import contextlib
import copy
import json
import sys
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from sop_bundles.bundle import Call, ToolError, ToolFailureError
from sop_bundles.files.json_values import to_json
from sop_bundles.tools.functions import before_tables, no_implementation, run_function, run_with_tables
from sop_bundles.tools.user_code import describe
from sop_bundles.tools.worker_channel import Channel
from sop_bundles.tools.worker_history import History
from sop_bundles.tools.worker_random import Randomness, seed_entropy_sources
from sop_bundles.tools.worker_snapshot import snapshot
from sop_mcp._util.strict_json import content_hash
from sop_mcp.records import Failure

_CACHED_EPISODES = 64
_TABLE_METHODS = ("get", "rows", "search", "sql", "insert", "update", "delete")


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
        self.applied: list[tuple[str, dict[str, Any]]] = []
        """The tool and arguments of each call that has shaped the state."""
        self.results: list[int] = []
        """Hashes of what they gave."""
        self.failed = False
        """Whether a call has failed since the state was last known to be whole."""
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

    @contextlib.contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        restore = snapshot(self._modules, self._manager)
        count, randomness = len(self.applied), copy.copy(self._randomness)
        try:
            yield
        except BaseException:
            restore()
            del self.applied[count:]
            self._randomness, self.failed = randomness, True
            raise

    def call(self, tool: str, arguments: dict[str, Any], task: Any, history: History) -> Any:
        earlier = history.first(len(self.applied))
        self.applied.append((tool, arguments))
        result = self._call(tool, arguments, task, earlier)
        self.results.append(hash(json.dumps(result)))
        return result

    def _call(self, tool: str, arguments: dict[str, Any], task: Any, earlier: list[Call]) -> Any:
        if tool not in self._code.tools or tool in self._code.with_tables:
            return None  # a look-up has no state, and that of the tables is not kept here
        arguments, name = to_json(arguments), _function_name(tool)
        with self._active():
            if callable(dispatch := getattr(self._manager, "process_tool_call", None)):
                return run_function(dispatch, tool, (tool, arguments), {})
            if self._manager is not None and callable(method := getattr(self._manager, name, None)):
                return run_function(method, tool, (), arguments)
            if callable(function := getattr(self._module, name, None)):
                return run_function(function, tool, (to_json(task, -2), earlier), arguments)
        raise no_implementation(tool)

    def tools_with_tables(self) -> set[str]:
        functions = {tool: getattr(self._module, _function_name(tool), None) for tool in self._code.tools}
        return {tool for tool, one in functions.items() if callable(one) and before_tables(one) is not None}

    def call_with_tables(self, request: dict[str, Any], history: History, ask: Callable[..., Any]) -> Any:
        """Such a call is never replayed, so its randomness comes from the state of the tables."""
        tool, arguments = request["tool"], request["arguments"]
        function = getattr(self._module, _function_name(tool))
        if before_tables(function) == 2:
            history.update(request["news"], ask)
        leading = request["task"], history.first(len(history.calls))
        tables = SimpleNamespace(**{method: partial(ask, "tables", method) for method in _TABLE_METHODS})
        self._randomness = Randomness(content_hash([request["seed"], request["writes"], tool, arguments]))
        with self._active():
            return run_with_tables(function, tool, leading, tables, arguments)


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


class Tools:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._code = _Code(channel.setup)
        self._episodes: OrderedDict[tuple[str, str, bool], tuple[_Episode, History]] = OrderedDict()
        self._limit_began = 0.0
        seed_entropy_sources(channel.setup["code"])
        # Imports happen here, where they cannot disturb an episode's randomness.
        self._first = _Episode(self._code, "0")

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        self._limit_began = time.monotonic()
        if "writes" in request:
            self._code.with_tables = self._code.with_tables or self._first.tools_with_tables()
        tool = request["tool"]
        with_tables = tool in self._code.with_tables
        key = (request["episode"], request["seed"], with_tables)
        try:
            episode, history = self._episodes.pop(key, None) or (None, History())
            if with_tables:
                episode = episode or self._begin(request)
            else:
                history.update(request["news"], self._channel.ask)
                episode = self._catch_up(episode, request, history)
            self._episodes[key] = episode, history
            if len(self._episodes) > _CACHED_EPISODES:
                self._episodes.popitem(last=False)
            with episode.undone_on_failure():
                if with_tables:
                    return {"result": episode.call_with_tables(request, history, self._channel.ask)}
                return {"result": episode.call(tool, request["arguments"], request["task"], history)}
        except ToolFailureError as error:
            return {"error": str(error), "failure": error.failure}
        except ToolError as error:
            return {"error": str(error)[:10_000]}
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            return {"error": f"{tool} failed: {describe(error, self._code.path)}", "failure": Failure.RAISED}

    def _begin(self, request: dict[str, Any]) -> _Episode:
        try:
            return _Episode(self._code, request["seed"])
        except BaseException as error:
            why = describe(error, self._code.path)
            raise ToolFailureError(f"The tools' code does not load: {why}", Failure.UNAVAILABLE) from error

    def _catch_up(self, episode: _Episode | None, request: dict[str, Any], history: History) -> _Episode:
        known = history.matched
        if episode and episode.applied[known:] != history.calls[known : len(episode.applied)]:
            episode = None
        elif episode and episode.failed:
            # A replay undoes even what a snapshot misses, but is no use with tools that read the clock.
            again = self._replay(None, request, history, len(episode.applied))
            episode, episode.failed = again if again.results == episode.results else episode, False
        history.matched = len(history.calls)
        return self._replay(episode, request, history, len(history.calls))

    def _replay(
        self, episode: _Episode | None, request: dict[str, Any], history: History, end: int
    ) -> _Episode:
        """Run the calls that it has not seen, without printing what they printed before."""
        with contextlib.redirect_stdout(self._channel.null):
            if episode is None:
                episode = self._begin(request)
                self._progress()
            for tool, arguments in history.calls[len(episode.applied) : end]:
                with contextlib.suppress(ToolError):  # as a tool that reads the clock may
                    episode.call(tool, arguments, request["task"], history)
                self._progress()
        return episode

    def _progress(self) -> None:
        """Start the time limit again, unless next to none of it is used. That costs more than most calls."""
        if time.monotonic() - self._limit_began > self._channel.timeout / 1000:
            self._channel.send({"progress": True})
            self._channel.arm(self._channel.timeout)
            self._limit_began = time.monotonic()
