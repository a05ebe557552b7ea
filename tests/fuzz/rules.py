"""The parser of rules, with all that follows it: checks, answers, facts, guards and quotes."""

import importlib.util
import json

from sop_bundles.key.reference import run_reference
from sop_bundles.key.replay import reference_for
from sop_bundles.key.shortfalls import shortfalls
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError
from sop_mcp.records import RuleRow
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import row
from sop_mcp.rules.answers import decision, demands, guard_facts, unmet_assumptions
from sop_mcp.rules.budget import Budget
from sop_mcp.rules.checking import check
from sop_mcp.rules.figures import stale_figures
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.quotes import Source, nearest
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.scope import Scope
from tests.bundles.rules.support import RULES, as_csv, write
from tests.core.rules.support import TASK, TOOLS, WORLD, Lines, call
from tests.fuzz.bundle_files import refused
from tests.fuzz.parser import Parser, text_of, write_files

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


def bundle_read(files, folder):
    """A bundle that loads can be followed by its reference agent, and graded."""
    write_files(write(folder / "desk", None), files)
    try:
        bundle = load_bundle(folder / "desk")
        keys = [bundle.key(task) for task in bundle.tasks]
    except BundleError as error:
        return refused(error)
    task = bundle.tasks[0]
    solution = run_reference(bundle, task, reference_for(bundle, task))
    assert solution.decision is not None or "Error" not in solution.error or "ToolError" in solution.error
    assert all(key.model_dump_json() for key in keys) and all(shortfalls(bundle, keys[0], solution.events))
    return True


def _bundle_samples():
    each = "line in lines if line.order_id == order_id"
    more = [
        ("5", "", "line.broken", "should drop_line(line=one_of(line.line, 'L-3')) or verify()", each),
        ("6", "", "", "must change_order(order_id=order_id, reason=blank, due=about(requested, 2))"),
    ]
    typed = (
        'id,tool,order_id,text,rule,item\nT1,add_note,"one_of(""A-1"", blank)",mentions(at_most(3)),3.3,a\n'
    )
    samples = [
        {"rules.csv": as_csv([*RULES, *more])},
        {"rules.csv": as_csv([*RULES[:4], *RULES[6:]]), "expected_actions.csv": typed},
    ]
    if importlib.util.find_spec("yaml"):
        samples.append(
            {"rules.yaml": "- rule: 1\n  when: &a verified\n  then: outcome = 1\n- {then: outcome = 2}\n"}
        )
    return samples


PARSERS = {
    "rules": Parser(rules_read, _samples, "sop_mcp/rules/*.py"),
    "rule_files": Parser(
        bundle_read, _bundle_samples, "sop_mcp/rules/f*.py bundles/sop_bundles/loader/rule_file.py"
    ),
}
