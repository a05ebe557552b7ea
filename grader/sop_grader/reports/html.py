"""Renders the pages of the service, and the same templates as one self-contained HTML file.

The content policy allows our one style sheet and one script, by their hashes. So bars are drawn in SVG.
"""

import base64
import hashlib
import json
import shlex
from collections.abc import Callable, Hashable, Iterable, Sequence
from importlib.resources import files
from itertools import zip_longest
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sop_grader.checks.verdict import Mark, Result
from sop_grader.comparisons.many_runs import ManyRuns
from sop_grader.comparisons.models import Comparison, Flip
from sop_grader.gates.verdicts import harmful_calls
from sop_grader.grading import Graded
from sop_grader.metrics import formatting
from sop_grader.metrics.models import FieldGrade, Metric
from sop_grader.reports import many_runs, plots, review, tables, terminal_episodes
from sop_grader.reports.links import Links
from sop_grader.reports.marked_sop import marked, standings
from sop_grader.review.models import Review
from sop_grader.runs.episode_report import reports
from sop_grader.runs.findings import wrong_rows
from sop_mcp._util.terminal import printable

T = TypeVar("T")

RESULTS = {result: result.value for result in Result} | {
    Result.UNEARNED: "right, but skipped a step",
    Result.NONCOMPLIANT: "right, but left the procedure",
    Result.LOST: "lost to an outage",
}

_STYLE, _SCRIPT = (
    (files("sop_grader") / "templates" / name).read_text(encoding="utf-8")
    for name in ("style.css", "live.js")
)


def _allowing(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_COMMON = f"default-src 'none'; style-src {_allowing(_STYLE)}; base-uri 'none'; form-action 'self'"
_FILE_POLICY = f"{_COMMON}; img-src data:"
POLICY = (
    f"{_COMMON}; img-src 'self'; script-src {_allowing(_SCRIPT)}; connect-src 'self'; frame-ancestors 'none'"
)

_EPISODES_IN_A_FILE = 100
_EPISODES_ON_A_PAGE = 12
_FLIPS_IN_A_FILE = 30
_CALLS_IN_A_FILE = 10_000
_LETTERS_OF_DOCUMENTS = 1_500_000
_LONGEST_VALUE = 20_000
_LARGEST_LAID_OUT = 100_000
_DEEPEST_VALUE = 5
_WIDEST_MATRIX = 12


def _value(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
    return formatting.clipped(text, _LONGEST_VALUE)


def _shape(value: Any, depth: int) -> str:
    """How to lay a value out: as "fields", "rows" with the same columns, a "list", "items" or "text"."""
    if not isinstance(value, dict | list | tuple) or not value or depth > _DEEPEST_VALUE:
        return "text"
    if depth == 0 and len(json.dumps(value)) > _LARGEST_LAID_OUT:
        return "text"
    if isinstance(value, dict):
        return "fields"
    if not any(isinstance(item, dict | list) for item in value):
        return "items"
    if len(value) < 2 or not all(isinstance(row, dict) and row.keys() == value[0].keys() for row in value):
        return "list"
    return "list" if any(isinstance(cell, dict | list) for row in value for cell in row.values()) else "rows"


def _matrix(grade: FieldGrade) -> dict[str, Any] | None:
    """A confusion matrix's axis and cells; None if it is empty or too wide to read."""
    cells = {
        (formatting.value_text(c.label), formatting.value_text(c.answer)): c.count for c in grade.confusion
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
    "links": Links(),
    "words": formatting,
    "tables": tables,
    "side_by_side": many_runs,
    "reviews": review,
    "plots": plots,
    "episodes": terminal_episodes,
    "results": RESULTS,
    "shape": _shape,
    "marked": marked,
    "wrong_rows": wrong_rows,
    "identity": id,
    "most_letters": _LETTERS_OF_DOCUMENTS,
}
_environment.globals |= {"seconds": None, "going_on": False, "stopped": False, "held": {}, "opened": None}
_environment.filters |= {
    "percent": formatting.percent,
    "span": formatting.span,
    "value": _value,
    "matrix": _matrix,
    "shell": shlex.quote,
    "across": lambda fraction: f"{fraction * 100:.2f}%",
}


def render(template: str, **context: Any) -> str:
    """A served page asks for itself again every `seconds`, if the context has them."""
    return _environment.get_template(template).render(context)


def _in_turn(items: Iterable[T], kind: Callable[[T], Hashable], most: int) -> list[T]:
    """Some of the items, taken in turn from each kind, so that none is crowded out."""
    kinds: dict[Hashable, list[T]] = {}
    for item in items:
        kinds.setdefault(kind(item), []).append(item)
    ordered = sorted(kinds.values(), key=len, reverse=True)
    return [item for turn in zip_longest(*(one[:most] for one in ordered)) for item in turn if item][:most]


def _fitting(items: Iterable[T], calls: Callable[[T], int]) -> list[T]:
    """The first item, and as many more as keep a file to a size that a browser opens."""
    kept: list[T] = []
    room = _CALLS_IN_A_FILE
    for item in items:
        if not kept or calls(item) <= room:
            kept.append(item)
            room -= calls(item)
    return kept


def _run_context(graded: Graded, most: int) -> dict[str, Any]:
    troubled = [mark for mark in graded.marks if mark.result not in (Result.RIGHT, Result.LOST, Result.OPEN)]
    marks = _in_turn(troubled, lambda m: (m.harmed, m.cause, m.result, m.sop, m.broken_rules[:1]), most)
    sops = graded.grade.sops.items()
    return {
        "grade": graded.grade,
        "sops": sorted(sops, key=lambda one: (not one[1].harm_rate, one[1].tsr is None, one[1].tsr or 0)),
        "graders": graded.graders,
        "setups": {sop: one.setup for sop, one in graded.outcomes.items()},
        "standings": {sop: standings(graded, grader) for sop, grader in graded.graders.items()},
        "harmed": sum(task.harmed for one in graded.outcomes.values() for task in one.tasks.values()),
        "troubled": len(troubled),
        "marks": sorted(marks, key=lambda mark: (not mark.harmed, mark.correct)),
    }


def run_page(graded: Graded, **context: Any) -> str:
    context |= _run_context(graded, _EPISODES_ON_A_PAGE)
    return render("run.html", links=Links([graded.recording.picture]), **context)


def grade_report(graded: Graded) -> str:
    """A run's report with some of its failed episodes, as one HTML file."""
    context = _run_context(graded, _EPISODES_IN_A_FILE)
    marks: list[Mark] = _fitting(context.pop("marks"), lambda mark: mark.calls)
    held = reports(graded, (mark.id for mark in marks))
    links = Links([graded.recording.picture], served=False, held=held)
    return render("run.html", links=links, held=held, marks=marks, **context)


def comparison_page(
    comparison: Comparison, new: Graded, links: Links, pairs: Sequence[Any] = (), **context: Any
) -> str:
    if new.grade.log:
        return render("compare_logs.html", links=links, comparison=comparison, **context)
    changes = [comparison.overall, *comparison.sops.values()]
    ends = [abs(end) for change in changes for end in change.interval or ()]
    gate = comparison.gate
    margin = gate.threshold if gate and gate.limit == "margin" and gate.metric is Metric.TSR else None
    reach = max(0.05, *ends, margin or 0) * 1.05
    harm = harmful_calls(new, [(flip.sop, flip.task_id) for flip in comparison.harmed])
    context |= {"reach": reach, "margin": margin, "pairs": pairs, "harm": harm}
    return render("compare.html", links=links, comparison=comparison, **context)


def comparison_report(comparison: Comparison, base: Graded, new: Graded) -> str:
    """A comparison with the traces of some flipped tasks of every SOP side by side, as one HTML file."""
    worse: dict[tuple[str, str | None, str], Flip] = {}
    for flip in (*comparison.harmed, *comparison.broke, *comparison.lapsed):
        worse.setdefault((flip.sop, flip.task_id, flip.hash), flip)
    flips = [
        *_in_turn(worse.values(), lambda flip: flip.sop, _FLIPS_IN_A_FILE),
        *_in_turn(comparison.fixed, lambda flip: flip.sop, _FLIPS_IN_A_FILE // 3),
    ]
    before = reports(base, (flip.base_episode for flip in flips))
    now = reports(new, (flip.new_episode for flip in flips))
    sides = {flip: (before.get(flip.base_episode or ""), now.get(flip.new_episode or "")) for flip in flips}
    traced = [flip for flip in flips if any(sides[flip])]
    shown = _fitting(traced, lambda flip: sum(len(side.calls) for side in sides[flip] if side))
    held = {side.id for flip in shown for side in sides[flip] if side}
    links = Links([new.recording.picture, base.recording.picture], served=False, held=held)
    return comparison_page(comparison, new, links, [(flip, *sides[flip]) for flip in shown])


def many_report(many: ManyRuns) -> str:
    """Several runs side by side, as one HTML file."""
    return render("table.html", links=Links(served=False), many=many)


def review_report(found: Review) -> str:
    return render("review.html", links=Links(served=False), review=found, tasks=found.tasks)
