"""The reference program runs under the episode rules, and cannot hang its caller."""

import subprocess
import sys
import threading

import pytest

from sop_bundles.key import reference
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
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


@pytest.mark.parametrize("body", ["sum(range(10))", "__import__('time').sleep(0.01)"])
def test_a_reference_that_loops_is_stopped_with_its_line(tmp_path, monkeypatch, capsys, body):
    monkeypatch.setattr(reference, "SECONDS_BETWEEN_CALLS", 0.3)
    bundle = with_reference(tmp_path / "claims", LOOP.format(body=body))
    good, first, _, later = (run_reference(bundle, task) for task in bundle.tasks[:4])
    assert good.decision == {"verdict": "valid"}
    assert first.error.startswith("reference.py, line ") and "made no call for 0.3 seconds" in first.error
    assert (len(first.events), later.events) == (1, ()) and "was not run" in later.error
    assert "reference.py has not come back for 0.3 seconds" in capsys.readouterr().err


def test_a_reference_that_keeps_calling_slowly_is_pointed_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reference, "SECONDS_BETWEEN_CALLS", 0.2)
    monkeypatch.setattr(reference, "_MOST_CALLS", 100)
    body = 'call("get_claim", **task); __import__("time").sleep(0.01)'
    bundle = with_reference(tmp_path / "claims", LOOP.format(body=body))
    run_reference(bundle, bundle.tasks[1])
    assert "reference.py is still running after 0.6 seconds in all" in capsys.readouterr().err


@pytest.mark.slow
def test_a_reference_that_is_stuck_in_a_pattern_has_its_line_shown(tmp_path):
    body = (
        """__import__("re").match(r"^([A-Za-z]+ ?)+$", "International Business Machines Corporation Inc.")"""
    )
    with_reference(tmp_path / "claims", LOOP.format(body=body))
    quick = "import sop_bundles.key.reference as r, sop_mcp.cli as c; r.SECONDS_BETWEEN_CALLS = 1; c.main()"
    command = [sys.executable, "-c", quick, "check", tmp_path / "claims"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        (deadline := threading.Timer(60, process.kill)).start()
        shown = next((line for line in process.stderr if "in solve" in line), "")
        deadline.cancel()
        process.kill()
    assert 'claims/reference.py", line' in shown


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
