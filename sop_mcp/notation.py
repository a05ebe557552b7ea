"""How a column writes its values, so that cells that are served as they are shown are compared by value."""

import datetime
import re
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, ConfigDict

from sop_mcp._util.patterns import deferred
from sop_mcp.spellings import TIME, YES_OR_NO, date_readings, fold_unit, read_amount, read_time
from sop_mcp.values import exact, fold_cell, read_number, spells_blank

SEVERAL_UNITS = "several"

_ZONE = r"Z|UTC|GMT|(?:\+|(?<! .:..)(?<! ..:..)-)[01][0-9]:?[0-5][0-9]|\+[01][0-9]"
"""What ends the slot `2026-06-12 09:00-10:00` is no zone."""
_MOMENT = deferred(
    rf"(?P<day>.{{6,40}}?)(?:T|,? (?:at )?)(?P<time>{TIME})(?P<fraction>(?<=:..:..)\.[0-9]{{1,9}})?"
    rf" ?(?P<zone>{_ZONE})?",
    re.IGNORECASE,
)
_BITS = {"1": True, "0": False}


def day_of(text: str) -> str:
    """A cell without any time that follows its date."""
    moment = _MOMENT.fullmatch(text)
    return moment["day"] if moment else text


def zone_of(text: str) -> datetime.tzinfo | None:
    """That of a cell's time, unless it is UTC."""
    moment = _MOMENT.fullmatch(text)
    if not moment or not re.search("[1-9]", moment["zone"] or ""):
        return None
    return datetime.time.fromisoformat(f"00:00{moment['zone']}").tzinfo


def digits_of(number: Decimal) -> str:
    return f"{(number + 0).normalize():f}"


class Notation(BaseModel):
    """Each reader gives None for a cell that is no value of its kind."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["number", "date", "time", "boolean", "any"]
    """`any` is for a column that has no cell to tell by."""
    unit: str = ""
    """The one that its amounts have, which a bare number has too; or SEVERAL_UNITS."""
    mark: str = "."
    """The decimal mark of a cell that has two readings."""
    order: str = ""
    """The order of a date that has two readings, such as `dmy`."""

    def amount(self, cell: object) -> tuple[Decimal, str] | None:
        """The number and its folded unit. Bare digits with a point are read as agents send them."""
        if self.kind not in ("number", "any") or isinstance(cell, bool):
            return None
        if isinstance(cell, int | float):
            return exact(cell), ""
        if (amount := read_amount(text := str(cell).strip())) is None:
            return None
        mark = self.mark if read_number(text) is None else "."
        return amount.readings.get(mark, max(amount.readings.values())), fold_unit(amount.unit)

    def moment(self, text: str) -> str | None:
        """A date as ISO 8601, with its time unless that is midnight, and in UTC if it has a zone."""
        timed = _MOMENT.fullmatch(text)
        readings = date_readings(timed["day"] if timed else text)
        days = {readings[self.order]} if self.order in readings else set(readings.values())
        if len(days) != 1:
            return None
        if not timed:
            return days.pop().isoformat()
        try:
            moment = datetime.datetime.fromisoformat(f"{days.pop()} {read_time(timed['time'])}")
            moment = moment.replace(tzinfo=zone_of(text) or datetime.UTC)
            moment += datetime.timedelta(seconds=float(timed["fraction"] or 0))
            return f"{moment.astimezone(datetime.UTC).replace(tzinfo=None)}".removesuffix(" 00:00:00")
        except (ValueError, OverflowError):
            return None

    def truth(self, text: str) -> bool | None:
        return YES_OR_NO.get(text.casefold(), _BITS.get(text) if self.kind == "boolean" else None)

    def value(self, cell: object) -> str | None:
        """One spelling for all those of a value. An amount keeps any unit that it is written with."""
        if amount := self.amount(cell):
            return f"{digits_of(amount[0])} {amount[1]}".rstrip()
        text = str(cell).strip()
        if self.kind in ("date", "any") and (moment := self.moment(text)):
            return moment
        if self.kind in ("time", "any") and (time := read_time(text)):
            return time
        if self.kind in ("boolean", "any") and (truth := self.truth(text)) is not None:
            return str(truth).lower()
        return None

    def form(self, cell: object) -> str | None:
        """A key that equal cells share. It is None for a blank, and for a word such as N/A among values."""
        if cell is None or (self.kind != "any" and spells_blank(str(cell))):
            return None
        if (amount := self.amount(cell)) and (not self.unit or amount[1] == fold_unit(self.unit)):
            return digits_of(amount[0])
        return self.value(cell) or fold_cell(str(cell))

    def equal(self, one: object, other: object) -> bool:
        """84.5 equals both $84.50 and €84.50, which do not equal each other."""
        units = {amount[1] for amount in map(self.amount, (one, other)) if amount} - {""}
        return len(units) < 2 and self.form(one) == self.form(other)


ANY = Notation(kind="any")
