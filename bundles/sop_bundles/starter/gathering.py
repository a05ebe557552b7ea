"""Copies what a bundle can use of a folder, and notes why the rest is left out. The folder is only read."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS
from sop_bundles.declarations.section import FILE
from sop_bundles.declarations.tables import ONLY_IN
from sop_bundles.documents.texts import MAX_DOCUMENTS
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import describe
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.readers.reading import PICTURE_SUFFIXES, SUFFIXES, read_document
from sop_bundles.files.sheets.columns import Column, read_columns
from sop_bundles.files.sheets.json_records import as_table
from sop_bundles.files.sheets.table_file import TABLE_SUFFIXES, Table, column_form, read_table, sheet_names
from sop_bundles.files.text import as_text, parse_json, read_file
from sop_bundles.folder.places import FOLDER, same_name
from sop_bundles.loader import toolspecs
from sop_bundles.starter.json_lists import Record, record_lists
from sop_bundles.starter.words import SECRET, is_named, table_name, unused
from sop_bundles.tables.files import MAX_COLUMNS
from sop_mcp.errors import SopError

MAX_TABLES = 200
PICTURES = "pictures"
_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (*TABLE_SUFFIXES, ".tsv")
_RESERVED = ("task_id", "request", "args", "result", "blank", "filled", "anything", PICTURES)
"""Names that rules or the bundle have another use for."""
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\b(?:AKIA[A-Z0-9]{16}|(?:sk|xox[abp]|gh[pos])[-_][\w-]{30})", re.ASCII
)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FIELD = re.compile(r'"([\w .-]{1,80})"\s*:')
_OURS = "is part of a bundle, and agents must not see it."
_SAVE = "To get their values, save it in a spreadsheet program."
_NO_VALUE = "is a formula with no saved value"
_SECRET = "may hold a secret. If it does not, rename it."


@dataclass(frozen=True)
class Found:
    """A table, as the loader will read it."""

    source: PurePosixPath
    title: str
    """What the team calls it."""
    place: dict[str, str]
    """Its `file` and `sheet`."""
    columns: dict[str, Column]
    rows: int

    @property
    def is_export(self) -> bool:
        return self.source.suffix.lower() in _JSON


@dataclass
class Gathered:
    root: Path
    """The new bundle's folder."""
    documents: dict[str, str] = field(default_factory=dict)
    """Their texts, by path."""
    pictures: list[str] = field(default_factory=list)
    tables: dict[str, Found] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    _kept: dict[bytes, str | None] = field(default_factory=dict)
    _chats: dict[PurePosixPath, list[Record]] = field(default_factory=dict)
    """By export, the messages of a chat that has a folder for each channel and a file for each day."""

    def take_folder(self, folder: Path) -> None:
        """Pictures come first, as documents link to them, and exports last, as they may repeat a file."""
        paths = list(self._walk(folder))
        paths.sort(key=lambda one: (one.suffix.lower() not in PICTURE_SUFFIXES, one.suffix.lower() in _JSON))
        for path in paths:
            name = PurePosixPath(path.relative_to(folder).as_posix())
            try:
                self._take(name, read_file(path))
            except DocumentError as error:
                self.left_out.append(f"{name}: {error}")
        for export, messages in self._chats.items():
            self._add_records(export / "messages.json", "the chat's messages", ["messages"], messages)

    def _walk(self, folder: Path) -> Iterator[Path]:
        seen = 0
        for parent, folders, files in os.walk(folder, onerror=self._unreadable):
            if (seen := seen + len(files)) > MAX_DOCUMENTS:
                raise SopError(f"{folder} has over {MAX_DOCUMENTS:,} files. Give one procedure's folder.")
            inner = {name: Path(parent, name) for name in sorted([*folders, *files])}
            for name, path in list(inner.items()):
                if name.startswith((".", "~$", "__MACOSX")) or path.is_symlink():
                    cause = "is a link. Put a copy in its place." if path.is_symlink() else "is hidden."
                    self.left_out.append(f"{path.relative_to(folder)}: {cause}")
                    del inner[name]
            folders[:] = [name for name in inner if name in folders and not inner[name].samefile(self.root)]
            yield from (path for name, path in inner.items() if name in files)

    def _unreadable(self, error: OSError) -> None:
        self.left_out.append(f"{error.filename}: cannot be read: {error.strerror}.")

    def _take(self, name: PurePosixPath, data: bytes) -> str | None:
        """The name by which agents find it, or DocumentError."""
        suffix = name.suffix.lower()
        if suffix not in (*PICTURE_SUFFIXES, *SUFFIXES, *_TABLES, *_JSON):
            remedy = "Unpack it." if suffix == ".zip" else "Save it as .docx, .pdf, .txt, .xlsx or .csv."
            raise DocumentError(f"is of no kind that can be read. {remedy}")
        if not str(name).isprintable() or "\\" in str(name):
            raise DocumentError("has a name that cannot be typed. Rename it.")
        if any(is_named(part, SECRET) for part in (*name.parent.parts, name.stem)):
            raise DocumentError(_SECRET)
        if suffix not in PICTURE_SUFFIXES:
            _refuse_keys(data.decode("ascii", "replace"))
        if name.name in (FILE, toolspecs.FILE) or same_name(name.stem, EXPECTED_ACTIONS):
            raise DocumentError(_OURS)
        if suffix in (*_TABLES, *_JSON):
            (self._take_json if suffix in _JSON else self._take_sheets)(name, data)
            return name.name
        take = self._take_picture if suffix in PICTURE_SUFFIXES else self._take_document
        kept = self._kept[hashlib.sha256(data).digest()] = take(name, data)
        return kept

    def _write(self, name: PurePosixPath, data: bytes, taken: list[str]) -> Path:
        """Under a stem that is not `taken`, nor that of another file there."""
        (parent := self.root / name.parent).mkdir(parents=True, exist_ok=True)
        beside = [one.stem for one in parent.iterdir() if one.suffix.lower() == name.suffix.lower()]
        path = parent / (unused(name.stem, [*taken, *beside]) + name.suffix)
        with path.open("xb") as file:
            file.write(data)
        return path

    def _take_picture(self, name: PurePosixPath, data: bytes) -> str:
        try:
            describe(data)
        except ValueError as error:
            raise DocumentError(f"is {error}.") from None
        self.pictures.append(self._write(name, data, []).relative_to(self.root).as_posix())
        return self.pictures[-1]

    def _take_document(self, name: PurePosixPath, data: bytes) -> str:
        if len(self.documents) == MAX_DOCUMENTS:
            raise DocumentError(f"is past the limit of {MAX_DOCUMENTS:,} documents.")
        path = self._write(name, data, [PurePosixPath(one).stem for one in self.documents])
        try:
            if not (text := read_document(path, self.root).text).strip():
                raise DocumentError("has no text.")
            _refuse_keys(text)
        except DocumentError:
            path.unlink()
            raise
        self.documents[path.relative_to(self.root).as_posix()] = text
        return path.stem

    def _take_sheets(self, name: PurePosixPath, data: bytes) -> None:
        suffix = name.suffix.lower().replace(".tsv", ".csv")
        path = self._write(PurePosixPath(FOLDER, name.stem + suffix), data, [])
        sheets = list(read_sheets(path))
        try:
            _refuse_secrets([table for table, _ in sheets if table])
        except DocumentError:
            path.unlink()
            raise
        for table, faults in sheets:
            fault = next((one for one in faults if _NO_VALUE not in one), None)
            if fault or table is None:
                self.left_out.append(str(name) + (fault or faults[0]).removeprefix(path.name))
                continue
            sheet = (table.sheet or "") if len(sheets) > 1 else ""
            title = f"the sheet {sheet} of {name.name}" if sheet else name.name
            wanted = [f"{name.stem[:20]} {sheet}"] if sheet else [name.stem]
            wanted = wanted if re.search("[0-9]|^$", sheet) else [sheet, *wanted]  # as Sheet1 says too little
            if faults:  # the loader refuses such a sheet, so its cells are copied out
                self.left_out.append(f"{name}: formulas with no saved value are blank in {title}. {_SAVE}")
                records = [dict(zip(table.header, row, strict=True)) for row in table.rows]
                self._add_records(name, title, wanted, records)
            else:
                self._add(name, title, wanted, table, {"file": path.name, "sheet": sheet})
        if all(table.place["file"] != path.name for table in self.tables.values()):
            path.unlink()

    def _add(
        self, source: PurePosixPath, title: str, wanted: list[str], table: Table, place: dict[str, str]
    ) -> str | None:
        """The table's name; None if it is left out."""
        forms = set(map(column_form, table.header))
        if same_name(wanted[0], EXPECTED_ACTIONS) or forms >= {"says", "then"} or ONLY_IN in forms:
            self.left_out.append(f"{source}: {_OURS}")
        elif len(forms) >= MAX_COLUMNS or len(self.tables) == MAX_TABLES:
            self.left_out.append(f"{source}: {title} is past {MAX_COLUMNS} columns or {MAX_TABLES} tables.")
        else:
            name = table_name(wanted, [*self.tables, *_RESERVED])
            columns = read_columns(table, {}, None, Problems(self.root))
            self.tables[name] = Found(source, title, place, columns, len(table.rows))
            return name
        return None

    def _take_json(self, name: PurePosixPath, data: bytes) -> None:
        text, problems = as_text(data, None), Problems(self.root)
        _refuse_keys(text)
        if name.suffix.lower() != ".json" and not text.lstrip().startswith("["):
            text = "[" + ",\n".join(filter(str.strip, text.split("\n"))) + "]"
        value = parse_json(text, str(name), problems)
        lists = list(record_lists(value, name.stem, lambda file, held: self._attach(name, file, held)))
        self.left_out += problems.messages[:1]
        if not lists and not problems:
            raise DocumentError("holds no list of records.")
        for key in sorted(key for key in set(_FIELD.findall(text)) if is_named(key, SECRET)):
            self.left_out.append(f"{name}: the field {quote(key)} {_SECRET}")
        for listed, records in lists:
            if listed == name.stem and _DAY.fullmatch(listed) and all("ts" in one for one in records):
                posted = ({"channel": name.parent.name} | one for one in records)
                self._chats.setdefault(name.parent.parent, []).extend(posted)
                continue
            title = name.name if listed == name.stem else f"the {listed} of {name.name}"
            self._add_records(name, title, [listed, f"{name.stem} {listed}"], records)

    def _add_records(self, source: PurePosixPath, title: str, wanted: list[str], rows: list[Record]) -> None:
        problems = Problems(self.root)
        table = as_table(str(source), rows, problems)
        self.left_out += problems.messages
        if table and (name := self._add(source, title, wanted, table, {})):
            lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
            path = self._write(PurePosixPath(FOLDER, f"{name}.json"), f"[\n{lines}\n]\n".encode(), [])
            self.tables[name].place["file"] = path.name

    def _attach(self, source: PurePosixPath, file: str, data: bytes) -> str | None:
        if (digest := hashlib.sha256(data).digest()) not in self._kept:
            name = re.sub(r"[^\w .,()-]", "_", file)[-100:].lstrip(". ")
            try:
                self._kept[digest] = self._take(PurePosixPath("attachments", name), data)
            except DocumentError as error:
                self._kept[digest] = None
                self.left_out.append(f"{source}, attachment {name}: {error}")
        return self._kept[digest]


def _refuse_keys(text: str) -> None:
    """It is asked of a file's bytes and of what is read from them, as a file may be compressed or UTF-16."""
    if _KEY.search(text):
        raise DocumentError("holds what looks like a secret key. Take that out.")


def _refuse_secrets(tables: list[Table]) -> None:
    for table in tables:
        if secret := next((column for column in table.header if is_named(column, SECRET)), None):
            raise DocumentError(f"the column {quote(secret)} {_SECRET}")
        _refuse_keys(" ".join(chain(table.header, *table.rows)))


def read_sheets(path: Path) -> Iterator[tuple[Table | None, list[str]]]:
    """Each sheet of a workbook, or a CSV file, with its faults."""
    names: list[str | None] = [*sheet_names(path)]
    for name in names or [None]:  # with none, it is a CSV file or reading it tells why
        problems = Problems(path.parent)
        yield read_table(path, (), None, problems, sheet=name, what="record"), problems.messages
