"""`--faults`: calls that fail before the tool runs, and pass when they are made again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sop_bundles.ablations._shared import Wrapper, digest, draw
from sop_bundles.bundle import Attempt, Bundle, Toolbox, TransientError
from sop_mcp.records import Outcome

_MOST_IN_A_ROW = 2
_REACHED_THE_TOOLBOX = (Outcome.OK, Outcome.EMPTY, Outcome.ERROR, Outcome.FAULT, Outcome.UNCERTAIN)
_CAUSES = (
    "timed out before it could start",
    "is over its rate limit",
    "is unavailable for the moment",
)


def with_faults(bundle: Bundle) -> Bundle:
    return replace(bundle, toolbox=_Unreliable(bundle.toolbox, bundle.options.faults, bundle.options.seed))


class _Unreliable(Wrapper):
    """Only earlier tries of the same call count, so the order of other calls changes nothing."""

    def __init__(self, inner: Toolbox, rate: float, seed: int) -> None:
        super().__init__(inner)
        self._threshold = rate * 2**128
        self._seed = seed

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        call = digest(dict(arguments))
        tries = [
            event.outcome
            for event in attempt.history
            if event.tool == tool
            and event.effective_arguments == arguments  # quick, but takes True for 1
            and event.outcome in _REACHED_THE_TOOLBOX
            and digest(event.effective_arguments) == call
        ]
        cleared = tries[-_MOST_IN_A_ROW:] == [Outcome.FAULT] * _MOST_IN_A_ROW
        bits = draw("fault", self._seed, attempt.task.hash, tool, call, len(tries))
        if not cleared and bits < self._threshold:
            cause = _CAUSES[bits % len(_CAUSES)]
            raise TransientError(f"{tool} {cause}. Nothing was done; the same call can be made again.")
        return self._inner.run(attempt, tool, arguments)
