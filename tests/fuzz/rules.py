"""The parser of rules, with all that follows it: checks, answers, facts, guards and quotes."""

import json

from sop_mcp.records import RuleRow
from sop_mcp.rules.answers import decision, demands, guard_facts, unmet_assumptions
from sop_mcp.rules.budget import Budget
from sop_mcp.rules.checking import check
from sop_mcp.rules.errors import UnknownError
from sop_mcp.rules.figures import stale_figures
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.quotes import Source, nearest
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.scope import Scope
from sop_mcp.rules.values import row
from tests.core.rules.support import TASK, TOOLS, WORLD, Lines, call
from tests.fuzz.parser import Parser, text_of

SOP = "1. Pay **5%** of ~~all~~ orders over $200.\n\n| a | b |\n|---|---|\n| Verify | first |"
ROWS = (
    "Pay 5% of orders over $200||total > 200 and tier in ['gold']|outcome = round(total * 0.05, 2) ** 2 // 1",
    "|||outcome = f'{workday(due, 3, [date(2026, 3, 9)]):%d} {-total / 7:>9,.2f} {card[1:-1] * 2}'",
    "|a in lines if a.order_id == order_id|not a.held|must pay(amount=about(a.unit_price, 1)) or verify()",
    "||due - 3 <= '2026-03-04' < due|may mail(to=one_of(blank, filled), body=together(card, at_least(3)))",
    "Verify first||args.amount > 1|pay, mail only after verify(order_id=card) gives a.b=exactly('X'), c=1",
    "||any(c.result.c > args.amount for c in earlier(verify)) or args.body == mentions(card)|never mail, pay",
    "|a in lines||ensure sum(c.args.amount for c in calls(pay)) <= max({k: 1 for k in [1, 2]}[1], 9)",
    "|||assume all([len(lines) > 0, 'L-1' in lines, lines['L-2']['held'] if cap == blank else abs(cap) % 2])",
)
CALLS = (
    call("verify", {"a": {"b": "X"}, "c": 1}, order_id="A"),
    call("pay", [1, {"a": None}], amount=2.5),
    call("mail", body="Card 4111-22 has 5 on 3 March."),
)


def rules_read(files, _folder):
    lines = [line.split("|", 3) for line in text_of(files["rules"]).split("\n")]
    columns = ("says", "for_each", "when", "then")
    book = Rulebook([RuleRow(**dict(zip(columns, cells, strict=False))) for cells in lines], ["outcome"])
    check(book, WORLD)
    book.faults += stale_figures(book)
    sop = Source(text_of(files["sop"]))
    lost = [nearest(one.says, [sop]) for one in book.rows if one.says and not sop.has(one.says)]
    assert all(fault.message.endswith((".", "?")) for fault in book.faults)
    if book.faults or lost:
        return False
    scope = Scope(book, row(TASK, {}), {"lines": Lines()})
    scope.budget = Budget(50_000)
    try:
        labels = [label for label, _ in decision(scope).values()]
        asked = [option.arguments for demand in demands(scope) for option in demand.options]
        list(unmet_assumptions(scope))
        kept = json.dumps([guard_facts(scope, WORLD.trace_parts(book)), labels, asked], allow_nan=False)
    except UnknownError as error:
        assert error.cell is not None
        return False
    assert all(one.describe() for one in Guards(book, TOOLS).judge(json.loads(kept)[0], CALLS))
    return True


def _samples():
    return [{"rules": rows, "sop": SOP} for rows in (*ROWS, "\n".join(ROWS))]


PARSERS = {"rules": Parser(rules_read, _samples, "sop_mcp/rules/*.py")}
