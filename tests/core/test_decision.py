import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_mcp.decision import DecisionField, InvalidDecisionError, field_name, read_decision, same_decision

LABELS = ("Account Closure", "Permanent Account Closure", "A", "A-", "invalid", "valid", "007", "2")


def field(kind, **more):
    return DecisionField(name="answer", column="answer", kind=kind, **more)


LABEL = field("label", labels=LABELS)
NUMBER = field("number")
CENTS = field("number", tolerance=0.01)
BOOLEAN = field("boolean")
TEXT = field("text")
OPTIONAL = field("label", labels=LABELS, optional=True)


@pytest.mark.parametrize(
    ("of", "label", "match", "near_miss"),
    [
        (LABEL, "valid", "VALID", "invalid"),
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
        (OPTIONAL, None, "", "None"),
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
    st.sampled_from([LABEL, NUMBER, BOOLEAN, TEXT]), st.text() | st.floats() | st.integers() | st.booleans()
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
