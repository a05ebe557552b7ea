"""Tokens, hosts, limits and what stays out of logs."""

import json
import re
import resource
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from sop_bundles.limits import Limits, excess
from tests.postgres import PASSWORD
from tests.servers.support import hosted, post, raw_call, request, served, wait_until, with_arguments
from tests.support import SOP_MCP

LIST = request("tools/list")


def started(url, task_id="0"):
    return {"sop_episode": raw_call(url, "start_task", task_id=task_id)["sop_episode"]}


@pytest.mark.slow
def test_host_and_origin_are_checked_on_both_routes(claims):
    with served(claims, "--allowed-host", "sops.example") as server:
        handle = started(server.sops["claims"])["sop_episode"]
        for url in (server.sops["claims"], f"{server.url}/episodes/{handle}/mcp"):
            assert post(url, LIST, Host="other.example")[0] == 421
            assert post(url, LIST, Host="localhost.other.example")[0] == 421
            assert post(url, LIST, Origin="http://other.example")[0] == 403
            assert post(url, LIST, Host="localhost", Origin="http://localhost:6274")[0] == 200
            assert post(url, LIST, Host="sops.example:443", Origin="https://sops.example")[0] == 200


@pytest.mark.slow
def test_a_token_guards_every_mcp_route_and_no_secret_is_logged(claims, postgres):
    token = "agents-only-token"
    with served(claims, "--token", token, "--db", postgres.new_database()) as server:
        url, bearer = server.sops["claims"], {"Authorization": f"Bearer {token}"}
        reply = json.loads(post(url, request("tools/call", name="start_task"), **bearer)[1])
        handle = json.loads(reply["result"]["content"][0]["text"])["sop_episode"]
        for address in (url, f"{server.url}/episodes/{handle}/mcp"):
            for wrong in ("", token, f"Bearer {token}x", f"Basic {token}", "Bearer é"):
                assert post(address, LIST, Authorization=wrong)[0] == 401
            assert post(address, LIST, **bearer)[0] == 200
        assert post(url, LIST, Host=handle, **bearer)[0] == 421  # the SDK logs the refused name
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{server.url}/healthz"
        ) as health:
            assert json.load(health) == {"status": "ok"}
        log = server.log()
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert (entries[0]["message"], entries[0]["run"]) == ("episode started", server.run)
    assert "[handle]" in entries[1]["message"]
    assert not [secret for secret in (token, handle, PASSWORD) if secret in log]


@pytest.mark.slow
def test_oversized_requests_are_refused_under_a_cap_on_memory(counter, store):
    with served(counter, "--run", "r", "--max-result", "1000") as server:
        url = server.sops["counter"]
        episode = started(url)
        assert raw_call(url, "repeat", **episode, times=1000) == "x" * 1000
        with open(f"/proc/{server.process.pid}/status", encoding="ascii") as status:  # noqa: PTH123
            used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (used + 100_000_000,) * 2)

        assert "over the server's limit" in raw_call(url, "repeat", **episode, times=1001)["error"]
        assert "error" in raw_call(url, "repeat", **episode, times=200_000_000)
        assert post(url, "", **{"Content-Length": str(10**10)})[0] == 413
        assert post(url, "[" * 500_000)[0] == 400
        nested = json.loads("[" * 40 + "]" * 40)
        assert "more than 32 levels" in raw_call(url, "add", **episode, amount=nested)["error"]
        assert raw_call(url, "add", **episode, amount=1) == {"total": 1}
    (record,) = store.episodes("r")
    assert [event.outcome for event in record.calls] == ["ok", "error", "error", "refused", "ok"]


@pytest.mark.parametrize(
    ("within", "beyond"),
    [("x" * 10, "x" * 11), ([[1]], [[[]]]), ({"a": {"b": 1}}, {"a": {"b": {}}}), ([0] * 10, {"k" * 10: 0})],
)
def test_a_value_at_the_limit_passes_and_one_beyond_does_not(within, beyond):
    assert excess(within, 10, 2) is None
    assert excess(beyond, 10, 2)


def test_an_episode_may_use_all_of_its_calls_and_fails_on_one_more(claims, store):
    with hosted(store, claims, trials=3, limits=Limits(max_calls=3)) as server:
        url = server.sop_url("claims")
        thrifty, looping, stuck = started(url), started(url), started(url)
        for _ in range(3):
            assert "amount" in raw_call(url, "get_claim", **thrifty, claim="C0")
            assert "amount" in raw_call(url, "get_claim", **looping, claim="C0")
            assert "still open" in raw_call(url, "submit_decision", **stuck)["error"]
        assert raw_call(url, "submit_decision", **thrifty, verdict="valid")["submitted"]
        assert "its 3 calls" in raw_call(url, "get_claim", **looping, claim="C0")["error"]
        assert "its 3 calls" in raw_call(url, "submit_decision", **stuck)["error"]
        for _ in range(30):
            assert "has ended" in raw_call(url, "submit_decision", **looping, verdict="valid")["error"]
    episodes = list(store.episodes("r"))
    assert [episode.status for episode in episodes] == ["submitted", "failed", "failed"]
    assert (episodes[1].reason, len(episodes[1].submissions)) == ("more than 3 calls", 20)


def test_large_calls_that_do_nothing_are_recorded_in_brief(refunds, store):
    with hosted(store, refunds) as server:
        url = server.sop_url("refunds")
        episode, large = started(url, "Q-1"), {"order_id": "PO-101", "amount": "x" * 900_000}
        raw_call(url, "issue_refund", **episode, **large)
        raw_call(url, "get_order", **episode, **{f"name{n}": n for n in range(20_000)})
        raw_call(url, "submit_decision", **episode, outcome=[[n] for n in range(50_000)])
        assert raw_call(url, "submit_decision", **episode, outcome="refund")["submitted"]
        raw_call(url, "issue_refund", **episode, **large)
    (record,) = store.episodes("r")
    assert len(record.model_dump_json()) < 10_000
    assert [call.arguments.get("order_id") for call in record.calls] == ["PO-101", None, "PO-101"]


@pytest.mark.parametrize("faults", [0, 1])
def test_an_episode_fails_once_its_calls_have_filled_their_room(claims, store, faults):
    with_arguments(claims, properties={"note": {"type": "string"}})
    limits = Limits(max_calls=40, max_body=60_000, max_result=60_000)
    with hosted(store, claims, limits=limits, faults=faults) as server:
        url = server.sop_url("claims")
        episode = started(url)
        for n in range(39):
            raw_call(url, "get_claim", **episode, claim="C0", note="x" * (50_000 + n))
    (record,) = store.episodes("r")
    assert (record.status, record.reason) == ("failed", "more than 1615360 characters in calls and results")
    assert len(record.model_dump_json()) < 1_700_000


@pytest.mark.slow
def test_a_line_that_never_ends_takes_no_memory_over_stdio(claims):
    command, pipes = [*SOP_MCP, "serve", claims], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as server:
        server.stdin.writelines([b"x" * 2**20] * 300)
        server.stdin.write(f"\n{json.dumps(request('ping'))}\n".encode())
        server.stdin.flush()
        wait_until(lambda: json.loads(server.stdout.readline()).get("id") == 1)
        status = Path(f"/proc/{server.pid}/status").read_text(encoding="ascii")
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 250_000


@pytest.mark.slow
def test_an_idle_episode_fails_and_a_slow_tool_costs_only_its_call(counter, store, tmp_path):
    with served(counter, "--run", "slow", "--tool-timeout", "1") as server:
        url = server.sops["counter"]
        episode = started(url)
        assert "wait_for" in raw_call(url, "wait_for", **episode, path=str(tmp_path / "never"))["error"]
        assert raw_call(url, "add", **episode, amount=1) == {"total": 1}
    with served(counter, "--run", "slow", "--idle-timeout", "0.3") as server:
        wait_until(lambda: store.runs()[0].failed)
        assert "has ended" in raw_call(server.sops["counter"], "add", **episode, amount=1)["error"]
    assert next(store.episodes("slow")).reason == "idle for 0.3 seconds"


TRACED = """
import json, sys
from pathlib import Path
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sop_mcp.store import open_store
from tests.servers.support import hosted, raw_call
from tests.support import SOP_MCP

spans, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
with hosted(open_store(), Path(sys.argv[1])) as server:
    task = raw_call(server.sop_url("claims"), "start_task", task_id="4")
    raw_call(server.episode_url(task["sop_episode"]), "get_claim", claim="C4")
print(json.dumps({span.name: dict(span.attributes) for span in spans.get_finished_spans()}))
"""


@pytest.mark.slow
def test_the_sdks_spans_carry_the_run_and_task_but_no_handle(claims, pytestconfig):
    # In a process of its own, since a tracer provider can be set only once.
    output = subprocess.check_output(
        [sys.executable, "-c", TRACED, claims], cwd=pytestconfig.rootpath, text=True
    )
    spans = json.loads(output)
    for name in ("tools/call start_task", "tools/call get_claim"):
        assert (spans[name]["sop.run"], spans[name]["sop.task_id"]) == ("r", "4")
    assert "ep_" not in output
