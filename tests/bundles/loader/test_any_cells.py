"""Any cell loads or gets a message, and what is read of it is right."""

import contextlib
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.files.sheets.spellings import read_dates
from sop_bundles.planning import make_plan
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError
from sop_mcp.errors import BundleError
from tests.bundles.loader.support import load
from tests.bundles.loader.test_labels import table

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


def loads_or_is_refused(files, **metadata):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(BundleError):
        bundle = load(Path(folder), files, **metadata)
        plan, key = make_plan(bundle, "run")
        assert plan.model_dump_json() and key.model_dump_json()
        for field in bundle.procedure.fields:
            assert all(field.column not in task.input for task in bundle.tasks)
            assert all(field.equal(*[task.labels[field.name]] * 2) for task in key.tasks.values())


@settings(max_examples=50)
@given(
    st.lists(TEXT.map(lambda text: text.replace("\0", "")), min_size=1, max_size=4),
    st.sampled_from([None, "text", "number", "boolean", "date", "choice"]),
    st.booleans(),
    st.sampled_from([None, "text", "number", "integer", "boolean", "json", "date", "list", "shown"]),
)
def test_any_cells_under_any_type(cells, kind, is_list, column_type):
    declared = {"decision": {"verdict": {"type": kind, "list": is_list}}}
    types = {"verdict": column_type} if column_type else {}
    loads_or_is_refused(table(*cells), lookups={}, column_types=types, **declared)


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
def test_a_column_of_dates_is_read_rightly_or_called_unclear(days, spelling):
    right = {day.strftime(spelling): day.isoformat() for day in days}
    read, unclear = read_dates(right)
    assert unclear or read == right
