"""A handbook whose terms and amendments follow a seed. Its text and the answers both come from here."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import permutations
from pathlib import Path
from string import Template

_FIRST_NOTICE, _FIRST_SHIFT = date(2026, 10, 5), date(2027, 3, 1)
_SHIFT_DAYS = 180
_CHANGES = (
    "With effect from {effective}, the {term} is {value}.",
    "From {effective} the {term} becomes {value}.",
    "On and after {effective}, the {term} will be {value}.",
)
_WITHDRAWALS = (
    "The notice of {issued} is withdrawn. It went out before the managers concerned had agreed it.",
    "The notice of {issued} is withdrawn, following comments from the staff who would have had to work it.",
    "After a second look at the figures behind it, the notice of {issued} is withdrawn.",
)


@dataclass(frozen=True)
class Term:
    """Something that the handbook sets. A template has it as $name, with `_` for each space or hyphen."""

    name: str
    values: Sequence[str]
    reason: str = ""
    """What a notice that changes it says of the cause. A term without one is never changed."""


@dataclass(frozen=True)
class _Change:
    effective: date
    term: str
    value: str


def orders_of(*checks: str) -> list[str]:
    """Every order of some checks, as the values of a term."""
    return [", then ".join(order) for order in permutations(checks)]


def weekdays(first: date, days: int) -> list[date]:
    return [day for day in (first + timedelta(offset) for offset in range(days)) if day.weekday() < 5]


class Handbook:
    """The documents in `folder`, under one seed."""

    def __init__(self, folder: Path, seed: int, terms: Sequence[Term], other_notices: Sequence[str]) -> None:
        self._folder = folder
        self.rng = rng = random.Random(f"{folder.parent.name}/handbook/{seed}")
        self._printed = {term.name: rng.choice(term.values) for term in terms}
        self._changes: list[_Change] = []
        self._notices: dict[date, str] = {}
        free = weekdays(_FIRST_NOTICE, 100)
        late = weekdays(_FIRST_NOTICE + timedelta(100), 40)
        starts = weekdays(_FIRST_SHIFT - timedelta(40), _SHIFT_DAYS + 80)
        for days in (free, late, starts):
            rng.shuffle(days)
        for term in (term for term in terms if term.reason):
            others = [value for value in term.values if value != self._printed[term.name]]
            for value in rng.sample(others, min(len(others), rng.choice((0, 1, 1, 2)))):
                issued, change = free.pop(), _Change(starts.pop(), term.name, value)
                self._notices[issued] = f"{rng.choice(_CHANGES).format(**vars(change))} {term.reason}"
                if rng.random() < 0.3:
                    self._notices[late.pop()] = rng.choice(_WITHDRAWALS).format(issued=issued)
                else:
                    self._changes.append(change)
        for text in other_notices:
            self._notices[free.pop()] = text.format(effective=starts.pop())
        self._changes.sort(key=lambda change: change.effective)
        self._placing = rng.random()

    def shift_day(self, rng: random.Random) -> date:
        """A weekday after the last notice was issued. Now and then it is the day that a change starts."""
        days = weekdays(_FIRST_SHIFT, _SHIFT_DAYS)
        starts = [change.effective for change in self._changes if change.effective in days]
        return rng.choice(starts if starts and rng.random() < 0.2 else days)

    def in_force(self, day: date) -> dict[str, str]:
        """Each term's value on a day."""
        return self._printed | {one.term: one.value for one in self._changes if one.effective <= day}

    def documents(self, extra: Mapping[str, object]) -> dict[str, str]:
        """The text of each document, by file name, with the notices spread over their ends."""
        values = {re.sub("[ -]", "_", name): value for name, value in self._printed.items()} | dict(extra)
        paths = sorted(self._folder.glob("*.md"))
        texts = {path.name: Template(path.read_text("utf-8")).substitute(values) for path in paths}
        rng = random.Random(self._placing)
        for issued, notice in sorted(self._notices.items()):
            name = rng.choice([name for name in texts if name != "sop.md"])
            heading = "" if "\n## Notices\n" in texts[name] else "\n## Notices\n"
            texts[name] += f"{heading}\n**Notice of {issued}.** {notice}\n"
        return texts
