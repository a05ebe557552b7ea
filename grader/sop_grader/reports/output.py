"""Where the commands' data goes: stdout, or a file that is written whole or not at all."""

import io
import json
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from pydantic_core import to_jsonable_python
from rich.console import Console

from sop_grader.reports.markdown import markdown
from sop_grader.reports.tables import Summary
from sop_grader.reports.terminal import print_summary
from sop_mcp._util.files import write_atomically
from sop_mcp._util.terminal import printable
from sop_mcp.errors import SopError

_SUFFIXES = {f".{name}": name for name in ("json", "csv", "markdown", "html")}
_SUFFIXES |= {".md": "markdown", ".xml": "junit", ".htm": "html"}
_SQLITE = b"SQLite format 3\0"
_UNBROKEN_WIDTH = 160

output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write to FILE instead of stdout.",
)


def chosen_format(output_format: str, output: Path | None, *inputs: str | Path | None) -> str:
    """`--format`, or else the one that the name of `--output` implies. That must be none of the inputs."""
    for name in inputs:
        if output and name and output.resolve() == Path(name).resolve():
            raise SopError(f"--output would overwrite {name}, which is being read. Give it another file.")
    source = click.get_current_context().get_parameter_source("output_format")
    if output and source is ParameterSource.DEFAULT:
        return _SUFFIXES.get(output.suffix.lower(), output_format)
    return output_format


def json_text(value: Any) -> str:
    """JSON in ASCII, which is inert on any terminal."""
    return json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2) + "\n"


def show(printer: Callable[[Console], None], output: Path | None = None) -> None:
    """Print tables, in colour on a terminal."""
    if output is None and sys.stdout.isatty():
        printer(Console(highlight=False))
        return
    text = io.StringIO()
    printer(Console(file=text, width=_UNBROKEN_WIDTH, highlight=False, color_system=None))
    write([text.getvalue()], output)


def deliver(document: Summary | str, output_format: str, output: Path | None = None) -> None:
    """A summary goes as tables or as Markdown. Text is in its format already."""
    if isinstance(document, str):
        write([document], output)
    elif output_format == "markdown":
        write([markdown(document)], output)
    else:
        show(partial(print_summary, document), output)


def answer(data: Any, printer: Callable[[Console], None], form: str, output: Path | None = None) -> None:
    """Write the data if the format is JSON, and else print it."""
    if form == "json":
        write([json_text(data)], output)
    else:
        show(printer, output)


def tell(*messages: str) -> None:
    """Write to stderr, so that it is seen when the data goes to a file or a program."""
    for message in messages:
        click.echo(printable(message), err=True)


def write(parts: Iterable[str], output: Path | None = None) -> None:
    """Write UTF-8, whatever the locale."""
    encoded = (part.encode("utf-8", "backslashreplace") for part in parts)
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(encoded)
        sys.stdout.buffer.flush()
        return
    try:
        if output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
            with output.open("wb") as stream:
                stream.writelines(encoded)
        else:
            _replace(output.resolve(), encoded)
    except OSError as error:
        raise SopError(f"Cannot write {output}: {error.strerror}. Give --output another file.") from error


def _replace(path: Path, parts: Iterable[bytes]) -> None:
    if path.exists():
        with path.open("rb") as stream:
            if stream.read(len(_SQLITE)) == _SQLITE:
                raise SopError(f"{path} is a database and was left as it is. Give --output another file.")
    write_atomically(path, parts)
