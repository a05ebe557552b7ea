"""The parsers of a bundle's tasks, tables and JSON files. What loads is also planned and checked."""

import datetime
import io
import zipfile
from contextlib import closing

import openpyxl

from sop_bundles.audit import audit_bundle
from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import make_plan
from sop_mcp.errors import BundleError
from tests.bundles.documents.support import picture
from tests.bundles.loader.support import METADATA, TABLE, spec
from tests.bundles.loader.test_table_file import SAVED
from tests.bundles.tables.support import TOOLS
from tests.fuzz.parser import Parser, write_files

TYPED = """\
order,amount,count,paid,due,items,extra,verdict,fee,flags,day
A1,"$1,412.50",3,yes,07/11/2026,"[""a"", ""b""]","{""a"": 1}",pay,$4.00,a; b,11 July 2026
A2,($7.25),10,no,07/25/2026,['c'],{},hold,15,b,2026-07-12
A3,15,,N/A,,[],,N/A,,,
"""
TYPES = {"amount": "number", "count": "integer", "paid": "boolean", "due": "date", "items": "list"}
DECISION = {
    "verdict": {"choices": ["pay", "hold"], "optional": True},
    "fee": {"type": "number", "tolerance": 0.01},
    "flags": {"list": True, "ordered": False},
    "day": {"type": "date"},
}
OUTPUTS = METADATA | {
    "output_columns": list(DECISION),
    "input_columns": ["order", "due"],
    "id_column": "order",
}
DECLARED = OUTPUTS | {
    "sop_file": "sop.txt",
    "encoding": "cp1252",
    "decimal": ".",
    "arguments": "enforce",
    "tag_columns": ["paid"],
    "column_types": TYPES | {"extra": "json"},
    "decision": DECISION,
    "process": {
        "required": [{"tool": "get_order", "arguments": {"order": "order"}, "when": {"verdict": "pay"}}],
        "forbidden": [
            {"tool": "get_order", "values": {"order": "x"}, "unless": {"count": [3]}},
            {"tool": "get_order", "for_each": {"order": "items"}},
        ],
        "order": [["get_order", "get_order"]],
    },
}
SCHEMA = spec(
    "get_order",
    ["order"],
    order={"type": "string", "pattern": "^A[0-9]+$", "minLength": 1, "description": "As in 'A1'."},
    count={"type": ["integer", "null"], "minimum": 0, "multipleOf": 1, "default": 1},
    kinds={
        "type": "array",
        "items": {"enum": ["a", 1, None]},
        "prefixItems": [{"const": 1}],
        "uniqueItems": True,
    },
    either={
        "anyOf": [{"type": "number"}, {"$ref": "#/$defs/place"}],
        "allOf": [{"not": {"type": "boolean"}}],
    },
)
SCHEMA["inputSchema"]["$defs"] = {
    "place": {
        "type": "object",
        "patternProperties": {"^a": {"format": "date"}},
        "additionalProperties": False,
    }
}
DESK = {
    "sop.md": "# Refunds\n\nDo what the case needs.",
    "rules.md": "# Limits\n\n| Kind | Most |\n|---|---|\n| Refund | 50 |\n",
    "a.png": picture(),
    "data.csv": "case,order_id,said,outcome\na,A-1,Yes,refund\nb,A-2,,hold\n",
    "tables/orders.csv": "order_id,customer,total,paid,placed,tags,photo\n"
    "A-1,Zoë O'Neil,10.5,true,2026-01-02,a; b,a.png\nA-2,John Smith,20,false,2026-02-03,,\n",
    "tables/refunds.csv": "refund_id,order_id,amount\nR-007,A-2,5\n",
    "tables/replies.csv": "case,item,why\na,A-1,It broke.\n,A-2,Late.\n",
    "expected_actions.csv": "case,tool,order_id,amount,refund_id,to,body,note,optional\n"
    "a,refund,A-1,10.50,,,,,\na,email,,,@1,z@example.com,A-1; $10.50; 2026-01-02; !no,,\n"
    "b,change_order,A-2,,,,,*,yes\nb,drop_refund,,,R-007,,,,\n",
    "metadata.json": {
        "id_column": "case",
        "input_columns": ["order_id"],
        "output_columns": ["outcome"],
        "documents": ["rules.md"],
        "people": {"clerk": {"consent": "said"}, "buyer": {"topics": ["why"], "table": "replies"}},
        "tables": {
            "orders": {
                "key": "order_id",
                "columns": {"note": "text", "tags": "list", "placed": "date", "photo": "file"},
                "free_text": ["note"],
            },
            "refunds": {"key": "refund_id", "columns": {"amount": {"tolerance": 0.01}}, "irreversible": True},
            "emails": {"columns": {"to": "text", "refund_id": "text", "body": "text"}, "free_text": ["body"]},
        },
        "table_tools": TOOLS | {"close": {"update": "orders", "columns": [], "set": {"paid": True}}},
    },
}


def loads(files, folder):
    try:
        bundle = load_bundle(write_files(folder / "desk", files))
    except BundleError as error:
        return refused(error)
    with closing(bundle):
        assert audit_bundle(bundle, max_tasks=3).model_dump_json()
        try:
            plan, key = make_plan(bundle, "run")
        except BundleError as error:
            return refused(error)
    assert plan.model_dump_json() and key.model_dump_json()
    for field in bundle.procedure.fields:
        assert all(field.column not in task.input for task in bundle.tasks)
        assert all(field.equal(*[task.labels[field.name]] * 2) for task in key.tasks.values())
    return True


def refused(error):
    assert str(error).encode().strip()
    return False


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "theme" not in name}


def zipped(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return saved.getvalue()


def bundle(table, metadata, **more):
    return {"sop.txt": "Pay small orders.", "data.csv": table, "metadata.json": metadata, **more}


def tasks():
    saved = ("utf-16", "windows-1252", "thousands points", "sep line", "title", "notes below", "pandas index")
    plain = [bundle(table, METADATA) for table in (TABLE, *(SAVED[name] for name in saved))]
    return [*plain, bundle(TYPED, OUTPUTS), bundle(TYPED, DECLARED)]


def workbooks():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Orders of July"])
    sheet.append(["order", "amount", "share", "due", "took", "zip", "verdict"])
    sheet.append(["A1", 1412.5, 0.15, datetime.date(2026, 7, 11), datetime.timedelta(hours=30), 123, "pay"])
    sheet.append(["A2", -7, 1, datetime.datetime(2026, 7, 12, 9, 30), datetime.time(1, 5), True, None])
    sheet.merge_cells("G3:G4")
    sheet.row_dimensions[4].hidden = True
    for cell, code in (("B3", '#,##0.0," k"'), ("B4", "[$€-407]0.00;(0.00)"), ("C3", "0%"), ("F3", "00000")):
        sheet[cell].number_format = code
    book.save(saved := io.BytesIO())
    shown = METADATA | {"column_types": {"share": "shown", "amount": "shown"}}
    parts = unzipped(saved.getvalue())
    whole = {"data.xlsx": saved.getvalue(), "metadata.json": METADATA}
    return [parts | {"metadata.json": METADATA}, parts | {"metadata.json": shown}, whole]


def workbook_loads(files, folder):
    data = files["data.xlsx"] if "data.xlsx" in files else zipped(files)
    return loads({"sop.txt": b"Pay.", "data.xlsx": data, "metadata.json": files["metadata.json"]}, folder)


_LOADER, _SHEETS = "bundles/sop_bundles/loader", "bundles/sop_bundles/files/sheets"
PARSERS = {
    "tasks": Parser(
        loads,
        tasks,
        f"{_SHEETS}/table_*.py {_SHEETS}/columns.py {_SHEETS}/notations.py {_SHEETS}/records.py",
        "data.csv",
    ),
    "workbooks": Parser(
        workbook_loads,
        workbooks,
        f"{_SHEETS}/workbook.py {_SHEETS}/sheet.py {_SHEETS}/number_formats.py",
        "xl/* data.xlsx",
    ),
    "metadata": Parser(
        loads,
        lambda: [bundle(TYPED, DECLARED), DESK],
        "bundles/sop_bundles/declarations/*.py",
        "metadata.json",
    ),
    "toolspecs": Parser(
        loads,
        lambda: [
            bundle(TYPED, DECLARED, **{"toolspecs.json": [SCHEMA]}),
            bundle(TABLE, METADATA, **{"toolspecs.json": [{"toolSpec": SCHEMA}]}),
            DESK
            | {"toolspecs.json": [spec("refund", order_id={"type": "string"}, amount={"type": "number"})]},
        ],
        f"{_LOADER}/toolspecs.py {_LOADER}/json_schema.py bundles/sop_bundles/tools/validator.py",
        "toolspecs.json",
    ),
    "tables": Parser(
        loads,
        lambda: [DESK],
        "bundles/sop_bundles/key/expected.py bundles/sop_bundles/tables/files.py",
        "tables/* expected_actions.csv",
    ),
}
