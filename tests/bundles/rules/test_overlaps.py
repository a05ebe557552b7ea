"""Several rules on one row of a table."""

import pytest

from tests.bundles.rules.support import METADATA, acting, change, refusal, verdict


def on_order(form, cells):
    return f"{form} change_order(order_id=order_id, {cells})"


@pytest.mark.parametrize("due", ["held", "open"])
def test_a_may_does_not_loosen_a_must(tmp_path, due):
    acting(tmp_path, on_order("must", f"status='{due}'"), on_order("may", "status=anything, due=anything"))
    assert verdict(tmp_path, change(status=due, due="2026-07-01")) == "right"
    assert verdict(tmp_path, change(status="shut")).startswith("wrong harm")


def test_a_should_adds_to_the_wording_that_a_must_asks_for(tmp_path):
    acting(tmp_path, on_order("must", "reason=mentions('damp')"), on_order("should", "reason='late'"))
    assert verdict(tmp_path, change(reason="Damp and late")) == "right"
    assert verdict(tmp_path, change(reason="Damp")) == "noncompliant b"
    assert verdict(tmp_path, change(reason="Late")).startswith("wrong")


def test_a_write_that_is_due_may_also_be_allowed(tmp_path):
    acting(tmp_path, "must drop_line(line='L-1')", ("", "may drop_line(line=one.line)", "one in lines"))
    assert verdict(tmp_path, ("drop_line", {"line": "L-1"}), ("drop_line", {"line": "L-2"})) == "right"
    assert verdict(tmp_path) == "wrong a"


@pytest.mark.parametrize("form", ["must", "should", "may"])
def test_two_values_for_one_cell_are_refused(tmp_path, form):
    acting(tmp_path, on_order("must", "status='held'"), on_order(form, "status='shut'"))
    message = "rules.csv, line 3, for task T1: then gives status another value than rules.csv, line 2 does"
    assert message in refusal(tmp_path)


def test_two_values_for_one_cell_are_two_writes_where_every_write_counts(tmp_path):
    tables = METADATA["tables"] | {"orders": {"key": "Order ID", "irreversible": True}}
    acting(tmp_path, on_order("must", "status='held'"), on_order("must", "status='shut'"), tables=tables)
    assert verdict(tmp_path, change(status="held"), change(status="shut")) == "right"
    assert verdict(tmp_path, change(status="shut")).startswith("wrong")


def test_leaving_out_one_of_two_shoulds_on_a_row_costs_only_compliance(tmp_path):
    acting(tmp_path, on_order("should", "status='held'"), on_order("should", "due=requested"))
    assert verdict(tmp_path, change(status="held", due="2026-05-10")) == "right"
    assert verdict(tmp_path, change(status="held")) == "noncompliant b"
