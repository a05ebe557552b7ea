"""Findings on tools that run in a real worker. One bundle holds many, as a worker is slow to start."""

import pytest

from tests.bundles.audit.support import audit, loans, spec, summary, write

CODE = """
import datetime, random, uuid

def dice(task, calls, loan_id): return {"risk": random.random()}
def coin(task, calls, loan_id): return random.choice(["heads", "tails"])
def receipt(task, calls, loan_id): return {"ref": uuid.uuid4().hex, "made": datetime.datetime.now()}
def seeded(task, calls, loan_id): return {"risk": random.Random(loan_id).random()}
def counter(task, calls, loan_id): return len(calls)

def nothing(task, calls, loan_id): pass
def hollow(task, calls, loan_id): return {}
def later(task, calls, loan_id): return {"note": "TODO"}
def spare(task, calls, loan_id): pass
def sparse(task, calls, loan_id): return {"note": "torn"} if loan_id == "L003" else None
def confirm(task, calls, loan_id): return "done"
def search(task, calls, words): return []

def unwritten(task, calls, loan_id): raise NotImplementedError

def broken(task, calls, loan_id): return task["no such column"]
def fragile(task, calls, loan_id): return int(task["days_late"]) // (loan_id != "L003")
def misnamed(task, calls, loan): return 1
def opaque(task, calls, loan_id): return object()
def sulky(task, calls, loan_id): return {"error": "offline"}
def stubborn(task, calls, loan_id): raise ToolError("No.")
def wordy(task, calls, loan_id): raise ToolError("wordy failed: the loan is closed.")
def picky(task, calls, loan_id):
    if task["reserved"]:
        raise ToolError("This step does not apply.")
    return "done"
def patient(task, calls, loan_id):
    if not any(call.tool == "zlast" for call in calls):
        raise ToolError("Too early.")
    return "done"
def zlast(task, calls, loan_id): return "done"
def locked(task, calls, pin): raise ValueError("wrong pin")
"""
EXPECTED = {
    "dice": ("nondeterministic", "error"),
    "coin": ("nondeterministic", "error"),
    "receipt": ("nondeterministic", "warning"),
    "seeded": None,
    "counter": None,
    "nothing": ("stub", "warning"),
    "hollow": ("stub", "warning"),
    "later": ("stub", "warning"),
    "spare": None,
    "sparse": None,
    "confirm": None,
    "search": None,
    "unwritten": ("unimplemented", "error"),
    "absent": ("unimplemented", "error"),
    "broken": ("tool_error", "error"),
    "fragile": ("tool_error", "warning"),
    "misnamed": ("tool_error", "error"),
    "opaque": ("tool_error", "error"),
    "sulky": ("tool_error", "warning"),
    "stubborn": ("tool_error", "warning"),
    "wordy": ("tool_error", "warning"),
    "picky": None,
    "patient": None,
    "zlast": None,
    "locked": None,
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    own = {"search": {"words": {"type": "string"}}, "locked": {"pin": {"type": "string"}}}
    specs = [spec(name, **own.get(name, {})) for name in EXPECTED]
    return audit(
        write(tmp_path_factory.mktemp("zoo"), loans(8), specs=specs, code=CODE, distractors=["spare"])
    )


@pytest.mark.parametrize("tool", EXPECTED)
def test_each_tool_gets_its_finding_and_no_other(result, tool):
    found = [(kind, severity) for kind, severity, name in summary(result) if name == tool]
    assert found == ([EXPECTED[tool]] if EXPECTED[tool] else [])


def test_a_failure_names_its_tasks_and_cause(result):
    (finding,) = (finding for finding in result.findings if finding.tool == "fragile")
    assert finding.tasks == ("3",)
    assert "ZeroDivisionError" in finding.evidence


def test_tools_that_never_answered_are_listed_with_the_reason(result):
    assert set(result.unexercised) == {
        "unwritten",
        "absent",
        "broken",
        "misnamed",
        "opaque",
        "stubborn",
        "wordy",
        "locked",
    }
    assert "a guess failed" in result.unexercised["locked"]


def test_a_name_that_a_managers_dispatch_does_not_know_is_unimplemented(tmp_path):
    code = """
    class LoanManager:
        def process_tool_call(self, name, arguments):
            if name == "get_loan":
                return {"length": int(arguments["loan_id"][1:]) + 1}
            if name == "down":
                raise ValueError("down is offline")
            if name == "returned":
                return {"error": "Unknown tool: returned"}
            if name == "by_table":
                return {}[name]
            if name == "by_attribute":
                return getattr(self, name)
            raise ValueError(f"Unsupported tool {name}")
    """
    missing = ["raised", "returned", "by_table", "by_attribute"]
    result = audit(write(tmp_path, loans(8), specs=map(spec, ["down", *missing]), code=code))
    assert summary(result) == {
        ("tool_error", "error", "down"),
        *(("unimplemented", "error", t) for t in missing),
    }


def test_code_that_does_not_load_is_an_error_and_not_a_missing_tool(tmp_path):
    result = audit(write(tmp_path, loans(4), code="import no_such_module"), max_tasks=1)
    assert summary(result) == {("tool_error", "error", "get_loan")}
    assert "no_such_module" in result.findings[0].evidence


def test_a_tool_that_ends_its_process_is_an_error(tmp_path):
    code = "import os\ndef quit(task, calls, loan_id): os._exit(1)"
    result = audit(write(tmp_path, loans(4), specs=[spec("quit")], code=code), max_tasks=1)
    assert summary(result) == {("tool_error", "error", "quit")}


def test_a_tool_that_hangs_is_given_up_and_the_others_are_still_audited(tmp_path):
    code = """
    import time
    def hang(task, calls, loan_id): time.sleep(600)
    def nothing(task, calls, loan_id): pass
    """
    result = audit(write(tmp_path, specs=[spec("hang"), spec("nothing")], code=code), timeout=3.1)
    assert summary(result) == {("tool_error", "error", "hang"), ("stub", "warning", "nothing")}
    assert result.findings[0].tasks == ("0",)
    assert "all 40 tasks" in result.findings[1].evidence


@pytest.mark.parametrize(
    ("late", "found"),
    [("30 - task['days_late']", True), ("round(task['days_late'], 1)", False), ("task['days_late']", False)],
)
def test_a_tool_that_contradicts_the_table_is_found_and_one_that_rounds_is_not(tmp_path, late, found):
    code = f"def get_loan(task, calls, loan_id): return dict(days_late={late}, reserved=task['reserved'])"
    folder = write(tmp_path, loans(days_late=lambda row: row["days_late"] / 7), code=code)
    assert (("contradiction", "warning", "get_loan") in summary(audit(folder))) == found
