"""An edit to the answers or the text is not the agent's doing, and a baseline gives neither away."""

import json

import pytest

from sop_bundles.planning import sample_rank
from sop_mcp.identity import answer_hash, passages
from sop_mcp.records import TaskKey
from tests.bundles.rules.support import RULES
from tests.grader.desk import clerk, write_desk
from tests.grader.gates.support import baseline, gate, harms
from tests.grader.payouts import write_payouts
from tests.grader.support import (
    PROCESS,
    REFERENCE,
    as_json,
    follow,
    peek,
    record,
    sop,
    write_claims,
    write_refunds,
    wrong,
    wrong_on,
)

VERDICTS = ("approve", "reject") * 10
TEXT = "Read the claim. Pay up to $200.\n\n- Reject the rest\n- Be kind"
MARGIN = ("--margin", 0.3)
SEED = 3_141_592_653_589_793


def by_policy(player):
    return {"verdict": VERDICTS[player.number]}


@pytest.fixture
def write(tmp_path):
    def bundle(edited=0, text=TEXT, **metadata):
        labels = ("escalate",) * edited + VERDICTS[edited:]
        folder = write_claims(
            tmp_path / "claims", labels, rules=VERDICTS, id_column="claim", **{"process": None} | metadata
        )
        (folder / "sop.txt").write_text(text)
        return folder

    return bundle


@pytest.fixture(params=["stored", "baseline", "two baselines"])
def sides(request, db, write, tmp_path):
    record(db, "base", by_policy, write())

    def recorded(agent, bundle):
        record(db, "new", agent, bundle)
        base = "base" if request.param == "stored" else baseline("base", tmp_path)
        return "compare", base, baseline("new", tmp_path) if request.param == "two baselines" else "new"

    return recorded


def test_a_task_whose_label_was_edited_is_changed_and_did_not_break(sides, write):
    command = sides(by_policy, write(edited=12))
    found = as_json(*command, *MARGIN, expect=3)
    assert (len(found["changed"]), found["broke"], found["overall"]["tasks"]) == (12, [], 8)
    gate("pass", *command, "--max-broken", 0, "--shared-only")


def test_a_regression_beside_an_edited_label_still_fails(sides, write):
    assert "19 tasks broke" in gate("fail", *sides(wrong, write(edited=1)), "--max-broken", 3)["reason"]


@pytest.mark.parametrize(("text", "right"), [(TEXT, 17), (TEXT.replace("$200", "$100"), 20)])
def test_todays_labels_replace_a_runs_only_while_the_sop_says_the_same(db, write, text, right):
    record(db, "old", by_policy, write())
    assert as_json("grade", "old", "--bundles", write(3, text))["correct"] == right


def test_an_edit_to_the_text_alone_is_inconclusive_until_it_is_called_a_rewording(sides, write):
    command = sides(wrong, write(text=TEXT.replace("200", "500")))
    reason = gate("inconclusive", *command, *MARGIN)["reason"]
    assert ('Now in the SOP: "Pay up to $500."' in reason) is (command[2] == "new")
    assert ('No longer in the SOP: "Pay up to $200."' in reason) is (command[1] == "base")
    assert "Be kind" not in reason
    gate("fail", *command, *MARGIN, "--reworded")


def test_text_that_was_edited_with_its_answers_leaves_the_other_tasks_to_compare(sides, write):
    gate("pass", *sides(peek, write(edited=2, text="Escalate the first two.")), "--max-broken", 2)


def test_wrapping_the_text_anew_is_no_edit(sides, write):
    gate("pass", *sides(by_policy, write(text=TEXT.replace("up to", "up\nto"))), "--max-broken", 0)


def test_a_process_rule_changes_tasks_only_for_a_gate_on_compliance(db, write):
    record(db, "base", peek, write(process={"forbidden": [{"tool": "pay"}]}))
    record(db, "new", peek, write(process=PROCESS))
    gate("pass", "compare", "base", "new", *MARGIN)
    gate("inconclusive", "compare", "base", "new", *MARGIN, "--metric", "compliant_tsr")


def test_an_edited_expected_action_counts_for_no_harm(db, tmp_path):
    record(db, "base", follow, refunds := write_refunds(tmp_path / "refunds"))
    actions = refunds / "expected_actions.csv"
    actions.write_text(actions.read_text().replace("O1,11", "O1,5"))
    record(db, "new", follow, refunds)
    record(db, "worse", harms(2), refunds)
    base = baseline("base", tmp_path)
    assert "harm only on changed tasks" in gate("pass", "compare", base, "new", "--max-broken", 1)["reason"]
    found = gate("fail", "compare", base, "worse", "--max-broken", 5)
    assert [one["task_id"] for one in found["evidence"]] == ["C2"]


def test_another_record_in_a_table_edits_no_answer(db, tmp_path):
    record(db, "base", follow, refunds := write_refunds(tmp_path / "refunds"))
    (refunds / "tables" / "emails.csv").write_text("to,body\nz@example.com,Hello")
    record(db, "new", follow, refunds)
    assert as_json("compare", baseline("base", tmp_path), "new")["changed"] == []


@pytest.mark.parametrize(
    ("edit", "options", "agent", "verdict"),
    [
        ({}, {}, by_policy, "pass"),
        ({}, {}, wrong, "fail"),
        ({}, {"noise": 2}, wrong, "fail"),
        ({"edited": 12}, {}, by_policy, "inconclusive"),
        ({"edited": 12}, {"max_tasks": 19}, by_policy, "inconclusive"),
        ({"text": "Pay nothing."}, {}, by_policy, "inconclusive"),
    ],
)
@pytest.mark.parametrize("old", [True, False])
def test_a_baseline_of_any_age_gives_a_true_verdict(db, write, tmp_path, old, edit, options, agent, verdict):
    record(db, "base", by_policy, write())
    record(db, "new", agent, write(**edit), **options)
    gate(verdict, "compare", baseline("base", tmp_path, old=old), "new", *MARGIN)


def test_a_baseline_shows_no_word_and_no_two_labels_to_be_equal(db, write, tmp_path):
    record(db, "base", by_policy, write())
    text = baseline("base", tmp_path).read_text()
    hashes = {json.loads(line)["answer"][1] for line in text.splitlines()[1:]}
    assert len(hashes) == 20 and answer_hash(TaskKey(labels={"verdict": "approve"})).answer not in hashes
    assert not [word for word in ("approve", "parity", "odd", "kind") if word in text]


def test_a_baseline_holds_neither_a_random_seed_nor_a_rank(db, write, tmp_path):
    for run, seed in (("base", SEED), ("same", SEED), ("other", SEED + 1)):
        record(db, run, by_policy, write(), seed=seed, max_tasks=20)
    text = (path := baseline("base", tmp_path)).read_text()
    assert str(SEED) not in text and sample_rank(SEED, "claims", "C0") not in text
    assert as_json("compare", path, "same")["differences"] == []
    shown = sop("compare", path, "other").stdout
    assert "--seed: random" in shown and str(SEED + 1) not in shown


def test_passages_are_sentences_headings_and_items():
    text = "# Refunds\r\n\r\n1. Pay up to\r\n$2.50 at once. Then stop!\n2) Ask\n| a | b |\n"
    assert passages(text) == ["# Refunds", "1. Pay up to $2.50 at once.", "Then stop!", "2) Ask", "| a | b |"]
    assert passages(" \n") == []


@pytest.mark.parametrize("stored", [True, False])
def test_a_rule_that_was_renumbered_is_not_taken_for_the_one_that_had_its_number(db, tmp_path, stored):
    numbers = {"3.1": "3.2", "3.2": "3.3", "3.3": "3.4"}
    shifted = [(numbers.get(name, name), *row) for name, *row in RULES]
    for run, rules in {"base": shifted, "new": RULES}.items():
        record(db, run, clerk(silent=range(6)), write_desk(tmp_path / "desk", rules, tasks=9))
    found = as_json("compare", "base" if stored else baseline("base", tmp_path), "new", *MARGIN)
    assert [(one["rule"], one["base"], one["new"]) for one in found["rules"]] == [("3.2", 6, 6)] * stored


def test_an_edited_tolerance_changes_the_tasks_that_it_judges(db, tmp_path):
    def rounds_up(player):
        player.insist("pay", payee=player.input["claim"], sum=player.input["amount"] + 0.5)
        return {}

    path = write_payouts(tmp_path / "payouts") / "metadata.json"
    metadata = json.loads(path.read_text())
    for run, tolerance in {"base": 1, "new": 0.01}.items():
        metadata["tables"]["payments"]["columns"]["sum"] = {"type": "number", "tolerance": tolerance}
        path.write_text(json.dumps(metadata))
        record(db, run, rounds_up, path.parent)
    found = as_json("compare", "base", "new", "--max-broken", 0, expect=3)
    assert (len(found["changed"]), found["broke"]) == (6, [])


def test_a_new_step_of_the_reference_program_changes_tasks_only_for_a_gate_on_compliance(db, write):
    longer = REFERENCE.replace("    return", "    call('get_history', claim=task_input['claim'])\n    return")
    for run, reference in {"base": REFERENCE, "new": longer}.items():
        record(db, run, wrong_on(), write(reference=reference), max_tasks=2)
        sop("grade", run)
    gate("pass", "compare", "base", "new", "--max-broken", 0)
    gate("inconclusive", "compare", "base", "new", "--max-broken", 0, "--metric", "compliant_tsr")
