"""An agent that is an async Python function of the episode's URL."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TextIO

from sop_bundles.bundle import Bundle
from sop_clients.agents.base import (
    LONGEST_OUTPUT,
    OUTAGE_STATUS,
    AgentFailedError,
    AgentSetupError,
    Assignment,
    OutageError,
    Work,
    proxy_exemption,
    reported_usage,
)
from sop_clients.redaction import Redactor
from sop_mcp._util.terminal import printable
from sop_mcp.records import AgentReport

_EXPECTED = "Write it as: async def agent(url): ..."


@dataclass(frozen=True)
class FunctionAgent:
    label: str
    """`module:function`."""

    @property
    def identity(self) -> dict[str, Any]:
        return {"function": self.label}

    @asynccontextmanager
    async def open(self, bundles: Sequence[Bundle]) -> AsyncIterator[Work]:
        async def work(assignment: Assignment) -> None:
            try:
                returned = await function(assignment.url)
            except (Exception, SystemExit, BaseExceptionGroup) as error:  # noqa: BLE001 - a user's code
                assignment.report = AgentReport(output=redact(traceback.format_exc(), LONGEST_OUTPUT))
                raise _verdict(error) from None
            if isinstance(returned, str):
                assignment.report = AgentReport(output=redact(returned, LONGEST_OUTPUT))
            elif usage := reported_usage(returned):
                assignment.report = AgentReport(**usage)

        log: Any = _Log(sys.stderr, Redactor())
        with _environment(proxy_exemption()), redirect_stdout(log), redirect_stderr(log):
            function = _load(self.label)
            log.redact = redact = Redactor()  # the module may have loaded keys into the environment
            yield work


@dataclass(eq=False)
class _Log:
    """Takes what the function prints or logs. HTTP clients log each URL, and models write anything."""

    stream: TextIO
    redact: Redactor

    def write(self, text: str) -> int:
        self.stream.write(printable(self.redact(text)))
        return len(text)

    def isatty(self) -> bool:
        return False  # colours would be spelt out

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _verdict(error: BaseException) -> Exception:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SystemExit) and error.code == OUTAGE_STATUS:
        return OutageError("the function reported an outage")
    return AgentFailedError(f"the function raised {type(error).__name__}: {error}")


def _load(target: str) -> Callable[[str], Awaitable[object]]:
    module_name, _, name = target.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]):
        raise AgentSetupError(f"--agent takes module:function, such as my_agent:solve, not {target!r}.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        function: Any = reduce(getattr, name.split("."), importlib.import_module(module_name))
    except (Exception, SystemExit) as error:
        raise AgentSetupError(
            f"Cannot load --agent {target}: {type(error).__name__}: {Redactor()(str(error), 500)}. "
            "The module must be in the current folder or on PYTHONPATH."
        ) from error
    if not (inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)):
        raise AgentSetupError(f"--agent {target} is not an async function. {_EXPECTED}")
    try:
        inspect.signature(function).bind("url")
    except TypeError as error:
        raise AgentSetupError(f"--agent {target} must take one argument, the URL. {_EXPECTED}") from error
    checked: Callable[[str], Awaitable[object]] = function
    return checked


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
