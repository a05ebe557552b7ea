"""The entry that starts one SOP's server: its name, and a command that works from anywhere."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sop_clients.connect.clients import Client
from sop_mcp._util.paths import expand_home
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError
from sop_mcp.records import START_TOOL, SUBMIT_TOOL, Plan, Procedure
from sop_mcp.store.url import default_store_path

DB_VARIABLE = "SOP_MCP_DB"
# -P keeps the client's working directory, with whatever modules it holds, off sys.path.
_SERVE = ["-P", "-m", "sop_mcp", "serve"]
# A model's tool names have 64 characters, of which mcp__SERVER__TOOL uses up 7. Cursor allows 59.
_ROOM = 57


def tool_names(procedure: Procedure) -> list[str]:
    return [START_TOOL, *(tool.name for tool in procedure.tools), SUBMIT_TOOL]


def entry_name(sop: str, tools: Iterable[str]) -> str:
    """A name that leaves room for the longest tool's. It ends in a hash where it cannot spell the SOP."""
    room = _ROOM - max(map(len, tools))
    plain = _plain_name(sop)
    if plain and len(plain) <= room:
        return plain
    slug = "-".join(["sop", *re.findall("[a-z0-9]+", sop.lower())])
    return slug[: max(room - len(_suffix(sop)), 1)].rstrip("-") + _suffix(sop)


def names_sop(name: str, sop: str) -> bool:
    """Whether `entry_name` gives this name for this SOP, with any tools."""
    return name == _plain_name(sop) or name.endswith(_suffix(sop))


def _plain_name(sop: str) -> str | None:
    # No underscores: clients use them to part a server's name from its tool's.
    return f"sop-{sop.replace('_', '-')}" if re.fullmatch("[a-z0-9]+(_[a-z0-9]+)*", sop) else None


def _suffix(sop: str) -> str:
    return f"-{content_hash(sop)[:6]}"


def is_ours(name: str, entry: Any) -> bool:
    """Whether `connect` wrote this entry. A copy that the user gave another name is theirs."""
    arguments = entry.get("args") if isinstance(entry, dict) else None
    named = re.fullmatch(r"sop-[a-z0-9-]+|so?-[0-9a-f]{6}", name)
    return bool(named) and isinstance(arguments, list) and arguments[: len(_SERVE)] == _SERVE


def is_url(db: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", db))


def absolute_store(db: str | Path | None) -> str:
    """The store that `open_store` would open here and now, spelt so that it is the same anywhere."""
    location = str(db or os.environ.get(DB_VARIABLE) or default_store_path())
    if is_url(location):
        return location.replace("$", "%24")  # the same to libpq, and no client takes it for a variable
    return str(expand_home(location, "--db").resolve())


def plan_arguments(plan: Plan) -> list[str]:
    """The options with which `serve` arrives at this plan, apart from --run."""
    arguments = ["--label", plan.label] if plan.label else []
    chosen = {"seed": plan.options.seed, **plan.options.model_dump(exclude_defaults=True)}
    for name, value in chosen.items():
        flag = f"--{name.replace('_', '-')}"
        arguments += [flag] if value is True else [flag, str(value)]
    return arguments


def make_entry(client: Client, plan: Plan, folder: Path, db: str) -> dict[str, Any]:
    arguments = [*_SERVE, str(folder.resolve()), "--run", plan.run, *plan_arguments(plan)]
    env = {}
    if is_url(db):
        env[DB_VARIABLE] = db  # other users can list a process's arguments, and a URL may hold a password
    else:
        arguments += ["--db", db]
    if search := os.environ.get("PYTHONPATH"):
        env["PYTHONPATH"] = os.pathsep.join(str(Path(each).resolve()) for each in search.split(os.pathsep))
    # Not resolved: behind its symlink, a virtual environment's interpreter loses its packages.
    command = str(Path(sys.executable).absolute())
    check_literal([command, *arguments, *env.values()], client.title, client.variable)
    entry: dict[str, Any] = {"type": "stdio"} if client.typed else {}
    entry |= {"command": command, "args": arguments} | ({"required": True} if client.required else {})
    return entry | ({"env": env} if env else {})


def check_literal(texts: Iterable[str], reader: str, variable: re.Pattern[str] | None) -> None:
    """Refuse text that would not reach the server as it is written."""
    for text in texts:
        shown = "the URL in --db" if is_url(text) else repr(text)
        if re.search("[\ud800-\udfff]", text):
            raise SopError(f"A configuration cannot hold {shown}, which is not valid Unicode. Rename it.")
        if variable and (found := variable.search(text)):
            raise SopError(
                f"{reader} would take {found[0]} in {shown} for a variable and replace it. "
                "Use a name or a path without it."
            )
