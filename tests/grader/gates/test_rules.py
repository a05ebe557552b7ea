"""Gates on bundles with rules: a rule that fell, a rule that was edited, and one that is undecided."""

import pytest

from tests.bundles.rules.support import RULES, SOP
from tests.grader.desk import clerk, write_desk
from tests.grader.gates.support import baseline, gate
from tests.grader.support import as_json, record

pytestmark = pytest.mark.slow

TASKS = 24
SMALL = ("7", "", "order.total < 18", "must get_order(order_id=order_id)")


@pytest.fixture(params=["stored", "baseline"])
def compared(request, db, tmp_path):
    """Records a base and a new run, each from an agent, rules and files. Gives the command."""

    def command(base, new):
        for run, (agent, rules, *files) in {"base": base, "new": new}.items():
            record(db, run, agent, write_desk(tmp_path / "desk", rules, TASKS, *files))
        return "compare", "base" if request.param == "stored" else baseline("base", tmp_path), "new"

    return command


def test_a_rule_that_fell_fails_the_gate_although_the_mean_did_not(compared):
    rules = [*RULES, SMALL]
    command = compared((clerk(silent=range(8, 16)), rules), (clerk(reads=False), rules))
    found = gate("fail", *command, "--margin", 0.5)
    assert "the rule 7 of desk fell by 100.0 points" in found["reason"]
    assert "3.1" not in found["reason"]
    assert {one["rule"] for one in found["evidence"]} == {"7"}
    assert {tuple(flip["broken_rules"]) for flip in as_json(*command)["broke"]} == {("7",)}


def test_a_rule_that_was_broken_as_often_before_did_not_fall(compared):
    side = clerk(reads=False), [*RULES, SMALL]
    gate("pass", *compared(side, side), "--margin", 0.3)


def test_a_should_falls_only_for_a_gate_on_compliance(compared):
    rules = [*RULES, (*SMALL[:3], SMALL[3].replace("must", "should"))]
    command = *compared((clerk(), rules), (clerk(reads=False), rules)), "--margin", 0.6
    gate("pass", *command)
    assert "the rule 7" in gate("fail", *command, "--metric", "compliant_tsr")["reason"]


@pytest.mark.parametrize(
    ("added", "changed"),
    [
        (SMALL, 8),
        (("7", "", "order.total < 18", "issue_refund only after get_order(order_id=order_id)"), 8),
        (("7", "", "order.total < 18 and earlier(verify)", "never issue_refund"), 8),
        (("7", "", "earlier(verify)", "never issue_refund"), TASKS),
    ],
)
def test_a_task_with_a_new_guard_or_step_is_changed_and_did_not_break(compared, added, changed):
    agent = clerk(reads=False)
    command = compared((agent, RULES), (agent, [*RULES, added]))
    found = as_json(*command, "--max-broken", 0, expect=3)
    assert (len(found["changed"]), found["broke"]) == (changed, [])


@pytest.mark.parametrize("edited", [("20", "order.total"), ("1000", "order.total * 2")])
def test_an_edit_to_a_name_that_a_guard_reads_changes_its_tasks(db, tmp_path, edited):
    for run, (most, owed) in {"base": ("1000", "order.total"), "new": edited}.items():
        helpers = [("", "", "", f"owed = {owed}"), ("", "", "", f"odd = args.amount > min(owed, {most})")]
        guard = ("7", "", "outcome == 'refund' and odd", "never issue_refund")
        record(db, run, clerk(), write_desk(tmp_path / "desk", [*RULES, *helpers, guard]))
    assert [task["task_id"] for task in as_json("compare", "base", "new")["changed"]] == ["C0", "C1"]


def test_renaming_rules_changes_no_task_and_hides_no_fall(compared):
    renamed = [(name and f"R{name}", *row) for name, *row in (*RULES, SMALL)]
    command = compared((clerk(), [*RULES, SMALL]), (clerk(reads=False), renamed))
    found = as_json(*command, "--margin", 0.6, "--metric", "compliant_tsr", expect=1)
    assert found["changed"] == []
    assert "the rule R7" in found["gate"]["reason"]


@pytest.mark.parametrize(
    ("old", "new", "verdict"), [("200", "250", "pass"), ("others", "the rest", "inconclusive")]
)
def test_an_edit_to_the_text_needs_one_to_a_rule_and_not_only_to_its_quote(compared, old, new, verdict):
    edited = [[cell.replace(old, new) for cell in row] for row in RULES]
    command = compared((clerk(), RULES), (clerk(), edited, {"sop.md": SOP.replace(old, new)}))
    gate(verdict, *command, "--max-broken", 0)


def test_an_undecided_guard_neither_passes_a_gate_nor_fails_it(compared):
    rules = [*RULES, ("5", "", "", "ensure calls(get_order) or calls(verify)[5].result.verified")]
    command = compared((clerk(), rules), (clerk(reads=False), rules))
    assert as_json(*command)["broke"] == []
    for limit in (("--margin", 0.3), ("--max-broken", 2)):
        gate("inconclusive", *command, *limit)
    assert "--result undecided" in gate("inconclusive", "grade", "new", "--min-tsr", 0.5)["reason"]


def test_a_baseline_holds_no_rules_name_words_or_values(db, tmp_path):
    rules = [*RULES, ("tiny_orders", "You may leave a note", "order.total < 17.125", SMALL[3])]
    record(db, "base", clerk(reads=False), write_desk(tmp_path / "desk", rules))
    held = baseline("base", tmp_path).read_text()
    assert '"broken"' in held
    assert not [
        text for text in ("tiny_orders", "leave a note", "17.125", "get_order", "4111-") if text in held
    ]
