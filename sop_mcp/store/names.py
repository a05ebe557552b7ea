"""The names that a run and its agent may have."""

from sop_mcp.errors import SopError

_LONGEST_NAME = 200


def check_names(run: str, agent: str = "") -> None:
    """Refuse a run's or agent's name that could not be typed or shown."""
    for whose, name in (("A run's", run), ("An agent's", agent)):
        if len(name) > _LONGEST_NAME or not name.isprintable() or not run.strip():
            raise SopError(
                f"{whose} name takes 1 to {_LONGEST_NAME} printable characters, not {name[:60]!r}."
            )
