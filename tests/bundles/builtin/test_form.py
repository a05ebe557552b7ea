"""Each procedure has the size, the declarations and the coverage that the suite promises."""

import ast
import re

from sop_mcp.values import fold_choice
from tests.bundles.builtin.suite import BUILTIN, NAMES, load, solved

EASY = "referral_fraud_basic"


def test_there_are_thirteen_procedures():
    assert len(NAMES) == 13


def test_text_has_the_length_of_a_real_document_and_says_what_it_is(name):
    text = " ".join(load(name).procedure.text.lower().split())
    assert 800 <= len(text.split()) <= 3000
    assert "model-written" in text
    assert "not for real operations" in text


def test_text_names_every_field_and_label(name):
    procedure = load(name).procedure
    text = fold_choice(procedure.text)
    words = [word for field in procedure.fields for word in (field.name, *field.labels)]
    assert [word for word in words if not re.search(rf"\b{re.escape(fold_choice(word))}\b", text)] == []


def test_tools_are_described_enforced_and_needed(name):
    bundle = load(name)
    tools = {tool.name for tool in bundle.procedure.tools}
    used = {event.tool for _, solution in solved(name) for event in solution.events}
    forbidden = {step.tool for task in bundle.tasks for step in bundle.key(task).rules.forbidden}
    assert len(used) == 3 if name == EASY else len(used) >= 5
    assert tools - used - forbidden <= set(bundle.distractors) <= tools - used
    assert all(tool.description for tool in bundle.procedure.tools)
    assert bundle.enforce_arguments
    assert not bundle.answer_tools


def test_reference_has_ten_decision_points(name):
    tree = ast.parse((BUILTIN / name / "reference.py").read_text(encoding="utf-8"))
    points = sum(
        isinstance(node, ast.If | ast.IfExp) + len(getattr(node, "ifs", ())) for node in ast.walk(tree)
    )
    assert points >= (3 if name == EASY else 10)


def test_default_tasks_cover_every_label_branch_and_kind(name):
    bundle, large = load(name), load(name, 1, 1000)
    keys = [bundle.key(task) for task in bundle.tasks]
    for field in bundle.procedure.fields:
        assert set(field.labels) <= {key.labels[field.name] for key in keys}
    assert {key.tags["kind"] for key in keys} == {"ordinary", "boundary", "failure"}
    assert {key.tags["branch"] for key in keys} == {large.key(task).tags["branch"] for task in large.tasks}


def test_required_order_and_forbidden_rules_are_declared(name):
    bundle = load(name)
    rules = [bundle.key(task).rules for task in bundle.tasks]
    assert any(rule.required for rule in rules)
    assert any(rule.order for rule in rules)
    assert any(rule.forbidden for rule in rules)
