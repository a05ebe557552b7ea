"""What the shifts' reference programs share. It knows only what the tools return."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from sop_bundles import CallTool
from sop_bundles.shifts.common.picture_reading import read_text

Row = dict[str, Any]
BATCH = 200
_YES = re.compile("I approve|my go-ahead|am content with|No objection|now agree")
_NO = re.compile("cannot agree|am against|do not approve|is no\\.")


def grouped(rows: Iterable[Row], column: str) -> defaultdict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


class Client:
    """A shift's systems on one day: the handbook, the mail, and writes that are sent in batches."""

    def __init__(self, call: CallTool, today: str, documents: Sequence[str]) -> None:
        self._call, self._today = call, today
        self.text = "\n".join(self._document(name) for name in documents)
        self._roles = {row["role"]: row["email"] for row in self.rows("list_staff")}
        self._sent = {(row["to"], row["about"]) for row in self.rows("list_sent")}
        self._mail = defaultdict(list)
        for message in sorted(self.rows("list_inbox"), key=lambda message: message["sent_at"]):
            for number in re.findall(r"[A-Z]+-\d+", message["subject"]):
                self._mail[number, message["sender"]].append(message["body"])
        self._writes: defaultdict[str, list[Row]] = defaultdict(list)
        self._terms: dict[str, str] = {}

    def _document(self, name: str) -> str:
        first = self._call("read_document", name=name)
        rest = [self._call("read_document", name=name, page=page + 1) for page in range(1, first["pages"])]
        return "\n".join(page["text"] for page in (first, *rest))

    def rows(self, tool: str) -> list[Row]:
        """Every row of a list."""
        reply = self._call(tool)
        rows: list[Row] = reply["rows"]
        while reply["next_page"]:
            reply = self._call(tool, page=reply["next_page"])
            rows += reply["rows"]
        return rows

    def by_key(self, tool: str, key: str) -> dict[str, Row]:
        return {row[key]: row for row in self.rows(tool)}

    def term(self, name: str) -> str:
        """A term's value today: as printed, unless a notice in force has changed it."""
        if name not in self._terms:
            withdrawn = re.findall(r"notice of (\S+) is withdrawn", self.text)
            change = rf"Notice of (\S+)\.\*\* \D+([\d-]+),? the {name} (?:is|becomes|will be) (.+?)\.\s"
            values = [("", re.findall(rf"\*\*{name}\*\* (?:is|\|) (.+?)(?:\.\s| \|)", self.text, re.I)[0])]
            for issued, effective, value in re.findall(change, self.text):
                if issued not in withdrawn and effective <= self._today:
                    values.append((effective, value))
            self._terms[name] = max(values)[1]
        return self._terms[name]

    def number(self, name: str) -> Decimal:
        return Decimal(re.findall(r"\d+", self.term(name))[0])

    def holder(self, name: str) -> str:
        """The address of whoever has the role that a term names."""
        email: str = self._roles[self.term(name).removeprefix("the ")]
        return email

    def picture(self, name: str) -> bytes:
        data: bytes = self._call.picture(name)  # type: ignore[attr-defined]
        return data

    def figure(self) -> dict[str, int]:
        """The values in the handbook's bar chart, by name."""
        lettering = read_text(self.picture(re.findall(r"picture-\w+\.png", self.text)[0]))
        return {
            name.lower(): int(value)
            for name, value in re.findall(r"^(\D+) (\d+)$", lettering.split("\n", 1)[1], re.M)
        }

    def last_said(self, number: str, sender: str, pattern: str) -> Any:
        """What the pattern finds in the sender's latest message about a record that it fits; else None."""
        found = [match for body in self._mail[number, sender] for match in re.findall(pattern, body)]
        return found[-1] if found else None

    def consents(self, number: str, sender: str) -> bool:
        return bool(_YES.match(self.last_said(number, sender, f"{_YES.pattern}|{_NO.pattern}") or ""))

    def write(self, tool: str, /, **row: Any) -> None:
        self._writes[tool].append(row)

    def send(self, to: str, about: str, body: str) -> None:
        if (to, about) not in self._sent:
            self.write("send_messages", to=to, about=about, body=body)

    def finish(self) -> dict[str, Any]:
        """Make the writes, and give the decision, which has no fields."""
        for tool, rows in self._writes.items():
            for start in range(0, len(rows), BATCH):
                self._call(tool, rows=rows[start : start + BATCH])
        return {}
