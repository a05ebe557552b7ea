"""What the built-in procedures' generators and tools share. Their reference programs use none of it."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from sop_bundles import Call, ToolError

Row = dict[str, Any]
Calls = Sequence[Call]
Reply = Callable[[Row], Row]

PLAIN, EDGE, FAIL = "ordinary", "boundary", "failure"
"""The values of the tag `kind`."""


def token(rng: Random, prefix: str) -> str:
    return f"{prefix}-{rng.getrandbits(32):08X}"


def long_id(rng: Random, prefix: str) -> str:
    return f"{prefix}_{rng.getrandbits(40):010x}"


def check_id(task: Row, name: str, value: str, source: str) -> None:
    """Refuses any id but the task's own. `source` is where an agent gets that."""
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def find(records: Mapping[str, Row], name: str, value: str, source: str) -> Row:
    """The record with this id, where a task has several."""
    if value not in records:
        raise ToolError(f"Unknown {name} {value!r}. Use one from {source}.")
    return records[value]


def lookup(name: str, source: str, reply: Reply) -> Callable[..., Row]:
    """A tool whose argument `name` must be the task's own id. It gives `reply` of the task."""

    def tool(task: Row, calls: Calls, /, **arguments: str) -> Row:
        check_id(task, name, arguments[name], source)
        return reply(task)

    return tool


def one_of(name: str, source: str, records: Reply) -> Callable[..., Row]:
    """A tool that gives one of the task's `records`, whose id is its argument `name`."""
    return lambda task, calls, /, **arguments: find(records(task), name, arguments[name], source)


def columns(*names: str, **renamed: str) -> Reply:
    """A reply of these columns of the task. A keyword gives a column another name."""
    keys = {name: name for name in names} | renamed
    return lambda task: {key: task[name] for key, name in keys.items()}


def record(name: str, ids: Sequence[str] = ()) -> Reply:
    """A reply of the object in one column, after the `ids` that later calls need."""
    return lambda task: {key: task[key] for key in ids} | task[name]
