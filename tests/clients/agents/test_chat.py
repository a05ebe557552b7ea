"""Chat agents, their listener, and the one address of their tools."""

import json
import signal
import threading
import time

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client

import sop_mcp
from sop_clients.commands.run import command
from sop_clients.runner import AgentSpec
from sop_mcp import Chat, SopError
from tests.clients.model_endpoints import KEY, Failure, Garbage, Reply, model_endpoint
from tests.clients.model_endpoints import use_dummy_credentials as dummy_credentials
from tests.clients.running import run_one, statuses, stored_bytes
from tests.conversations import RULES, chat_turn, free_port, listen, write_returns
from tests.servers.test_own_listing import paying

JSON = {"Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def returns(tmp_path_factory):
    return write_returns(tmp_path_factory.mktemp("chat") / "returns")


class Tools:
    """A client of the fixed address."""

    def __init__(self):
        self.port, self.errors = free_port(), []
        self.http = httpx2.Client(trust_env=False, verify=False)

    def request(self, method, headers=None, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        url = f"http://127.0.0.1:{self.port}/mcp"
        return self.http.post(url, json=body, headers=JSON | (headers or {})).json()["result"]

    def call(self, tool, headers=None, **arguments):
        result = self.request("tools/call", headers, name=tool, arguments=arguments)
        value = json.loads(result["content"][0]["text"])
        self.errors += [value["error"]] if result["isError"] else []
        return value

    def turn(self, messages, headers=None):
        return chat_turn(messages, lambda tool, **arguments: self.call(tool, headers, **arguments))


@pytest.fixture
def tools():
    with (client := Tools()).http:
        yield client


def chat(folder, agent, listener=listen, tasks=1, **options):
    spec = AgentSpec(Chat(agent, listener), max_turns=options.pop("max_turns", None))
    return run_one(folder, spec, tasks, **{"port": free_port()} | options)


def test_four_chats_at_once_keep_their_own_calls(returns, tools):
    together = threading.Barrier(4, timeout=60)

    def agent(messages, headers):
        if len(messages) == 3:
            together.wait()
        return tools.turn(messages, headers)

    grade = sop_mcp.evaluate(returns, Chat(agent, listen), port=tools.port, quiet=True)
    assert (grade.correct, grade.lost, tools.errors) == (4, 0, [])
    assert grade.notes == [
        "returns: A chat agent gives no decision, so these columns are not graded: outcome."
    ]


def test_a_call_that_could_be_of_several_episodes_is_refused_at_no_cost_to_the_agent(returns, tools):
    together, waited = threading.Barrier(4, timeout=60), threading.Event()

    def agent(messages):
        if len(messages) == 3 and not waited.is_set():
            together.wait()
            waited.set()
        return tools.turn(messages)

    episodes = chat(returns, agent, tasks=4, port=tools.port, run="r")
    assert "Several episodes are open" in tools.errors[0]
    assert statuses(episodes) == {"lost": 4, "submitted": 4}
    assert sop_mcp.grade("r").correct == 4


@pytest.mark.parametrize("named", [True, False])
def test_a_late_call_does_not_land_in_the_next_episode(returns, tools, named):
    first, next_began, called = threading.Lock(), threading.Event(), threading.Event()

    def agent(messages, headers):
        if first.acquire(blocking=False):
            next_began.wait(60)
            tools.call("refund", headers if named else None, order_id="PO-1", amount=1)
            called.set()
        next_began.set()
        called.wait(60)
        return "Goodbye."

    episodes = chat(returns, agent, tasks=2, port=tools.port, max_workers=1, timeout=1.5)
    assert len(tools.errors) == 1
    assert not [call for episode in episodes for call in episode.calls if call.changes]


def test_a_turn_that_a_gateway_gave_up_on_does_not_call_in_the_next_episode(returns, tools, monkeypatch):
    monkeypatch.setattr("sop_clients.runner.fixed_address._LINGER_SECONDS", 1.0)
    first = threading.Lock()

    def gateway(request):
        if first.acquire(blocking=False):
            return Garbage(b'{"error": {"code": 504, "message": "Gateway time-out"}}')
        if len(endpoint.requests) == 2:  # the first turn is still at work behind the gateway
            tools.call("refund", order_id="PO-1", amount=1)
        return Reply("Goodbye.")

    with model_endpoint(gateway) as endpoint:
        episodes = chat(returns, endpoint.base_url(), port=tools.port)
    assert not [call for episode in episodes for call in episode.calls if call.changes]


def test_ctrl_c_waits_for_a_turn_whose_calls_could_land_in_the_next_run(returns, tools):
    def agent(messages):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(1)
        tools.call("refund", order_id="PO-1", amount=1)

    with pytest.raises(KeyboardInterrupt):
        chat(returns, agent, port=tools.port)
    assert len(tools.errors) == 1


def test_an_agent_that_keeps_its_first_header_is_not_scored_without_its_tools(returns, tools):
    kept = {}

    def agent(messages, headers):
        return tools.turn(messages, kept.setdefault("first", headers))

    episodes = chat(returns, agent, tasks=2, port=tools.port, max_workers=1)
    assert statuses(episodes) == {"submitted": 1, "lost": 3}
    assert "header" in episodes[-1].reason


def test_a_call_under_the_header_of_an_episode_that_is_between_turns_lands_nowhere(returns, tools):
    first, kept, listening, called = threading.Lock(), {}, threading.Event(), threading.Event()

    def agent(messages, headers):
        if first.acquire(blocking=False):
            kept.update(headers)
        elif not called.is_set() and listening.wait(60):
            tools.call("refund", kept, order_id="PO-1", amount=1)
            called.set()
        return "Goodbye."

    def listener(text, topics):
        listening.set()
        called.wait(60)
        return listen(text, topics)

    episodes = chat(returns, agent, listener, tasks=2, port=tools.port)
    assert statuses(episodes) == {"lost": 2, "submitted": 2}
    assert not [call for episode in episodes for call in episode.calls if call.changes]


@pytest.mark.slow
def test_an_endpoint_that_calls_tools_until_the_time_ends_has_not_stalled(returns, tools):
    def loop(request):
        while not tools.errors:
            tools.call("get_order", order_id="PO-1")
            time.sleep(0.05)
        return Reply("Goodbye.")

    with model_endpoint(loop) as endpoint:
        [episode] = chat(returns, endpoint.base_url(), port=tools.port, timeout=3)
    assert episode.reason == "timed out after 3 seconds"


def test_the_fixed_address_has_only_the_sops_own_tools(returns, tools):
    listed = []

    def agent(messages):
        listed.extend(tools.request("tools/list")["tools"])
        tools.call("say", text="Shall I?", confirm=True)
        tools.call("submit_decision")
        return "Goodbye."

    chat(returns, agent, port=tools.port)
    assert {tool["name"] for tool in listed} == {"get_order", "refund", "credit"}
    assert "sop_episode" not in json.dumps(listed)
    assert ["say" in tools.errors[0], "submit_decision" in tools.errors[1]] == [True, True]


def test_any_other_agent_starts_and_submits_at_the_fixed_address(refunds, tools):
    def agent(url):
        order = tools.call("get_order", **tools.call("start_task")["input"])
        tools.call("submit_decision", verdict="approve" if order["amount"] < 100 else "deny")

    assert sop_mcp.evaluate(refunds, agent, port=tools.port, max_workers=1, quiet=True).correct == 6


@pytest.mark.parametrize(
    "listener",
    [
        lambda text, topics: 1 / 0,
        lambda text, topics: {"asks": ["wish"], "confirm": False},
        lambda text, topics: {"asks": [], "confirm": "no"},
    ],
)
def test_a_listeners_failure_loses_the_episode(returns, listener):
    episodes = chat(returns, lambda messages: "Hello.", listener)
    assert statuses(episodes) == {"lost": 3}
    assert episodes[0].reason.startswith("the listener")


def test_the_listeners_time_is_not_the_agents(returns):
    def slow(text, topics):
        time.sleep(2.2)
        return listen(text, topics)

    assert statuses(chat(returns, lambda messages: "Goodbye.", slow, timeout=2)) == {"submitted": 1}


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (lambda messages: "Which order?", "not ended after 3 turns"),
        (lambda messages: None, "None in place of words"),
        (lambda messages: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_an_agent_that_cannot_finish_its_conversation_fails(returns, agent, reason):
    (episode,) = chat(returns, agent, max_turns=3)
    assert (episode.status, reason in episode.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("more", "told"),
    [([], ["wish"]), ([["ask", "", "", "should say(text=mentions(task_id))"]], ["task_id", "wish"])],
)
def test_a_chat_agent_is_told_the_other_inputs_that_it_may_need(tmp_path, more, told):
    seen = []
    folder = write_returns(tmp_path / "returns", rules=RULES + more, input_columns=["task_id", "wish"])
    (episode,) = chat(folder, lambda messages: seen.append(messages) or "Goodbye.")
    system, user = seen[0]
    assert json.loads(system["content"]) == {name: episode.input[name] for name in told}
    assert user == {"role": "user", "content": episode.input["message"]}


def test_an_endpoints_outage_is_lost_with_no_key_in_the_record(returns, db, monkeypatch):
    monkeypatch.setenv("SOP_MCP_CHAT_KEY", KEY)
    failures = iter([Failure(503, f"down for {KEY}"), Failure(500)])
    with model_endpoint(lambda request: next(failures, Reply("Goodbye."))) as endpoint:
        episodes = chat(returns, endpoint.base_url())
    assert statuses(episodes) == {"lost": 2, "submitted": 1}
    assert KEY in str(endpoint.requests[0].headers)
    assert KEY.encode() not in stored_bytes(db)


@pytest.mark.slow
def test_an_endpoint_that_stalls_loses_the_episode(returns):
    over, first = threading.Event(), threading.Lock()

    def stall_once(request):
        if first.acquire(blocking=False):
            over.wait(60)
        over.set()
        return Reply("Goodbye.")

    with model_endpoint(stall_once) as endpoint:
        episodes = chat(returns, endpoint.base_url(), timeout=2)
    assert statuses(episodes) == {"lost": 1, "submitted": 1}


@pytest.mark.parametrize("answer", [Failure(401), Failure(404), Garbage()])
def test_an_address_that_is_no_chat_endpoint_stops_the_run(returns, answer):
    with (
        model_endpoint(lambda request: answer) as endpoint,
        pytest.raises(SopError, match="Check the address"),
    ):
        chat(returns, endpoint.base_url())


@pytest.mark.slow
def test_the_command_grades_an_endpoint_with_a_model_as_the_listener(returns, tools, monkeypatch):
    def agent(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() == "sop-episode"}
        return Reply(tools.turn(request.body["messages"], headers))

    def listener(request):
        text = json.loads(request.texts[0].split("JSON string:\n")[1].splitlines()[0])
        return Reply(f"```json\n{json.dumps(listen(text, []))}\n```")

    dummy_credentials(monkeypatch)
    with model_endpoint(agent) as endpoint, model_endpoint(listener) as model:
        options = ["--customer-model", "openai:m", "--base-url", model.base_url(), "--port", tools.port]
        options += ["--agent-chat", endpoint.base_url(), "--format", "json"]
        printed = CliRunner().invoke(command, list(map(str, [returns, *options])))
    assert json.loads(printed.stdout)["correct"] == 4
    assert KEY not in str(endpoint.requests[0].headers)


def test_a_chat_is_refused_where_only_the_decision_is_graded(tmp_path):
    rules = [*RULES[:6], ["ask", "", "", "should say(asks=['order_id'])"]]
    with pytest.raises(SopError, match=r"grades only that \(outcome\)"):
        chat(write_returns(tmp_path / "returns", rules=rules), lambda messages: "Goodbye.")


def test_a_chat_is_refused_where_there_is_no_customer(refunds):
    with pytest.raises(SopError, match="no customer"):
        chat(refunds, lambda messages: "Goodbye.")


def test_a_chat_needs_a_port_only_where_there_are_tools(returns, tmp_path):
    with pytest.raises(SopError, match=r"get_order.*Add --port"):
        chat(returns, lambda messages: "Goodbye.", port=None)
    folder = write_returns(tmp_path / "talk", rules=[RULES[0], RULES[-1]], output_columns=[], table_tools={})
    assert statuses(chat(folder, lambda messages: "Goodbye.", port=None)) == {"submitted": 1}


@pytest.mark.parametrize("agent", [lambda: "Goodbye.", lambda messages: {"content": "Goodbye."}])
def test_a_function_of_the_wrong_form_is_not_scored(returns, agent):
    with pytest.raises(SopError, match=r"must take one argument|must return text"):
        chat(returns, agent)


def test_a_chat_without_a_listener_is_refused(returns):
    with pytest.raises(SopError, match="--customer-model"):
        chat(returns, lambda messages: "Goodbye.", None)


def test_a_chat_is_not_compared_with_a_run_whose_decisions_were_graded(returns):
    sop_mcp.evaluate(returns, "reference", run="base", quiet=True)
    agent = Chat(lambda messages: "Goodbye.", listen)
    grade = sop_mcp.evaluate(returns, agent, port=free_port(), run="new", quiet=True)
    assert "may not have seen the tools" in grade.notes[-1]
    assert sop_mcp.compare("base", "new", margin=1).gate.verdict == "inconclusive"


def test_a_tool_with_an_output_schema_gives_a_structured_result_at_the_fixed_address(tmp_path):
    port, results = free_port(), []

    async def agent(url):
        async with Client(f"http://127.0.0.1:{port}/mcp") as client:
            await client.call_tool("start_task", {})
            results.append((await client.call_tool("pay", {"claim": "C1"})).structured_content)

    sop_mcp.evaluate(paying(tmp_path / "claims", 5), agent, port=port, max_tasks=1, quiet=True)
    assert results == [{"result": 5}]


def test_an_argument_that_its_schema_mirrors_in_a_header_gets_through_the_fixed_address(refunds, tools):
    specs = json.loads((refunds / "toolspecs.json").read_text())
    specs[0]["inputSchema"]["properties"]["order_id"]["x-mcp-header"] = "Order"
    (refunds / "toolspecs.json").write_text(json.dumps(specs))

    def agent(url):
        order = tools.call("get_order", **tools.call("start_task")["input"])
        tools.call("submit_decision", verdict="approve" if order["amount"] < 100 else "deny")

    assert sop_mcp.evaluate(refunds, agent, port=tools.port, max_workers=1, quiet=True).correct == 6
