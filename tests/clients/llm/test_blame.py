"""The rules that say whose doing a provider's error is."""

import pytest

from sop_clients.llm.blame import Cause, cause_of

NOT_THE_MODELS = [
    (400, "Your credit balance is too low to access the API.", Cause.ACCOUNT),
    (400, "You have reached your specified workspace API usage limits.", Cause.ACCOUNT),
    (400, "API key expired. Please renew the API key.", Cause.ACCOUNT),
    (None, "Quota exceeded. Check your plan and billing details.", Cause.ACCOUNT),
    (None, "Your refresh token has expired.", Cause.ACCOUNT),
    (400, "Rate limit reached upstream.", Cause.OUTAGE),
    (None, '{"type": "overloaded_error"}', Cause.OUTAGE),
    (None, '{"type": "server_error"}', Cause.OUTAGE),
    (400, "Unsupported MIME type: image/gif", Cause.PICTURES),
    (400, "At least one of the image dimensions exceeds the size for many-image requests", Cause.PICTURES),
    (400, "too many images and documents: 43 + 0 > 20", Cause.PICTURES),
]


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        *NOT_THE_MODELS,
        (402, "", Cause.ACCOUNT),
        (429, '{"code": "insufficient_quota"}', Cause.ACCOUNT),
        (429, "You exceeded your current quota, please check your billing details.", Cause.OUTAGE),
        (429, "Too many tokens for this context window a minute.", Cause.OUTAGE),
        (503, "The billing service is down.", Cause.OUTAGE),
        (413, "", Cause.PICTURES),
        (400, "prompt is too long: 300000 tokens", Cause.OVERFLOW),
        (500, '{"type": "exceed_context_size_error"}', Cause.OVERFLOW),
        (None, "stream disconnected before completion: reason: content_filter", Cause.REFUSAL),
        (None, "stream disconnected before completion: reason: max_output_tokens", Cause.REJECTION),
        (400, '{"code": "tool_use_failed", "failed_generation": "rate limit"}', Cause.REJECTION),
        (400, "Bad request.", Cause.REJECTION),
        (500, '{"type": "server_error"}', Cause.UNKNOWN),
    ],
)
def test_an_error_gets_its_cause(status, error, cause):
    assert cause_of(status, error, written="I will look at the order.", pictures=True) is cause


@pytest.mark.parametrize("words", [error for _, error, _ in NOT_THE_MODELS])
def test_the_models_own_words_in_a_rejection_excuse_nothing(words):
    assert cause_of(400, f"Invalid value: {words}", written=words.upper(), pictures=True) is Cause.REJECTION


def test_the_models_words_do_not_hide_a_real_rate_limit():
    assert cause_of(429, "rate limit", written="rate limit", pictures=False) is Cause.OUTAGE


@pytest.mark.parametrize(("status", "error"), [(413, "Request too large"), (400, "Invalid image data")])
def test_pictures_are_not_blamed_where_none_was_sent(status, error):
    assert cause_of(status, error, written="", pictures=False) is Cause.REJECTION
