"""Packs a Claude Desktop extension (.mcpb): this program's source, one SOP, and a list of dependencies.

Its type is `uv`: the host installs Python and the dependencies, so one file suits every system.
"""

import io
import json
import os
import sys
import zipfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import tomlkit

from sop_clients.connect.clients import BRACED_VARIABLE
from sop_clients.connect.server_entry import check_literal, plan_arguments
from sop_mcp import __version__
from sop_mcp.errors import SopError
from sop_mcp.records import Origin, Plan

_PACKAGES = ("sop_mcp", "sop_bundles", "sop_servers")
_ENTRY_POINT = "server/main.py"
_MAIN = """from sop_mcp.cli import main

if __name__ == "__main__":
    main(prog_name="sop-mcp")
"""


def pack_extension(name: str, plan: Plan, folder: Path, db: str | None) -> bytes:
    """The archive of a server for the plan, whose bundle is in `folder`."""
    trees = {f"server/{package}": Path(str(resources.files(package))) for package in _PACKAGES}
    if plan.origin is Origin.BUILTIN:
        bundle = f"server/sop_bundles/{folder.parent.name}/{folder.name}"
    else:
        bundle = f"sop/{folder.name}"  # the folder's name can be the SOP's, and finds its overlay
        trees[bundle] = folder
    options = [*plan_arguments(plan), *(["--db", db] if db else [])]
    check_literal([bundle, plan.run, *options], "Claude Desktop", BRACED_VARIABLE)
    written = {
        "manifest.json": json.dumps(_manifest(name, plan, bundle, options), indent=2) + "\n",
        "pyproject.toml": _project(),
        # The same Python draws the same tasks from a seed.
        ".python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n",
        _ENTRY_POINT: _MAIN,
    }
    for file in metadata.files("sop-mcp") or ():
        if file.name == "LICENSE":
            written["server/LICENSE"] = file.read_text(encoding="utf-8")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for inside, text in written.items():
            _add(archive, inside, text.encode("utf-8"))
        for prefix, tree in trees.items():
            for path in _files(tree):
                try:
                    _add(archive, f"{prefix}/{path.relative_to(tree).as_posix()}", path.read_bytes())
                except (OSError, UnicodeError) as error:
                    raise SopError(f"Cannot pack {path}: {error}. Move it out of the bundle.") from error
    return buffer.getvalue()


def _manifest(name: str, plan: Plan, bundle: str, options: list[str]) -> dict[str, Any]:
    here = "${__dirname}"
    serve = ["serve", f"{here}/{bundle}", "--run", "${user_config.run}", *options]
    # No compatibility.runtimes.python: the host would look for it on the system, although uv brings its own.
    return {
        "manifest_version": "0.4",
        "name": name,
        "version": __version__,
        "description": f"Gives Claude tasks of the procedure {plan.sop}, and records its work for grading.",
        "author": {"name": "sop-mcp"},
        "server": {
            "type": "uv",
            "entry_point": _ENTRY_POINT,
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", here, f"{here}/{_ENTRY_POINT}", *serve],
            },
        },
        "tools_generated": True,
        "prompts_generated": True,
        "user_config": {
            "run": {
                "type": "string",
                "title": "Run",
                "description": "The name to give `sop-mcp grade`. Change it to test again from the start.",
                "default": plan.run,
            }
        },
    }


def _project() -> str:
    dependencies = [each for each in metadata.requires("sop-mcp") or () if "extra ==" not in each]
    project = {
        "name": "sop-mcp-extension",
        "version": __version__,
        "requires-python": f"=={sys.version_info.major}.{sys.version_info.minor}.*",
        "dependencies": dependencies,
    }
    return tomlkit.dumps({"project": project, "tool": {"uv": {"package": False}}})


def _files(tree: Path) -> Iterator[Path]:
    """Without caches, extensions and hidden files, such as .env and .git."""
    for folder, subfolders, names in os.walk(tree, followlinks=True):
        here = Path(folder)
        above = {each.resolve() for each in (here, *here.parents)}  # a link to one of these has no end
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "." and name != "__pycache__" and (here / name).resolve() not in above
        )
        paths = (here / name for name in sorted(names) if name[0] != "." and not name.endswith(".mcpb"))
        yield from (path for path in paths if path.is_file())


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o100644 << 16
    archive.writestr(member, content, zipfile.ZIP_DEFLATED)
