"""Errors that a user can put right. The command line prints one as a message and exits with 2."""

import difflib
from collections.abc import Iterable


class SopError(Exception):
    """Bad usage or input. The message says what is wrong, where, and what to do."""

    setting: str | None = None
    """What the remedy would change. A command adds the flag that does so."""


class BundleError(SopError):
    """A bundle cannot be found or read."""


class StoreError(SopError):
    """The store cannot be opened, read or written."""

    setting = "store"


class PlanConflictError(SopError):
    """A run already holds this SOP with other options or content."""

    setting = "run"


class NotFoundError(SopError):
    """No run or episode has this name."""


def unusable_path(error: OSError) -> str:
    """The message for a file or folder that the system refuses, where no closer one is given."""
    return f"Cannot use {error.filename or 'a file'}: {error.strerror}. Check its name and its permissions."


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the nearest known name; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
