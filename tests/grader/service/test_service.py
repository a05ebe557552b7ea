"""The grader service in its own process: its guards, its API, and its pages in a real browser."""

import json
import os
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.grader.support import (
    HAZMAT,
    as_json,
    follow,
    look_up,
    peek,
    record,
    sop,
    write_claims,
    wrong,
    wrong_on,
)
from tests.servers.support import served
from tests.support import SOP_MCP, need_program

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
NEW = "new/<i>run</i>?"
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


def careless(player):
    if player.number == 2:
        player.call("get_claim", claim=player.input["claim"])
        player.call("get_policy", policy=MARKUP)
        return player.submit(wrong(player), rationale=MARKUP)
    look_up(player)
    return player.labels


@contextmanager
def grader(db, *arguments, **variables):
    command = [*SOP_MCP, "grader", "--port", "0", "--db", str(db), *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SOP_MCP")}
    environment |= variables
    log = db.with_name("grader.log")
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=environment) as process,
    ):
        try:
            yield SimpleNamespace(**json.loads(process.stdout.readline()), db=db, log=log)
        finally:
            process.terminate()
            assert process.wait(30) == 0
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    claims = write_claims(folder / "claims")
    record(folder / "db", "base", wrong_on(), claims, label="careful")
    record(folder / "db", NEW, careless, claims, label="<u>careless</u>")
    with grader(folder / "db", "--max-upload", "100000", "--allowed-host", "grader.test") as running:
        yield running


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
    return ["/", "/api/runs", pair, *paths, *(f"/api{path}" for path in paths)]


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
    huge = export.replace('"cases":4', '"cases":1000000')
    assert "--with-key" in api(service, "grade", huge.encode(), 400)["error"]


@pytest.fixture(scope="module")
def browser():
    chromium = need_program("chromium", "run .ci/setup/chromium.sh")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def page(browser):
    """A page that must break no content policy and load nothing from elsewhere."""
    with browser.new_context() as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not [text for text in complaints if "Content Security Policy" in text]
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in requests)


def check_inert_and_fitting(page):
    assert page.locator("img, i, u, main script:not(#live ~ script)").count() == 0 and page.title() != "1"
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_browser_walks_from_the_runs_to_a_failed_step(service, page):
    page.goto(service.link)
    expect(page.locator(".heat .total td")).to_have_text(["87.5%", "100.0%"])
    check_inert_and_fitting(page)
    for link in ("<u>careless</u>", "wrong argument", "claims 2"):
        page.get_by_role("link", name=link).click()
        check_inert_and_fitting(page)
    step = page.locator(".first-bad")
    expect(step.locator("b")).to_have_text("get_policy")
    expect(step.locator("dd")).to_have_text(MARKUP)
    expect(page.locator("tbody td")).to_have_text(["verdict", "✗ approve", "reject"])
    page.get_by_text("The SOP").click()
    expect(page.get_by_text("Read the claim, then its policy")).to_be_visible()


def test_a_browser_signs_in_with_the_token_and_sees_a_flipped_task_side_by_side(service, page):
    page.goto(service.url)
    page.get_by_label("Token").fill(service.token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Margin").select_option("0.05")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".notice")).to_contain_text("inconclusive")
    check_inert_and_fitting(page)
    page.get_by_role("link", name="claims 2").click()
    check_inert_and_fitting(page)
    expect(page.locator(".halves .notice b")).to_have_text(["right.", "wrong argument."])
    left, right = (side.bounding_box() for side in page.locator(".halves > section").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_the_heat_map_fills_in_while_a_run_goes_on(db, claims, page):
    record(db, "live", peek, claims, episodes=2)
    with grader(db) as service:
        page.goto(service.link)
        expect(page.locator(".heat .total td")).to_contain_text("partial: 25.0 to 100.0%")
        record(db, "live", wrong, claims)
        expect(page.locator(".heat .total td")).to_have_text("25.0%", timeout=60_000)


def test_the_html_file_stands_alone(service, page, tmp_path):
    for command in (["grade", NEW], ["compare", "base", NEW]):
        sop(*command, "--db", service.db, "--output", path := tmp_path / f"{command[0]}.html")
        page.goto(path.as_uri())
        page.locator("summary", has_text="claims 2").click()
        expect(page.locator(".first-bad dd")).to_have_text(MARKUP)
        expect(page.locator(".first-bad")).to_have_css("background-color", "rgb(253, 238, 236)")
        check_inert_and_fitting(page)
        assert page.locator("script, [src], [href]:not([href^='#'])").count() == 0
