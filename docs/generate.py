"""Writes the pages of the manual that come from the code: `make docs`."""

from collections.abc import Iterator
from pathlib import Path

import click

from sop_mcp.cli import main
from sop_mcp.cli.options import plan_options

COMMANDS = Path(__file__).parent / "reference" / "commands.md"

_OPENING = """\
# Commands

`sop-mcp COMMAND --help` prints the same. This page is generated from the code by `make docs`.

| Exit status | Meaning |
|---|---|
| 0 | Fine |
| 1 | A gate failed, or `check` found an error. Nothing else exits with 1. |
| 2 | Bad usage or input, or a store that cannot be used. One message says what to do. |
| 3 | A gate is inconclusive, or `run` lost every episode. |
| 70 | sop-mcp met a fault of its own. |
| 130, 141, 143 | Ctrl-C, a closed pipe, or SIGTERM. `serve --http` stops cleanly on a signal, with 0. |
"""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _option_table(options: list[click.Parameter], context: click.Context) -> Iterator[str]:
    flags = [option for option in options if isinstance(option, click.Option)]
    records = [record for option in flags if (record := option.get_help_record(context))]
    if records:
        yield "| Option | Meaning |\n|---|---|"
        yield from (f"| `{_cell(flags)}` | {_cell(meaning)} |" for flags, meaning in records)
        yield ""


def _lines() -> Iterator[str]:
    root = click.Context(main, info_name="sop-mcp")
    plan = click.command()(plan_options(lambda: None)).params
    shared = {option.name for option in plan}
    yield _OPENING
    for name in main.list_commands(root):
        command = main.get_command(root, name)
        assert command is not None
        context = click.Context(command, root, name, terminal_width=110)
        text = click.HelpFormatter(width=110)
        command.format_usage(context, text)
        command.format_help_text(context, text)
        yield f"## {name}\n\n```text\n{text.getvalue().strip()}\n```\n"
        planned = shared <= {option.name for option in command.params}
        own = [option for option in command.params if not (planned and option.name in shared)]
        yield from _option_table(own, context)
        if planned:
            yield "It also takes the [plan options](#plan-options).\n"
    yield "## Plan options\n\nThey name a run, and choose its tasks and their form.\n"
    yield from _option_table(plan, root)


def commands_page() -> str:
    return "\n".join(_lines())


if __name__ == "__main__":
    COMMANDS.write_text(commands_page(), encoding="utf-8")
