"""Scripted, command and function agents, and how each way of ending is recorded."""

import json
import os
import re
import sys

import pytest
from click.testing import CliRunner

from sop_clients.agents.command import split_command
from sop_clients.runner import AgentSpec
from sop_grader.grading import grade_run
from sop_mcp.cli import main
from sop_mcp.errors import SopError
from sop_mcp.records import Outcome, PlanOptions
from sop_mcp.store import open_store
from tests.clients.model_endpoints import Failure, in_turn, model_endpoint
from tests.clients.running import (
    episodes,
    is_running,
    marked_pids,
    program,
    run_one,
    statuses,
    stored_bytes,
    wait_until,
    write_refunds,
)

pytestmark = pytest.mark.usefixtures("marks")


def grade(run):
    with open_store() as store:
        return grade_run(store, run)


def test_the_reference_agent_retries_injected_faults_and_reaches_the_ceiling():
    plan = PlanOptions(max_tasks=4, trials=2, faults=0.4)
    found = run_one("hazmat_classification", AgentSpec("reference"), plan=plan, run="r", label="mine")
    assert any(call.outcome is Outcome.FAULT for episode in found for call in episode.calls)
    graded = grade("r")
    assert (graded.correct, graded.planned, graded.label) == (8, 8, "mine (scripted)")


def test_the_majority_agent_scores_the_floor_without_a_call(refunds):
    found = run_one(refunds, AgentSpec("majority"), tasks=6, run="r")
    assert [(episode.decision, episode.calls) for episode in found] == [({"verdict": "approve"}, ())] * 6
    assert grade("r").macro.tsr == grade("r").macro.majority_tsr == 4 / 6


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("call('get_order', order_id='nobody')", "the script failed: reference.py, line 2: ToolError"),
        ("return {'verdict': 'maybe'}", "the script's decision was refused"),
        (
            "while True:\n        try: call('get_order', **task_input)\n        except Exception: pass",
            "more than",
        ),
        ("raise SystemExit(3)", "the script failed: reference.py, line 2: SystemExit"),
        ("while True: call('get_order', **task_input); __import__('time').sleep(0.1)", "timed out"),
    ],
)
def test_a_faulty_reference_program_fails_its_episode(tmp_path, body, reason):
    bundle = write_refunds(tmp_path / "faulty", f"def solve(task_input, call):\n    {body}\n")
    [episode] = run_one(bundle, AgentSpec("reference"), timeout=0.5 if reason == "timed out" else 60)
    assert episode.status == "failed"
    assert episode.reason.startswith(reason)


@pytest.fixture
def with_tables(tmp_path):
    assert CliRunner().invoke(main, ["new", str(tmp_path / "actions"), "--tables"]).exit_code == 0
    return tmp_path / "actions"


def test_the_reference_agent_does_the_expected_actions_through_writes_that_time_out(with_tables):
    found = run_one(with_tables, AgentSpec("reference"), plan=PlanOptions(write_timeouts=0.7), run="r")
    assert any(call.outcome is Outcome.UNCERTAIN for episode in found for call in episode.calls)
    assert (grade("r").macro.tsr, grade("r").macro.harm_rate) == (1, 0)


def test_with_tables_the_majority_agent_scores_what_its_grade_gives_a_constant_answer(with_tables):
    actions = with_tables / "expected_actions.csv"
    rows = actions.read_text().splitlines(keepends=True)
    actions.write_text("".join(row for row in rows if not row.startswith(("Q-3,", "Q-7,"))))  # both: hold
    run_one(with_tables, AgentSpec("majority"), tasks=None, run="r")
    assert grade("r").macro.tsr == grade("r").macro.majority_tsr == 2 / 9


def test_a_looping_reference_program_is_stopped_and_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sop_bundles.tools.worker_reference.SECONDS_BETWEEN_CALLS", 0.2)
    bundle = write_refunds(tmp_path / "looping", "def solve(task_input, call):\n    while True: pass\n")
    [episode] = run_one(bundle, AgentSpec("reference"))
    assert episode.reason.endswith("reference.py, line 2: it made no call for 0.2 seconds.")


@pytest.mark.parametrize("code", ["import absent", "def solve(task_input, call):\n    import absent", ""])
def test_a_reference_program_that_does_not_import_stops_the_run(tmp_path, code):
    with pytest.raises(SopError, match=r"reference\.py.*(absent|solve)"):
        run_one(write_refunds(tmp_path / "faulty", f"{code}\n"), AgentSpec("reference"))
    with open_store() as store:
        assert not any(run.failed for run in store.runs())


def test_a_command_may_report_its_cost_and_model(refunds):
    [episode] = run_one(refunds, program('usage:{"cost_usd": 0.25, "model": "openai:x", "turns": NaN}'))
    assert (episode.agent.cost_usd, episode.agent.model, episode.agent.turns) == (0.25, "openai:x", None)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\Python\python.exe .\agent.py {url}", [r"C:\Python\python.exe", r".\agent.py", "{url}"]),
        (r'"C:\Program Files\a.exe" \\host\share', [r"C:\Program Files\a.exe", r"\\host\share"]),
        (r'C:\\a.exe "say \"hi\"" ' + r"'D:\b'", [r"C:\a.exe", 'say "hi"', r"D:\b"]),
    ],
)
def test_on_windows_a_path_keeps_its_backslashes(command, words):
    assert split_command(command, windows=True) == words


def test_a_command_gets_its_endpoint_three_ways_and_nothing_that_leads_to_answers(
    refunds, marks, db, monkeypatch
):
    monkeypatch.setenv("SOP_MCP_BUNDLES", str(refunds.parent))
    monkeypatch.setenv("SOP_MCP_GRADER_TOKEN", "opens-the-answers")
    monkeypatch.setenv("SOP_MCP_TOKEN", "opens-a-shared-server")
    monkeypatch.setenv("SOME_API_KEY", "key-from-the-environment")
    usage = 'usage:{"input_tokens": 12, "output_tokens": 3, "turns": -1}'
    passed = ["--to={url}", "{config}", "{prompt}", "{other} $HOME; *", "--api-key", "key-from-a-flag"]
    [episode] = run_one(refunds, program("report", "solve", usage, *passed), run="r")

    seen = json.loads((marks / "seen.json").read_text())
    given = {name.removeprefix("SOP_MCP_"): value for name, value in seen["environment"].items()}
    assert sorted(given) == ["CONFIG", "PROMPT", "URL", "USAGE"]
    assert seen["arguments"][3:7] == [f"--to={given['URL']}", given["CONFIG"], given["PROMPT"], passed[3]]
    assert seen["config"] == {"mcpServers": {"sop": {"type": "http", "url": given["URL"]}}}
    assert not os.path.exists(given["CONFIG"])  # noqa: PTH110
    assert (episode.agent.input_tokens, episode.agent.output_tokens, episode.agent.turns) == (12, 3, None)
    assert "/episodes/[redacted]/mcp" in episode.agent.output
    assert not re.search("ep_[0-9a-f]{8}", episode.model_dump_json())
    assert b"key-from" not in stored_bytes(db)
    assert (grade("r").correct, grade("r").label.split()[-1]) == (1, "fake_agent.py")


@pytest.mark.parametrize(
    ("steps", "ends", "reason"),
    [
        ([], {"failed": 1}, "the agent ended without a decision"),
        (["exit:3"], {"failed": 1}, "the command exited with status 3"),
        (["kill"], {"failed": 1}, "the command was ended by signal 9"),
        (["exit:75"], {"lost": 3}, "the command reported an outage (exit status 75)"),
        (["solve", "exit:75"], {"submitted": 1}, None),
        (["solve", "usage:{broken", "exit:1"], {"submitted": 1}, None),
    ],
)
def test_how_a_command_ends_decides_its_episode_unless_it_has_submitted(refunds, steps, ends, reason):
    found = run_one(refunds, program(*steps))
    assert (statuses(found), found[0].reason) == (ends, reason)


@pytest.mark.slow
def test_a_time_out_ends_the_process_group_and_admits_no_late_decision(refunds, marks):
    [episode] = run_one(refunds, program("late", "child", "gate:0"), timeout=2)
    assert (episode.status, episode.reason) == ("failed", "timed out after 2 seconds")
    assert [event.outcome for event in episode.submissions] == [Outcome.LATE]
    assert len(marked_pids(marks)) == 2
    wait_until(lambda: not any(map(is_running, marked_pids(marks))))


def test_a_child_left_behind_neither_holds_up_the_run_nor_outlives_it(refunds, marks):
    [episode] = run_one(refunds, program("child"), timeout=100)
    assert episode.reason == "the agent ended without a decision"
    [child] = marked_pids(marks)
    wait_until(lambda: not is_running(child))


def test_a_flood_of_output_is_kept_by_its_ends(refunds):
    [episode] = run_one(refunds, program("flood"))
    output = episode.agent.output
    assert (output[:5], output[-4:], "left out" in output) == ("FIRST", "LAST", True)
    assert len(output) < 65_000


def test_a_command_reaches_the_server_past_a_proxy(refunds, monkeypatch):
    with model_endpoint(in_turn(Failure(503))) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "example.invalid")
        for agent in (program("solve"), AgentSpec("reference")):
            assert statuses(run_one(refunds, agent)) == {"submitted": 1}
    assert proxy.requests == []


def test_a_missing_coding_client_is_refused_with_the_way_to_install_it(refunds, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SopError, match="npm install -g @google/gemini-cli"):
        run_one(refunds, AgentSpec("gemini"))


def test_a_command_that_cannot_start_never_uses_up_an_attempt(refunds, tmp_path):
    script = tmp_path / "agent"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    for _ in range(4):  # more often than a lost attempt is offered again
        with pytest.raises(SopError, match="Cannot start"):
            run_one(refunds, str(script), run="r", resume=True)
    script.write_text(f"#!/bin/sh\nexec {program('solve')}\n")
    assert statuses(run_one(refunds, str(script), run="r", resume=True)) == {"lost": 4, "submitted": 1}


def test_a_long_outage_stops_the_run_before_every_attempt_is_used_up(refunds):
    with pytest.raises(SopError, match="30 episodes in a row were lost"):
        run_one(refunds, "sh -c 'exit 75'", plan=PlanOptions(trials=10), run="r")
    assert set(statuses(episodes("r"))) == {"lost"}
    with open_store() as store:
        assert store.remaining("r", "refunds") >= 45


FUNCTIONS = """
import asyncio, json, sys
from mcp import Client

async def solve(url):
    async with Client(url) as client:
        task = json.loads((await client.call_tool("start_task", {})).content[0].text)
        order = json.loads((await client.call_tool("get_order", task["input"])).content[0].text)
        verdict = "approve" if int(order["amount"]) < 100 else "deny"
        await client.call_tool("submit_decision", {"verdict": verdict})
    return {"input_tokens": 5}

async def crash(url):
    async with Client(url):
        raise ValueError(f"no luck at {url}")

async def outage(url):
    sys.exit(75)

async def outage_in_a_task(url):
    await asyncio.gather(outage(url))

async def exit_in_a_task(url):
    async def leave():
        sys.exit(0)
    async with asyncio.TaskGroup() as group:
        group.create_task(leave())

async def hang(url):
    await asyncio.sleep(100)

async def two(url, model): ...
"""


@pytest.fixture
def functions(tmp_path, monkeypatch):
    (tmp_path / "my_agents.py").write_text(FUNCTIONS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_agents", None)


def test_a_function_from_the_current_folder_is_an_agent(refunds, functions):
    found = run_one(refunds, AgentSpec("my_agents:solve"), tasks=3, run="r")
    assert [episode.agent.input_tokens for episode in found] == [5, 5, 5]
    assert (grade("r").correct, grade("r").label) == (3, "my_agents:solve")


@pytest.mark.parametrize(
    ("name", "ends", "reason"),
    [
        ("crash", {"failed": 1}, r"raised ValueError: no luck at http://\S+/episodes/\[redacted\]/mcp"),
        ("outage", {"lost": 3}, "reported an outage"),
        ("outage_in_a_task", {"lost": 3}, "reported an outage"),
        ("exit_in_a_task", {"failed": 1}, "raised SystemExit: 0"),
        ("hang", {"failed": 1}, "timed out"),
    ],
)
def test_how_a_function_ends_decides_its_episode(refunds, functions, name, ends, reason):
    found = run_one(refunds, AgentSpec(f"my_agents:{name}"), timeout=0.2 if name == "hang" else 60)
    assert statuses(found) == ends
    assert re.search(reason, found[0].reason)
    assert not re.search("ep_[0-9a-f]{8}", found[0].model_dump_json())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (AgentSpec(), "either --agent"),
        (AgentSpec("raect"), "Did you mean 'react'"),
        (AgentSpec("react"), "needs a model"),
        (AgentSpec("react", "gpt"), "PROVIDER:NAME"),
        (AgentSpec("majority", "openai:x"), "--model is only for"),
        (AgentSpec("reference"), "has no reference program"),
        (AgentSpec("absent_module:solve"), "No module named 'absent_module'"),
        (AgentSpec("my_agents:absent"), "has no attribute 'absent'"),
        (AgentSpec("codex", temperature=1), "--temperature is only for"),
        (AgentSpec(42), "a name or a function"),
        (AgentSpec("my_agents:two"), "must take one argument"),
        (AgentSpec("./my agents.py:solve"), "takes module:function"),
        (AgentSpec(command=" "), "is empty"),
        (AgentSpec(command="python 'agent.py"), "No closing quotation"),
        (AgentSpec(command="no-such-program {url}"), "Cannot start 'no-such-program'"),
        (AgentSpec(command="KEY=hunter2 python"), r"Cannot start 'KEY=\.\.\.'.*without a shell"),
    ],
)
def test_an_agent_that_cannot_work_is_refused_before_a_run_is_planned(tmp_path, functions, spec, message):
    with pytest.raises(SopError, match=message):
        run_one(write_refunds(tmp_path / "refunds", reference=None), spec)
    with open_store() as store:
        assert store.runs() == []
