"""Imported logs are runs."""

from xml.etree import ElementTree

import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

import sop_mcp
from tests.grader.logs.support import (
    ASKED,
    GOOD,
    REFUND,
    RULES,
    VERIFY,
    Use,
    chat,
    grade,
    tool_span,
    user,
    write_rules,
)
from tests.grader.support import as_json, sop

BAD = [*ASKED, REFUND]


@pytest.fixture
def imported(log, rules, db):
    def week(run, good, bad, rules=rules, more=()):
        records = [
            {"id": f"secret{n}", "messages": chat(one)} for n, one in enumerate([GOOD] * good + [BAD] * bad)
        ]
        path = log(*records, *more, name=f"{run}.jsonl")
        return path, as_json("import", path, "--sop", rules, "--db", db)["episodes"]

    return week


def test_a_stored_log_has_the_grade_of_its_file(imported, rules, db, tmp_path):
    path, _ = imported(
        "monday", 2, 1, more=[tool_span(VERIFY, "v", 0, 1), tool_span(REFUND, "r", 1, 2), {"a": 1}]
    )
    sop("export", "monday", "--db", db, "--output", tmp_path / "export.jsonl")
    sop("import", tmp_path / "export.jsonl", "--db", tmp_path / "other.db")
    direct = grade(path, rules)
    assert (direct["partial"], direct["undecided"]) == (True, 1)
    for source in (["--db", db], ["--traces", tmp_path / "export.jsonl"], ["--db", tmp_path / "other.db"]):
        found = as_json("grade", *source)
        assert (found["sops"], found["notes"]) == (direct["sops"], direct["notes"])


def test_importing_again_adds_nothing(imported):
    assert [imported("monday", 2, 1)[1] for _ in range(2)] == [3, 0]


def test_another_log_is_not_mixed_into_a_run(imported, log, rules, db):
    imported("monday", 1, 0)
    refusal = sop("import", log(chat(BAD)), "--sop", rules, "--run", "monday", "--db", db, expect=2)
    assert "Give the run a new name" in refusal.output


def test_runs_and_show_call_no_conversation_right(imported, db):
    imported("monday", 1, 1, more=[{"no": "log"}])
    ((run,), (kept, broke)) = as_json("runs", "--db", db), as_json("runs", "monday", "--db", db)
    assert (run["tsr"], run["rules_kept"], broke["broken_rules"]) == (None, 0.5, ["verify"])
    assert run["partial"]
    assert "KEPT THE RULES" in sop("show", kept["id"], "--db", db).stdout
    assert 'Broke rule verify: "Verify first"' in sop("show", broke["id"], "--db", db).stdout


def test_grading_a_log_makes_no_store(log, rules, db):
    grade(log(chat(BAD)), rules, "--db", db)
    assert "no store" in sop("runs", "--db", db, expect=2).output.lower()


def test_a_baseline_holds_nothing_of_the_log(imported, db, tmp_path):
    imported("monday", 30, 1, more=[chat([user("secret"), REFUND._replace(tool="secret")])])
    imported("tuesday", 10, 20)
    baseline = tmp_path / "baseline.jsonl"
    sop("export", "monday", "--scores-only", "--db", db, "--output", baseline)
    assert not any(word in baseline.read_text() for word in ("secret", "Refund A", "Verify first"))
    stored, exported = (as_json("compare", one, "tuesday", "--db", db) for one in ("monday", baseline))
    assert stored["overall"] == exported["overall"]


def test_weeks_are_compared_unpaired(imported, db):
    imported("a", 36, 4)
    imported("b", 18, 12)
    found = as_json("compare", "a", "b", "--db", db, "--margin", 0.05, "--max-harm", 1, expect=1)
    moved = found["overall"]["rules_kept"]
    assert moved["p_value"] == pytest.approx(fisher_exact([[36, 4], [18, 12]]).pvalue)
    assert moved["interval"] == pytest.approx(confint_proportions_2indep(18, 30, 36, 40, method="newcomb"))
    assert (found["overall"]["new_tsr"], found["overall"]["kept_by_rule"]["verify"]["worse"]) == (None, True)
    assert "+30.0" in sop("compare", "b", "a", "--db", db, "--margin", 0.05).stdout
    sop("compare", "a", "a", "--db", db, "--margin", 0.05, expect=3)


def test_weeks_under_other_rules_are_inconclusive(imported, db, tmp_path):
    imported("a", 5, 5)
    imported("b", 5, 5, rules=write_rules(tmp_path / "refunds", RULES.replace("refund only", "other only")))
    assert "rules differ" in sop("compare", "a", "b", "--db", db, "--margin", 0.5, expect=3).stdout


def test_a_rule_is_not_compared_with_another_that_had_its_name(imported, db, tmp_path):
    shifted = RULES.replace("\nverify,", "\nfirst,").replace("\nlimit,", "\nverify,")
    imported("a", 1, 9, rules=write_rules(tmp_path / "refunds", shifted))
    imported("b", 1, 9)
    assert "rules differ" in sop("compare", "a", "b", "--db", db, "--margin", 0.5, expect=3).stdout


def test_a_week_in_which_a_tool_was_renamed_does_not_pass(imported, db):
    imported("a", 10, 10)
    imported("b", 0, 0, more=[chat([*ASKED, REFUND._replace(tool="pay")])] * 20)
    assert "Only the base" in sop("compare", "a", "b", "--db", db, "--margin", 0.1, expect=3).stdout


def test_each_rule_is_a_junit_test(log, rules):
    text = sop("grade", "--traces", log(chat(BAD)), "--sop", rules, "--format", "junit").stdout
    cases = {
        one.get("name"): [part.tag for part in one] for one in ElementTree.fromstring(text).iter("testcase")
    }
    assert cases['Rule verify: "Verify first"'] == ["failure"]
    assert (cases['Rule once: "Pay once"'], cases['Rule mail: "Confirm by mail"']) == ([], ["skipped"])


def test_the_frame_has_every_finding_and_the_grade_only_examples(imported, rules, db):
    path, _ = imported("monday", 1, 12)
    assert len(sop_mcp.grade(traces=path, sop=rules).log.examples) == 10
    assert len(sop_mcp.episodes(traces=path, sop=rules)) == 13
    for frame in (sop_mcp.findings(traces=path, sop=rules), sop_mcp.findings("monday", db=db)):
        assert frame[["rule", "kind", "about"]].values.tolist() == [["verify", "broken_guard", "refund"]] * 12


def test_an_example_keeps_the_calls_that_no_rule_names(log, rules):
    path = log(
        *(
            chat([*script, Use("note", {"text": text}, "Noted.")])
            for script, text in ((GOOD, ""), (BAD, "Wombat"))
        )
    )
    assert "Wombat" in sop("grade", "--traces", path, "--sop", rules, "--format", "html").stdout


def test_python_finds_the_sop_of_a_log_by_name_under_bundles(log, tmp_path):
    write_rules(tmp_path / "sops" / "refunds", description="Refunds")
    found = sop_mcp.grade(traces=log(chat(BAD)), sop="refunds", bundles=tmp_path / "sops")
    assert found.log.broken == 1
