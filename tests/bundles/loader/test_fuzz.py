"""Any input to one of the loader's parsers loads or gets a message.

Set SOP_MCP_FUZZ to a number to try that many times the examples, and fresh ones.
"""

import contextlib
import copy
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.loader.number_formats import show_number
from sop_bundles.loader.spellings import read_dates
from sop_bundles.planning import make_plan
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError
from sop_mcp.errors import BundleError
from tests.bundles.loader.support import METADATA, TABLE, load, spec
from tests.bundles.loader.test_labels import table
from tests.bundles.loader.test_table_file import sheet_rows, workbook

FUZZ = int(os.environ.get("SOP_MCP_FUZZ", "0"))
examples = settings(max_examples=50 * (FUZZ or 1), derandomize=not FUZZ)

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
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.binary(max_size=3) | TEXT.map(str.encode)),
    min_size=1,
    max_size=3,
)
FULL_METADATA = METADATA | {
    "id_column": "order",
    "sop_file": "sop.txt",
    "encoding": "cp1252",
    "tag_columns": ["note"],
    "column_types": {"zip": "text"},
    "decision": {"verdict": {"choices": ["pay", "hold"], "list": False, "optional": False}},
    "process": {
        "required": [{"tool": "get_order", "arguments": {"order": "order"}, "when": {"verdict": "pay"}}],
        "forbidden": [{"tool": "get_order", "values": {"order": "x"}, "for_each": {}}],
        "order": [["get_order", "get_order"]],
    },
}
TOOLSPECS = [spec("a", ["n"], n={"type": "array", "items": {"$ref": "#"}, "enum": [[]]}, m={"anyOf": [{}]})]


def loads_or_is_refused(files, **metadata):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(BundleError):
        bundle = load(Path(folder), files, **metadata)
        plan, key = make_plan(bundle, "run")
        assert plan.model_dump_json() and key.model_dump_json()
        for field in bundle.procedure.fields:
            assert all(field.column not in task.input for task in bundle.tasks)
            assert all(field.equal(*[task.labels[field.name]] * 2) for task in key.tasks.values())


def edited(data, edits):
    for share, cut, extra in edits:
        position = int(share * len(data))
        data = data[:position] + extra + data[position + cut :]
    return data


def with_one_value_replaced(data, whole):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    whole = copy.deepcopy(whole)
    found = list(places(whole))
    parent, key = found[data.draw(st.integers(0, len(found) - 1))]
    parent[key] = data.draw(JSON)
    return json.dumps(whole)


@examples
@given(st.sampled_from(["utf-8", "utf-16", "cp1252"]), EDITS)
def test_a_damaged_csv_file(encoding, edits):
    loads_or_is_refused({"data.csv": edited(TABLE.encode(encoding), edits)})


@examples
@given(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/workbook.xml", None]), EDITS)
def test_a_damaged_workbook(part, edits):
    whole, damaged = workbook(sheet_rows(), formats=[("B2", '0.0" kg"')])["data.xlsx"], io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(whole)) as archive, zipfile.ZipFile(damaged, "w") as copied:
        for name in archive.namelist():
            copied.writestr(name, edited(archive.read(name), edits if name == part else ()))
    loads_or_is_refused({"data.csv": None, "data.xlsx": damaged.getvalue() if part else edited(whole, edits)})


@examples
@given(st.data())
def test_any_value_in_the_metadata(data):
    loads_or_is_refused({"metadata.json": with_one_value_replaced(data, FULL_METADATA)})


@examples
@given(st.data())
def test_any_value_in_the_toolspecs(data):
    loads_or_is_refused({"toolspecs.json": with_one_value_replaced(data, TOOLSPECS)})


@examples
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


@examples
@given(st.sampled_from(FieldKind), st.booleans(), st.booleans(), JSON)
def test_an_answer_is_refused_or_equals_what_was_read_from_it(kind, is_list, optional, answer):
    field = DecisionField(
        name="a", column="a", kind=kind, labels=("a", "N/A"), is_list=is_list, optional=optional
    )
    with contextlib.suppress(InvalidDecisionError):
        value = field.read(answer)
        assert field.equal(answer, value) and field.equal(json.loads(json.dumps(value)), value)


@examples
@given(st.floats(allow_nan=False) | st.integers(), st.text('0#?.,;%"\\[]$_*-Ek ', max_size=12))
def test_any_number_format(number, code):
    shown = show_number(number, code)
    assert shown is None or isinstance(shown.text, str)


@examples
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
