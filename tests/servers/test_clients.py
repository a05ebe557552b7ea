"""What real clients and models send, and what they need to be told."""

import base64
import io
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, MCPError
from PIL import Image

from sop_bundles.loader.load import load_bundle
from sop_mcp.values import clean_text
from sop_servers.surrogates import spell_out_surrogates
from tests.bundles.loader.support import write
from tests.servers.support import call, copy_refunds, hosted, post, raw_call, refused, request, with_arguments
from tests.support import SOP_MCP

pytestmark = pytest.mark.anyio

MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


def started(url):
    return {"sop_episode": raw_call(url, "start_task", task_id="0")["sop_episode"]}


async def test_annotations_say_which_tools_only_read(claims, counter, store):
    hints = {}
    with hosted(store, claims, counter) as server:
        for sop in ("claims", "counter"):
            async with Client(server.sop_url(sop)) as client:
                hints |= {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert [name for name, hint in hints.items() if hint.read_only_hint] == ["get_claim"]
    assert {(hint.destructive_hint, hint.open_world_hint) for hint in hints.values()} == {(False, False)}


@pytest.mark.parametrize(
    "added",
    [
        {"wait_for_previous": True},
        {"toolCallId": "call_1", "sessionId": "s", "chatInput": "Go on."},
        {"_trace": {"span": 1}},
    ],
)
def test_arguments_that_a_client_adds_are_dropped(claims, store, added):
    optional = {one: {"type": "string"} for one in ("id", "previous_status", "call_notes")}
    with_arguments(claims, properties=optional, additionalProperties=False)
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        episode = started(url) | added
        assert raw_call(url, "get_claim", **episode, claim="C0") == {"amount": 0}
        assert raw_call(url, "submit_decision", **episode, verdict="valid")["submitted"]
    assert next(store.episodes("r")).calls[0].arguments == {"claim": "C0"}


@pytest.mark.parametrize(
    "name", ["curency", "Currency", "currencyCode", "dueDate", "date", "amount", "verdict"]
)
def test_a_misspelt_or_misplaced_argument_gets_its_error(claims, store, name):
    optional = {one: {"type": "string"} for one in ("currency", "due_date")}
    with_arguments(claims, properties=optional, additionalProperties=False)
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        assert repr(name) in raw_call(url, "get_claim", **started(url), claim="C0", **{name: "x"})["error"]


def test_the_reply_names_an_invented_argument_that_was_ignored(claims, store):
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        reply = raw_call(url, "get_claim", **started(url), claim="C0", colour="red", toolCallId="1")
    assert reply == {"amount": 0, "ignored_arguments": ["colour"]}


@pytest.fixture
def refund(tmp_path, store):
    """Calls a write whose amount is optional."""
    metadata = copy_refunds(tmp_path / "desk") / "metadata.json"
    metadata.write_text(metadata.read_text().replace('"optional": []', '"optional": ["amount"]', 1))
    with hosted(store, tmp_path / "desk") as server:
        url = server.sop_url("desk")
        episode = raw_call(url, "start_task")["sop_episode"]
        yield lambda **more: raw_call(url, "issue_refund", sop_episode=episode, order_id="PO-101", **more)


def test_another_word_for_an_optional_argument_makes_no_write(refund, store):
    assert "'value'" in refund(value=5)["error"]
    assert not next(store.episodes("r")).calls[0].changes


def test_a_clients_own_argument_does_not_stop_a_write_that_leaves_one_out(refund):
    assert "refund_id" in refund(toolCallId="call_1", wait_for_previous=True)


def test_an_argument_that_still_comes_after_its_error_is_ignored(refund):
    assert "error" in refund(action="sendMessage")
    again = refund(action="sendMessage")
    assert "refund_id" in again and again["ignored_arguments"] == ["action"]


async def test_a_gif_is_sent_as_a_png_and_stored_as_it_is(claims, store):
    Image.new("RGB", (3, 2), "red").save(claims / "seal.gif")
    (claims / "sop.txt").unlink()
    (claims / "sop.md").write_text("Look for this seal: ![seal](seal.gif)")
    with hosted(store, claims) as server:
        async with Client(server.sop_url("claims")) as client:
            _, block = (await client.call_tool("start_task", {})).content
    sent = Image.open(io.BytesIO(base64.b64decode(block.data)))
    assert (block.mime_type, sent.format) == ("image/png", "PNG")
    assert sent.convert("RGB").getpixel((2, 1)) == (255, 0, 0)
    [picture] = store.plans("r")[0].procedure.pictures
    assert block.meta == {"sop-mcp/name": picture.name}
    assert store.picture(picture.digest) == ("image/gif", (claims / "seal.gif").read_bytes())


def test_a_tool_that_takes_any_argument_gets_them_all(claims, store):
    with_arguments(claims, additionalProperties={"type": "string"})
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        raw_call(url, "get_claim", **started(url), claim="C0", colour="red")
    assert next(store.episodes("r")).calls[0].arguments == {"claim": "C0", "colour": "red"}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_cursor_that_was_never_given_out_is_refused(claims, store, mode):
    with hosted(store, claims) as server:
        async with Client(server.sop_url("claims"), mode=mode) as client:
            for ask in (client.list_tools, client.list_resources, client.list_prompts):
                with pytest.raises(MCPError, match="Invalid cursor") as refusal:
                    await ask(cursor="page-2")
                assert refusal.value.error.code == -32602


def test_a_tool_that_declares_that_argument_gets_it(claims, store):
    with_arguments(claims, properties={"wait_for_previous": {"type": "boolean"}})
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        raw_call(url, "get_claim", **started(url), claim="C0", wait_for_previous=True)
    assert next(store.episodes("r")).calls[0].arguments == {"claim": "C0", "wait_for_previous": True}


def test_an_empty_string_leaves_out_an_optional_argument_that_cannot_be_one(claims, store):
    optional = {"limit": {"type": "integer"}, "state": {"enum": ["a", "b"]}, "note": {"type": "string"}}
    with_arguments(claims, claim={"minLength": 1}, properties=optional)
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        episode, empty = started(url), dict.fromkeys(optional, "")
        assert raw_call(url, "get_claim", **episode, claim="C0", **empty) == {"amount": 0}
        assert "claim: ''" in raw_call(url, "get_claim", **episode, claim="")["error"]
    assert next(store.episodes("r")).calls[0].coerced == {"claim": "C0", "note": ""}


@pytest.mark.parametrize("revision", [None, "2025-11-25", "2026-07-28"])
def test_half_an_emoji_in_a_rationale_costs_no_decision(claims, store, revision):
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        arguments = started(url) | {"verdict": "valid", "rationale": "fine \U0001f600 \ud83d"}
        params, headers = {"name": "submit_decision", "arguments": arguments}, {}
        if revision:
            headers = {
                "MCP-Protocol-Version": revision,
                "Mcp-Method": "tools/call",
                "Mcp-Name": params["name"],
            }
        if revision == "2026-07-28":
            params["_meta"] = MODERN
        assert "submitted" in post(url, request("tools/call", **params), **headers)[1]
    assert next(store.episodes("r")).rationale == "fine \U0001f600 \\ud83d"


def test_half_an_emoji_in_a_list_that_is_sent_as_text_costs_no_decision(tmp_path, store):
    folder = write(tmp_path / "orders", decision={"verdict": {"type": "text", "list": True}})
    with hosted(store, folder) as server:
        url = server.sop_url("orders")
        assert raw_call(url, "submit_decision", **started(url), verdict='["\\ud83d"]')["submitted"]
    assert next(store.episodes("r")).decision == {"verdict": ("\\ud83d",)}


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d83d", '"', "\n", "é"])).map("".join))
def test_spelling_out_surrogates_changes_nothing_else(text):
    sent = json.dumps(text)
    assert json.loads(spell_out_surrogates(sent.encode())) == clean_text(json.loads(sent))


@pytest.mark.slow
def test_stdio_takes_initialize_after_discover_and_half_an_emoji(claims, store):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SOP_MCP, "serve", claims, "--run", "r"], **pipes) as process:

        def ask(method, **params):
            print(json.dumps(request(method, **params)), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"]

        assert "2026-07-28" in ask("server/discover", _meta=MODERN)["supportedVersions"]
        assert ask("initialize", **HELLO)["protocolVersion"] == "2025-11-25"
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=process.stdin)
        handle = json.loads(ask("tools/call", name="start_task")["content"][0]["text"])["sop_episode"]
        arguments = {"sop_episode": handle, "verdict": "valid", "rationale": "\udc00"}
        assert not ask("tools/call", name="submit_decision", arguments=arguments)["isError"]
    assert (process.returncode, next(store.episodes("r")).rationale) == (0, "\\udc00")


async def test_a_long_sop_comes_last_and_can_be_read_in_pages(claims, store):
    text = "".join(f"Rule {n}: look the claim up before you decide on it.\n\n" for n in range(1200))
    (claims / "sop.txt").write_text(text, encoding="utf-8")
    with hosted(store, claims) as server:
        async with Client(server.sop_url("claims")) as client:
            assert (await client.list_tools()).tools[0].meta["anthropic/maxResultSizeChars"] > len(text)
            whole = (await client.call_tool("start_task")).content[0].text
            shown = json.loads(whole[: whole.index(',"sop":', 0, 2000)] + "}")  # Claude Code's preview
            assert shown["input"] and 'read_document, name "sop"' in shown["instructions"]
            where = {"sop_episode": shown["sop_episode"], "name": "sop"}
            last = (await call(client, "read_document", **where))["pages"]
            pages = [(await call(client, "read_document", **where, page=n + 1))["text"] for n in range(last)]
    assert " ".join(pages).split() == text.split()


@pytest.mark.parametrize("repeats", [1, 2000])
async def test_a_withheld_sop_is_nowhere_to_be_read(claims, store, repeats):
    (claims / "sop.txt").write_text("Mind the hidden rule.\n" * repeats, encoding="utf-8")
    with hosted(store, claims, withhold_sop=True) as server:
        async with Client(server.sop_url("claims")) as client:
            task = await call(client, "start_task")
            assert "sop" not in task and "`sop`" not in task["instructions"]
            assert len((await client.list_tools()).tools) == 3
            with pytest.raises(MCPError):
                await client.read_resource("sop://claims/text")


async def test_the_tools_address_neither_shows_nor_takes_start_and_submit(claims, store):
    with hosted(store, claims, pinned_only=True) as server:
        episode = store.start_episode(store.plans("r")[0], load_bundle(claims).tasks_by_id, task_id="1")
        async with Client(server.tools_url(episode.handle)) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["get_claim"]
            assert not client.instructions
            assert await call(client, "get_claim", claim="C1") == {"amount": 10}
            for tool in ("start_task", "submit_decision"):
                with pytest.raises(MCPError, match="Unknown tool"):
                    await client.call_tool(tool, {"verdict": "valid"})
            assert raw_call(server.episode_url(episode.handle), "submit_decision", verdict="invalid")
            assert "start_task" not in await refused(client, "get_claim", claim="C1")
    assert next(store.episodes("r")).decision == {"verdict": "invalid"}


async def test_dates_and_lists_are_declared_and_taken(claims, store):
    (claims / "test_set.csv").write_text('claim,amount,due,判定\nC0,1,2026-07-11,"a, b"\n', encoding="utf-8")
    metadata = json.loads((claims / "metadata.json").read_text(encoding="utf-8"))
    listed = {"type": "label", "labels": ["a", "b", "c"], "list": True, "description": "The grades."}
    metadata |= {"output_columns": ["due", "判定"], "decision": {"due": {"type": "date"}, "判定": listed}}
    (claims / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    with hosted(store, claims) as server:
        async with Client(server.sop_url("claims")) as client:
            _, due, (name, grades), _ = (
                (await client.list_tools()).tools[-1].input_schema["properties"].items()
            )
            assert "YYYY-MM-DD" in due[1]["description"] and "判定" in grades["description"]
            assert (grades["type"], grades["items"]["enum"]) == ("array", ["a", "b", "c"])
            episode = started(server.sop_url("claims")) | {name: ["b", "a"]}
            assert "due" in await refused(client, "submit_decision", **episode, due="next week")
            for _ in range(2):
                assert (await call(client, "submit_decision", **episode, due="2026-07-11"))["submitted"]
    assert next(store.episodes("r")).decision == {"due": "2026-07-11", name: ("a", "b")}


def test_a_decision_that_leaves_a_field_out_gets_through_with_what_its_client_adds(tmp_path, store):
    folder = write(tmp_path / "orders", decision={"verdict": {"type": "text", "optional": True}})
    with hosted(store, folder) as server:
        url = server.sop_url("orders")
        arguments = started(url) | {"action": "sendMessage"}
        assert "error" in raw_call(url, "submit_decision", **arguments)
        assert raw_call(url, "submit_decision", **arguments)["submitted"]
