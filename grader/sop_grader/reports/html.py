"""Renders the pages of the service, and the same templates as one self-contained HTML file.

The content policy allows our one style sheet and one script, by their hashes. So bars are drawn in SVG.
"""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Collection, Sequence
from importlib.resources import files
from itertools import zip_longest
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sop_grader.comparing import Comparison, Flip
from sop_grader.episode.report import reports
from sop_grader.episode.verdict import Mark, Result
from sop_grader.grading import Graded
from sop_grader.models import FieldGrade
from sop_grader.reports import formatting, tables
from sop_mcp._util.terminal import printable

__all__ = ["comparison_report", "grade_report"]

_STYLE, _SCRIPT = (
    (files("sop_grader") / "templates" / name).read_text(encoding="utf-8")
    for name in ("style.css", "live.js")
)


def _allowing(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_FILE_POLICY = f"default-src 'none'; style-src {_allowing(_STYLE)}; base-uri 'none'; form-action 'self'"
POLICY = f"{_FILE_POLICY}; script-src {_allowing(_SCRIPT)}; connect-src 'self'; frame-ancestors 'none'"

_EPISODES_IN_A_FILE = 100
_EPISODES_ON_A_PAGE = 12
_FLIPS_IN_A_FILE = 30
_LONGEST_VALUE = 20_000
_WIDEST_MATRIX = 12


class Links:
    """The service's addresses."""

    served = True

    def run(self, run: str) -> str | None:
        return f"/runs/{quote(run, safe='')}"

    def episodes(self, run: str, **filters: object) -> str | None:
        return "/episodes?" + urlencode({"run": run} | {n: v for n, v in filters.items() if v})

    def episode(self, episode_id: str) -> str | None:
        return f"/episodes/{quote(episode_id, safe='')}"

    def flip(self, flip: Flip) -> str | None:
        return "/compare/task?" + urlencode({"base": flip.base_episode, "new": flip.new_episode})


class _Anchors(Links):
    """A file's links lead only to the episodes that it holds."""

    served = False

    def __init__(self, held: Collection[str]) -> None:
        self._held = held

    def run(self, run: str) -> None:
        return None

    def episodes(self, run: str, **filters: object) -> None:
        return None

    def episode(self, episode_id: str) -> str | None:
        return f"#episode-{quote(episode_id, safe='')}" if episode_id in self._held else None

    def flip(self, flip: Flip) -> str | None:
        return self.episode(flip.new_episode or flip.base_episode or "")


def _value(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return formatting.clipped(text, _LONGEST_VALUE)


def _matrix(field: FieldGrade) -> dict[str, Any] | None:
    """A confusion matrix's axis and cells; None if it is empty or too wide to read."""
    cells = {
        (formatting.value_text(c.label), formatting.value_text(c.answer)): c.count for c in field.confusion
    }
    axis = sorted({name for pair in cells for name in pair})
    return {"axis": axis, "cells": cells} if 0 < len(axis) <= _WIDEST_MATRIX else None


def _inert(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_environment = Environment(
    loader=PackageLoader("sop_grader"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_inert,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals |= {
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
    "policy": _FILE_POLICY,
    "words": formatting,
    "tables": tables,
}
_environment.filters |= {
    "percent": formatting.percent,
    "span": formatting.span,
    "value": _value,
    "matrix": _matrix,
    "across": lambda fraction: f"{fraction * 100:.2f}%",
}


def render(template: str, links: Links | None = None, **context: Any) -> str:
    return _environment.get_template(template).render({"links": links or Links()} | context)


def _troubled(marks: Sequence[Mark], most: int) -> list[Mark]:
    """Episodes worth a look, taken in turn from each cause and SOP, so that no kind is crowded out."""
    kinds: dict[object, list[Mark]] = {}
    for mark in marks:
        if mark.result not in (Result.RIGHT, Result.LOST):
            kinds.setdefault((mark.cause, mark.result, mark.sop), []).append(mark)
    ordered = sorted(kinds.values(), key=lambda kind: (kind[0].correct, -len(kind)))
    return [mark for turn in zip_longest(*(kind[:most] for kind in ordered)) for mark in turn if mark][:most]


def run_page(graded: Graded, *, served: bool = True) -> str:
    marks = _troubled(graded.marks, _EPISODES_ON_A_PAGE if served else _EPISODES_IN_A_FILE)
    held = {} if served else reports(graded, (mark.id for mark in marks))
    return render(
        "run.html",
        Links() if served else _Anchors(held),
        grade=graded.grade,
        causes=Counter(mark.cause for mark in graded.marks if mark.cause).most_common(),
        troubled=sum(mark.result not in (Result.RIGHT, Result.LOST) for mark in graded.marks),
        marks=marks,
        held=held,
    )


def grade_report(graded: Graded) -> str:
    """A run's report with some of its failed episodes, as one HTML file."""
    return run_page(graded, served=False)


def comparison_page(comparison: Comparison, links: Links | None = None, pairs: Sequence[Any] = ()) -> str:
    changes = [comparison.overall, *comparison.sops.values()]
    ends = [abs(end) for change in changes for end in change.interval or ()]
    reach = max(0.05, *ends, comparison.gate.threshold if comparison.gate else 0) * 1.05
    return render("compare.html", links, comparison=comparison, reach=reach, pairs=pairs)


def comparison_report(comparison: Comparison, base: Graded, new: Graded) -> str:
    """A comparison with the traces of some flipped tasks side by side, as one HTML file."""
    flips = [*comparison.broke[:_FLIPS_IN_A_FILE], *comparison.fixed[: _FLIPS_IN_A_FILE // 3]]
    before = reports(base, (flip.base_episode for flip in flips))
    now = reports(new, (flip.new_episode for flip in flips))
    pairs = [(f, before.get(f.base_episode or ""), now.get(f.new_episode or "")) for f in flips]
    return comparison_page(comparison, _Anchors({*before, *now}), [p for p in pairs if p[1] or p[2]])
