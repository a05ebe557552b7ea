"""Grades and comparisons as flat rows: for CSV, and for pandas."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from sop_grader.checks.finding import Cause, Penalty
from sop_grader.checks.verdict import Mark
from sop_grader.comparisons.models import Change, Comparison
from sop_grader.grading import Graded
from sop_grader.metrics.models import Counts, RunGrade
from sop_grader.redaction import without_handles
from sop_grader.runs.findings import counted
from sop_mcp._util.terminal import printable
from sop_mcp.records import Status

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_MACRO = "(macro)"
_MOVEMENT = ("base", "new", "difference", "interval", "p_value")
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def _flat(figures: Mapping[str, Any]) -> Row:
    """An interval becomes two columns; breakdowns are left out."""
    row: Row = {}
    for name, value in figures.items():
        if name.endswith(("interval", "bounds")):
            row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
        elif name == "pass_k":
            row |= {f"pass^{k}": estimate["rate"] for k, estimate in value.items()}
        elif name in ("process", "cost"):
            row |= value or {}
        elif name in ("faults", "changes"):
            # `changes_right` is the share, and the count is `changes_expected` less `changes_missing`.
            row |= {f"{name}_{part}": n for part, n in (value or {}).items() if part != "right"}
        elif not isinstance(value, dict):
            row[name] = value
    return row


def grade_rows(grade: RunGrade) -> list[Row]:
    """One row for each SOP, then one for the macro average."""
    rows = []
    for name, sop in grade.sops.items():
        causes = {f"cause_{cause}": sop.causes.get(cause, 0) for cause in Cause if sop.process}
        worst = sorted(sop.rules, key=lambda rule: -sop.rules[rule].broken)
        rules = {"broken_rules": "; ".join(r for r in worst if sop.rules[r].broken)} if worst else {}
        rows.append({"sop": name} | _flat(sop.model_dump(mode="json")) | causes | rules)
    totals = grade.model_dump(include=set(Counts.model_fields))
    totals |= grade.cost.model_dump() if grade.cost else {}
    rows.append({"sop": _MACRO} | totals | _flat(grade.macro.model_dump(mode="json")))
    return [{"run": grade.run, "label": grade.label} | row for row in rows]


def comparison_rows(comparison: Comparison) -> list[Row]:
    sides = {"base": comparison.base.run, "new": comparison.new.run, "partial": comparison.partial}
    rows = [sides | {"sop": name} | _change_row(change) for name, change in comparison.sops.items()]
    verdict = {"verdict": comparison.gate.verdict.value} if comparison.gate else {}
    return [*rows, sides | {"sop": _MACRO} | _change_row(comparison.overall) | verdict]


def _change_row(change: Change) -> Row:
    conduct = {"compliant_tsr": change.compliant_tsr, "harm_rate": change.harm_rate}
    conduct |= {"rules_kept": change.rules_kept} if change.rules_kept else {}
    row = _flat(change.model_dump(exclude=set(conduct)))
    for name, moved in conduct.items():
        figures = moved.model_dump(include=set(_MOVEMENT)) if moved else dict.fromkeys(_MOVEMENT)
        row |= {f"{name}_{part}": figure for part, figure in _flat(figures).items()}
    return row


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value).replace("\n", " ").replace("\t", " ")
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def csv_text(rows: Sequence[Row]) -> str:
    """Text is quoted, and gets a leading apostrophe where a spreadsheet would take it for a formula."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    text.write(",".join(columns) + "\n")
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def episodes_frame(graded: Graded) -> "pd.DataFrame":
    """A row for each episode, indexed by id: its mark, with `answer`, `expected` and `tags` as dicts."""
    import pandas as pd

    names = [field.name for field in fields(Mark) if field.name != "decision"]
    rows = []
    for mark in graded.marks:
        right = graded.graders[mark.sop].key.tasks[mark.task_id]
        rows.append([*(getattr(mark, name) for name in names), mark.decision, right.labels, right.tags])
    return pd.DataFrame(rows, columns=[*names, "answer", "expected", "tags"]).set_index("id")


def findings_frame(graded: Graded) -> "pd.DataFrame":
    """A row for each finding. Of a lost episode, only the harm that counts against its attempt."""
    import pandas as pd

    rows = []
    for episode in graded.recording.episodes():
        grader = graded.graders[episode.sop]
        marking, says = grader.mark(episode), grader.key.says
        counts = episode.status is not Status.LOST or marking.mark.spoils_attempt
        for one in counted(marking) if counts else ():
            where = [episode.id, episode.sop, episode.task_id, one.rule, says.get(one.rule or ""), one.item]
            harm = Penalty.HARM in one.kind.penalty
            rows.append([*where, one.kind.name, harm, one.call, one.about, without_handles(one.detail)])
    names = ["episode", "sop", "task_id", "rule", "says", "item", "kind", "harm", "call", "about", "detail"]
    return pd.DataFrame(rows, columns=names)
