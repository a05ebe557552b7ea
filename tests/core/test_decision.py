import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_mcp.decision import (
    DecisionField,
    InvalidDecisionError,
    constant_answer,
    field_name,
    read_decision,
    same_decision,
    same_value,
)

LABELS = ("Account Closure", "Permanent Account Closure", "A", "A-", "invalid", "valid", "007", "2")


def field(kind, **more):
    return DecisionField(name="answer", column="answer", kind=kind, **more)


LABEL = field("label", labels=LABELS)
NUMBER = field("number")
CENTS = field("number", tolerance=0.01)
BOOLEAN = field("boolean")
TEXT = field("text")
DATE = field("date")
LIST = field("text", is_list=True, optional=True)
OPTIONAL = field("label", labels=LABELS, optional=True)


@pytest.mark.parametrize(
    ("of", "label", "match", "near_miss"),
    [
        (LABEL, "valid", "VALID", "invalid"),
        (NUMBER, 84.5 - 79.99, 4.51, 4.510001),
        (NUMBER, 4.51, 84.5 - 79.99, 4.5100000001),
        (field("text", is_list=True), "None", [], ["None", "a"]),
        (LABEL, "valid", "  valid\n", "valid."),
        (LABEL, "Account Closure", "account_closure", "accountclosure"),
        (LABEL, "Account Closure", "Account - Closure", "Permanent Account Closure"),
        (LABEL, "A-", "a-", "A"),
        (LABEL, "007", "007", 7),
        (LABEL, "2", 2, 20),
        (NUMBER, 5, "5.0", "5.01"),
        (NUMBER, -5, " -5 ", 5),
        (NUMBER, 1200, "1.2e3", "1,200"),
        (NUMBER, 1000, 1000.0, "1_000"),
        (NUMBER, 0.3, 0.1 + 0.2, 0.3000001),
        (NUMBER, 1, "1", True),
        (NUMBER, 12345678901234567890, "12345678901234567890", 12345678901234567891),
        (CENTS, 10.0, 10.01, 10.011),
        (CENTS, 10.0, 9.99, 9.989),
        (BOOLEAN, True, "TRUE", 1),
        (BOOLEAN, False, "false", "not true"),
        (TEXT, "PO-17", " po-17 ", "PO-171"),
        (TEXT, "00123", "00123", "123"),
        (TEXT, "-5", -5, "_5"),
        (OPTIONAL, None, "", "nothing"),
        (OPTIONAL, None, "N/A", "A"),
        (field("label", labels=("None", "Low"), optional=True), None, "null", "none"),
        (field("number", optional=True), None, "None", 0),
        (field("text", optional=True), None, "n/a", "NA"),
        (field("text", optional=True), "None", "none", None),
        (field("text", optional=True, literal=True), None, "", "None"),
        (TEXT, "O\u2019Dell", "O'Dell", "ODell"),
        (TEXT, "Zo\u00eb", "Zoe\u0308", "Zoe"),
        (TEXT, "Bay\u00a04", "Bay 4", "Bay4"),
        (TEXT, "Trans-Alp", "Trans\u2011Alp", "Trans Alp"),
        (TEXT, "10\u2075 cfu", "10\u2075 CFU", "105 cfu"),
        (DATE, "2026-07-11 00:00:00", "2026-07-11", "2026-11-07"),
        (DATE, "2026-07-11", "2026-07-11T00:00:00Z", "2026-07-11T23:00:00"),
        (LIST, "a, b", ["B", "a"], ["a", "b", "b"]),
        (LIST, ["a, b", "c"], "c; a, b", ["a", "b", "c"]),
        (LIST, ["a", "b"], '["b","a"]', ["a"]),
        (LIST, [], None, [""]),
        (field("text", is_list=True, ordered=True), "a; b", ["a", "b"], ["b", "a"]),
        (field("number", is_list=True, tolerance=0.1), [1, 200], [200.1, "0.9"], "1,200"),
        (field("label", labels=("a, b", "c"), is_list=True), ["a, b"], "a, b", ["a, b", "c"]),
        (OPTIONAL, None, None, "valid"),
        (OPTIONAL, "valid", "valid", None),
    ],
)
def test_each_matching_rule_accepts_its_form_and_not_a_near_miss(of, label, match, near_miss):
    assert of.equal(match, label)
    assert not of.equal(near_miss, label)


@pytest.mark.parametrize("of", [LABEL, NUMBER, BOOLEAN, TEXT])
@pytest.mark.parametrize("answer", [None, "", " ", ["valid"], {"valid": 1}, float("nan"), float("inf")])
def test_what_is_not_one_value_is_refused_and_equals_nothing(of, answer):
    with pytest.raises(InvalidDecisionError, match="answer"):
        of.read(answer)
    assert not of.equal(answer, answer)


@pytest.mark.parametrize("answer", ["nan", "Infinity", "1e999", "5 kg", "4 or 5", "٥", "9" * 5000])  # noqa: RUF001
def test_a_number_field_takes_nothing_but_a_finite_number(answer):
    with pytest.raises(InvalidDecisionError):
        NUMBER.read(answer)


@given(st.sampled_from(LABELS), st.text(max_size=8), st.text(max_size=8))
def test_a_label_with_anything_but_space_around_it_is_not_that_label(label, before, after):
    assert LABEL.equal(before + label + after, label) == (not (before + after).strip())


@given(
    st.sampled_from([LABEL, NUMBER, BOOLEAN, TEXT, DATE, LIST]),
    st.text() | st.floats() | st.integers() | st.booleans(),
)
def test_reading_a_value_again_changes_nothing(of, answer):
    try:
        value = of.read(answer)
    except InvalidDecisionError:
        assert not of.equal(answer, answer)
    else:
        assert of.read(value) == value
        assert of.equal(answer, value)


def test_a_decision_reports_every_fault_and_must_match_in_every_field():
    fields = [LABEL, DecisionField(name="fee", column="fee", kind="number")]
    with pytest.raises(InvalidDecisionError, match=r"'fees' is not.*answer must be.*fee is required"):
        read_decision(fields, {"answer": "maybe", "fees": 1})
    decision = read_decision(fields, {"answer": "VALID", "fee": "3"})
    assert decision == {"answer": "valid", "fee": 3}
    assert same_decision(fields, decision, {"answer": "valid", "fee": 3.0})
    assert not same_decision(fields, decision, {"answer": "valid", "fee": 4})


def test_a_field_is_named_after_its_column():
    assert field_name("final status (é)") == "final_status____"


def test_an_answer_may_be_given_under_its_column():
    fields = [DecisionField(name="field_1", column="判定", kind="text")]
    assert read_decision(fields, {"判定": "x"}) == {"field_1": "x"}
    with pytest.raises(InvalidDecisionError, match="is not a decision field"):
        read_decision(fields, {"判定": "x", "field_1": "y"})


def test_a_list_without_a_field_is_in_order_unless_it_is_a_set():
    assert not same_value(["b", "a"], ["a", "b"])
    assert same_value(["B", "a"], ["a", "b"], ordered=False)
    assert not same_value(["a", "a"], ["a", "b"], ordered=False)


_AMOUNTS = st.none() | st.integers(0, 12).map(lambda halves: halves / 2)


@given(
    st.lists(st.fixed_dictionaries({"a": _AMOUNTS, "b": _AMOUNTS, "c": st.sampled_from("xXy")}), min_size=1)
)
def test_no_label_is_right_more_often_than_the_constant_answer(labels):
    fields = [
        DecisionField(name="a", column="a", kind="number", tolerance=1, optional=True),
        DecisionField(name="b", column="b", kind="number", tolerance=2, optional=True),
        DecisionField(name="c", column="c", kind="text"),
    ]

    def right(answer):
        return sum(same_decision(fields, answer, label) for label in labels)

    constant = constant_answer(fields, labels)
    assert constant.right == right(constant.decision) == max(map(right, labels))
