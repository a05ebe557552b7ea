"""The grader service in its own process: its guards and its API."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import quote, urlencode, urlsplit

import pytest

from sop_mcp.store import open_store
from tests.grader.service.support import NEW, grader
from tests.grader.support import (
    HAZMAT,
    as_json,
    follow,
    peek,
    record,
    sop,
    write_claims,
)
from tests.servers.support import served

pytestmark = pytest.mark.slow


def fetch(service, path, body=None, *, token=True, **headers):
    if token:
        headers["Authorization"] = f"Bearer {service.token if token is True else token}"
    with closing(HTTPConnection(urlsplit(service.url).netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())


def api(service, path, body=None, status=200):
    reply = fetch(service, f"/api/{path}", body)
    assert reply.status == status, reply.text
    return json.loads(reply.text)


def readable_paths(service):
    episode = api(service, "episodes?run=base")["items"][0]["id"]
    paths = ["/runs/base", "/episodes?run=base", f"/episodes/{episode}", "/compare?base=base&new=base"]
    pair = f"/compare/task?base={episode}&new={episode}"
    paths.append("/review?run=base")
    return ["/", "/table", "/api/runs", pair, *paths, *(f"/api{path}" for path in paths)]


def test_every_route_needs_the_token(service):
    for path in readable_paths(service):
        for token in (False, service.token[:-1], service.token + "x", "é"):
            reply = fetch(service, path, token=token)
            assert reply.status == 401 and "claims" not in reply.text
        reply = fetch(service, path)
        assert reply.status == 200 and "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert fetch(service, "/api/grade", b"{}", token=False).status == 401
    assert fetch(service, f"/api/runs?token={service.token}", token=False).status == 401


def test_the_token_that_opens_the_mcp_server_opens_no_route_of_the_grader(db, claims):
    record(db, "base", peek, claims)
    agents = "the-token-that-agents-have"
    start = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "start_task"}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with (
        served(claims, "--db", db, env=os.environ | {"SOP_MCP_TOKEN": agents}) as server,
        grader(db, SOP_MCP_TOKEN=agents) as service,
    ):
        refused, started = (
            fetch(server, "/sops/claims/mcp", json.dumps(start), token=token, **headers)
            for token in (service.token, agents)
        )
        assert (refused.status, started.status) == (401, 200) and "sop_episode" in started.text
        for path in readable_paths(service):
            assert [fetch(service, path, token=token).status for token in (agents, True)] == [401, 200]
        assert fetch(service, "/api/grade", b"{}", token=agents).status == 401
        assert fetch(service, "/login", f"token={agents}", token=agents).status == 401
        assert fetch(service, f"/login?code={agents}", token=agents).status == 401


def test_the_grader_refuses_to_take_the_agents_token_for_its_own(service, monkeypatch):
    monkeypatch.setenv("SOP_MCP_TOKEN", "shared")
    monkeypatch.setenv("SOP_MCP_GRADER_TOKEN", "shared")
    busy = urlsplit(service.url).port  # so that a grader that did start would stop
    assert "which agents have" in sop("grader", "--port", busy, expect=2).stderr


def test_the_api_passes_a_run_that_lacks_tasks_only_when_told_to(db, claims):
    record(db, "base", peek, claims)
    record(db, "new", peek, claims, max_tasks=4)
    with grader(db) as service:
        path = "compare?base=base&new=new&margin=0.6"
        verdicts = [api(service, path + more)["gate"]["verdict"] for more in ("", "&shared_only=true")]
    assert verdicts == ["inconclusive", "pass"]


def test_only_known_host_names_are_served(service):
    hosts = {"localhost:1": 200, "grader.test": 200, "other.test": 421, "localhost.other.test": 421, "[": 421}
    assert {host: fetch(service, "/api/runs", Host=host).status for host in hosts} == hosts


def test_the_link_works_once_its_cookie_opens_no_api_and_no_secret_is_logged(db):
    open_store(db).close()
    with grader(db, "--token", "chosen-by-the-user") as service:
        assert not hasattr(service, "token")
        link = service.link.removeprefix(service.url)
        assert fetch(service, link + "x", token=False).status == 401
        cookie = fetch(service, link, token=False).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "chosen" not in cookie
        assert fetch(service, link, token=False).status == 401
        assert "No runs here yet" in fetch(service, "/", token=False, Cookie=cookie.split(";")[0]).text
        assert fetch(service, "/api/runs", token=False, Cookie=cookie.split(";")[0]).status == 401
        assert fetch(service, "/login", "token=wrong", token=False).status == 401
        assert fetch(service, "/login", "token=" + "x" * 5000, token=False).status == 413
        port = urlsplit(service.url).port
        assert "is in use" in sop("grader", "--port", port, expect=2).stderr
    assert not [secret for secret in ("chosen", link.split("=")[1]) if secret in service.log.read_text()]
    assert "printable ASCII" in sop("grader", "--token", "", expect=2).stderr


def test_the_api_gives_what_the_commands_give(service):
    store, new = ("--db", service.db), quote(NEW, safe="")
    assert api(service, "runs")["items"] == as_json("runs", *store)
    assert api(service, f"runs/{new}?min_tsr=0.5") == as_json("grade", NEW, "--min-tsr", 0.5, *store)
    compared = as_json("compare", "base", NEW, "--margin", 0.05, *store, expect=3)
    assert api(service, f"compare?base=base&new={new}&margin=0.05") == compared
    (mark,) = api(service, f"episodes?run={new}&cause=wrong_argument")["items"]
    assert api(service, f"episodes/{mark['id']}") == as_json("show", mark["id"], *store)


def test_lists_are_paged(service):
    pages, path = [], "/api/episodes?run=base&limit=3"
    while path:
        pages.append(json.loads(fetch(service, path).text))
        path = pages[-1]["next"]
    assert [(len(page["items"]), page["total"]) for page in pages] == [(3, 8), (3, 8), (2, 8)]
    assert [mark for page in pages for mark in page["items"]] == as_json("runs", "base", "--db", service.db)


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("runs/bsae", 404, "Did you mean 'base'"),
        ("runs/%00", 400, "printable"),
        ("episodes/nothing", 404, "no episode"),
        ("episodes", 400, "run is required"),
        ("episodes?run=base&result=good", 400, "takes one of"),
        ("runs?limit=1001", 400, "from 1 to 1000"),
        ("runs?offset=-1", 400, "whole number"),
        ("compare?base=base&new=base&margin=nan", 400, "fraction"),
        ("review", 400, "run is required"),
        ("runs/base?min_tsr=0.5&metric=harm", 400, "takes one of"),
        ("nothing", 404, "Not Found"),
    ],
)
def test_a_bad_request_is_told_why(service, path, status, message):
    assert message in api(service, path, status=status)["error"]


def test_an_upload_is_graded_bounded_and_not_kept(service, db):
    record(db, "uploaded", follow, HAZMAT, cases=4)
    export = sop("export", "uploaded").stdout
    assert api(service, "grade", export.encode()) == as_json("grade")
    assert "uploaded" not in fetch(service, "/api/runs").text
    assert "line 1" in api(service, "grade", b"a,b\n", 400)["error"]
    assert "--max-upload" in api(service, "grade", b" " * 100_001, 413)["error"]
    huge = export.replace('"cases":4', '"cases":1000000').replace('"max_tasks":null', '"max_tasks":4')
    assert "--with-key" in api(service, "grade", huge.encode(), 400)["error"]


def test_a_store_that_is_not_there_is_not_made(tmp_path):
    assert "no store at" in sop("grader", "--port", 0, "--db", tmp_path / "tpyo.db", expect=2).stderr
    assert not (tmp_path / "tpyo.db").exists()


@pytest.mark.parametrize(
    "address", ["//localhost:1/", "/\\localhost", "http://localhost:1/", "/a\r\nX: y", ""]
)
def test_signing_in_leads_to_no_other_site(service, address):
    form = urlencode({"token": service.token, "back_to": address})
    assert fetch(service, "/login", form, token=False).headers["Location"] == "/"


def test_the_api_filters_runs_as_the_command_does(service):
    found = api(service, "runs?agent=CAREFUL")["items"]
    assert found == as_json("runs", "--agent", "CAREFUL", "--db", service.db) and len(found) == 1


def test_a_run_that_takes_a_deleted_ones_name_gets_its_own_labels(db, claims):
    record(db, "r", peek, claims)
    with grader(db) as service:
        assert api(service, "runs/r")["macro"]["tsr"] == 1
        sop("delete", "r", "--yes")
        record(db, "r", peek, write_claims(claims, ("reject",) * 7 + ("approve",)))
        assert api(service, "runs/r")["macro"]["tsr"] == 1
