"""How much one agent may ask of the server. The defaults lie well above real use."""

from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import Bundle

DEFAULT_MAX_CALLS = 200
DEEPEST = 100
"""The most that `max_depth` may be: the JSON parsers on the way give up at about twice this."""
USUAL_CALL = 16 * 1024
"""Characters. A larger call is recorded whole only if its tool ran to the end."""
_LARGEST_CALLS = 16


@dataclass(frozen=True)
class Limits:
    max_calls: int | None = None
    """Calls in one episode, not counting injected faults or the valid submission. See `calls_in`."""
    max_body: int = 1024 * 1024
    """Bytes in an HTTP request, and characters in a call's arguments over any transport."""
    max_depth: int = 32
    """Levels of nesting in arguments and results."""
    max_result: int = 1024 * 1024
    """Characters in a tool's result."""
    tool_timeout: float = 30.0
    """Seconds for one call to a user's `tools.py`. It takes effect when bundles are loaded."""
    idle_timeout: float | None = None
    """Seconds without a call after which an episode that no runner owns has failed; None is never."""

    def calls_in(self, bundle: Bundle) -> int:
        """`max_calls` if it is set; else the default, or more where the bundle asks for more."""
        return self.max_calls or max(DEFAULT_MAX_CALLS, bundle.limits.calls or 0)

    def room_for(self, calls: int) -> int:
        """Characters in the record of an episode that may make so many calls."""
        return _LARGEST_CALLS * max(self.max_body, self.max_result) + USUAL_CALL * calls


def excess(value: Any, max_size: int, max_depth: int) -> str | None:
    """In what way a JSON value is too much, as the end of a sentence; None if it is not."""
    size = depth = 0
    level = [value]
    while level:
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, dict | list):
                if depth == max_depth:
                    return f"nested more than {max_depth} levels deep"
                size += len(item)
                below.extend(item)
                if isinstance(item, dict):
                    below.extend(item.values())
            if size > max_size:
                return f"longer than {max_size} characters"
        level = below
        depth += 1
    return None


def json_excess(value: Any, text: str, max_size: int, max_depth: int) -> str | None:
    """`excess` for a value whose JSON is at hand. A short text with few brackets needs no walk."""
    if len(text) <= max_size and text.count("{") + text.count("[") <= max_depth:
        return None
    return excess(value, max_size, max_depth)
