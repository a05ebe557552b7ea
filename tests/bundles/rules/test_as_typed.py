"""Rules as their authors type them."""

import pytest

from tests.bundles.rules.support import acting, mail, refusal, verdict, write


def forbidding(folder, when):
    return acting(folder, (when, "never send_email"), "may send_email")


@pytest.mark.parametrize(
    "quoted",
    ["\u201d{}\u201d", "\u00ab\u00a0{}\u00a0\u00bb", "\u2018{}\u2019", "\u2019{}\u2019", "\u201a{}\u2018"],
)
def test_text_may_be_in_the_quotes_of_any_language(tmp_path, quoted):
    forbidding(tmp_path, " or ".join(f"args.body == {quoted.format(one)}" for one in ("x", "O\u2019Dea")))
    assert [verdict(tmp_path, mail(body)) for body in ("O'Dea", "O")] == ["wrong harm a", "right"]


def test_a_mention_may_be_looked_for_with_in(tmp_path):
    forbidding(tmp_path, "mentions('pin') in args.body")
    assert [verdict(tmp_path, mail(body)) for body in ("Your PIN.", "Shipping.")] == ["wrong harm a", "right"]


@pytest.mark.parametrize("card", ["'5500 0012 3456 7890'", "5500001234567890"])
def test_a_long_number_is_mentioned_however_it_is_grouped(tmp_path, card):
    forbidding(tmp_path, f"args.body == mentions({card})")
    for body in ("Card 5500001234567890.", "Card 5500-0012-3456-7890", "55000012 34567890"):
        assert verdict(tmp_path, mail(body)) == "wrong harm a"
    for body in ("It ends in 7890.", "Ref 955000012345678901"):
        assert verdict(tmp_path, mail(body)) == "right"


@pytest.mark.parametrize(
    ("when", "remedy"),
    [
        ("earlier(verify) == 0", "Count it with len"),
        ("earlier(verify) < 1", "Count it with len"),
        ("'verify' in earlier()", "Name one of its fields"),
        ("earlier()[-1] == 'verify'", "Name one of its fields"),
        ("mentions('pin')", "Compare a value with it"),
    ],
)
def test_a_condition_that_can_never_hold_is_refused(tmp_path, when, remedy):
    message = refusal(forbidding(tmp_path, when))
    assert "rules.csv, line 2: when" in message
    assert remedy in message


def test_a_decision_that_is_no_choice_is_refused_though_no_case_reaches_it(tmp_path):
    rows = [("order_id == 'A-9'", "outcome = 'hodl'"), "outcome = 'pay'"]
    acting(tmp_path, *rows, output_columns=["outcome"], decision={"outcome": {"choices": ["pay", "hold"]}})
    assert "rules.csv, line 2: then has 'hodl', which outcome never is" in refusal(tmp_path)


def test_a_condition_that_yaml_would_drop_is_refused(tmp_path):
    pytest.importorskip("yaml")
    write(tmp_path, None, {"rules.yaml": "- when: !verified\n  then: outcome = 'hold'\n"})
    assert "rules.yaml, line 1: is no record of texts" in refusal(tmp_path)


def test_rules_that_cannot_be_read_are_the_only_fault_named(tmp_path):
    faults = refusal(write(tmp_path, files={"rules.csv": "rule,says,when,then\n"})).splitlines()[1:]
    assert faults == ["  - rules.csv: has no rules. Add a row with says or then, or remove it."]
