"""An agent that is a Python function of the episode's URL. One that is not async runs in a thread."""

import asyncio
import inspect
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sop_clients.agents.base import (
    LONGEST_OUTPUT,
    OUTAGE_STATUS,
    Agent,
    Assignment,
    Setup,
    proxy_exemption,
    reported_usage,
)
from sop_clients.agents.threads import in_thread
from sop_clients.errors import AgentFailedError, AgentSetupError, DeclaredOutageError
from sop_clients.redaction import redact
from sop_mcp.records import AgentReport

AgentFunction = Callable[[str], object]


class FunctionAgent(Agent):
    def __init__(self, target: str | AgentFunction) -> None:
        """`target` is the function, or `module:function`."""
        self._target = target
        self.label = target if isinstance(target, str) else name_of(target)
        self.identity = {"function": self.label}

    async def open(self, setup: Setup) -> None:
        setup.stack.enter_context(exempt_from_proxy())
        self._function = _load(self._target) if isinstance(self._target, str) else self._target
        check_signature(self._function, self.label, "url")

    async def work(self, assignment: Assignment) -> None:
        with users_code(assignment):
            returned = await call_function(self._function, assignment.url)
        if isinstance(returned, str):
            assignment.report = AgentReport(output=redact(returned, LONGEST_OUTPUT))
        elif usage := reported_usage(returned):
            assignment.report = AgentReport(**usage)


def name_of(function: Callable[..., object]) -> str:
    named: Any = function.func if isinstance(function, partial) else function
    named = named if hasattr(named, "__qualname__") else type(named)
    name: str = named.__qualname__.rpartition("<locals>.")[2]
    return name if named.__module__ in ("__main__", None) else f"{named.__module__}:{name}"


@contextmanager
def users_code(assignment: Assignment) -> Iterator[None]:
    """What is raised within is reported, and is the agent's failure or its word of an outage."""
    try:
        yield
    except (asyncio.CancelledError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # noqa: BLE001 - a user's code
        assignment.report = AgentReport(output=redact(traceback.format_exc(), LONGEST_OUTPUT))
        raise _verdict(error) from None


async def call_function(function: Callable[..., object], *arguments: object) -> object:
    call = partial(function, *arguments)
    returned = call() if inspect.iscoroutinefunction(function) else await in_thread(call)
    return await returned if inspect.isawaitable(returned) else returned


def _verdict(error: BaseException) -> Exception:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SystemExit) and error.code == OUTAGE_STATUS:
        return DeclaredOutageError("the function reported an outage")
    return AgentFailedError(f"the function raised {type(error).__name__}: {error}")


def _load(target: str) -> Any:
    module_name, _, name = target.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]):
        raise AgentSetupError(f"--agent takes module:function, such as my_agent:solve, not {target!r}.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        return pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:
        raise AgentSetupError(
            f"Cannot load --agent {target}: {type(error).__name__}: {redact(str(error), 500)}. "
            "The module must be in the current folder or on PYTHONPATH."
        ) from error


def check_signature(function: Callable[..., object], name: str, argument: str) -> None:
    try:
        inspect.signature(function).bind(argument)
    except (TypeError, ValueError) as error:
        raise AgentSetupError(
            f"The agent {name} must take one argument. Write it as: def agent({argument}): ..."
        ) from error


@contextmanager
def exempt_from_proxy() -> Iterator[None]:
    variables = proxy_exemption()
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
