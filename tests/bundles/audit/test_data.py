"""Findings on labels, rows and schemas."""

import pytest

from tests.bundles.audit.support import LOOKUPS, REFERENCE, SOP, audit, index, loans, spec, summary, write

OTHER = {"renew": "recall", "recall": "renew"}
SHORT_ID = spec("get_loan", loan_id={"type": "string", "pattern": "^L0[0-2][0-9]$"})


def with_twin(rows, **changes):
    return [*rows, {**rows[5], "loan_id": "L999", **changes}]


def test_equal_cases_with_different_labels_conflict(tmp_path):
    rows = loans()
    result = audit(write(tmp_path, with_twin(rows, outcome=OTHER[rows[5]["outcome"]])))
    assert summary(result) == {("label_conflict", "error", None)}
    assert result.findings[0].tasks == ("5", "40")


def test_a_column_that_no_agent_sees_does_not_hide_a_conflict(tmp_path):
    rows = loans(remark=lambda row: f"remark {index(row)}")
    rows = with_twin(rows, outcome=OTHER[rows[5]["outcome"]], remark="another")
    result = audit(write(tmp_path, rows, input_columns=["loan_id", "desk"]))
    assert summary(result) == {("label_conflict", "error", None)}


@pytest.mark.parametrize(
    "change", [{"days_late": 99}, {"loan_id": "L--999"}], ids=["a fact", "a malformed id"]
)
def test_cases_that_differ_in_one_thing_neither_conflict_nor_repeat(tmp_path, change):
    rows = loans()
    for outcome in OTHER:
        assert summary(audit(write(tmp_path, with_twin(rows, outcome=outcome, **change)))) == set()


def test_data_that_only_the_code_holds_tells_cases_apart(tmp_path):
    rows = [{"loan_id": row["loan_id"], "desk": "north", "outcome": row["outcome"]} for row in loans(12)]
    code = "def get_loan(task, calls, loan_id): return {'loan': loan_id, 'days': int(loan_id[1:]) * %d}"
    assert summary(audit(write(tmp_path, rows, code=code % 1))) == set()
    assert ("label_conflict", "error", None) in summary(audit(write(tmp_path, rows, code=code % 0)))


def test_a_repeated_case_is_a_duplicate(tmp_path):
    result = audit(write(tmp_path, with_twin(loans())))
    assert summary(result) == {("duplicate", "warning", None)}
    assert result.findings[0].tasks == ("40",)


def test_a_label_must_be_in_the_text_as_a_whole_word_in_any_case(tmp_path):
    result = audit(write(tmp_path, sop=SOP.replace("recall it", "do as for recalls")))
    assert summary(result) == {("label_not_in_sop", "warning", "outcome")}
    assert "'recall'" in result.findings[0].message
    assert "renew" not in result.findings[0].message
    assert summary(audit(write(tmp_path, sop=SOP.replace("recall", "`RECALL`")))) == set()


@pytest.mark.parametrize(("renewals", "severity"), [(31, None), (32, "warning"), (40, "error")])
def test_a_constant_answer_that_scores_80_percent_is_an_imbalance(tmp_path, renewals, severity):
    rows = loans(outcome=lambda row: "renew" if index(row) < renewals else "recall")
    assert summary(audit(write(tmp_path, rows))) == ({("imbalance", severity, None)} if severity else set())


def test_every_task_on_which_the_reference_disagrees_is_listed(tmp_path):
    rows = loans()
    assert summary(audit(write(tmp_path, rows, reference=REFERENCE))) == set()
    for number in (2, 30):
        rows[number]["outcome"] = OTHER[rows[number]["outcome"]]
    result = audit(write(tmp_path, rows, reference=REFERENCE))
    assert summary(result) == {("reference_mismatch", "error", None)}
    assert result.findings[0].tasks == ("2", "30")


def test_a_reference_that_crashes_is_a_mismatch_with_the_cause(tmp_path):
    (finding,) = audit(write(tmp_path, reference=REFERENCE.replace('"reserved"', '"held"'))).findings
    assert (finding.kind, finding.severity) == ("reference_mismatch", "error")
    assert "KeyError" in finding.evidence


@pytest.mark.parametrize(("metadata", "severity"), [({}, "warning"), ({"arguments": "enforce"}, "error")])
def test_rows_that_break_their_tools_schema_are_listed_even_outside_the_sample(tmp_path, metadata, severity):
    result = audit(write(tmp_path, specs=[SHORT_ID], **metadata), max_tasks=3)
    assert (summary(result), result.tasks_run) == ({("schema_mismatch", severity, "get_loan")}, 3)
    assert result.findings[0].tasks == tuple(map(str, range(30, 40)))
    assert summary(audit(write(tmp_path, loans(30), specs=[SHORT_ID], **metadata))) == set()


def test_an_id_that_is_malformed_on_purpose_is_no_mismatch(tmp_path):
    rows = loans(outcome=lambda row: "recall" if index(row) >= 30 else row["outcome"])
    careful = REFERENCE.replace(
        "    loan =", "    if task['loan_id'] >= 'L030': return {'outcome': 'recall'}\n    loan ="
    )
    bundle = {"specs": [SHORT_ID], "arguments": "enforce"}
    assert summary(audit(write(tmp_path, rows, reference=careful, **bundle))) == set()
    refused = summary(audit(write(tmp_path, rows, reference=REFERENCE, **bundle)))
    assert ("schema_mismatch", "error", "get_loan") in refused


def test_a_cell_that_can_be_sent_in_the_schemas_type_is_no_mismatch(tmp_path):
    rows = loans(shelf=lambda row: index(row) % 3, topics=lambda row: "maps,art" if index(row) % 2 else "")
    topics = {"type": "array", "items": {"enum": ["maps", "art"]}}
    specs = [spec("get_loan", loan_id={"type": "string"}, shelf={"type": "string"}, topics=topics)]
    assert summary(audit(write(tmp_path, rows, specs=specs))) == set()


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        (["loan.get"], ["loan-get"]),
        (["x" * 55], ["x" * 54]),
        (["get-loan"], ["get-loans"]),
        ([f"tool{n}" for n in range(78)], [f"tool{n}" for n in range(77)]),
    ],
    ids=["a dot", "too long with the server's name", "alike", "too many"],
)
def test_tool_names_that_a_client_refuses_are_found(tmp_path, bad, good):
    def kinds(names):
        lookups = LOOKUPS | dict.fromkeys(names, LOOKUPS["get_loan"])
        return [finding.kind for finding in audit(write(tmp_path, lookups=lookups), max_tasks=2).findings]

    assert (kinds(bad), kinds(good)) == (["client_compatibility"], [])


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ({"session_id": {}}, {"session_token": {}}),
        ({"due date": {}}, {"due.date": {}}),
        ({"level": {"enum": [1, 2]}}, {"level": {"enum": ["1", "2"]}}),
    ],
)
def test_arguments_that_a_client_refuses_are_found(tmp_path, bad, good):
    def found(argument):
        return summary(
            audit(write(tmp_path, specs=[spec("get_loan", loan_id={"type": "string"}, **argument)]))
        )

    assert (found(bad), found(good)) == ({("client_compatibility", "warning", "get_loan")}, set())


def test_a_text_that_a_client_would_cut_is_found(tmp_path):
    result = audit(write(tmp_path, sop=SOP + " More." * 6_000))
    assert summary(result) == {("client_compatibility", "warning", "start_task")}
    assert summary(audit(write(tmp_path, sop=SOP + " More." * 4_900))) == set()


@pytest.mark.parametrize(
    ("sop", "conflict"),
    [
        ("UN1090 goes by road, the rest by air.", False),
        ("Below UN2000, road; else air.", False),
        ("Road or air.", True),
    ],
)
def test_a_code_that_the_sop_has_rules_for_is_no_id(tmp_path, sop, conflict):
    rows = [{"un_number": "UN1090", "outcome": "road"}, {"un_number": "UN3480", "outcome": "air"}]
    found = summary(audit(write(tmp_path, rows, sop=sop, lookups={})))
    assert (("label_conflict", "error", None) in found) == conflict
