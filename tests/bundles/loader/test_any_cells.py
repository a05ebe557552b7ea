"""Any cell loads or gets a message, and what is read of it is right."""

import contextlib
import datetime
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.planning import make_plan
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError
from sop_mcp.errors import BundleError
from tests.bundles.loader.support import load, refusal
from tests.bundles.loader.test_labels import loaded, table

PIECES = [
    *"0159.,;-+()[]{}'\"$€%/ \n\t\\e:\u00a0\u0663",
    "000",
    "N/A",
    "true",
    "2026-07-11",
    "July",
    "9" * 30,
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=6)
WORDS = st.sampled_from(["order", "verdict", "amount", "get_order", "number", "date", "list", "#", "..", "a"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | TEXT, inner, max_size=3),
    max_leaves=5,
)


def loads(files, **metadata):
    """False if the bundle is refused with a message."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            bundle = load(Path(folder), files, **metadata)
        except BundleError:
            return False
        plan, key = make_plan(bundle, "run")
        assert plan.model_dump_json() and key.model_dump_json()
        for field in bundle.procedure.fields:
            assert all(field.column not in task.input for task in bundle.tasks)
            assert all(field.equal(*[task.labels[field.name]] * 2) for task in key.tasks.values())
    return True


@settings(max_examples=50)
@given(
    st.lists(TEXT.map(lambda text: text.replace("\0", "")), min_size=1, max_size=4),
    st.sampled_from([None, "text", "number", "boolean", "date", "choice"]),
    st.booleans(),
    st.sampled_from([None, "text", "number", "integer", "boolean", "json", "date", "list", "shown"]),
)
def test_any_cells_load_as_text_and_get_at_worst_a_message_under_another_type(
    cells, kind, is_list, column_type
):
    declared = {"decision": {"verdict": {"type": kind, "list": is_list}}}
    types = {"verdict": column_type} if column_type else {}
    loads(table(*cells), lookups={}, column_types=types, **declared)
    as_text = {"decision": {"verdict": {"type": "text"}}}
    assert loads(table(*(f"x{cell}" for cell in cells)), lookups={}, **as_text)


@settings(max_examples=50)
@given(st.sampled_from(FieldKind), st.booleans(), st.booleans(), JSON)
def test_an_answer_is_refused_or_equals_what_was_read_from_it(kind, is_list, optional, answer):
    field = DecisionField(
        name="a", column="a", kind=kind, labels=("a", "N/A"), is_list=is_list, optional=optional
    )
    with contextlib.suppress(InvalidDecisionError):
        value = field.read(answer)
        assert field.equal(answer, value) and field.equal(json.loads(json.dumps(value)), value)


@settings(max_examples=50)
@given(
    st.lists(st.dates().map(lambda day: day.replace(2000 + day.year % 60, day=min(day.day, 28))), min_size=1),
    st.sampled_from(
        ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d/%m/%y", "%y-%m-%d", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_a_column_of_dates_is_refused_only_if_it_reads_as_other_days_too(days, spelling):
    cells = [day.strftime(spelling) for day in days]
    gap = spelling[2]
    orders = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d") if gap in "/-" else ()
    others = [
        read for order in orders if (read := parsed(cells, order.replace(" ", gap))) not in (None, days)
    ]
    with tempfile.TemporaryDirectory() as folder:
        if others:
            declared = {"verdict": {"type": "date"}}
            assert "day or the month" in refusal(Path(folder), table(*cells), lookups={}, decision=declared)
        else:
            assert loaded(Path(folder), cells, {"type": "date"})[1] == [day.isoformat() for day in days]


def parsed(cells, spelling):
    with contextlib.suppress(ValueError):
        return [datetime.datetime.strptime(cell, spelling).date() for cell in cells]
