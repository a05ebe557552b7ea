import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.key.predictors import Target, chance
from sop_mcp.decision import DecisionField, FieldKind
from tests.bundles.audit.support import LOOKUPS, audit, index, loans, spec, summary, write


def renewed(row):
    return row["outcome"] == "renew"


def test_a_sound_bundle_has_no_findings(tmp_path):
    result = audit(write(tmp_path))
    assert (result.findings, result.unexercised, result.tasks_run) == ((), {}, 40)


@pytest.mark.parametrize(
    ("make", "severity"),
    [
        (lambda row: row["outcome"].upper(), "error"),
        (lambda row: "green" if renewed(row) else "red", "error"),
        (lambda row: int(renewed(row)), "error"),
        (lambda row: "seen" if renewed(row) else "", "error"),
        (lambda row: f"Note {index(row)}: we should {row['outcome']} this one.", "error"),
        (lambda row: f"{'OK' if renewed(row) else 'NO'}-{index(row)}", "error"),
        (lambda row: row["days_late"] / 100 + renewed(row), "warning"),
        (lambda row: "renew" if index(row) % 5 == 0 else row["outcome"], "warning"),
    ],
    ids=["copy", "renamed", "coded", "blank", "in a text", "id prefix", "threshold", "mostly a copy"],
)
def test_an_input_that_gives_the_label_away_is_a_leak(tmp_path, make, severity):
    assert summary(audit(write(tmp_path, loans(80, extra=make)))) == {("leak", severity, "extra")}


@pytest.mark.parametrize(
    "make",
    [
        lambda row: f"REF-{index(row) * 7919}",
        lambda row: f"Note {index(row)}: please renew or recall this one.",
        lambda row: row["reserved"],
        lambda row: f"{row['outcome']}s{index(row)} x",
        lambda row: "" if index(row) % 3 == 0 else "seen",
    ],
    ids=["unique id", "names every label", "one of two facts", "label inside a word", "idle blanks"],
)
def test_an_input_that_does_not_is_no_leak(tmp_path, make):
    assert summary(audit(write(tmp_path, loans(80, extra=make)))) == set()


def test_serial_numbers_and_repeated_keys_are_no_leak_in_a_table_sorted_by_label(tmp_path):
    rows = sorted(loans(80), key=renewed)
    rows = [{**row, "serial": 1000 + 7 * n, "reader": f"R{n // 2}"} for n, row in enumerate(rows)]
    assert summary(audit(write(tmp_path, rows))) == set()


def test_blanks_that_all_have_one_label_are_a_leak(tmp_path):
    rows = loans(120, extra=lambda row: "" if row["days_late"] > 20 else row["desk"])
    assert summary(audit(write(tmp_path, rows))) == {("leak", "warning", "extra")}


def test_a_strong_hint_is_a_leak_only_where_a_tool_is_meant_to_give_it(tmp_path):
    rows = loans(120, flag=lambda row: renewed(row) or index(row) % 5 == 0)
    inputs = ["loan_id", "flag"]
    assert summary(audit(write(tmp_path, rows, input_columns=inputs))) == set()
    lookups = {**LOOKUPS, "get_flag": {"key": "loan_id", "columns": ["flag"]}}
    (finding,) = audit(write(tmp_path, rows, input_columns=inputs, lookups=lookups)).findings
    assert (finding.kind, finding.column) == ("leak", "flag")
    assert "get_flag" in finding.evidence


def test_a_label_listed_as_input_is_reported_though_it_is_withheld(tmp_path):
    result = audit(write(tmp_path, input_columns=["loan_id", "outcome"]))
    assert summary(result) == {("leak", "warning", "outcome")}


@pytest.mark.parametrize("column", ["outcome", "colour"])
def test_a_result_that_is_or_mirrors_the_label_is_an_error_unless_declared(tmp_path, column):
    rows = loans(colour=lambda row: "green" if renewed(row) else "red")
    bundle = {"input_columns": ["loan_id"], "lookups": {"peek": {"key": "loan_id", "columns": [column]}}}
    bundle["lookups"] |= LOOKUPS
    assert summary(audit(write(tmp_path, rows, **bundle))) == {("answer_tool", "error", "peek")}
    declared = write(tmp_path, rows, answer_tools=["peek"], **bundle)
    assert summary(audit(declared)) == {("answer_tool", "warning", "peek")}


def test_a_leak_is_found_behind_a_chain_of_calls_but_not_in_an_echo(tmp_path):
    code = """
    def open_file(task, calls, loan_id):
        return {"file": {"File Number": "F" + loan_id[::-1]}}

    def read_file(task, calls, file_number):
        if file_number != "F" + task["loan_id"][::-1]:
            raise ToolError("No such file.")
        return {"pages": {"last": {"stamp": task["outcome"]}}}

    def record(task, calls, outcome):
        return {"recorded": outcome.upper()}

    def paint(task, calls, colour):
        return {"painted": colour}
    """
    text = {"type": "string"}
    specs = [
        spec("read_file", file_number=text),
        spec("open_file"),
        spec("record", outcome=text),
        spec("paint", colour=text),
    ]
    rows = loans(colour=lambda row: "green" if renewed(row) else "red")
    result = audit(write(tmp_path, rows, specs=specs, code=code))
    assert (summary(result), result.unexercised) == ({("answer_tool", "error", "read_file")}, {})
    assert "pages.last.stamp" in result.findings[0].message


FIELD = DecisionField(name="f", column="f", kind=FieldKind.LABEL, labels=("a", "b", "c"))


@settings(max_examples=300)
@given(st.integers(0, 10**9), st.integers(2, 120), st.integers(1, 500))
def test_a_column_drawn_apart_from_the_labels_never_mirrors_them(seed, count, distinct):
    rng = random.Random(seed)
    target = Target(FIELD, rng.choices(FIELD.labels, k=count))
    values = [rng.randrange(distinct) for _ in range(count)]
    for prediction in (target.by_copying(values), target.by_category(values), target.by_range(values)):
        assert prediction is None or (not prediction.mirror and prediction.gain < 0.9)


@given(st.lists(st.sampled_from(FIELD.labels), max_size=20), st.permutations([0, "x", None]))
def test_any_renaming_of_enough_labels_mirrors_them(more, names):
    labels = [*FIELD.labels * 8, *more]
    renamed = [names[FIELD.labels.index(label)] for label in labels]
    assert Target(FIELD, labels).by_category(renamed).mirror


def test_the_chance_of_luck_is_bounded_from_above():
    assert chance(10, 10, 0.5) == pytest.approx(2**-10)
    assert 56 / 1024 < chance(8, 10, 0.5) < 0.15
    assert chance(5, 10, 0.5) == 1
