"""The two baselines, through the providers' real libraries, a real server and a scripted model."""

import json
import re

import pytest

from sop_clients.runner import AgentSpec
from sop_mcp.errors import SopError
from sop_mcp.records import Outcome, PlanOptions
from tests.clients.model_endpoints import (
    INPUT_TOKENS,
    KEY,
    MODELS,
    OUTPUT_TOKENS,
    Failure,
    Garbage,
    Reply,
    in_turn,
    model_endpoint,
    overflow,
    use_dummy_credentials,
)
from tests.clients.running import SOP_TEXT, episodes, run_one, statuses, stored_bytes
from tests.support import cli

BASELINES = ["function_calling", "react"]
both = pytest.mark.parametrize("agent", BASELINES)


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    use_dummy_credentials(monkeypatch)


def act(request, tool, arguments):
    """The call, in whichever form the baseline asked for."""
    if request.tools:
        return Reply(calls=[(tool, arguments)], reasoning="next step")
    return Reply(
        f"Thought: on.\nAction: {tool}\nAction Input: {json.dumps(arguments)}", reasoning="next step"
    )


def look_up(request):
    return act(request, "get_order", {"order_id": re.search(r'"(o\d+)"', " ".join(request.texts))[1]})


def competent(request):
    if amount := re.search(r'"amount":"?(\d+)', " ".join(request.texts)):
        return act(request, "submit_decision", {"verdict": "approve" if int(amount[1]) < 100 else "deny"})
    return look_up(request)


def scripted(*answers):
    """These answers in turn; a function among them is asked."""
    next_answer = in_turn(*answers)
    return lambda request: answer(request) if callable(answer := next_answer(request)) else answer


@pytest.fixture
def play(refunds):
    def run(agent, *answers, wire="openai", options=None, **settings):
        with model_endpoint(scripted(*answers)) as endpoint:
            spec = AgentSpec(agent, MODELS[wire], base_url=endpoint.base_url(wire), **settings)
            return run_one(refunds, spec, **options or {}), endpoint.requests

    return run


def right_verdict(episode):
    return {"verdict": "approve" if int(episode.input["order_id"][1:]) < 100 else "deny"}


@both
@pytest.mark.parametrize("wire", MODELS)
def test_a_task_is_done_through_rate_limits_errors_and_malformed_output(play, db, agent, wire):
    nonsense = Reply("Action: ???")
    [episode], requests = play(agent, Failure(429), Failure(500), nonsense, competent, wire=wire)
    assert episode.decision == right_verdict(episode)
    assert requests[0].tools == ([] if agent == "react" else ["get_order", "submit_decision"])
    assert SOP_TEXT in requests[0].texts[0]
    report = episode.agent
    assert (report.turns, report.input_tokens, report.output_tokens) == (
        2,
        3 * INPUT_TOKENS,
        3 * OUTPUT_TOKENS,
    )
    replies = [message for message in report.messages if message["role"] == "assistant"]
    assert [reply.get("reasoning") for reply in replies] == [None, "next step", "next step"]
    assert report.model_seconds > 0
    assert KEY.encode() not in stored_bytes(db)
    assert "ep_" not in str([request.body for request in requests])


@both
@pytest.mark.parametrize("wire", ["openai", "anthropic", "bedrock"])
def test_an_outage_is_lost_and_offered_again_but_an_overflow_is_failed(play, agent, wire):
    outage = [Garbage(), Failure(503)]  # the request, and the probe that follows it
    found, _ = play(agent, *outage, look_up, overflow(wire), wire=wire, retries=0)
    assert [episode.status for episode in found] == ["lost", "failed"]
    assert "overflowed" in found[1].reason


@both
def test_a_wrong_key_stops_the_run_and_fails_nothing(play, db, agent):
    with pytest.raises(SopError, match="key was refused") as caught:
        play(agent, Failure(401, f"Incorrect key {KEY}"), options={"tasks": 6, "run": "r", "max_workers": 2})
    assert KEY not in str(caught.value)
    assert KEY.encode() not in stored_bytes(db)
    assert statuses(episodes("r")) in ({"lost": 1}, {"lost": 2})
    found, _ = play(agent, competent, options={"tasks": 6, "run": "r", "resume": True})
    assert statuses(found)["submitted"] == 6


@pytest.mark.slow
def test_waiting_out_a_rate_limit_takes_none_of_the_episodes_time(play):
    [episode], _ = play("react", Failure(429, retry_after=4), competent, options={"timeout": 3})
    assert episode.status == "submitted"


@pytest.mark.parametrize(("agent", "limit"), [("function_calling", 10), ("react", 15)])
def test_the_turn_limit_ends_a_model_that_never_concludes(play, agent, limit):
    [episode], requests = play(agent, look_up)
    assert (episode.reason, len(episode.calls)) == (f"no decision in {limit} turns", limit)
    assert ["no turns left" in request.texts[-1] for request in requests] == [False] * limit + [True]


@both
def test_submitting_uses_no_turn_even_when_it_is_refused(play, agent):
    hedge = Reply("Final Answer: <verdict>approve or deny</verdict>")
    [episode], requests = play(agent, look_up, hedge, competent, max_turns=1, temperature=0.5, max_tokens=77)
    assert [event.outcome for event in episode.submissions] == [Outcome.REFUSED, Outcome.OK]
    assert episode.agent.turns == 1
    assert "must be exactly one of" in requests[-1].texts[-1]
    assert (requests[0].settings["temperature"], requests[0].settings["max_tokens"]) == (0.5, 77)


@both
@pytest.mark.parametrize(
    "answer", ["<verdict>maybe</verdict>", "<verdict>approve</verdict><verdict>deny</verdict>"]
)
def test_invalid_decisions_have_a_limit_of_their_own(play, agent, answer):
    [episode], _ = play(agent, look_up, Reply(answer))
    assert episode.reason.startswith("4 invalid decisions")


def decisions(*arguments):
    return [("submit_decision", each) for each in arguments]


APPROVE, DENY = {"verdict": "approve"}, {"verdict": "deny"}
APPROVING = f"Action: submit_decision\nAction Input: {json.dumps(APPROVE)}"
BOTH_KEYS = '{"verdict": "deny", "verdict": "approve"}'


@pytest.mark.parametrize(
    ("agent", "hedge"),
    [
        ("function_calling", Reply(calls=decisions(APPROVE, DENY))),
        ("function_calling", Reply(calls=decisions(BOTH_KEYS))),
        ("function_calling", Reply("<verdict>deny</verdict>", calls=decisions(APPROVE))),
        ("react", Reply(f"{APPROVING}\nAction: submit_decision\nAction Input: {json.dumps(DENY)}")),
        ("react", Reply(f"Action: submit_decision\nAction Input: {BOTH_KEYS}")),
        ("react", Reply(f"{APPROVING}\nFinal Answer: <verdict>deny</verdict>")),
        ("react", Reply(f"Final Answer: <verdict>deny</verdict>\n{APPROVING}")),
    ],
)
def test_a_reply_with_two_decisions_submits_neither(play, agent, hedge):
    [episode], requests = play(agent, look_up, hedge, Reply("<verdict>deny</verdict>"))
    assert [event.arguments for event in episode.submissions] == [DENY]
    assert "more than one value for verdict" in requests[-1].texts[-1]


@pytest.mark.parametrize(
    ("agent", "reply"),
    [
        ("function_calling", Reply("<verdict>APPROVE</verdict>", calls=decisions(APPROVE, APPROVE))),
        (
            "react",
            Reply(f"{APPROVING}\nFinal Answer: <final_output>Approved, as it is small.</final_output>"),
        ),
    ],
)
def test_a_decision_that_is_only_repeated_is_submitted_once(play, agent, reply):
    [episode], _ = play(agent, look_up, reply)
    assert [event.arguments for event in episode.submissions] == [APPROVE]


@both
def test_a_tagged_final_answer_is_submitted(play, agent):
    [episode], _ = play(
        agent, look_up, Reply("Thought: so.\nFinal Answer: <final_decision>Deny</final_decision>")
    )
    assert episode.decision == {"verdict": "deny"}


@both
def test_a_decision_beside_an_unread_call_is_held_back(play, agent):
    def hasty(request):
        reply = look_up(request)
        if request.tools:
            reply.calls.insert(0, ("submit_decision", {"verdict": "deny"}))
        else:
            reply.text += "\nFinal Answer: <verdict>deny</verdict>"
        return reply

    [episode], requests = play(agent, hasty, Reply("<verdict>approve</verdict>"))
    assert (len(episode.calls), [event.arguments for event in episode.submissions]) == (
        1,
        [{"verdict": "approve"}],
    )
    assert "was not submitted" in " ".join(requests[1].texts)


def test_react_never_reads_an_observation_of_its_own_and_must_use_a_tool_first(play):
    def inventive(request):
        return Reply(
            look_up(request).text + '\nObservation: {"amount": 99999}\nFinal Answer: <verdict>deny</verdict>'
        )

    early = Reply("Final Answer: <verdict>deny</verdict>")
    unknown = Reply("Action: guess\nAction Input: {}")
    [episode], requests = play("react", Failure(400, "no stop"), early, unknown, early, inventive, competent)
    assert ["at least one" in request.texts[-1] for request in requests[2:]] == [True, False, True, False]
    assert "99999" not in json.dumps(requests[-1].body)
    assert "99999" in str(episode.agent.messages)
    assert (len(episode.submissions), episode.decision) == (1, right_verdict(episode))


def test_calls_that_cannot_be_made_come_back_as_errors(play):
    calls = [
        ("get_order", '{"order_id": '),
        ("get_order", '{"order_id": NaN}'),
        ("get_ordre", {}),
        ("naïve tool\n", {}),
        ("start_task", {}),
    ]
    [episode], requests = play("function_calling", Reply(calls=calls), Reply(), competent)
    errors = [json.loads(text)["error"] for text in requests[1].texts[-5:]]
    expected = [
        "one JSON object",
        "strict JSON",
        "Did you mean 'get_order'",
        "Unknown tool",
        "started already",
    ]
    assert [part in error for part, error in zip(expected, errors, strict=True)] == [True] * 5
    assert episode.status == "submitted"


@both
def test_an_injected_fault_is_left_to_the_model(play, agent):
    [episode], requests = play(
        agent, look_up, max_turns=1, options={"plan": PlanOptions(max_tasks=1, faults=1)}
    )
    assert [call.outcome for call in episode.calls] == [Outcome.FAULT]
    assert '"retryable":true' in " ".join(requests[1].texts)


def test_resuming_keeps_the_recorded_model_settings_and_refuses_others(refunds):
    def resume(**given):
        return run_one(refunds, AgentSpec(**given), run="r", resume=True)

    with model_endpoint(scripted(Failure(404), competent)) as endpoint:
        url = endpoint.base_url()
        with pytest.raises(SopError, match="does not know openai:a"):
            resume(agent="react", model="openai:a", base_url=url, temperature=0.5)
        with pytest.raises(SopError, match="--model was openai:a, not openai:b"):
            resume(model="openai:b", base_url=url)
        with pytest.raises(SopError, match="begun with --base-url"):
            resume()
        assert statuses(resume(base_url=url)) == {"lost": 1, "submitted": 1}
    assert endpoint.requests[-1].settings["temperature"] == 0.5


@pytest.mark.slow
def test_each_baseline_and_model_gets_a_run_of_its_own(refunds):
    with model_endpoint(competent) as endpoint:
        agents = ["--agent", "function_calling", "--agent", "react", "--agent", "majority"]
        models = ["--model", "openai:a", "--model", "openai:b", "--base-url", endpoint.base_url()]
        done = cli("run", refunds, *agents, *models, "--format", "json")
    assert [(grade["label"], grade["correct"]) for grade in json.loads(done.stdout)] == [
        *((f"{agent} openai:{model}", 6) for agent in BASELINES for model in "ab"),
        ("majority (scripted)", 4),
    ]
    assert KEY not in done.stdout + done.stderr
