"""Claude Code, Codex, Gemini CLI and opencode by their names alone."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from sop_mcp.store import open_store
from tests.clients.interop.coding_clients import SET_UPS, SOP_TOOLS, offered_tools, set_up, solver
from tests.clients.interop.support import run
from tests.clients.model_endpoints import (
    INPUT_TOKENS,
    KEY,
    OUTPUT_TOKENS,
    Failure,
    Garbage,
    Reply,
    in_turn,
    model_endpoint,
)
from tests.clients.running import SOP_TEXT, episodes, write_refunds
from tests.support import SOP_MCP

# None of these reads a file or runs a command.
HARMLESS = {
    "claude-code": {"DeferredToolPlaceholder"},
    "codex": {
        *("exec", "wait", "clock__curr_time", "list_mcp_resource_templates", "list_mcp_resources"),
        *("read_mcp_resource", "request_user_input_async", "send_message_to_user_async"),
        "message_user__request_user_input",
    },
}
BROKEN_STREAM = Garbage(b'data: {"error": {"code": 500}}\n\n', "text/event-stream")


def run_client(client, folder, script, *options, sop_text=SOP_TEXT, own_settings=None):
    bundle = write_refunds(folder / "refunds")
    (bundle / "sop.txt").write_text(sop_text)
    with model_endpoint(script) as endpoint:
        db = folder / "store.db"
        env, settings = set_up(client, folder / "home", endpoint, SOP_MCP_DB=db)
        if own_settings:
            next(iter(settings)).write_text(json.dumps(own_settings))
        command = [*SOP_MCP, "run", bundle, "--agent", client, "--run", "r"]
        command += ["--max-tasks", "1", "--format", "json", *options]
        done = subprocess.run(
            command, env=env, cwd=folder / "home", capture_output=True, text=True, timeout=400
        )
    with open_store(db) as store:
        found = list(store.episodes("r")) if store.runs() else []
    return SimpleNamespace(
        client=client, done=done, episodes=found, requests=endpoint.requests, settings=settings, folder=folder
    )


@pytest.fixture(scope="module", params=SET_UPS)
def task(request, tmp_path_factory):
    ran = run_client(request.param, tmp_path_factory.mktemp("client"), solver)
    assert ran.done.returncode == 0, ran.done.stderr
    return ran


def test_a_client_finishes_a_graded_task(task):
    grade = json.loads(task.done.stdout)
    assert (grade["correct"], grade["attempted"], grade["label"]) == (1, 1, task.client), task.done.stderr
    assert [(call.tool, call.outcome) for call in task.episodes[0].calls] == [("get_order", "ok")]


def test_the_model_is_offered_no_tool_that_reads_files_or_runs_commands(task):
    assert offered_tools(task.requests) - HARMLESS.get(task.client, set()) == SOP_TOOLS


def test_the_users_settings_are_unchanged_and_their_servers_not_started(task):
    assert {path: path.read_text() for path in task.settings} == task.settings
    assert not (task.folder / "home" / "other-server-started").exists()


def test_tokens_and_messages_come_from_the_clients_own_output(task):
    report = task.episodes[0].agent
    assert (report.input_tokens, report.output_tokens) == (4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS)
    assert (report.cost_usd is not None) == (task.client == "claude-code")  # the others know no price here
    called = [call["name"] for message in report.messages for call in message.get("tool_calls", ())]
    assert called == ["start_task", "get_order", "submit_decision"]
    assert report.messages[-1] == {"role": "assistant", "content": "Decision submitted."}
    assert KEY not in report.model_dump_json()


@pytest.mark.parametrize("client", SET_UPS)
def test_a_rate_limit_is_lost_and_a_refused_key_stops_the_run(client, tmp_path):
    def script(request):
        with open_store(tmp_path / "store.db") as store:
            return Failure(429 if len(list(store.episodes("r"))) == 1 else 401)

    model = "scripted/two" if client == "opencode" else "two"
    ran = run_client(client, tmp_path, script, "--model", model)
    assert ran.done.returncode == 2, ran.done.stderr
    assert f"The sign-in of {client} was refused" in ran.done.stderr
    assert [(episode.status, episode.lost_by_agent) for episode in ran.episodes] == [("lost", False)] * 2
    assert "rate limit" in ran.episodes[0].reason
    assert "/two:" in ran.requests[0].path or ran.requests[0].body["model"] == "two"


@pytest.mark.parametrize("client", SET_UPS)
def test_a_request_rejected_after_the_model_has_acted_is_the_agents_failure(client, tmp_path):
    ran = run_client(client, tmp_path, lambda request: Failure(400) if request.turn else solver(request))
    assert [episode.status for episode in ran.episodes] == ["failed"], ran.done.stderr


@pytest.mark.parametrize("client", SET_UPS)
def test_credit_that_runs_out_under_status_400_stops_the_run(client, tmp_path):
    spent = Failure(400, "Your credit balance is too low.")
    ran = run_client(client, tmp_path, lambda request: spent if request.turn else solver(request))
    assert (ran.done.returncode, [episode.status for episode in ran.episodes]) == (2, ["lost"])
    assert ran.episodes[0].agent.input_tokens == INPUT_TOKENS


@pytest.mark.parametrize("rule", ["deny", "ask"])
def test_a_guess_for_want_of_a_tool_that_claude_code_withholds_does_not_count(rule, tmp_path):
    calls = [("start_task", {}), ("get_order", {"order_id": "o40"}), ("submit_decision", {"verdict": "deny"})]
    guess = in_turn(*(Reply(calls=[(f"mcp__sop__{tool}", given)]) for tool, given in calls), Reply("Done."))
    settings = {"permissions": {rule: ["mcp__sop__get_order"]}}
    ran = run_client("claude-code", tmp_path, guess, own_settings=settings)
    assert (ran.done.returncode, {episode.status for episode in ran.episodes}) == (2, {"lost"})


@pytest.mark.parametrize(("end", "statuses"), [(Reply(), ["failed"]), (BROKEN_STREAM, ["lost", "submitted"])])
def test_gemini_ending_in_silence_is_lost_only_if_its_stream_broke(end, statuses, tmp_path):
    ends = [end]
    ran = run_client(
        "gemini", tmp_path, lambda request: ends.pop() if request.turn and ends else solver(request)
    )
    assert [episode.status for episode in ran.episodes] == statuses


@pytest.mark.parametrize("client", SET_UPS)
def test_with_a_long_sop_the_input_and_the_way_to_its_pages_reach_the_model(client, tmp_path):
    text = "".join(f"Rule {n}: {'keep a record of each step that is taken, ' * 3}\n" for n in range(450))
    ran = run_client(client, tmp_path, solver, sop_text=text)
    assert len(text) > 60_000
    assert [episode.status for episode in ran.episodes] == ["submitted"], ran.done.stderr
    assert "read it in pages" in ran.requests[1].texts[-1]


@pytest.mark.parametrize(
    ("client", "tool"), [("codex", "mcp__sop2/start_task"), ("gemini", "mcp_sop_start_task")]
)
def test_a_long_result_reaches_the_model_whole(client, tool, tmp_path):
    text = " ".join(f"Rule {n}: keep a record of each step." for n in range(1500))
    start = in_turn(Reply(calls=[(tool, {})]), Reply("Done."))
    ran = run_client(client, tmp_path, start, "--model", "two", sop_text=text)
    assert text in ran.requests[1].texts[-1]


def test_after_connect_codex_has_the_tools_and_needs_no_approval(refunds, tmp_path, db):
    with model_endpoint(lambda request: solver(request, with_handle=True)) as endpoint:
        env, _ = set_up("codex", tmp_path / "home", endpoint, SOP_MCP_DB=db)
        run([*SOP_MCP, "connect", "codex", refunds, "--max-tasks", 1, "--run", "r"], env)
        run(["codex", "exec", "--skip-git-repo-check", "-"], env, cwd=tmp_path, input="Call start_task.")
    assert [episode.status for episode in episodes("r")] == ["submitted"]
