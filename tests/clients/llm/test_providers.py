"""The model layer, through each provider's real library."""

import socket

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart

from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_clients.llm import ModelOptions, open_model
from tests.clients.model_endpoints import (
    KEY,
    MODELS,
    Failure,
    Garbage,
    Reply,
    in_turn,
    model_endpoint,
    overflow,
    use_dummy_credentials,
)

pytestmark = pytest.mark.anyio
every_wire = pytest.mark.parametrize("wire", MODELS)

OPENING = [ModelRequest(parts=[UserPromptPart("the question")])]
LATER = [*OPENING, ModelResponse(parts=[TextPart("hm")]), ModelRequest(parts=[UserPromptPart("go on")])]


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    use_dummy_credentials(monkeypatch)


def opened(endpoint, wire="openai", **options):
    options = {"retries": 2, "backoff": 0.001} | options
    return open_model(MODELS[wire], ModelOptions(base_url=endpoint.base_url(wire), **options))


@every_wire
async def test_a_request_carries_its_settings_and_bypasses_a_proxy(wire, monkeypatch):
    with model_endpoint(in_turn(Reply("hello"))) as endpoint, model_endpoint(in_turn(Failure(503))) as proxy:
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        settings = {"max_tokens": 99} | ({} if wire == "anthropic" else {"temperature": 0.25})  # it has none
        async with opened(endpoint, wire, **settings) as model:
            response = await model.request(OPENING, stop=["END"])
    assert response.text == "hello"
    assert endpoint.requests[0].texts == ["the question"]
    assert endpoint.requests[0].settings == settings | {"stop": ["END"]}
    assert proxy.requests == []


@every_wire
async def test_each_kind_of_trouble_gets_its_verdict_and_its_number_of_tries(wire):
    cases = [
        (Failure(429), OPENING, OutageError, 3),
        (Failure(503), LATER, OutageError, 3),
        (Failure(500), LATER, OutageError, 4),  # with the probe
        (Garbage(), LATER, OutageError, 4),
        (Failure(401, f"bad key {KEY}"), LATER, AgentSetupError, 1),
        (Failure(404), OPENING, AgentSetupError, 1),
        (Failure(405), OPENING, AgentSetupError, 1),
        (Failure(400), OPENING, AgentSetupError, 1),
        (Failure(400), LATER, OutageError, 2),  # the probe is rejected too
        (Failure(400, "Your credit balance is too low."), LATER, AgentSetupError, 1),
        (Failure(400, "This organization has been disabled."), LATER, AgentSetupError, 1),
        (Failure(400, "Rate limit reached upstream."), LATER, OutageError, 3),
        (Failure(500, "The model is overloaded."), LATER, OutageError, 3),
        (overflow(wire), OPENING, AgentFailedError, 1),
        (Reply(refused=True), OPENING, AgentFailedError, 1),
    ]
    with model_endpoint(None) as endpoint:
        async with opened(endpoint, wire) as model:
            for answer, messages, verdict, tries in cases:
                endpoint.script, endpoint.requests = in_turn(answer), []
                with pytest.raises(verdict) as caught:
                    await model.request(messages)
                assert len(endpoint.requests) == tries, answer
                assert KEY not in str(caught.value)


@every_wire
async def test_a_500_is_the_models_failure_only_if_the_endpoint_answers_something_else(wire):
    def script(request):
        return Failure(500) if "the question" in request.texts else Reply("ready")

    with model_endpoint(script) as endpoint:
        async with opened(endpoint, wire) as model:
            with pytest.raises(AgentFailedError, match="breaks on this conversation"):
                await model.request(LATER)
            endpoint.script = in_turn(*[Failure(500)] * 3, Reply("the outage is over"))
            assert (await model.request(LATER)).text == "the outage is over"


async def test_the_wait_doubles_unless_the_provider_names_one():
    silent = Failure(429, retry_after=None)
    delays = []
    with model_endpoint(in_turn(silent, silent, Failure(429, retry_after=1), Reply("at last"))) as endpoint:
        async with opened(endpoint, retries=3, backoff=0.04) as model:
            assert (await model.request(OPENING, on_delay=delays.append)).text == "at last"
    assert [delay >= least for delay, least in zip(delays, (0.03, 0.06, 1), strict=True)] == [True] * 3


async def test_stop_sequences_are_dropped_for_good_once_refused():
    with model_endpoint(
        lambda request: Failure(400) if "stop" in request.settings else Reply("ok")
    ) as endpoint:
        async with opened(endpoint) as model:
            for messages in (OPENING, LATER):
                assert (await model.request(messages, stop=["END"])).text == "ok"
    assert ["stop" in request.settings for request in endpoint.requests] == [True, False, False]


async def test_a_request_that_the_aws_library_will_not_send_is_no_outage(monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)  # which it sends only over HTTPS
    with model_endpoint(in_turn(Reply("unreached"))) as endpoint:
        async with opened(endpoint, "bedrock") as model:
            with pytest.raises(AgentSetupError, match="Check your AWS settings"):
                await model.request(OPENING)


async def test_used_up_credit_is_not_retried():
    with model_endpoint(in_turn(Failure(429, code="insufficient_quota"))) as endpoint:
        async with opened(endpoint) as model:
            with pytest.raises(AgentSetupError, match="quota or credit"):
                await model.request(OPENING)
    assert len(endpoint.requests) == 1


@every_wire
async def test_an_address_that_never_answers_is_a_mistake_in_the_setup(wire):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        options = ModelOptions(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", backoff=0.001)
        async with open_model(MODELS[wire], options) as model:
            with pytest.raises(AgentSetupError, match="Cannot reach"):
                await model.request(OPENING)


@pytest.mark.parametrize(
    ("name", "unset", "message"),
    [
        ("gpt-5", [], "PROVIDER:NAME"),
        ("antropic:x", [], "Did you mean 'anthropic'"),
        ("openai:", [], "PROVIDER:NAME"),
        ("openai:x", ["OPENAI_API_KEY"], "set OPENAI_API_KEY"),
        ("bedrock:x", ["AWS_REGION"], "set AWS_REGION"),
        ("bedrock:x", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "needs AWS credentials"),
    ],
)
async def test_a_model_that_cannot_be_opened_says_what_to_set(name, unset, message, monkeypatch):
    for variable in unset:
        monkeypatch.delenv(variable)
    with pytest.raises(AgentSetupError, match=message):
        async with open_model(name):
            pass


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://host", "http://", "http://host:port", "http://[x"])
async def test_a_malformed_base_url_is_refused(url):
    with pytest.raises(AgentSetupError, match="--base-url takes"):
        ModelOptions(base_url=url)
