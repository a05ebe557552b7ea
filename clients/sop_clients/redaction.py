"""Keeps keys, passwords and episode handles out of text that is stored or shown, and bounds its size."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TextIO

from sop_grader.redaction import hide_credentials
from sop_mcp._util.terminal import printable
from sop_mcp.store.episodes import HANDLE_PATTERN

REDACTED = "[redacted]"

_SECRET_NAME = re.compile(r"(key|token|secret|passw(or)?d|credentials?|token_bedrock)$", re.IGNORECASE)
_SHORTEST_SECRET = 8  # anything shorter would also match ordinary words


def names_a_secret(name: str) -> bool:
    """Whether a variable or flag, such as OPENAI_API_KEY or --token, holds a secret by its name."""
    return _SECRET_NAME.search(name) is not None


class Redactor:
    """Removes handles, the environment's secrets, any given ones, and what has a credential's shape."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        found = {value.strip() for name, value in os.environ.items() if names_a_secret(name)} | set(secrets)
        known = sorted((value for value in found if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, known), HANDLE_PATTERN]))

    def __call__(self, text: str, limit: int | None = None) -> str:
        """The text without secrets and valid as UTF-8; beyond `limit` characters, without its middle."""
        text = hide_credentials(self._pattern.sub(REDACTED, text), REDACTED)
        text = text.encode("utf-8", "replace").decode("utf-8")
        if limit is None or len(text) <= limit:
            return text
        return (
            f"{text[: limit // 2]}[{len(text) - limit // 2 * 2} characters left out]{text[-(limit // 2) :]}"
        )


@dataclass(eq=False)
class RedactedStream:
    """Takes what an agent's code prints or logs. HTTP clients log each URL, and models write anything."""

    stream: TextIO

    def write(self, text: str) -> int:
        self.stream.write(printable(Redactor()(text)))  # anew, since that code may load keys at any time
        return len(text)

    def isatty(self) -> bool:
        return False  # colours would be spelt out

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
