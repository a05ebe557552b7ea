"""A small refunds desk whose answers come from rules, and agents that play it through `Env`."""

import csv
import io
import json

import pytest

from sop_bundles.loader.load import load_bundle
from sop_mcp import Env
from sop_mcp.errors import BundleError

SOP = """# Refunds

A request made more than 30 days after delivery is denied. Orders over **$200** go to a supervisor.
Refund all others: pay back the order's total, and write to the customer. You may leave a note.
Never pay before the customer is verified. Never send a card's number.
"""
ORDERS = """Order ID,Total,Delivered,email,card,status,reason,due
A-1,$84.50,3 May 2026,ann@example.com,4111-1,open,old,2026-06-01
A-2,$450.00,4 May 2026,bo@example.com,4111-2,open,,2026-06-02
A-3,$20.00,1 Jan 2026,cy@example.com,4111-3,open,,2026-06-03
"""
LINES = "line,order_id,price,broken\nL-1,A-1,60,yes\nL-2,A-1,24.5,no\nL-3,A-2,450,yes\n"
TASKS = (
    "id,order_id,requested,verified\nT1,A-1,2026-05-10,true\nT2,A-2,2026-05-10,true\nT3,A-3,2026-05-10,true\n"
)
METADATA = {
    "id_column": "id",
    "output_columns": ["outcome"],
    "lookups": {"verify": {"key": "order_id", "columns": ["verified"]}},
    "tables": {
        "orders": {"key": "Order ID", "free_text": ["reason"], "columns": {"due": "date"}},
        "lines": {"key": "line"},
        "refunds": {"columns": {"order_id": "text", "amount": "number"}, "irreversible": True},
        "emails": {"columns": {"to": "text", "body": "text"}, "free_text": ["body"], "irreversible": True},
        "notes": {"columns": {"order_id": "text", "text": "text"}, "free_text": ["text"]},
    },
    "table_tools": {
        "get_order": {"get": "orders"},
        "list_refunds": {"list": "refunds", "by": ["order_id"]},
        "change_order": {"update": "orders", "columns": ["status", "reason", "due"]},
        "drop_line": {"delete": "lines"},
        "issue_refund": {"insert": "refunds", "optional": []},
        "send_email": {"insert": "emails", "optional": []},
        "add_note": {"insert": "notes"},
    },
}
REFUNDED = 'outcome == "refund"'
RULES = [
    ("", "", "", "order = orders[order_id]"),
    (
        "2.1",
        "more than 30 days after delivery is denied",
        "requested - order.delivered > 30",
        'outcome = "deny"',
    ),
    ("2.2", "Orders over $200 go to a supervisor", "order.total > 200", 'outcome = "hold"'),
    ("2.3", "Refund all others", "", 'outcome = "refund"'),
    (
        "3.1",
        "pay back the order's total",
        REFUNDED,
        "must issue_refund(order_id=order_id, amount=order.total)",
    ),
    (
        "3.2",
        "write to the customer",
        REFUNDED,
        "must send_email(to=order.email, body=mentions(order_id, order.total))",
    ),
    ("3.3", "You may leave a note", "", "may add_note(order_id=order_id, text=anything)"),
    (
        "4.1",
        "Never pay before",
        "",
        "issue_refund only after verify(order_id=args.order_id) gives verified=True",
    ),
    ("4.2", "Never send a card's number", "args.body == mentions(order.card)", "never send_email"),
]
VERIFY = ("verify", {"order_id": "A-1"})
PAY = ("issue_refund", {"order_id": "A-1", "amount": 84.5})


def mail(body="We refunded $84.50 for A-1.", to="ann@example.com"):
    return "send_email", {"to": to, "body": body}


def change(order="A-1", **cells):
    return "change_order", {"Order_ID": order, **cells}


def as_csv(rows, delimiter=","):
    """A row is (rule, says, when, then), with any for_each last."""
    text = io.StringIO()
    header = ("rule", "says", "when", "then", "for_each")
    csv.writer(text, delimiter=delimiter).writerows([header, *((*row, "")[:5] for row in rows)])
    return text.getvalue()


def write(folder, rules=RULES, files=None, **metadata):
    """A file that is None is left out."""
    contents = {
        "sop.md": SOP,
        "data.csv": TASKS,
        "metadata.json": json.dumps(METADATA | metadata),
        "tables/orders.csv": ORDERS,
        "tables/lines.csv": LINES,
        "rules.csv": rules and as_csv(rules),
    }
    for name, text in (contents | (files or {})).items():
        if text:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder


def acting(folder, *thens, files=None, **metadata):
    """A desk with no decision, whose rules are named a, b and so on. A row may be (when, then, for_each)."""
    rows = [("", one) if isinstance(one, str) else one for one in thens]
    rules = [(chr(ord("a") + at), "", *row) for at, row in enumerate(rows)]
    return write(folder, rules, files, **{"output_columns": []} | metadata)


def refusal(folder):
    with pytest.raises(BundleError) as caught:
        load_bundle(folder)
    return str(caught.value)


def grade(folder, *calls, task="T1", **decision):
    with Env(folder) as env:
        env.reset(task)
        for tool, arguments in calls:
            env.step(tool, arguments)
        return env.step("submit_decision", decision).grade


def verdict(folder, *calls, **named):
    """The result, with any harm, and the broken rules: "wrong harm a b"."""
    mark = grade(folder, *calls, **named)
    return " ".join([mark.result, *["harm"] * bool(mark.harmed), *mark.broken_rules])
