"""The official conformance suite, and the Inspector's check that tool schemas are portable."""

import json
import re
import subprocess

import pytest

from tests.clients.interop.support import SOP, node_tool, run, sealed
from tests.servers.support import served

# The scenarios that fit any server, with the number of checks that each must pass.
GENERIC = {
    "2025-11-25": {
        "server-initialize": 2,
        "ping": 2,
        "tools-list": 3,
        "resources-list": 2,
        "prompts-list": 2,
        "dns-rebinding-protection": 2,
    },
    "2026-07-28": {
        "server-stateless": 21,
        "tools-list": 4,
        "resources-list": 2,
        "sep-2164-resource-not-found": 4,
        "prompts-list": 2,
        "caching": 8,
        "http-header-validation": 14,
        "server-sse-multiple-streams": 1,
        "dns-rebinding-protection": 2,
    },
}
# Checks within those scenarios that call tools of the suite's own reference server.
NEED_FIXTURES = {
    "2025-11-25": set(),
    "2026-07-28": {
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
    },
}
# Whole scenarios that ask for that server's tools, prompts or resources, or for a capability that we
# do not declare (logging, completion, subscriptions).
INAPPLICABLE = re.compile(
    "(tools-call|prompts-get|resources-read|elicitation|input-required-result)-.*"
    "|resources-(templates-read|subscribe|unsubscribe)|json-schema-2020-12"
    "|http-custom-header-server-validation|logging-set-level|completion-complete"
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with served(SOP, "--max-tasks", 1, "--db", tmp_path_factory.mktemp("server") / "store.db") as server:
        yield server.sops[SOP]


@pytest.mark.parametrize("revision", GENERIC)
def test_the_server_passes_every_check_that_applies_to_it(revision, url, tmp_path):
    options = ["--url", url, "--suite", "all", "--spec-version", revision, "--output-dir", tmp_path / "out"]
    done = subprocess.run(
        [*node_tool("conformance"), "server", *options],
        env=sealed(tmp_path),
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    passed, failed = {}, {}
    for path in tmp_path.glob("out/*/checks.json"):
        scenario = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]
        checks = json.loads(path.read_text(encoding="utf-8"))
        passed[scenario] = sum(check["status"] == "SUCCESS" for check in checks)
        if not INAPPLICABLE.fullmatch(scenario):
            failed |= {each["id"]: each.get("errorMessage") for each in checks if each["status"] == "FAILURE"}
    assert failed.keys() == NEED_FIXTURES[revision], (failed, done.stderr)
    assert all(message.startswith("Not testable") for message in failed.values()), failed
    assert {scenario: passed.get(scenario) for scenario in GENERIC[revision]} == GENERIC[revision], (
        done.stderr
    )


def test_the_inspector_finds_the_tool_schemas_portable(url, tmp_path):
    options = ["--cli", url, "--protocol-era", "modern", "--method", "tools/list", "--strict"]
    tools = json.loads(run([*node_tool("mcp-inspector"), *options], sealed(tmp_path), cwd=tmp_path))["tools"]
    assert {"start_task", "get_consignment", "submit_decision"} <= {tool["name"] for tool in tools}
