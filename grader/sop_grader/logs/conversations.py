"""Reads a log's conversations, and joins those that come in parts.

Parts wait in a temporary database, so that memory does not grow with the log.
"""

import pickle
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from sop_grader.logs.entries import Conversation, Entry, Said, name_of
from sop_grader.logs.files import Losses, read_values
from sop_grader.logs.messages import gist
from sop_grader.logs.shapes import CONVERSATION, Part, Unread, find
from sop_grader.logs.spans import Span, read_trace
from sop_mcp.errors import SopError
from sop_mcp.records import Unlogged
from sop_mcp.rules.names import name_form

_TABLES = """
    CREATE TABLE held (stage, name, body); CREATE INDEX held_by_name ON held (stage, name);
    CREATE TABLE ends (name, place, part, conversation);
    CREATE INDEX ends_by_name ON ends (name, place); CREATE INDEX ends_by_part ON ends (part);
    CREATE TABLE ids (id PRIMARY KEY) WITHOUT ROWID;
"""
_LONGEST_ID = 180


class Reader:
    """Reads one log once. `columns` are the forms of the names that are kept of a span's attributes."""

    def __init__(self, columns: Collection[str], join_by: str | None) -> None:
        self.losses = Losses()
        self.shared_ids = 0
        self._columns, self._join_by = columns, join_by and name_form(join_by)
        self._begun = 0

    def read(self, path: Path) -> Iterator[Conversation]:
        """Each has an id that no other has."""
        with closing(sqlite3.connect("")) as self._db:
            try:
                self._db.executescript(_TABLES)
                yield from map(self._with_own_id, self._joined(self._conversations(path)))
            except sqlite3.OperationalError as error:
                raise SopError(f"Cannot use a temporary file: {error}. Make room, or set TMPDIR.") from error

    def _found(self, path: Path) -> Iterator[Part | Span]:
        in_folder = path.is_dir()
        for value, file, line, is_alone in read_values(path, self.losses):
            if isinstance(value, dict) and value.keys() >= {"type", "format", "run", "sop"}:
                raise SopError(f"{file} is an export, which holds its SOP. Leave out --sop.")
            for found in find(value, file):
                if not isinstance(found, Unread):
                    yield found
                elif in_folder and is_alone and not _has_records(value):
                    self.losses.other_files[file] = None
                else:
                    self.losses.add(f"{file}, line {line}{found.within}", found.why)

    def _conversations(self, path: Path) -> Iterator[Conversation]:
        for found in self._found(path):
            if isinstance(found, Span):
                self._hold("spans", found.trace, found)
            elif not self._hold_part(found):
                yield self._numbered(found.conversation)
        for spans in self._held("spans"):
            for part in read_trace(spans):
                part.columns = {n: v for n, v in part.columns.items() if name_form(n) in self._columns}
                self._hold("traced", part.id, part)
        for stage in ("parts", "traced"):
            for parts in self._held(stage):
                self.losses.open_ended |= self.losses.records > 0  # a lost record may be of any of them
                whole = _join(parts)
                if stage == "traced" and not (whole.ran or whole.entries):
                    whole.unlogged.add(Unlogged.CALLS)
                yield self._numbered(whole)

    def _numbered(self, conversation: Conversation) -> Conversation:
        if not conversation.id.strip():
            conversation.id = str(self._begun + self.losses.records)
        self._begun += 1
        return conversation

    def _hold_part(self, part: Part) -> bool:
        """False if it is a whole conversation."""
        query = "SELECT conversation, part FROM ends WHERE name = ? ORDER BY place, rowid"
        if earlier := part.follows and self._db.execute(query, [part.follows]).fetchone():
            self._db.execute("DELETE FROM ends WHERE part = ?", [earlier[1]])
        elif part.lacks_start:
            part.conversation.unlogged |= {Unlogged.CALLS, Unlogged.WORDS}
        if not (earlier or part.of or part.ends):
            return False
        number = self._db.total_changes
        name = self._shared(part.conversation) or part.of or (earlier[0] if earlier else number)
        ends = [(end, place, number, name) for place, end in enumerate(part.ends) if end]
        self._db.executemany("INSERT INTO ends VALUES (?, ?, ?, ?)", ends)
        self._hold("parts", name, part.conversation)
        return True

    def _hold(self, stage: str, name: str | int, held: object) -> None:
        self._db.execute("INSERT INTO held VALUES (?, ?, ?)", [stage, name, pickle.dumps(held)])

    def _held(self, stage: str) -> Iterator[list[Any]]:
        rows = self._db.execute("SELECT name, body FROM held WHERE stage = ? ORDER BY name, rowid", [stage])
        for _, group in groupby(rows, lambda row: row[0]):
            yield [pickle.loads(body) for _, body in group]

    def _shared(self, conversation: Conversation) -> str:
        """Its value in the column of `join_by`."""
        columns = conversation.columns if self._join_by else {}
        return name_of(columns, *(name for name in columns if name_form(name) == self._join_by)).strip()

    def _joined(self, conversations: Iterable[Conversation]) -> Iterator[Conversation]:
        for one in conversations:
            if shared := self._shared(one):
                self._hold("joined", shared, (shared, one))
            else:
                yield one
        for group in self._held("joined"):
            whole = _join([one for _, one in group])
            whole.id = group[0][0]
            yield whole

    def _with_own_id(self, conversation: Conversation) -> Conversation:
        name = conversation.id[:_LONGEST_ID]
        conversation.id = name = name if name.isprintable() else ascii(name)[1:_LONGEST_ID]
        while not self._db.execute("INSERT OR IGNORE INTO ids VALUES (?)", [conversation.id]).rowcount:
            self.shared_ids += 1
            conversation.id = f"{name}#{self.shared_ids + 1}"
        return conversation


def _has_records(value: Any) -> bool:
    """A file of settings or results has no list of objects, and so cannot be a log of another shape."""
    inner = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    return any(_has_records(one) or (inner is value and isinstance(one, dict)) for one in inner)


def _by_time(parts: list[Conversation]) -> list[Conversation]:
    """Without copies, as files overlap. Where all lines have one time, equal words may be two turns."""
    one_time, once = len({part.at for part in parts}) == 1, dict[object, Conversation]()
    for part in parts:
        may_recur = one_time and all(isinstance(one, Said) for one in part.entries)
        once[id(part) if part.ran or part.history or may_recur else repr(part)] = part
    return sorted(once.values(), key=lambda part: part.at)


def _join(parts: list[Conversation]) -> Conversation:
    if all(part.at for part in parts):
        parts = _by_time(parts)
    whole = Conversation(parts[0].id, [], at=parts[0].at)
    for part in parts:
        known, told = whole.entries, part.history + part.entries
        names = {name_of(one.columns, *CONVERSATION, "id", "trajectory_id") for one in (part, whole)}
        may_repeat = len(known) != len(part.history) and (part.history or len(names) == 1)
        if (may_repeat or not known) and (fuller := _filled(known, told)):
            whole.entries = fuller
        elif not (may_repeat and len(told) > 1 and _is_known(part, known)):
            known += part.entries[_is_asked_again(known, part.entries) :]
        whole.columns = part.columns | whole.columns
        whole.ran += part.ran
        whole.unlogged |= part.unlogged
    return whole


def _is_known(part: Conversation, known: list[Entry]) -> bool:
    """Whether what is known has the part's entries, after the same history."""
    start, end = len(part.history), len(part.history) + len(part.entries)
    return known[start:end] == part.entries and gist(known[:start]) == gist(part.history)


def _filled(known: list[Entry], told: list[Entry]) -> list[Entry] | None:
    """A later copy or a request's history, if it has all that is known and more. What is known has times."""
    if len(told) <= len(known):
        return None
    left = known[::-1]
    fuller = [left.pop() if left and gist([one]) == gist(left[-1:]) else one for one in told]
    return None if left else fuller


def _is_asked_again(known: list[Entry], entries: list[Entry]) -> bool:
    """A request that is tried again, or handed to another agent, repeats the user's words."""
    if not (entries and isinstance(entries[0], Said)):
        return False
    last = next((one for one in reversed(known) if isinstance(one, Said)), None)
    return last is not None and not last.by_agent and last.text == entries[0].text
