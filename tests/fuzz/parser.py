"""What the fuzzer knows of one parser."""

import ast
import fnmatch
import json
import re
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import ROOT


@dataclass(frozen=True)
class Parser:
    """An input is a set of files: a dict of their bytes by name."""

    read: Callable
    """Given an input and an empty folder, says whether it was accepted. Whatever it raises is a fault."""
    samples: Callable
    """Gives sound inputs. A file may be text or a JSON value."""
    sources: str
    """Patterns of the parser's source files, whose words go into the inputs."""
    varied: str = "*"
    """Patterns of the files that are changed."""
    setup: Callable | None = None
    """A context for all inputs, made in a folder. `read` gets what it gives, in place of a folder."""

    @contextmanager
    def reading(self):
        """Gives the function that tries one input."""
        if self.setup:
            with TemporaryDirectory() as folder, self.setup(Path(folder)) as running:
                yield lambda files: self.read(files, running)
        else:
            yield self._read_in_a_folder

    def _read_in_a_folder(self, files):
        with TemporaryDirectory() as folder:
            return self.read(files, Path(folder))

    @cached_property
    def inputs(self):
        return list(map(as_files, self.samples()))

    @cached_property
    def words(self):
        paths = [path for pattern in self.sources.split() for path in ROOT.glob(pattern)]
        nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
        texts = [node.value for node in nodes if isinstance(getattr(node, "value", None), str)]
        texts += [
            ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)
        ]  # models' keys
        short = (text for text in texts if len(text) < 60 and text.count(" ") < 2)
        return sorted({word for text in short for word in (text, *re.findall(r"[\w-]+", text))})

    def varied_names(self, files):
        return [name for name in files if any(fnmatch.fnmatch(name, one) for one in self.varied.split())]


def as_files(sample):
    return {name: _bytes(content) for name, content in sample.items()}


def _bytes(content):
    text = json.dumps(content) if isinstance(content, dict | list) else content
    return text.encode() if isinstance(text, str) else text


def text_of(data):
    return data.decode("utf-8", "replace")


def json_of(data):
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
