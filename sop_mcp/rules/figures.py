"""Finds a row that still has the old figure, after its quote was brought up to date with the SOP."""

import ast
import datetime
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import NamedTuple

from sop_mcp.prose import find_values, fold_prose
from sop_mcp.rules.quotes import blocks
from sop_mcp.rules.rulebook import Fault, Rulebook
from sop_mcp.values import exact


class _Figure(NamedTuple):
    written: str
    readings: frozenset[Hashable]


def stale_figures(book: Rulebook) -> Iterator[Fault]:
    """A fault for each row with a figure that its quote lacks, while the quote has one that no row uses."""
    own = {rule: [one for cell in rule.trees for one in _in_tree(*cell)] for rule in book.rules}
    used = {reading for found in own.values() for _, figure in found for reading in figure.readings}
    for rule, found in own.items():
        quoted = _in_text(" ".join(blocks(book.rows[rule.index].says))) if found else []
        stated = {reading for figure in quoted for reading in figure.readings}
        unused = next((figure for figure in quoted if used.isdisjoint(figure.readings)), None)
        lacking = next(((cell, one) for cell, one in found if cell and stated.isdisjoint(one.readings)), None)
        if unused and lacking:
            message = (
                f"has {lacking[1].written}, which its quote lacks, while the quote has {unused.written}, "
                "which no rule uses. Correct the figure, or quote only the words that this row follows."
            )
            yield Fault(rule.index, lacking[0], message)


def _in_text(text: str) -> list[_Figure]:
    folded = fold_prose(text)
    places: dict[tuple[int, int], set[Hashable]] = {}
    for found in find_values(folded):
        readings = places.setdefault((found.start, found.end), set())
        readings.add(abs(found.value) if isinstance(found.value, Decimal) else found.value)
        if isinstance(found.value, Decimal) and found.unit == "%":
            readings.add(abs(found.value) / 100)
    counted = {span: one for span, one in places.items() if not one <= {0, 1}}
    return [_Figure(folded[start:end], frozenset(one)) for (start, end), one in counted.items()]


def _in_tree(column: str, node: ast.AST) -> Iterator[tuple[str, _Figure]]:
    """Each with its column, which is empty for an index or a number of places: no quote need have those."""
    function = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
    arguments = node.args if isinstance(node, ast.Call) else []
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from ((column, figure) for figure in _in_text(node.value))
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        if node.value not in (0, 1):
            yield column, _Figure(str(node.value), frozenset([exact(node.value)]))
    elif function == "date" and (day := _written_date(arguments)):
        yield column, _Figure(day.isoformat(), frozenset([(day.month, day.day)]))
    else:
        incidental = [getattr(node, "slice", None), getattr(node, "format_spec", None)]
        incidental += arguments[1:] if function == "round" else []
        for child in ast.iter_child_nodes(node):
            yield from _in_tree("" if child in incidental else column, child)


def _written_date(arguments: list[ast.expr]) -> datetime.date | None:
    try:
        return datetime.date(*map(ast.literal_eval, arguments))
    except (ValueError, TypeError, OverflowError):
        return None
