"""Keeps keys, passwords and episode handles out of text that is stored or shown, and bounds its size."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TextIO
from urllib.parse import quote

from sop_clients.secret_values import environment_secrets
from sop_grader.redaction import hide_credentials
from sop_mcp._util.terminal import printable
from sop_mcp.store.episodes import HANDLE_PATTERN

REDACTED = "[redacted]"

_SHORTEST_SECRET = 8  # anything shorter would also match ordinary words
_TELLING = 24
"""So much of a secret's beginning is recognised alone, since messages cut long values short."""


@dataclass
class Secrets:
    """The environment's and the given ones, in any letter case, and as JSON or a URL spells them."""

    is_held: Callable[[str], bool] = lambda value: False
    """Whether the tasks have this value, in lower case, which then is no secret."""
    given: Collection[str] = ()

    def replacer(
        self, mark: Callable[[str], str], *, within: str, more: Iterable[str] = ()
    ) -> Callable[[str], str] | None:
        """What puts marks in a text; None if there is no secret `within`, which may be its `repr`."""
        given = {one for one in (*self.given, *more) if len(one) >= _SHORTEST_SECRET}
        lowered = within.lower()
        spellings = [_spellings(secret) for secret in environment_secrets() | given]
        found = [one for forms in spellings if any(f[:_TELLING] in lowered for f in forms) for one in forms]
        if not found:
            return None
        found.sort(key=len, reverse=True)
        cut_short = [re.escape(one[:_TELLING]) + r"[\w+/=-]*" for one in found if len(one) > _TELLING]
        pattern = re.compile("|".join([*map(re.escape, found), *cut_short]), re.IGNORECASE)
        return partial(pattern.sub, lambda m: m[0] if self.is_held(m[0].lower()) else mark(m[0]))


run_secrets: ContextVar[Secrets] = ContextVar("secrets")


@lru_cache(maxsize=1024)
def _spellings(secret: str) -> set[str]:
    forms = {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
    forms |= {repr(form + end)[1 : -1 - len(end)] for form in forms for end in ("", '"')}
    return {form.lower() for form in forms}


def redact_known(text: str, secrets: Iterable[str]) -> str:
    """Without these secrets, handles, and what has a credential's shape."""
    known = sorted((value for value in secrets if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
    return hide_credentials(
        re.sub("|".join([*map(re.escape, known), HANDLE_PATTERN]), REDACTED, text), REDACTED
    )


def redact(text: str, limit: int | None = None, secrets: Iterable[str] = ()) -> str:
    """Without any secret or handle, and valid as UTF-8; beyond `limit` characters, without its middle."""
    replace = run_secrets.get(Secrets()).replacer(lambda _: REDACTED, within=text, more=secrets)
    text = redact_known(replace(text) if replace else text, ())
    text = text.encode("utf-8", "replace").decode("utf-8")
    if limit is None or len(text) <= limit:
        return text
    return f"{text[: limit // 2]}[{len(text) - limit // 2 * 2} characters left out]{text[-(limit // 2) :]}"


@dataclass(eq=False)
class RedactedStream:
    """Takes what an agent's code prints or logs. HTTP clients log each URL, and models write anything."""

    stream: TextIO

    def write(self, text: str) -> int:
        self.stream.write(printable(redact(text)))
        return len(text)

    def isatty(self) -> bool:
        return False  # colours would be spelt out

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
