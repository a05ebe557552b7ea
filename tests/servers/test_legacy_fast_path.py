"""The short way for older clients' tool calls answers exactly as the SDK's own transport does."""

import json

from sop_servers import legacy_fast_path as direct
from tests.servers.support import hosted, post, raw_call, request

OLDER = {"MCP-Protocol-Version": "2025-11-25"}


def test_replies_are_those_of_the_sdks_transport(claims, store, monkeypatch):
    taken, serve_one = [], direct.serve_one

    def counting(*arguments, **options):
        taken.append(arguments)
        return serve_one(*arguments, **options)

    monkeypatch.setattr(direct, "serve_one", counting)
    with hosted(store, claims) as server:
        handle = raw_call(server.sop_url("claims"), "start_task", task_id="0")["sop_episode"]
        good = request("tools/call", name="get_claim", arguments={"sop_episode": handle, "claim": "C0"})
        short_way = [
            (good, {}),
            (good, {"MCP-Protocol-Version": "2025-03-26"}),
            (good | {"id": "é\n"}, {}),
            (request("tools/call", name="get_claim", arguments={"claim": float("nan")}), {}),
            (request("tools/call", name="unknown", _meta={"progressToken": 1}), {}),
        ]
        long_way = [
            (request("tools/call", name="get_claim", arguments=[]), {}),
            (request("tools/call"), {}),
            (request("tools/call", name="get_claim", _meta={"progressToken": []}), {}),
            (request("tools/call", name="get_claim", task=5), {}),
            *[(good | change, {}) for change in ({"id": None}, {"id": True}, {"id": 1.5}, {"jsonrpc": "1"})],
            *[(body, {}) for body in ([good], "{", "", good | {"result": {}}, request("tools/list"))],
            (good, {"Host": "other.example"}),
            (good, {"Origin": "http://other.example"}),
            (good, {"Accept": "text/html"}),
            (good, {"Content-Type": "text/plain"}),
            ("", {"Content-Length": str(10**9)}),
        ]

        def replies():
            answers = [
                post(url, body, **OLDER | headers)
                for url in (server.sop_url("claims"), server.episode_url(handle))
                for body, headers in short_way + long_way
            ]
            return [(status, json.loads(text) if text[:1] == "{" else text) for status, text in answers]

        ours = replies()
        monkeypatch.setattr(direct, "_OLDER", set())
        assert ours == replies()
    assert len(taken) == 2 * len(short_way)
