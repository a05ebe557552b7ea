import openpyxl
import pytest

from sop_bundles.audit import audit_bundle
from sop_bundles.key.files import answer_files
from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import make_plan
from sop_mcp.identity import fingerprint
from tests.bundles.rules.support import METADATA, RULES, SOP, TASKS, acting, as_csv, refusal, write

HEADER = ("rule", "says", "when", "then")
LABELLED = (
    "id,order_id,requested,verified,outcome\nT1,A-1,2026-05-10,true,refund\nT2,A-2,2026-05-10,true,{}\n"
)
ACTIONS = (
    "id,tool,order_id,amount,to,body\nT1,issue_refund,A-1,{},,\nT1,send_email,,,ann@example.com,A-1; 84.50\n"
)


def answers(folder):
    bundle = load_bundle(folder)
    return [bundle.key(task) for task in bundle.tasks]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_case_is_one_row_of_facts(tmp_path):
    bundle = load_bundle(write(tmp_path))
    assert [bundle.key(task).labels["outcome"] for task in bundle.tasks] == ["refund", "hold", "deny"]
    assert bundle.procedure.fields[0].choices == ("deny", "hold", "refund")
    assert all("outcome" not in task.row for task in bundle.tasks)
    assert bundle.warnings == ()


def test_rules_read_the_same_from_a_csv_file_a_workbook_and_a_sheet(tmp_path):
    expected = answers(write(tmp_path / "csv"))
    typed = "Refund rules\n\n" + as_csv(RULES, ";").replace("rule;says", "Rule;Says").replace(
        "for_each", "For each"
    )
    assert answers(write(tmp_path / "typed", files={"rules.csv": typed})) == expected
    workbook(write(tmp_path / "book", None) / "rules.xlsx", Sheet1=[HEADER, *RULES])
    assert answers(tmp_path / "book") == expected
    tasks = [line.split(",") for line in TASKS.split()]
    workbook(
        write(tmp_path / "sheet", None, {"data.csv": None}) / "desk.xlsx", Rules=[HEADER, *RULES], cases=tasks
    )
    assert answers(tmp_path / "sheet") == expected


def test_every_value_of_yaml_is_text(tmp_path):
    pytest.importorskip("yaml")
    text = "- rule: 2.10\n  says: Refund all others\n  when: true\n  then: outcome = 'no'\n"
    (key, *_) = answers(write(tmp_path, None, {"rules.yaml": text}))
    assert (key.labels, key.applied) == ({"outcome": "no"}, ("2.10",))
    (tmp_path / "rules.yaml").write_text("- then: outcome = 1\n- when: [1]\n", encoding="utf-8")
    assert "rules.yaml, line 2: is no record of texts" in refusal(tmp_path)


def test_helper_rows_at_the_foot_are_not_taken_for_notes(tmp_path):
    assert answers(write(tmp_path / "last", [*RULES[1:], RULES[0]])) == answers(write(tmp_path / "first"))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"sop.md": SOP.replace("$200", "$250")},
            "line 4: says 'Orders over $200 go to a supervisor', which is not",
        ),
        (
            {"sop.md": SOP.replace("$200", "$250")},
            "nearest passage is 'Orders over $250 go to a supervisor.'",
        ),
        (
            {"sop.md": SOP.replace("$200", "$250"), "rules.csv": as_csv(RULES).replace("$200", "$250")},
            "line 4: when has 200, which its quote lacks",
        ),
        ({"rules.csv": as_csv(RULES).replace("order.total >", "order.totl >")}, "line 4: when uses totl"),
        (
            {"rules.csv": as_csv(RULES).replace("order.total >", "order.email >")},
            "which is text, against 200",
        ),
        ({"rules.csv": as_csv(RULES).replace("when", "condition")}, "has the column 'condition'"),
        ({"rules.csv": as_csv(RULES[:3])}, "no row gives outcome a value for task T1"),
        (
            {"data.csv": TASKS.replace("A-2,2026-05-10", "A-2,")},
            "line 3: when cannot be worked out for task T2: a blank",
        ),
        ({"data.csv": TASKS.replace("A-3", "A-9")}, "line 2: then cannot be worked out for task T3"),
        ({"data.csv": TASKS.replace("2026-05-10", "05/10/2026")}, "requested, whose cells are unclear"),
        (
            {"data.csv": LABELLED.format("deny")},
            "outcome is 'deny' for task T2, but rule 2.2 (rules.csv, line 4) gives",
        ),
        ({"expected_actions.csv": ACTIONS.format(80)}, "task T1 differ from the rules'"),
        ({"data.csv": "id,order_id,requested,verified,rule\nT1,A-1,2026-05-10,true,2.9\n"}, "rule is '2.9'"),
        ({"rules.csv": None, "rules (1).csv": as_csv(RULES)}, "rules (1).csv: is not read"),
    ],
)
def test_a_fault_is_refused_at_loading_with_its_place(tmp_path, files, words):
    assert words in refusal(write(tmp_path, files=files))


def test_a_quote_may_be_from_a_document(tmp_path):
    files = {"sop.md": "See the notice.", "notice.md": SOP}
    assert len(answers(write(tmp_path, files=files, documents=["notice.md"]))) == 3


@pytest.mark.parametrize("label", ["hold", ""])
def test_typed_answers_that_agree_are_a_second_opinion(tmp_path, label):
    files = {"data.csv": LABELLED.format(label), "expected_actions.csv": ACTIONS.format(84.5)}
    first, second = answers(write(tmp_path, files=files))
    assert (second.labels, sum(not change.optional for change in first.changes)) == ({"outcome": "hold"}, 2)


def test_naming_clauses_leaves_a_typed_bundle_the_same_tasks(tmp_path):
    files = {"data.csv": LABELLED.format("hold"), "expected_actions.csv": ACTIONS.format(84.5)}
    columns = {"data.csv": ["rule", "2.3", "2.2"], "expected_actions.csv": ["rule", "3.1", "3.2"]}
    named = {
        name: "".join(f"{line},{cell}\n" for line, cell in zip(text.splitlines(), columns[name], strict=True))
        for name, text in files.items()
    }
    plain = load_bundle(write(tmp_path / "a" / "desk", None, files))
    ruled = load_bundle(write(tmp_path / "b" / "desk", [(*row[:2], "", "") for row in RULES[1:]], named))
    assert fingerprint(make_plan(ruled, "r")[0]) == fingerprint(make_plan(plain, "r")[0])
    assert "rule" not in ruled.tasks[0].row


CASES = """
def make_case(rng, index):
    line = {"line": "L-9", "order_id": "A-3", "price": index, "broken": "yes"}
    return {"id": f"T{index}", "order_id": "A-3", "verified": True, "tables": {"lines": [line]}}
"""


def test_rules_see_the_rows_that_a_generated_task_brings(tmp_path):
    rule = ("1", "", "", "outcome = sum(one.price for one in lines if one.order_id == order_id)")
    bundle = load_bundle(
        write(tmp_path, [rule], {"cases.py": CASES, "data.csv": None}, generator={"tasks": 5})
    )
    assert {task.id: bundle.key(task).labels["outcome"] for task in bundle.tasks} == {
        f"T{n}": n for n in range(5)
    }


def test_rows_are_picked_by_value_in_any_spelling(tmp_path):
    picks = [
        "o.total == 84.5",
        "o.delivered == date(2026, 5, 4)",
        "o.order_id in ['a-3', 'A-1']",
        "o.reason == blank",
    ]
    picked = ", ".join(f"[o.order_id for o in orders if {one}]" for one in picks)
    (key, *_) = answers(write(tmp_path, [("1", "", "", f'outcome = f"{{[{picked}]}}"')]))
    assert key.labels["outcome"] == "A-1, A-2, A-1, A-3, A-2, A-3"


def test_the_rules_cannot_be_served(tmp_path):
    assert "cannot be shown" in refusal(write(tmp_path / "document", documents=["rules.csv"]))
    folder = write(tmp_path / "table", tables=METADATA["tables"] | {"hints": {}})
    (folder / "tables" / "hints.csv").symlink_to(folder / "rules.csv")
    assert "no agent may reach" in refusal(folder)
    folder = write(tmp_path / "code", files={"tools.py": "open('rules.csv')", "toolspecs.json": "[]"})
    assert "tools.py reads it" in refusal(folder)
    assert tmp_path / "hidden" / "rules.csv" in answer_files(load_bundle(write(tmp_path / "hidden")), ())


def test_a_tool_s_own_file_of_that_name_is_not_the_rules(tmp_path):
    files = {"data.csv": LABELLED.format("hold"), "rules.csv": "tier,limit\ngold,5\n", "toolspecs.json": "[]"}
    assert load_bundle(write(tmp_path, files=files | {"tools.py": "open('rules.csv')"})).rule_rows == ()


def test_check_names_the_cases_that_break_an_assumption_or_cannot_be_passed(tmp_path):
    assert audit_bundle(load_bundle(write(tmp_path / "sound"))).errors == ()
    rules = [*RULES, ("", "", "", "assume order.total < 400")]
    folder = write(tmp_path / "unsound", rules, {"data.csv": TASKS.replace("true", "false", 1)})
    found = {one.kind: one for one in audit_bundle(load_bundle(folder)).errors}
    assert (found["assumption"].tasks, found["reference_mismatch"].tasks) == (("T2",), ("T1",))
    assert "rule 4.1" in found["reference_mismatch"].evidence


def test_a_blank_cannot_be_asked_to_be_mentioned(tmp_path):
    folder = acting(tmp_path, "must send_email(to='a', body=mentions(orders[order_id].reason))")
    assert "for task T2" in refusal(folder)


@pytest.mark.parametrize(
    "then", ["outcome = 100 / 3", "must issue_refund(order_id=order_id, amount=100 / 3)"]
)
def test_a_number_that_no_agent_could_give_is_refused(tmp_path, then):
    assert "Round it" in refusal(
        write(tmp_path, [("1", "", "", then)], output_columns=then.count("outcome") * ["outcome"])
    )


@pytest.mark.parametrize(
    "value", ["weight > limit", "weight - limit", "sum([weight, 1, limit])", "max(weight, limit)"]
)
def test_amounts_in_two_units_are_neither_ordered_nor_added(tmp_path, value):
    tasks = (
        "id,order_id,verified,weight,limit\nT1,A-1,true,5 kg,2 kg\nT2,A-2,true,{},1 {}\nT3,A-3,true,9 g,8 g\n"
    )
    rules = [("1", "", "", f"outcome = {value}")]
    assert len(answers(write(tmp_path, rules, {"data.csv": tasks.format("300 g", "g")}))) == 3
    message = refusal(write(tmp_path, rules, {"data.csv": tasks.format("300 g", "kg")}))
    assert "task T2" in message and "one unit" in message
