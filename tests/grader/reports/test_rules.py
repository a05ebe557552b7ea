"""Every view of a run names the rule that was broken."""

import pytest

from tests.bundles.rules.support import RULES
from tests.grader.desk import UNJUDGED, clerk, write_desk
from tests.grader.support import as_json, record, sop


@pytest.fixture
def ids(db, tmp_path):
    """C0 is undecided, C1 breaks a guard and a must, C2 is overpaid, C3 is right, and C4 is not held."""
    agent = clerk(limit=999, silent=[1], hasty=[1], overpays=[2])
    record(db, "r", agent, write_desk(tmp_path / "desk", [*RULES, UNJUDGED], tasks=5))
    return {mark["task_id"]: mark["id"] for mark in as_json("runs", "r")}


def test_show_lists_what_follows_from_a_wrong_decision_under_its_rule(ids):
    shown = sop("show", ids["C4"]).stdout
    assert shown.count("Broke rule") == 1
    assert (
        """
Broke rule 2.2: "Orders over $200 go to a supervisor"
  call 4, submit_decision
    expected  outcome "hold"
    done      outcome "refund"
  call 2, issue_refund
    expected  no such change
    done      new row in refunds: order_id "A-4", amount 450
"""
        in shown
    )


def test_a_wrong_value_is_one_finding_beside_the_right_one(ids):
    (rule,) = as_json("show", ids["C2"])["rules"]
    (finding,) = rule["findings"]
    assert (rule["rule"], rule["says"], finding["call"]) == ("3.1", "pay back the order's total", 2)
    assert (finding["expected"].split()[-1], finding["done"].split()[-1]) == ("12", "999")


def test_a_grade_counts_each_rule_in_episodes(ids):
    rules = as_json("grade", "r")["sops"]["desk"]["rules"]
    counts = {name: (one["applied"], one["broken"], one["undecided"]) for name, one in rules.items()}
    assert [counts[name] for name in ("2.1", "2.2", "3.1", "5")] == [
        (0, 0, 0),
        (1, 1, 0),
        (4, 1, 0),
        (5, 0, 1),
    ]


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_a_grade_quotes_the_broken_rules_only(ids, form):
    printed = sop("grade", "r", "--format", form).stdout
    assert "write to the customer" in printed
    assert "You may leave a note" not in printed
