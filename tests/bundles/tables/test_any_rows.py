"""Any table loads or gets a message, and each cell that is served finds its own row."""

import csv
import io
import random

from sop_mcp.errors import BundleError
from tests.bundles.tables.support import Play, load

SPELLINGS = [
    ["$5", "$1,200.50", "($3.00)", "$-", "€5", "15%", "5 kg"],
    ["7", "1.200", "1,5", "4.10", "4.1", "007", "1e+999", "9.4E+21", "-0", "9" * 15, "\u0663"],
    ["6/14/2026", "6/7/2026", "0001-01-01 00:30+02:00", "2026-06-14T09:00Z", "31 Feb 2026"],
    ["9:00", "2:30 PM", "26:00", "noon"],
    ["Yes", "no", "TRUE", "はい"],
    ["Al <al@x.example>", "Total", "Note: see above", "[1]", "환불", "ß"],
]
TOOLS = {
    "all": {"list": "r"},
    "by": {"list": "r", "by": ["x"]},
    "find": {"search": "r"},
    "sql": {"sql": "SELECT id, x FROM r ORDER BY id"},
}


def table(rng):
    usual = rng.choice(SPELLINGS)
    cells = [rng.choice(rng.choice([usual] * 8 + [["", "N/A"], rng.choice(SPELLINGS)])) for _ in range(4)]
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;")).writerows(
        [["id", "x"], *((f"K-{n}", x) for n, x in enumerate(cells))]
    )
    return text.getvalue()


def test_each_served_cell_finds_its_own_row(tmp_path):
    rng, loaded = random.Random(0), 0
    for number in range(60):
        files = {"tables/r.csv": table(rng)}
        try:
            play = Play(load(tmp_path / str(number), files=files, tables={"r": {"key": "id"}}, tools=TOOLS))
        except BundleError:
            continue
        loaded += 1
        rows = play("all")["rows"]
        assert len(rows) == play("sql")["total"] == 4, files
        for row in (row for row in rows if row["x"] is not None):
            assert row in play("by", x=row["x"])["rows"], files
            assert row in play("find", query=row["id"])["rows"], files
    assert loaded >= 30
