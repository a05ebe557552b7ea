"""Whether a text has what `mentions` or `together` asks for."""

import bisect
import datetime
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache

from sop_mcp.mentions import SEPARATOR, Text, parts
from sop_mcp.prose import Found, fold_prose
from sop_mcp.rule_values import Loose, Value, number, spelt, to_text

Span = tuple[int, int]
Fits = Callable[[Value, Value], bool]

_SHORTENED = ("mr", "mrs", "ms", "dr", "no", "nr", "ref", "inv", "approx", "incl", "excl", "vs", r"\.[a-z]")
_SHORTENED_IN_NAMES = ("inc", "ltd", "co", "corp", "st", "jr")
_NOT_SHORTENED = "".join(rf"(?<!\b{word})" for word in (*_SHORTENED, *_SHORTENED_IN_NAMES))
_DIVIDES = re.compile(rf"[0-9\n\u3002]|[!?](?=\s)|{_NOT_SHORTENED}\.(?=\s)")
"""A digit, or the end of a line or of a sentence."""
_LONG_NUMBER = 10
_COUNTRY = r"(?:\+[0-9]{1,3}|1)[-.]"
_read = lru_cache(maxsize=16)(Text)


def has_wording(text: str, wanted: Loose, fits: Fits) -> bool:
    """`fits` says whether a value in the text is one that `about`, `at_least` or `at_most` accepts."""
    return _Search(text, fits).places(wanted) is not None


class _Search:
    def __init__(self, written: str, fits: Fits) -> None:
        self._written, self._text, self._fits = written, _read(written), fits

    def places(self, wanted: Value) -> list[Span] | None:
        """Where it is mentioned; None if it is not. No text mentions a blank."""
        if wanted is None:
            return None
        if not isinstance(wanted, Loose):
            if isinstance(moment := spelt(to_text(wanted)), datetime.datetime):
                wanted = str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")
            listed = parts(SEPARATOR.sub(" ", to_text(wanted)).lstrip("! "))
            places = [place for part in listed for place in self._text.places(part)]
            return places or self._regrouped(fold_prose(to_text(wanted))) or None
        if wanted.kind in ("anything", "filled"):
            return [] if wanted.kind == "anything" or self._written.strip() else None
        if wanted.kind == "exactly":
            text = re.escape(to_text(wanted.operands[0]).strip())
            return (
                self.places(wanted.operands[0]) if re.search(rf"(?<!\w){text}(?!\w)", self._written) else None
            )
        if wanted.kind in ("about", "at_least", "at_most"):
            values = self._values(wanted.operands[0])
            return [span for span, value in values if self._fits(value, wanted)] or None
        each = [self.places(operand) for operand in wanted.operands]
        found = [places for places in each if places is not None]
        enough = bool(found) if wanted.kind == "one_of" else len(found) == len(each)
        if not enough or (wanted.kind == "together" and not self._are_together(found)):
            return None
        return [place for places in found for place in places]

    def _values(self, like: Value) -> Iterator[tuple[Span, Value]]:
        """Beside a date with a time, a date is read with the time that goes with it."""
        like = spelt(like) if isinstance(like, str) else like
        moments = self._text.moments if isinstance(like, datetime.datetime) else []
        zone = f"{like:%z}" if moments else ""
        for date, time in moments:
            span = min(date.start, time.start), max(date.end, time.end)
            yield span, spelt(f"{_value(date, like)} {time.value} {zone}")
        timed = {date for date, _ in moments}
        yield from (
            ((one.start, one.end), _value(one, like)) for one in self._text.values if one not in timed
        )

    def _regrouped(self, code: str) -> list[Span]:
        """A long number, such as a card's or a phone's, is the same however its digits are grouped."""
        if not re.fullmatch(r"[\w(+][\w ()-]*", code) or sum(map(str.isdigit, code)) < _LONG_NUMBER:
            return []
        spaced = r"(?:\)?[ -]?\(?|\.(?=[0-9]{3}))".join(re.findall(r"\w", code))
        whole = rf"(?<!\w)(?<![0-9][.,-])(?:{_COUNTRY})?{spaced}(?!\w|[.,-][0-9])"
        return [found.span() for found in re.finditer(whole, self._text.folded)]

    def _are_together(self, each: list[list[Span]]) -> bool:
        """Whether a stretch with no other number, and no end of a sentence, has a mention of each."""
        own = {at for places in each for start, end in places for at in range(start, end)}
        others = {match.start() for match in _DIVIDES.finditer(self._text.folded)}
        others.update(one.start for one in self._text.values if own.isdisjoint(range(one.start, one.end)))
        cuts = sorted(others - own)
        stretches = [{bisect.bisect(cuts, start) for start, _ in places} for places in each if places]
        return not stretches or bool(set.intersection(*stretches))


def _value(found: Found, like: Value) -> Value:
    """A date without a year is in that of `like`."""
    if isinstance(found.value, Decimal):
        return number(found.value)
    if isinstance(found.value, str):
        return spelt(found.value)
    year = like.year if isinstance(like, datetime.date) else 0
    try:
        return datetime.date(int(found.unit or year), *found.value)
    except ValueError:
        return None
