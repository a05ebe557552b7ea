"""Runs a user's `reference.py` in worker processes, which can be ended whatever it is stuck in."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sop_bundles.tools.worker_pool import Workers
from sop_bundles.tools.worker_process import Answers, NotLoadedError, WorkerLostError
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
        setup = {"path": str(path), "timeout": self._seconds, "asking_is_progress": True}
        self._workers = Workers(setup, None, _LONGEST_WAIT)
        self._not_loaded: str | None = None
        self.close = self._workers.close

    def load(self) -> None:
        """Raise now if the program does not load."""
        self._ask({}, {})

    def __call__(self, task_input: Mapping[str, Any], call: Any) -> Any:
        answers = {"call": call, "picture": lambda name: base64.b64encode(call.picture(name)).decode()}
        return self._ask({"input": dict(task_input)}, answers)

    def _ask(self, request: dict[str, Any], answers: Answers) -> Any:
        if self._not_loaded:
            raise ReferenceImportError(self._not_loaded)
        try:
            reply = self._workers.ask("", request, self._seconds + _TO_NAME_ITS_LINE, answers)
        except NotLoadedError as error:
            self._not_loaded = f"reference.py {error}"
            raise ReferenceImportError(self._not_loaded) from None
        except WorkerLostError as error:
            raise ReferenceStoppedError(f"reference.py {error}.") from None
        if "error" in reply:
            kinds = {"stopped": ReferenceStoppedError, "import": ReferenceImportError}
            raise kinds.get(reply["kind"], BundleError)(reply["error"])
        return reply["result"]
