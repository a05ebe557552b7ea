"""Writes the pages of the manual that come from the code: `make docs`."""

from pathlib import Path

from sop_mcp.cli import _COMMANDS

COMMANDS = Path(__file__).parent / "reference" / "commands.md"

_PAGE = """\
# Commands

`sop-mcp COMMAND --help` gives a command's arguments and options, with their defaults and limits. This page is
generated from the code by `make docs`.

| Command | What it does |
|---|---|
{rows}

## Exit statuses

| Status | Meaning |
|---|---|
| 0 | The command did its work. |
| 1 | A gate failed, or `check` found an error. Nothing else exits with 1. |
| 2 | The usage or input is bad, or the store cannot be used. One message says what to do. |
| 3 | A gate is inconclusive, or `run` lost every episode. |
| 70 | sop-mcp met a fault of its own. |
| 130, 141, 143 | Ctrl-C, a closed pipe or SIGTERM ended it. On a signal, `serve --http` exits with 0. |
"""


def commands_page() -> str:
    rows = (f"| `{name}` | {summary} |" for name, (_, summary) in _COMMANDS.items())
    return _PAGE.format(rows="\n".join(rows))


if __name__ == "__main__":
    COMMANDS.write_text(commands_page(), encoding="utf-8")
