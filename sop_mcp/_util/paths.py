"""Paths as a user writes them."""

from pathlib import Path

from sop_mcp.errors import SopError


def expand_home(path: str | Path, option: str) -> Path:
    """The path with a leading ~ or ~user spelt out. `option` is the one that takes it, for the error."""
    try:
        return Path(path).expanduser()
    except RuntimeError as error:
        raise SopError(
            f"Cannot use {path}: no home folder is known for {Path(path).parts[0]}. Give {option} a full "
            "path, or start it with ./ if the ~ is part of the name."
        ) from error
