"""A user's `reference.py` within a worker process. `worker_reference.py` is the other end of the pipe."""

import base64
import signal
import sys
from collections.abc import Callable
from typing import Any

from sop_bundles.files.json_values import to_json
from sop_bundles.tools.user_code import describe, load_module, place
from sop_bundles.tools.worker_channel import Channel


class _TimeIsUp(BaseException):
    """It passes through a loop that catches every Exception."""


def _time_is_up(*_: object) -> None:
    raise _TimeIsUp


class Solver:
    """It is also the `call` that the program is given."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._solve: Callable[..., Any] = load_module(channel.path).solve
        if not callable(self._solve):
            raise TypeError("solve must be a function")
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, _time_is_up)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        path, seconds = self._channel.path, self._channel.timeout
        try:
            try:
                self._alarm(seconds)
                return {"result": to_json(self._solve(request["input"], self)) if request else None}
            finally:
                self._alarm(0)
        except _TimeIsUp as error:
            message = f"{place(error, path)}: it made no call for {seconds:g} seconds."
            return {"error": message, "kind": "stopped"}
        except MemoryError as error:
            return {"error": describe(error, path), "kind": "stopped"}
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            return {
                "error": describe(error, path),
                "kind": "import" if isinstance(error, ImportError) else "",
            }

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        return self._ask("call", tool, **arguments)

    def picture(self, name: str) -> bytes:
        return base64.b64decode(self._ask("picture", name))

    def _ask(self, question: str, /, *args: Any, **named: Any) -> Any:
        self._alarm(0)
        try:
            return self._channel.ask(question, *args, **named)
        finally:
            self._alarm(self._channel.timeout)

    def _alarm(self, seconds: float) -> None:
        """Only to find the line that it is stuck in. The parent ends a process that does not come back."""
        self._channel.arm(seconds)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, seconds)
