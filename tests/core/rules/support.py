"""Books of rules on a small world that needs no bundle."""

import json

from sop_mcp.records import Event, Outcome, RuleRow
from sop_mcp.rule_values import Table, row, to_json
from sop_mcp.rules.answers import guard_facts
from sop_mcp.rules.checking import World, check
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.scope import Scope
from sop_mcp.rules.shapes import DATE, NUMBER, TEXT, Shape
from sop_mcp.rules.signatures import Signature

LINES = [
    {"id": "L-1", "Order ID": "A", "Unit Price": 10.5, "held": False},
    {"id": "L-2", "Order ID": "A", "Unit Price": 300, "held": True},
    {"id": "L-3", "Order ID": "B", "Unit Price": 7, "held": False},
]
TASK = {
    "order_id": "A",
    "total": 250,
    "tier": "Gold",
    "due": "2026-03-06",
    "note": None,
    "cap": None,
    "card": "4111-22",
}


def tool(*names, **schemas):
    return Signature({"properties": {name: {} for name in names} | schemas})


TOOLS = {
    "verify": tool("order_id"),
    "ask-officer": tool("from", "order_id"),
    "pay": tool("order_id", "amount", speed={"enum": ["slow", "fast"], "default": "slow"}),
    "mail": tool("to", "body"),
}
_LINE = {"id": TEXT, "Order ID": TEXT, "Unit Price": NUMBER, "held": Shape("boolean")}
WORLD = World(
    {"order_id": TEXT, "total": NUMBER, "tier": TEXT, "due": DATE, "note": TEXT, "cap": NUMBER, "card": TEXT},
    {"lines": Shape("table", Shape("record", fields=_LINE, title="lines"), title="lines", keyed=True)},
    TOOLS,
)


class Lines(Table):
    def __init__(self):
        self.asked = []

    def get(self, key):
        return next((row(cells, {}, key) for cells in LINES if cells["id"] == key), None)

    def rows(self, equal):
        self.asked.append({name: to_json(value) for name, value in equal.items()})
        return [row(cells, {}, cells["id"]) for cells in LINES]

    def count(self):
        return len(LINES)


def book_of(*rows):
    """A row is its `then`, or ends with that: (rule, for_each, when, then)."""
    columns = ("then", "when", "for_each", "rule")
    cells = ([row] if isinstance(row, str) else row[::-1] for row in rows)
    return Rulebook([RuleRow(**dict(zip(columns, one, strict=False))) for one in cells], ["outcome"])


def faults(*rows):
    book = book_of(*rows)
    check(book, WORLD)
    return book.faults


def scope_of(*rows, lines=None, **task):
    book = book_of(*rows)
    assert book.faults == []
    return Scope(book, row(TASK | task, {}), {"lines": lines or Lines()})


def value(expression, **task):
    scope = scope_of(f"it = {expression}", **task)
    scope.budget.weigh(found := scope.value("it", {}))
    return to_json(found)


def call(name, result="done", outcome=Outcome.OK, **arguments):
    return Event(seq=0, tool=name, arguments=arguments, outcome=outcome, result=result)


def judged(rows, *calls, **task):
    """From facts that have been through JSON, as a recorded key's have."""
    assert faults(*rows) == []
    scope = scope_of(*rows, **task)
    facts = json.loads(json.dumps(guard_facts(scope, WORLD.trace_parts(scope.book))))
    numbered = [one.model_copy(update={"seq": seq}) for seq, one in enumerate(calls)]
    return Guards(book_of(*rows), TOOLS).judge(facts, numbered)


def states(rows, *calls, **task):
    return [one.state.value for one in judged(rows, *calls, **task)]
