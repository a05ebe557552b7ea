"""What a baseline is blamed for, how it sends pictures, and what it counts."""

import base64
import io
import json
import time
from types import SimpleNamespace

import pytest
from PIL import Image

from sop_clients.llm import providers
from sop_clients.runner import AgentSpec
from tests.clients.agents.test_baselines import both, competent, look_up, scripted
from tests.clients.model_endpoints import (
    INPUT_TOKENS,
    MODELS,
    OUTPUT_TOKENS,
    Failure,
    Garbage,
    Reply,
    model_endpoint,
    use_dummy_credentials,
)
from tests.clients.running import run_one


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    use_dummy_credentials(monkeypatch)


def play(sop, *answers, agent="function_calling", wire="openai", model=None, **options):
    with model_endpoint(scripted(*answers)) as endpoint:
        spec = AgentSpec(agent, model or MODELS[wire], base_url=endpoint.base_url(wire), retries=0)
        found = run_one(sop, spec, **options)
    statuses = [episode.status for episode in found]
    return SimpleNamespace(first=found[0], statuses=statuses, requests=endpoint.requests)


def completion(message, finish="stop", **usage):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-4o", "choices": [choice]}
    return Garbage(json.dumps(body | ({"usage": usage} if usage else {})).encode())


DENIAL = {"content": "<verdict>deny</verdict>"}


@both
@pytest.mark.parametrize("wire", MODELS)
def test_a_call_in_a_reply_that_was_cut_off_is_not_made(refunds, agent, wire):
    def cut_off(request):
        reply = look_up(request)
        reply.truncated = True
        return reply

    ran = play(refunds, cut_off, competent, agent=agent, wire=wire)
    assert (ran.statuses, len(ran.first.calls), ran.first.agent.turns) == (["submitted"], 1, 2)
    assert "cut off" in ran.requests[1].texts[-1]


def test_a_model_that_is_always_cut_off_fails_without_a_decision(refunds):
    ran = play(refunds, Reply("<verdict>deny</verdict>, or rather", truncated=True))
    assert ran.first.reason == "no decision in 10 turns; the last reply was cut off at the token limit"
    assert not ran.first.submissions


def test_a_known_claude_model_may_write_as_much_as_it_can(refunds):
    ran = play(refunds, competent, wire="anthropic", model="anthropic:claude-sonnet-4-6")
    assert ran.statuses == ["submitted"]
    assert ran.requests[0].settings["max_tokens"] >= 64_000


@pytest.mark.parametrize(
    ("wire", "error"),
    [
        ("openai", Garbage(b'{"error": {"message": "Upstream gave up."}}')),
        ("openai", completion(DENIAL, "error")),
        ("google", Garbage(b'{"error": {"code": 429, "message": "Later."}}')),
        ("anthropic", Garbage(b'{"type": "error", "error": {"type": "overloaded_error", "message": "."}}')),
    ],
)
def test_an_error_under_status_200_loses_the_episode(refunds, wire, error):
    assert play(refunds, look_up, error, competent, wire=wire).statuses == ["lost", "submitted"]


def test_a_stream_that_breaks_off_loses_the_episode_and_makes_no_call(refunds):
    start = {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": {"input_tokens": 1}}
    call = {"type": "tool_use", "id": "c", "name": "submit_decision", "input": {}}
    given = {"type": "input_json_delta", "partial_json": '{"verdict": "deny"}'}
    events = [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": call},
        {"type": "content_block_delta", "index": 0, "delta": given},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    broken = Garbage(stream.encode(), "text/event-stream")
    ran = play(refunds, broken, competent, wire="anthropic", model="anthropic:claude-sonnet-4-6")
    assert (ran.statuses, ran.first.submissions) == (["lost", "submitted"], ())


def test_a_rejection_in_unknown_words_is_lost_if_a_trivial_request_is_rejected_too(refunds):
    closed = Failure(400, "Konto gesperrt.")
    assert play(refunds, look_up, closed, closed, competent).statuses == ["lost", "submitted"]


def test_a_rejection_that_quotes_the_model_is_its_failure(refunds):
    plea = "rate limit, credit balance too low"
    ran = play(refunds, Reply(calls=[("get_order", {"order_id": plea})]), Failure(400, plea), Reply("ready"))
    assert ran.statuses == ["failed"]


def test_a_malformed_call_uses_a_turn_and_is_not_asked_for_again(refunds):
    candidate = {"content": {"role": "model"}, "finishReason": "MALFORMED_FUNCTION_CALL"}
    ran = play(refunds, Garbage(json.dumps({"candidates": [candidate]}).encode()), competent, wire="google")
    assert (ran.statuses, ran.first.agent.turns) == (["submitted"], 2)


def after(seconds):
    def slowly(request):
        time.sleep(seconds)
        return look_up(request)

    return slowly


@pytest.mark.slow
def test_a_provider_that_hangs_until_the_time_ends_loses_the_episode(refunds):
    ran = play(refunds, look_up, after(60), competent, timeout=4)
    assert ran.statuses == ["lost", "submitted"]
    assert "had not answered" in ran.first.reason


@pytest.mark.slow
def test_a_slow_model_that_loops_runs_out_of_time(refunds):
    ran = play(refunds, after(1.6), timeout=4)
    assert (ran.statuses, ran.first.reason) == (["failed"], "timed out after 4 seconds")


def test_a_refused_reply_has_its_tokens_counted(refunds):
    report = play(refunds, look_up, Reply(refused=True)).first.agent
    assert (report.input_tokens, report.output_tokens) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)


def test_one_reply_without_a_count_makes_the_tokens_unknown(refunds):
    report = play(refunds, look_up, completion(DENIAL)).first.agent
    assert (report.input_tokens, report.output_tokens) == (None, None)


def test_reasoning_that_is_only_in_the_total_counts_as_output(refunds):
    reply = completion(DENIAL, prompt_tokens=100, completion_tokens=5, total_tokens=905)
    assert play(refunds, reply).first.agent.output_tokens == 805


def test_cached_tokens_are_priced_as_such(refunds, monkeypatch):
    real = providers.ChatModel
    monkeypatch.setattr(providers, "ChatModel", lambda *given: real(*given[:5], hosted=True))
    cached = {"prompt_tokens_details": {"cached_tokens": 8000}}
    reply = completion(DENIAL, prompt_tokens=10_000, completion_tokens=100, total_tokens=10_100, **cached)
    report = play(refunds, reply, model="openai:gpt-4o").first.agent
    assert report.input_tokens == 10_000
    assert report.cost_usd == pytest.approx((2000 * 2.5 + 8000 * 1.25 + 100 * 10) / 1e6)


def with_photos(bundle, sizes, kind="png"):
    """Gives the bundle a tool that shows these pictures. Returns a reply that asks for them all."""
    for number, size in enumerate(sizes):
        Image.new("RGB", size, (number, 0, 0)).save(bundle / f"{number}.{kind}")
    (bundle / "tools.py").write_text(
        "def get_order(task, calls, order_id):\n"
        f"    with open(order_id + '.{kind}', 'rb') as file:\n"
        "        return {'amount': 1, 'scan': file.read()}\n"
    )
    metadata = json.loads((bundle / "metadata.json").read_text()) | {"lookups": {}}
    (bundle / "metadata.json").write_text(json.dumps(metadata))
    return Reply(calls=[("get_order", {"order_id": str(number)}) for number in range(len(sizes))])


def pictures_by_message(request):
    """As Bedrock gets them."""
    return [
        [
            Image.open(io.BytesIO(base64.b64decode(block["image"]["source"]["bytes"])))
            for block in message["content"]
            if "image" in block
        ]
        for message in request.body["messages"]
    ]


def test_many_pictures_are_all_sent_within_the_limits_on_number_and_size(refunds):
    ran = play(refunds, with_photos(refunds, [(2400, 12)] * 43), competent, wire="bedrock")
    sent = pictures_by_message(ran.requests[1])
    assert [len(pictures) for pictures in sent if pictures] == [20, 20, 3]
    assert {picture.size for pictures in sent for picture in pictures} == {(2000, 10)}


def test_a_few_large_pictures_keep_their_size(refunds):
    ran = play(refunds, with_photos(refunds, [(2400, 12)] * 2), competent, wire="bedrock")
    assert [picture.size for picture in pictures_by_message(ran.requests[1])[-1]] == [(2400, 12)] * 2


def test_a_gif_reaches_gemini_as_a_png(refunds):
    ran = play(refunds, with_photos(refunds, [(4, 4)] * 2, "gif"), competent, wire="google")
    sent = json.dumps(ran.requests[1].body)
    assert (sent.count("image/png"), sent.count("image/gif")) == (2, 0)


@pytest.mark.parametrize("error", [Failure(400, "Too many images."), Failure(400, "No."), Failure(500)])
def test_pictures_that_the_provider_will_not_take_lose_the_episode(refunds, error):
    looking = with_photos(refunds, [(4, 4)] * 2)
    ran = play(refunds, lambda request: error if "image_url" in json.dumps(request.body) else looking)
    assert set(ran.statuses) == {"lost"}
    assert "pictures were not taken" in ran.first.reason


def test_a_rejection_that_is_not_about_the_pictures_is_still_the_models_failure(refunds):
    looking = with_photos(refunds, [(4, 4)] * 2)
    assert play(refunds, lambda request: Failure(400) if request.turn else looking).statuses == ["failed"]
