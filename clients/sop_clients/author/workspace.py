"""A job's files. Each is replaced in one step, and what a stage replaces is moved to earlier/."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from sop_bundles.files.pictures import NAME
from sop_mcp._util.files import write_atomically
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError

FOLDER = "authoring"
DOCUMENT = "0-documents/{}.md"
WORKBOOK = "0-workbook.json"
OWN_RULES = "0-rules.csv"
_STATE = "job.json"
_LOCK = ".lock"
_MOST_BYTES = 8 * 2**20


class Progress(BaseModel):
    """What is known of one stage. All but `by` and `reviewed` are hashes."""

    by: str | None = None
    """The model that wrote it, if one is known."""
    written: str | None = None
    """The text as its writer gave it. Any other text in the file is an edit."""
    basis: str | None = None
    """What it was written from, or last kept against."""
    briefed: str | None = None
    """The basis of the brief that awaits an answer."""
    shown: str | None = None
    approved: str | None = None
    reviewed: bool = False


class Job(BaseModel):
    format: Literal[1, 2] = 2
    """Format 1 had other stages, and a reference program in place of rules."""
    rules_only: bool = False
    """Whether the bundle is the user's own."""
    title: str = ""
    context: str = ""
    cases: int = 8
    answered_by: str | None = None
    provenance: str | None = None
    source: str | None = None
    """The hash of the text taken from the author's document. None if the SOP is drafted."""
    documents: list[str] | None = None
    """The names of the other documents, whose text is in 0-documents/."""
    stages: dict[str, Progress] = {}
    bundle: dict[str, list[str]] = {}
    """By file of the bundle, the hashes of what we may have left in it."""


def text_hash(text: str | None) -> str | None:
    return None if text is None else content_hash(text)


def read_file(path: Path) -> str | None:
    """The text, whatever line ends an editor gave it; None if there is no file."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SopError(f"{path} is larger than the limit of {_MOST_BYTES // 2**20} MiB. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise SopError(f"{path} is not UTF-8 (at byte {error.start}). Save it as UTF-8.") from error


def write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.encode("utf-8") if isinstance(content, str) else content)


class Workspace:
    """A job's folder. `tell` gives its user a message."""

    def __init__(self, bundle: Path, tell: Callable[[str], None]) -> None:
        self.bundle, self.tell = bundle, tell
        self.folder = bundle / FOLDER
        state = self.read(_STATE)
        self.is_new = state is None
        try:
            self.job = Job() if state is None else Job.model_validate_json(state)
        except ValidationError as error:
            raise SopError(
                f"{self.folder / _STATE} is damaged, or comes from a newer version. Restore it; or delete it "
                "and start again with --sop or --title, which keeps the stages' files."
            ) from error

    def warn(self, text: object) -> None:
        self.tell(f"Warning: {text}")

    def save(self) -> None:
        self.write(_STATE, self.job.model_dump_json(indent=2, exclude_none=True) + "\n")

    def progress(self, stage: str) -> Progress:
        return self.job.stages.setdefault(stage, Progress())

    def read(self, name: str) -> str | None:
        return read_file(self.folder / name)

    def write(self, name: str, text: str) -> None:
        write_file(self.folder / name, text)

    def pictures(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if NAME.fullmatch(path.name)}

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def earlier(self, name: str) -> Path:
        """A free place for a version of this file."""
        folder = self.folder / "earlier"
        folder.mkdir(parents=True, exist_ok=True)
        return next(
            path for n in itertools.count(1) if not (path := folder / f"v{n}-{Path(name).name}").exists()
        )

    def set_aside(self, name: str, text: str) -> Path:
        """Keep a text in earlier/."""
        write_file(path := self.earlier(name), text)
        return path

    def shelve(self, name: str) -> Path | None:
        """Move a file to earlier/, if there is one."""
        path = self.folder / name
        return path.replace(self.earlier(name)) if path.exists() else None


@contextlib.contextmanager
def alone_in(bundle: Path) -> Iterator[None]:
    """Keep a second command out of the job. The lock ends with the process, however that ends."""
    (bundle / FOLDER).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(FileLock(bundle / FOLDER / _LOCK, timeout=0))
        except Timeout as error:
            raise SopError(f"Another `sop-mcp author` is at work in {bundle}. Let it finish.") from error
        except (OSError, NotImplementedError):
            pass  # some network file systems have no locks
        yield
