"""What is made of a coding client's output. A script stands in for it; interop/ has the real ones."""

import json
import os
from types import SimpleNamespace

import pytest

from sop_clients.agents import clock
from sop_clients.agents.spec import CODING_CLIENTS
from sop_clients.errors import AgentSetupError
from sop_clients.runner import AgentSpec
from tests.clients.running import run_one

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

SCRIPT = """#!/bin/sh
case "$*" in
  "debug models") exec echo '{{"models": []}}';;
  *"list --json") exec echo '[]';;
  "debug config"*) exec echo '{{}}';;
esac
case "$(cat)" in *ready) exec echo '{probe}';; esac
mkdir "$0.ran" || exec echo '{probe}'  # so that a repeat ends at once
cat <<'END'
{stdout}
END
cat >&2 <<'END'
{stderr}
END
{ending}
"""
HANG = "exec sleep 60"
PICTURE = f"picture-{'0' * 20}.gif"


@pytest.fixture
def play(refunds, tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "_LEAST_PATIENCE", 0)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")

    def run(client, *events, stderr="", ending="", answers_probe=True, **options):
        program = tmp_path / CODING_CLIENTS[client].program
        probe = json.dumps(says(client, "ready")) if answers_probe else ""
        stdout = "\n".join(map(json.dumps, events))
        program.write_text(SCRIPT.format(stdout=stdout, stderr=stderr, ending=ending, probe=probe))
        program.chmod(0o755)
        try:
            episode = run_one(refunds, AgentSpec(client), **options)[0]
        except AgentSetupError as error:
            return SimpleNamespace(status="stopped", reason=str(error))
        tokens = episode.agent.input_tokens, episode.agent.output_tokens
        return SimpleNamespace(
            status=episode.status, reason=episode.reason, tokens=tokens, agent=episode.agent
        )

    return run


def says(client, text):
    return {
        "claude-code": {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
        "codex": {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        "gemini": {"type": "message", "role": "assistant", "content": text},
        "opencode": {"type": "text", "part": {"text": text}},
    }[client]


def fails(client, text):
    return {
        "claude-code": {
            "type": "result",
            "subtype": "success",
            "is_error": True,
            "result": text,
            "usage": {},
        },
        "codex": {"type": "turn.failed", "error": {"message": text}},
        "gemini": {"type": "result", "error": {"message": f"[API Error: {text}]"}},
        "opencode": {"type": "error", "error": {"name": "APIError", "data": {"message": text}}},
    }[client]


@pytest.mark.parametrize("client", CODING_CLIENTS)
@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("Your spending cap was reached", "stopped"),
        ("Something odd", "lost"),
        ("Prompt is too long", "failed"),
    ],
)
def test_an_error_with_no_status_is_the_agents_only_if_it_says_so(play, client, error, status):
    assert play(client, says(client, "Looking."), fails(client, error), ending="exit 1").status == status


@pytest.mark.parametrize(("answers_probe", "status"), [(True, "failed"), (False, "lost")])
def test_a_rejection_is_the_agents_only_if_a_trivial_request_is_answered(play, answers_probe, status):
    plea = "status 429: rate limit, quota"
    rejection = fails("codex", json.dumps({"error": {"message": f"Invalid value {plea}"}}))
    assert play("codex", says("codex", plea), rejection, answers_probe=answers_probe).status == status


def test_an_agents_last_words_do_not_pass_for_an_outage(play):
    plea = "API Error: overloaded"
    assert play("claude-code", says("claude-code", plea), fails("claude-code", plea)).status == "failed"


def offers(*tools):
    return {"type": "system", "subtype": "init", "tools": [f"mcp__sop__{tool}" for tool in tools]}


@pytest.mark.parametrize(
    ("event", "status"),
    [
        (offers(), "stopped"),
        (offers("start_task", "submit_decision"), "stopped"),
        (offers("start_task", "get_order", "submit_decision"), "failed"),
        ({"type": "system", "subtype": "permission_denied", "tool_name": "mcp__sop__get_order"}, "stopped"),
        ({"type": "system", "subtype": "permission_denied", "tool_name": "Bash"}, "failed"),
    ],
)
def test_a_client_that_keeps_a_tool_from_its_model_stops_the_run(play, event, status):
    assert play("claude-code", event, says("claude-code", "I cannot.")).status == status


def test_a_client_that_crashes_has_failed(play):
    assert play("gemini", says("gemini", "Hm."), stderr="TypeError", ending="exit 1").status == "failed"


def test_a_loop_is_named(play):
    loop = {"type": "error", "severity": "warning", "message": "Loop detected"}
    ran = play("gemini", says("gemini", "Again."), loop)
    assert (ran.status, ran.reason) == ("failed", "gemini stopped: Loop detected")


def test_a_picture_that_is_not_taken_loses_the_episode(play):
    events = says("gemini", "Hm."), {"type": "tool_result", "output": PICTURE}
    ran = play("gemini", *events, fails("gemini", "Unsupported MIME type"), stderr="  status: 400")
    assert (ran.status, "did not take the pictures" in ran.reason) == ("lost", True)


def streamed(name, read, written=None):
    """Claude Code's events for one reply, which is not over if `written` is None."""
    usage = {"input_tokens": read, "cache_read_input_tokens": 1000, "output_tokens": 1}
    message = {"id": name, "usage": usage, "content": [{"type": "text", "text": "On."}]}
    yield {"type": "stream_event", "event": {"type": "message_start", "message": message}}
    yield from [{"type": "assistant", "message": message}] * 2
    if written:
        yield {
            "type": "stream_event",
            "event": {"type": "message_delta", "usage": {"output_tokens": written}},
        }


def step(read, written):
    tokens = {"input": read, "output": written, "reasoning": 2 * written, "cache": {"read": read}}
    return {"type": "step_finish", "part": {"reason": "tool-calls", "tokens": tokens, "cost": 0.5}}


def traced(name, fields=""):
    return f'2027-01-01T00:00:00Z  INFO codex_otel.trace_safe: event.name="codex.{name}" {fields}'


COMPLETED = traced("sse_event", "event.kind=response.completed input_token_count=9 output_token_count=4")
SUMMED = {"a": {"inputTokens": 5, "outputTokens": 1}, "b": {"cacheReadInputTokens": 7, "outputTokens": 2}}
THOUGHT = {"total_tokens": 70, "input_tokens": 20, "output_tokens": 5}


@pytest.mark.parametrize(
    ("client", "events", "stderr", "tokens"),
    [
        ("claude-code", [*streamed("a", 10, 20), *streamed("b", 30, 40)], "", (2040, 60)),
        ("claude-code", [*streamed("a", 10, 20), *streamed("b", 30)], "", (None, None)),
        (
            "claude-code",
            [says("claude-code", "On."), {"type": "result", "usage": {}, "modelUsage": SUMMED}],
            "",
            (12, 3),
        ),
        ("codex", [], f"{COMPLETED}\n{COMPLETED}", (18, 8)),
        ("gemini", [says("gemini", "On."), {"type": "result", "stats": THOUGHT}], "", (20, 50)),
        ("gemini", [says("gemini", "On.")], "", (None, None)),
        ("opencode", [says("opencode", "On."), step(10, 1), step(20, 2)], "", (60, 9)),
        ("opencode", [step(10, 1), step(0, 0)], "", (None, None)),
        ("opencode", [step(10, 1), says("opencode", "On.")], "", (None, None)),
    ],
)
def test_the_tokens_of_a_client_that_is_killed_are_whole_or_unknown(play, client, events, stderr, tokens):
    ran = play(client, *events, stderr=stderr, ending="kill -9 $$")
    assert (ran.status, ran.tokens) == ("failed", tokens)
    assert ran.agent.cost_usd == (1.0 if tokens == (60, 9) else None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "events", "stderr", "reason"),
    [
        ("claude-code", [*streamed("a", 1, 1)], "", "had not answered"),
        ("claude-code", [{"type": "system", "subtype": "api_retry"}], "", "seconds of retries"),
        ("codex", [], COMPLETED, "had not answered"),
        ("codex", [], f"{traced('tool_call_received')}\n{COMPLETED}", "timed out"),  # in its own JavaScript
        ("gemini", [], "Attempt 1 failed with status 429.", "seconds of retries"),
        ("opencode", [step(1, 1)], "", "had not answered"),
    ],
)
def test_time_that_ends_in_a_wait_for_the_provider_loses_the_episode(play, client, events, stderr, reason):
    ran = play(client, *events, stderr=stderr, ending=HANG, timeout=2)
    assert (ran.status, reason in ran.reason) == ("failed" if reason == "timed out" else "lost", True)
