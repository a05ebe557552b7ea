"""Runs a user's `reference.py` in worker processes, which can be ended whatever it is stuck in."""

import base64
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sop_bundles.bundle import CallTool, ToolError, UncertainWriteError
from sop_bundles.tools.worker_pool import Workers
from sop_bundles.tools.worker_process import NotLoadedError, WorkerLostError
from sop_mcp.errors import BundleError

SECONDS_BETWEEN_CALLS = 20.0
_TO_NAME_ITS_LINE = 2.0
_LONGEST_WAIT = 5.0
"""Every worker may be waiting for a tool that has failed, and for which the program is now run again."""


class ReferenceStoppedError(BundleError):
    """The program went past a limit, and would take as long to do so again."""


class ReferenceImportError(BundleError):
    """The program, or something that it imports, does not load."""


class WorkerReference:
    """Called as `solve` is. Whatever goes wrong in the program is a BundleError."""

    def __init__(self, path: Path) -> None:
        self._seconds = SECONDS_BETWEEN_CALLS
        self._workers = Workers({"path": str(path), "timeout": self._seconds}, None, _LONGEST_WAIT)
        self._not_loaded: str | None = None
        self.close = self._workers.close

    def load(self) -> None:
        """Raise now if the program does not load."""
        self._ask({}, None)

    def __call__(self, task_input: Mapping[str, Any], call: CallTool) -> Any:
        return self._ask({"input": dict(task_input)}, call)

    def _ask(self, request: Mapping[str, Any], call: CallTool | None) -> Any:
        if self._not_loaded:
            raise ReferenceImportError(self._not_loaded)
        seconds = self._seconds + _TO_NAME_ITS_LINE
        try:
            reply = self._workers.ask("", request, seconds, partial(_answer, call))
        except NotLoadedError as error:
            self._not_loaded = f"reference.py {error}"
            raise ReferenceImportError(self._not_loaded) from None
        except WorkerLostError as error:
            raise ReferenceStoppedError(f"reference.py {error}.") from None
        if "error" in reply:
            kinds = {"stopped": ReferenceStoppedError, "import": ReferenceImportError}
            raise kinds.get(reply.get("kind", ""), BundleError)(reply["error"])
        return reply["result"]


def _answer(call: Any, message: Mapping[str, Any]) -> dict[str, Any]:
    """The program's time starts again with each answer."""
    try:
        if message["question"] == "picture":
            return {"result": base64.b64encode(call.picture(*message["args"])).decode(), "progress": True}
        return {"result": call(*message["args"], **message["named"]), "progress": True}
    except ToolError as error:
        return {"error": str(error), "uncertain": isinstance(error, UncertainWriteError), "progress": True}
