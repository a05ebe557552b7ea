"""A small sound bundle of our own, which each test breaks in one way."""

import csv
import json
import random
import textwrap

from sop_bundles.audit import audit_bundle
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions

SOP = "Look up the loan. Renew it if it is under 20 days late and not reserved. Otherwise recall it."
LOOKUPS = {"get_loan": {"key": "loan_id", "columns": ["days_late", "reserved"]}}
GET_LOAN = """
from sop_bundles import ToolError

def get_loan(task, calls, loan_id):
    return {"days_late": task["days_late"], "reserved": task["reserved"]}
"""
REFERENCE = """
def solve(task, call):
    loan = call("get_loan", loan_id=task["loan_id"])
    return {"outcome": "renew" if loan["days_late"] < 20 and not loan["reserved"] else "recall"}
"""


def loans(count=40, seed=0, **columns):
    """Rows whose label needs two looked-up facts. Each keyword adds a column, as a function of the row."""
    rng = random.Random(seed)
    rows = []
    for number in range(count):
        days, reserved = round(rng.uniform(0, 30), 3), rng.random() < 0.3
        row = {
            "loan_id": f"L{number:03}",
            "desk": rng.choice(["north", "south", "east"]),
            "days_late": days,
            "reserved": reserved,
            "outcome": "renew" if days < 20 and not reserved else "recall",
        }
        rows.append(row | {name: make(row) for name, make in columns.items()})
    return rows


def index(row):
    return int(row["loan_id"][1:])


def spec(name, **properties):
    properties = properties or {"loan_id": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": "A tool.", "inputSchema": schema}


def write(folder, rows=None, *, sop=SOP, specs=(), code=None, reference=None, **metadata):
    """With `code`, which is added to a function `get_loan`, the tools run in a worker."""
    rows = rows or loans()
    folder = folder / "loans"
    folder.mkdir(exist_ok=True)
    (folder / "sop.txt").write_text(sop, encoding="utf-8")
    with (folder / "data.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    usual = {"output_columns": ["outcome"], "lookups": LOOKUPS}
    if code is not None:
        usual |= {"lookups": {}, "input_columns": ["loan_id", "desk"]}
        specs = [spec("get_loan"), *specs]
        (folder / "tools.py").write_text(GET_LOAN + textwrap.dedent(code), encoding="utf-8")
    if specs:
        (folder / "toolspecs.json").write_text(json.dumps(list(specs)), encoding="utf-8")
    if reference:
        (folder / "reference.py").write_text(reference, encoding="utf-8")
    (folder / "metadata.json").write_text(json.dumps(usual | metadata), encoding="utf-8")
    return folder


def audit(folder, *, original=False, timeout=30, **options):
    bundle = load_bundle(folder, PlanOptions(original=original), tool_timeout=timeout)
    try:
        return audit_bundle(bundle, **options)
    finally:
        bundle.close()


def summary(result):
    """Every finding, as its kind, its severity, and its tool or else its column."""
    return {(found.kind.value, found.severity.value, found.tool or found.column) for found in result.findings}
