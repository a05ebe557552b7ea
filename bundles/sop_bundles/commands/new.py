"""`sop-mcp new`: writes a small working bundle to edit."""

import os
import shlex
import subprocess
from pathlib import Path

import click

from sop_mcp._util.terminal import printable
from sop_mcp.errors import SopError

_TEMPLATES = Path(__file__).resolve().parent.parent / "templates"
_PURPOSES = {
    "sop.md": "the procedure that the agent reads",
    "data.csv": "one task a row",
    "rules.csv": "each clause of the procedure, which gives the right answers",
    "metadata.json": "what the agent is given, and what it decides",
    "tables/orders.csv": "records that the tasks share",
    "tables/customers.csv": "another table",
    "tables/refunds.csv": "a table that the agent adds to",
    "expected_actions.csv": "what the agent is to do in each task",
    "toolspecs.json": "the tools, as the agent sees them",
    "tools.py": "a function for each tool",
    "cases.py": "makes the tasks, with their right answers",
    "reference.py": "a program that follows the procedure",
}


def new_bundle(folder: Path, *, python: bool = False, tables: bool = False) -> list[Path]:
    """Write an example bundle into a new or empty folder, and return its files."""
    template = _TEMPLATES / ("python" if python else "tables" if tables else "lookups")
    files = [folder / name for name in _PURPOSES if (template / name).is_file()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise SopError(f"{folder} is not empty, so nothing was written. Give a new or empty folder.")
        for path in files:
            path.parent.mkdir(exist_ok=True)
            with path.open("xb") as file:
                file.write((template / path.relative_to(folder)).read_bytes())
    except OSError as error:
        raise SopError(
            f"Cannot write a bundle in {folder}: {error.strerror}. Give another folder."
        ) from error
    return files


@click.command("new")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--python", is_flag=True, help="Write tools, a task generator and a reference program in Python."
)
@click.option("--tables", is_flag=True, help="Write tables that the agent changes, and the expected actions.")
def command(folder: Path, python: bool, tables: bool) -> None:
    """Write a small working bundle into DIR, to edit into your own SOP.

    By default it needs no code: a text, its rules, a spreadsheet of cases and declared look-ups.
    """
    if python and tables:
        raise click.UsageError("Give --python or --tables, not both.")
    files = new_bundle(folder, python=python, tables=tables)
    names = [file.relative_to(folder).as_posix() for file in files]
    width = max(15, *map(len, names))
    path = str(folder) if folder.is_absolute() else f".{os.sep}{folder}"
    argument = subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)
    lines = [
        f"Wrote an example bundle in {folder}:",
        *(f"  {name:<{width}} {_PURPOSES[name]}" for name in names),
        "",
        "Try it, then make it yours:",
        f"  sop-mcp check {argument}",
        f"  sop-mcp run {argument} --agent reference",
    ]
    click.echo(printable("\n".join(lines)))
