"""Works out how a column writes its values. A spelling with two readings is settled by the other cells."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from sop_bundles.files.sheets.cells import NumberCell
from sop_mcp.notation import SEVERAL_UNITS, Notation, day_of
from sop_mcp.spellings import YES_OR_NO, Amount, conventions, date_readings, fold_unit, read_amount, read_time
from sop_mcp.values import spells_blank

ValueKind = Literal["number", "date", "time", "boolean"]

_SAMPLE = 200
_POINT_UNITS = ("$", "£", "¥", "₹")
_SHORTENED = re.compile(r"[1-9]([.,][0-9]{1,14})?E\+[12][0-9]")
_CLAUSE = re.compile(r"[1-9][0-9]{0,3}\.[1-3]?[0-9]")
_FOOTNOTE = re.compile(r"\([0-9]{1,2}\)")
_READERS: Mapping[ValueKind, Callable[[str], object]] = {
    "number": read_amount,
    "date": lambda text: date_readings(day_of(text)),
    "time": read_time,
    "boolean": lambda text: text.casefold() in YES_OR_NO,
}


class Doubt(NamedTuple):
    """A cell that has two readings, which nothing settles."""

    text: str
    cause: str


@dataclass
class Evidence:
    """What a file tells of its spellings, besides a column's own cells."""

    delimiter: str | None
    decimal: str | None
    marks: set[str] = field(default_factory=set)
    orders: set[str] = field(default_factory=set)


class Cells:
    """The distinct, filled cells of a column."""

    def __init__(self, texts: Sequence[str], kind: ValueKind | None, *, in_workbook: bool) -> None:
        """`kind` is the declared one, if any."""
        self.texts, self._in_workbook = texts, in_workbook
        self.filled = [text for text in texts if not spells_blank(text)]
        self.kind = kind or self._usual_kind()

    def _usual_kind(self) -> ValueKind | None:
        sample = self.filled[:_SAMPLE]
        for kind, reader in _READERS.items():
            strays = [text for text in sample if not reader(text)]
            worded = not any(map(str.isdigit, "".join(strays)))  # such as TBD, which is no code
            if len(strays) < len(sample) and (len(strays) * 2 < len(sample) or (worded and len(strays) == 1)):
                return None if kind == "number" and self.are_codes else kind
        return None

    @cached_property
    def amounts(self) -> dict[str, Amount]:
        found = {}
        for text in self.texts:
            if isinstance(text, NumberCell):
                written = read_amount(text)
                found[str(text)] = Amount(dict.fromkeys(".,", text.number), written.unit if written else "")
            elif amount := read_amount(text):
                found[text] = amount
        return found

    @cached_property
    def units(self) -> list[str]:
        """One spelling of each."""
        written = dict.fromkeys(amount.unit for amount in self.amounts.values() if amount.unit)
        return list({fold_unit(unit): unit for unit in reversed(written)}.values())

    @cached_property
    def are_codes(self) -> bool:
        """Whether cells that spell numbers are ids, addresses or clauses, whose digits and dots all count."""
        typed = [text for text in self.filled if not isinstance(text, NumberCell)]
        if self.units or not typed:
            return False
        strays = [text for text in typed if text not in self.amounts and any(map(str.isdigit, text))]
        return (
            any(text.isdigit() or _SHORTENED.fullmatch(text) for text in strays)
            or bool(strays and all(text.isdigit() or _CLAUSE.fullmatch(text) for text in self.amounts))
            or any(map(_SHORTENED.fullmatch, typed))
            or all(text.count(".") > 1 and "," not in text for text in typed)
            or all(map(_FOOTNOTE.fullmatch, self.filled))
            or _are_clauses(self.filled)
            or (self._in_workbook and _keep_their_zeros(typed, self.filled))
        )

    @cached_property
    def marks(self) -> set[str]:
        return conventions(amount.readings for amount in self.amounts.values())

    @cached_property
    def _dates(self) -> dict[str, Mapping[str, object]]:
        return {text: readings for text in self.filled if (readings := date_readings(day_of(text)))}

    def testify(self, evidence: Evidence) -> None:
        """Add what this column settles."""
        if self.kind == "number" and len(self.marks) == 1 and self.amounts.keys() >= set(self.filled):
            evidence.marks |= self.marks
        if self.kind == "date" and len(orders := conventions(self._dates.values())) == 1:
            evidence.orders |= orders

    def notation(self, evidence: Evidence) -> tuple[Notation | None, Doubt | None]:
        if self.kind == "number":
            return self._of_amounts(evidence)
        if self.kind == "date":
            return self._of_dates(evidence)
        return self.kind and Notation(kind=self.kind), None

    def numbers(self, mark: str) -> dict[str, Decimal]:
        return {
            text: one.readings.get(mark, max(one.readings.values())) for text, one in self.amounts.items()
        }

    def _of_amounts(self, evidence: Evidence) -> tuple[Notation, Doubt | None]:
        unit = SEVERAL_UNITS if len(self.units) > 1 else "".join(self.units)
        twofold = _first_twofold({text: amount.readings for text, amount in self.amounts.items()})
        mark = self._mark(evidence, twofold or "")
        doubt = None
        if twofold and not mark:
            remedy = 'Set "decimal" to "," or "." in metadata.json'
            doubt = Doubt(twofold, f"which could be a fraction or thousands. {remedy}")
        bare = (text for text, one in self.amounts.items() if not one.unit and max(one.readings.values()))
        if fold_unit(unit) == "%" and (text := next(bare, None)):
            doubt = Doubt(text, "which beside percentages could be one or a fraction. Give each cell its %")
        return Notation(kind="number", unit=unit, mark=mark or "."), doubt

    def _mark(self, evidence: Evidence, twofold: str) -> str | None:
        held = any(isinstance(text, NumberCell) for text in self.texts)
        if held and self.units:  # number formats are shown with a point
            return "." if not twofold or ("," in twofold and evidence.decimal != ",") else None
        if len(self.marks) == 1:
            return next(iter(self.marks))
        if evidence.decimal or not self.marks:
            return evidence.decimal
        if any(fold_unit(unit) in _POINT_UNITS for unit in self.units):
            return "."
        if evidence.delimiter == ",":
            european = twofold.endswith(("€", "EUR")) or "," in evidence.marks
            return "." if "." in evidence.marks or not european else None
        if len(evidence.marks) == 1:
            return next(iter(evidence.marks))
        return "." if evidence.delimiter is None and (held or "," in twofold) else None

    def _of_dates(self, evidence: Evidence) -> tuple[Notation, Doubt | None]:
        orders = conventions(self._dates.values())
        if len(orders) > 1 and len(evidence.orders) == 1:
            orders = orders & evidence.orders or orders
        left = {
            text: {order: day for order, day in readings.items() if order in orders} or readings
            for text, readings in self._dates.items()
        }
        cause = "and no cell shows whether the day or the month is first. Write dates as YYYY-MM-DD"
        if twofold := _first_twofold(left):
            return Notation(kind="date"), Doubt(twofold, cause)
        return Notation(kind="date", order=min(orders) if len(orders) == 1 else ""), None


def _first_twofold(cells: Mapping[str, Mapping[str, object]]) -> str | None:
    return next((text for text, readings in cells.items() if len(set(readings.values())) > 1), None)


def _are_clauses(texts: Sequence[str]) -> bool:
    """Whether they count on, as 4.9 and 4.10 do. Amounts with such a zero would all have two places."""
    if not all(_CLAUSE.fullmatch(text) or (text.isdigit() and len(text) < 3) for text in texts):
        return False
    parts = [text.split(".") for text in texts if "." in text]
    short = {whole for whole, part in parts if len(part) == 1}
    return any(whole in short and len(part) == 2 and part[1] == "0" for whole, part in parts) or (
        bool(short) and any(part == "10" for _, part in parts)
    )


def _keep_their_zeros(typed: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether one such as 5.20 was typed as text for the sake of its zero, beside others such as 4.1."""
    places = {len(text.partition(".")[2]) for text in texts if "." in text}
    return len(places) > 1 and any(re.fullmatch(r"[0-9]+\.[0-9]*[1-9]0+", text) for text in typed)
