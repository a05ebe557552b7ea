"""How a name in a rule finds a column, a table, a tool or an argument."""

import re
import unicodedata
from collections.abc import Collection, Hashable
from functools import lru_cache

from sop_mcp.errors import did_you_mean
from sop_mcp.rule_errors import UnknownError

_MOST_LISTED = 12


@lru_cache(maxsize=8192)
def name_form(name: str) -> str:
    """What `unit_price` and `Unit Price` have in common."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def find_name(name: str, known: Collection[Hashable]) -> str | None:
    """The known name that this one stands for, if any. UnknownError if it could be two."""
    if name in known:
        return name
    form = name_form(name)
    found = [one for one in known if isinstance(one, str) and name_form(one) == form]
    if len(found) > 1:
        raise UnknownError(f"{name} could be {found[0]!r} or {found[1]!r}. Name one exactly, or rename one.")
    return found[0] if found else None


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence, with a leading space, that helps to put a misspelt name right."""
    if hint := did_you_mean(name, known):
        return hint
    listed = ", ".join(list(known)[:_MOST_LISTED]) + (", ..." if len(known) > _MOST_LISTED else "")
    return f" Use one of {listed}." if known else " Remove it."
