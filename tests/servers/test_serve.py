"""`sop-mcp serve` as a process: its transports, its runs and its errors."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.servers.support import call, post, raw_call, refused, request, served, stdio_client, write_claims
from tests.support import SOP_MCP, cli, sop_bench

pytestmark = pytest.mark.anyio

HANDSHAKE_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


def initialize(revision):
    return request(
        "initialize", protocolVersion=revision, capabilities={}, clientInfo={"name": "t", "version": "1"}
    )


def do_task(ask):
    task = ask("start_task", {})
    episode = {"sop_episode": task["sop_episode"]}
    assert "amount" in ask("get_claim", episode | task["input"])
    assert ask("submit_decision", episode | {"verdict": "valid"})["submitted"]


def value(reply):
    return json.loads(json.loads(reply)["result"]["content"][0]["text"])


def test_the_tests_cover_every_handshake_revision_of_the_sdk():
    from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

    assert sorted(HANDSHAKE_PROTOCOL_VERSIONS) == HANDSHAKE_REVISIONS


@pytest.mark.slow
def test_http_speaks_every_handshake_revision(claims, store):
    with served(claims) as server:
        url = server.sops["claims"]
        for revision in HANDSHAKE_REVISIONS:
            assert json.loads(post(url, initialize(revision))[1])["result"]["protocolVersion"] == revision

            def ask(tool, arguments, headers={"MCP-Protocol-Version": revision}):  # noqa: B006
                return value(post(url, request("tools/call", name=tool, arguments=arguments), **headers)[1])

            do_task(ask)
    assert store.runs()[0].submitted == 4


@pytest.mark.slow
@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
def test_stdio_speaks_every_handshake_revision_and_writes_nothing_else(claims, revision):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SOP_MCP, "serve", claims], **pipes) as process:

        def send(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return process.stdout.readline() if "id" in message else None

        assert json.loads(send(initialize(revision)))["result"]["protocolVersion"] == revision
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        do_task(lambda tool, arguments: value(send(request("tools/call", name=tool, arguments=arguments))))
        assert (process.communicate()[0], process.returncode) == ("", 0)


@pytest.mark.slow
@pytest.mark.parametrize("plan", [[], ["--run", "fresh", "--seed", "random"]])
async def test_a_task_is_done_with_a_new_process_for_each_call(counter, store, plan):
    async def once(tool, **arguments):
        async with stdio_client(counter, *plan) as client:
            assert client.protocol_version == "2026-07-28"
            return await call(client, tool, **arguments)

    episode = {"sop_episode": (await once("start_task"))["sop_episode"]}
    assert await once("add", **episode, amount=2) == {"total": 2}
    assert await once("add", **episode, amount="3") == {"total": 5}
    assert await once("submit_decision", **episode, verdict="valid") == {"submitted": True, "remaining": 5}
    (run,) = store.runs()
    assert run.submitted == 1


@pytest.mark.slow
async def test_over_stdio_another_agent_or_content_gets_a_run_of_its_own(claims, store):
    async def remaining(*plan):
        async with stdio_client(claims, *plan) as client:
            return (await call(client, "start_task"))["remaining"]

    assert [await remaining(), await remaining(), await remaining("--label", "new model")] == [5, 4, 5]
    (claims / "sop.txt").write_text("A revised procedure.", encoding="utf-8")
    assert await remaining() == 5
    assert len(store.runs()) == 3


@pytest.mark.slow
async def test_a_stdio_server_records_no_unnamed_run_until_asked(claims, store):
    async with stdio_client(claims) as client:
        await client.list_tools()
        assert store.runs() == []


@pytest.mark.slow
async def test_a_run_knows_of_an_sop_that_was_served_and_never_opened(claims, store, tmp_path):
    cli("serve", write_claims(tmp_path / "unopened"), "--run", "r", "--max-tasks", "1", input="")
    async with stdio_client(claims, "--run", "r", "--max-tasks", "1") as client:
        task = await call(client, "start_task")
        labels = store.answer_key("r", "claims").tasks[task["task_id"]].labels
        await call(client, "submit_decision", sop_episode=task["sop_episode"], **labels)
    grade = json.loads(cli("grade", "r", "--min-tsr", "1", "--format", "json", expect=3).stdout)
    assert (grade["partial"], grade["correct"], sorted(grade["sops"])) == (True, 1, ["claims", "unopened"])


@pytest.mark.slow
async def test_a_stdio_server_explains_a_conflict_in_the_chat(claims, store):
    cli("serve", claims, "--run", "r", input="")
    async with stdio_client(claims, "--run", "r", "--trials", "2") as client:
        message = await refused(client, "start_task")
    assert "trials was 1, not 2" in message
    assert "a new name" in message
    assert (
        "trials was 1" in cli("serve", claims, "--http", "--port=0", "--run=r", "--trials=2", expect=2).stderr
    )


@pytest.mark.slow
def test_each_http_server_begins_a_fresh_run_and_serves_several_sops(claims, store):
    for _ in range(2):
        with served(claims, "hazmat_classification") as server:
            assert raw_call(server.sops["claims"], "start_task")["remaining"] == 5
            assert raw_call(server.sops["hazmat_classification"], "start_task")["remaining"] == 199
            assert "Did you mean 'claims'" in post(f"{server.url}/sops/claim/mcp", {})[1]
            assert server.run in server.log()
    assert len(store.runs()) == 2


@pytest.mark.slow
def test_workers_and_servers_share_one_file_and_hand_out_each_attempt_once(claims, store):
    plan = [claims, "--run", "r", "--trials", "10"]

    def work(url):
        while "done" not in (task := raw_call(url, "start_task")):
            assert raw_call(url, "submit_decision", sop_episode=task["sop_episode"], verdict="valid")[
                "submitted"
            ]

    with served(*plan, "--workers", "2") as first, served(*plan) as second, ThreadPoolExecutor(6) as pool:
        assert "Unknown tool" in post(first.sops["claims"], request("tools/call", name="wake"))[1]
        list(pool.map(work, [first.sops["claims"], second.sops["claims"]] * 3))
    attempts = sorted((episode.task_id, episode.trial, episode.status) for episode in store.episodes("r"))
    assert attempts == [(str(task), trial, "submitted") for task in range(6) for trial in range(10)]
    assert (first.process.returncode, second.process.returncode) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("overlaid", [False, True])
def test_serving_does_not_import_pandas(overlaid):
    sops = ["all", "--bundles", sop_bench()] if overlaid else ["all"]
    with served(*sops, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) as server:
        for url in server.sops.values():
            assert "sop" in raw_call(url, "start_task")
        imported = {line.rpartition("|")[2].strip() for line in server.log().splitlines()}
    assert "uvicorn" in imported
    assert "pandas" not in imported


def one_message(*arguments, **options):
    done = cli("serve", *arguments, expect=2, stdin=subprocess.DEVNULL, **options)
    assert done.stdout == ""
    assert done.stderr.startswith("Error: ")
    return done.stderr


@pytest.mark.slow
def test_bad_input_gets_one_message_and_leaves_no_run(claims, store):
    assert "hazmat_classification" in one_message("hazmat_clasification")
    assert "add --http" in one_message(claims, "hazmat_classification")
    assert "Add --http" in one_message(claims, "--port", "1234")
    assert "needs a token" in one_message(claims, "--http", "--host", "0.0.0.0")
    assert "name takes" in one_message(claims, "--run", " ")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "is in use" in one_message(claims, "--http", "--port", busy.getsockname()[1])
    (claims / "metadata.json").write_text("{", encoding="utf-8")
    assert "metadata.json" in one_message(claims)
    assert store.runs() == []


@pytest.mark.slow
def test_a_store_that_cannot_be_used_gets_one_message_and_is_not_touched(claims, db, store):
    assert "writable folder" in one_message(claims, "--db", claims / "sop.txt" / "store.db")
    assert "--db" in one_message(claims, "--db", claims)
    store.close()
    with closing(sqlite3.connect(db)) as raw, raw:
        raw.execute("UPDATE sop_schema SET version = 99")
    before = db.read_bytes()
    assert "newer sop-mcp" in one_message(claims)
    assert db.read_bytes() == before


@pytest.mark.slow
def test_a_read_only_store_is_refused_at_the_start(claims, db, store):
    store.close()
    db.chmod(0o444)
    # Root may write to any file, unless it gives that right up.
    drop = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*drop, sys.executable, "-m", "sop_mcp", "serve", claims], capture_output=True, text=True, input=""
    )
    assert done.returncode == 2
    assert "you may write to the file" in done.stderr
