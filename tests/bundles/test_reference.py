"""The reference program runs under the episode rules, and cannot hang its caller."""

import sys

import pytest

from sop_bundles.key import reference
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_bundles.tools import worker_reference
from tests.servers.support import write_claims

LOOP = """
def solve(task, call):
    call("get_claim", **task)
    while task["claim"] != "C0":
        try:
            {body}
        except Exception:
            pass
    return {{"verdict": "valid"}}
"""


def with_reference(folder, code):
    (write_claims(folder) / "reference.py").write_text(code, encoding="utf-8")
    return load_bundle(folder)


STUCK = [
    "sum(range(10))",
    "__import__('threading').Event().wait()",
    """__import__("re").match(r"^([A-Za-z]+ ?)+$", "International Business Machines Corporation Inc.")""",
]


@pytest.mark.parametrize("body", STUCK)
def test_a_reference_that_is_stuck_is_stopped_with_its_line(tmp_path, monkeypatch, body):
    monkeypatch.setattr(worker_reference, "SECONDS_BETWEEN_CALLS", 0.3)
    bundle = with_reference(tmp_path / "claims", LOOP.format(body=body))
    good, first, _, later = (run_reference(bundle, task) for task in bundle.tasks[:4])
    assert good.decision == {"verdict": "valid"}
    assert first.error.startswith("reference.py, line ") and "made no call for 0.3 seconds" in first.error
    assert (len(first.events), later.events) == (1, ()) and "was not run" in later.error


@pytest.mark.slow
def test_a_reference_that_catches_its_time_limit_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(worker_reference, "SECONDS_BETWEEN_CALLS", 0.1)
    code = LOOP.format(body=STUCK[1]).replace("except Exception", "except BaseException")
    bundle = with_reference(tmp_path / "claims", code)
    assert "reference.py did not answer within" in run_reference(bundle, bundle.tasks[1]).error


@pytest.mark.parametrize("claim", ['task["claim"]', '__import__("uuid").uuid4().hex'])
def test_a_reference_that_polls_is_stopped(tmp_path, monkeypatch, claim):
    monkeypatch.setattr(reference, "_PATIENCE", 0)
    bundle = with_reference(tmp_path / "claims", LOOP.format(body=f'call("get_claim", claim={claim})'))
    good, polling = (run_reference(bundle, task) for task in bundle.tasks[:2])
    assert good.decision == {"verdict": "valid"}
    assert "still calling get_claim" in polling.error and len(polling.events) <= 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_reference_cannot_take_all_memory(tmp_path):
    bundle = with_reference(tmp_path / "claims", "def solve(task, call):\n    return bytes(3 * 2**30)")
    assert "line 2: MemoryError" in run_reference(bundle, bundle.tasks[0]).error


def test_a_reference_can_be_run_while_all_its_workers_wait_for_that_run(tmp_path, monkeypatch):
    monkeypatch.setattr("sop_bundles.tools.worker_pool.MAX_WORKERS", 1)
    monkeypatch.setattr(worker_reference, "_LONGEST_WAIT", 0.2)
    bundle = with_reference(tmp_path / "claims", "def solve(task, call):\n    return call('inner')")
    solve = bundle.key.reference
    assert solve({}, lambda tool: solve({}, lambda tool: 7)) == 7


def test_any_exception_of_a_reference_is_its_own_error(tmp_path):
    bundle = with_reference(tmp_path / "claims", LOOP.format(body="raise BaseException('odd')"))
    assert "odd" in run_reference(bundle, bundle.tasks[1]).error


def test_a_reference_that_calls_for_ever_cannot_catch_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "_MOST_CALLS", 50)
    bundle = with_reference(tmp_path / "claims", LOOP.format(body='call("get_claim", **task)'))
    assert run_reference(bundle, bundle.tasks[1]).error == "The reference program made more than 50 calls."


def test_a_reference_meets_the_limits_that_an_agent_would(tmp_path):
    bundle = load_bundle(write_claims(tmp_path / "claims"))
    solution = run_reference(bundle, bundle.tasks[0], lambda task, call: call("get_claim", claim="C" * 2**21))
    assert "Send less" in solution.error
    assert [event.outcome for event in solution.events] == ["refused"]
