"""No secret of the runner's environment is recorded, ordinary values are, and no score changes."""

import json

import pytest

import sop_mcp
from sop_clients.agents.mcp_session import Session
from sop_clients.redaction import redact
from sop_clients.runner import AgentSpec
from sop_mcp.errors import BundleError
from tests.bundles.loader.support import spec
from tests.clients.running import episodes, run_one, stored_bytes
from tests.servers.support import copy_refunds

SECRET = "zq7MadeUp9xT4mW2kLp8RvB3nC6yH1dF"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PROVIDER_KEY_2", SECRET, SECRET),
        ("BLUE", SECRET, SECRET.upper()),
        ("BLUE", SECRET, SECRET[:26]),
        ("BLUE", "made-up-value-for-a-test", "made-up-value-for-a-test"),
        ("BLUE", f"/{SECRET}", SECRET),
        ("DB_PASS", "tulip7", "tulip7"),
        ("SMTP_PASSWORD", 'said "é" twice', r"said \"\u00e9\" twice"),
        ("ORDERS", "mysql://shop:p%40ss-word@db.example/orders", "p@ss-word"),
        ("HOOK", f"https://hooks.example/services/{SECRET}", SECRET),
        ("SETTINGS", json.dumps({"user": "me", "password": "open-sesame"}), "open-sesame"),
        ("DB_HOST", "mysql://shop:open-sesame@db.example", "open-sesame"),
        ("KEY_NAME", SECRET, SECRET),
        ("HEADER", "Bearer made.up.token", "made.up.token"),
        ("PEM", f"-----BEGIN-----\n{SECRET}\n-----END-----", SECRET),
    ],
)
def test_a_secret_is_recognised_whatever_its_variable_is_called(monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value)
    assert secret not in redact(f"It was {value} or {secret}.")
    assert redact(f"It was {value}.").startswith("It was ")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/gcloud/account-2024.json"),
        ("TOOLS", "/nix/store/0c5kf3n1w9z8x7v6b5n4m3l2k1j0h9g8-python/bin"),
        ("INPUT", "reports/2025-q1.csv"),
        ("LANG", "en_US.UTF-8"),
        ("TERM", "xterm-256color"),
        ("ZONE", "America/Los_Angeles"),
        ("STAGE", "production"),
        ("LLM", "anthropic:claude-sonnet-4-5"),
        ("AWS_REGION", "us-east-1"),
        ("BASE_URL", "http://127.0.0.1:8080/v1"),
        ("SINCE", "2025-03-01T10:00:00Z"),
        ("TEAM", "Customer support, 2nd line"),
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("AUTH_MODE", "interactive"),
        ("TOKEN_URL", "https://login.example/oauth"),
        ("SORT_KEY", "created_at"),
        ("CONDA_DEFAULT_ENV", "agents-py312"),
        ("GITHUB_REPOSITORY", "acme/refund-agent"),
        ("GITHUB_EVENT_NAME", "workflow_dispatch"),
    ],
)
def test_an_ordinary_value_is_kept(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact(f"It was {value} then.") == f"It was {value} then."


TOOLS = """
import os
seen = []
def sign_in(task, calls, token):
    seen.append(token)
    return {"ok": [one == os.environ["BLUE"] for one in seen], token: os.environ["GREEN"]}
"""


def test_tools_get_the_real_secret_while_the_store_gets_none(refunds, db, monkeypatch):
    monkeypatch.setenv("BLUE", SECRET)
    monkeypatch.setenv("GREEN", SECRET[::-1])
    specs = json.loads((refunds / "toolspecs.json").read_text())
    (refunds / "toolspecs.json").write_text(json.dumps([*specs, spec("sign_in", token={})]))
    (refunds / "tools.py").write_text(TOOLS)
    replies = []

    def agent(url):
        with Session(url) as session:
            for _ in range(2):
                session.start()  # which reads the episode from the store again
                replies.append(session.call("sign_in", {"token": SECRET}).value)
            session.call(SECRET, {})
            session.call("submit_decision", {"verdict": SECRET})
            session.call("submit_decision", {"verdict": "deny", "rationale": f"With {SECRET}"})
        return {"model": SECRET}

    [episode] = run_one(refunds, AgentSpec(agent))
    assert replies[-1] == {"ok": [True, True], SECRET: SECRET[::-1]}
    assert episode.rationale.startswith("With [redacted ")
    assert not any(one[:12].encode() in stored_bytes(db) for one in (SECRET, SECRET[::-1]))


def test_a_secret_is_not_recorded_with_the_fault_that_loses_an_episode(refunds, db, monkeypatch):
    monkeypatch.setenv("BLUE", SECRET)
    specs = json.loads((refunds / "toolspecs.json").read_text())
    (refunds / "toolspecs.json").write_text(json.dumps([*specs, spec("sign_in", token={})]))
    (refunds / "tools.py").write_text("import os\nraise ValueError(os.environ['BLUE'])")

    def agent(url):
        with Session(url) as session:
            session.call("sign_in", {})

    assert "ValueError: [redacted " in run_one(refunds, AgentSpec(agent))[0].reason
    assert SECRET.encode() not in stored_bytes(db)


def test_a_value_that_the_tasks_hold_is_kept_and_graded(tmp_path, monkeypatch):
    monkeypatch.setenv("ACCOUNT_KEY", "ACCT-77120-B")
    (tmp_path / "sop.md").write_text("Name the account.")
    (tmp_path / "data.csv").write_text("n,account\n1,acct-77120-b\n")
    (tmp_path / "metadata.json").write_text(
        json.dumps({"output_columns": ["account"], "decision": {"account": {"type": "text"}}})
    )

    def agent(url):
        with Session(url) as session:
            session.call("submit_decision", {"account": "ACCT-77120-B"})
        return "It is ACCT-77120-B."

    assert sop_mcp.evaluate(tmp_path, agent, run="r", quiet=True).correct == 1
    assert episodes("r")[0].agent.output == "It is ACCT-77120-B."


def paying_desk(folder, recipient):
    """Its one expected action is a tool of tools.py, which writes `recipient` into a table."""
    copy_refunds(folder)
    (folder / "toolspecs.json").write_text(json.dumps([spec("notify", to={})]))
    (folder / "expected_actions.csv").write_text("request_id,tool,to\nQ-1,notify,DESK-2041-B\n")
    (folder / "tools.py").write_text(
        f"import os\ndef notify(tables, to):\n    return tables.insert('emails', {{'to': {recipient}}})"
    )
    return folder


def test_a_secret_that_an_expected_action_writes_stops_the_run_before_it_is_stored(tmp_path, db, monkeypatch):
    monkeypatch.setenv("BLUE", SECRET)
    with pytest.raises(BundleError, match="writes a secret") as refusal:
        run_one(paying_desk(tmp_path / "desk", "os.environ['BLUE']"), AgentSpec("reference"), tasks=9)
    assert SECRET not in str(refusal.value) and SECRET.encode() not in stored_bytes(db)


def test_a_value_that_an_expected_action_is_given_is_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("BLUE", "DESK-2041-B")
    assert sop_mcp.evaluate(paying_desk(tmp_path / "desk", "to"), "reference", quiet=True).correct == 9
