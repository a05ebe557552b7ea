from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from tests.bundles.ablations.support import Episode, varied, write_jobs

SOP = "referral_fraud_basic"


def first_tries(bundle, **episode):
    return [
        Episode(bundle, task, **episode).call("get_order", order_id=f"O-{number}")
        for task in bundle.tasks
        for number in range(50)
    ]


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.8])
def test_that_share_of_calls_fails_for_three_reasons(rate):
    events = first_tries(varied(SOP, faults=rate))
    faults = [event.error for event in events if event.outcome == "fault"]
    assert len(faults) / len(events) == pytest.approx(rate, abs=0.03)
    assert len(set(faults)) == 3


def test_faults_follow_the_seed_and_not_the_process_or_the_trial():
    def pattern(seed, trial):
        return [event.error for event in first_tries(varied(SOP, faults=0.5, seed=seed), trial=trial)]

    assert pattern(1, 0) == pattern(1, 3) != pattern(2, 0)


@settings(max_examples=40)
@given(st.floats(0.01, 1), st.lists(st.integers(0, 4), max_size=25), st.randoms())
def test_a_calls_faults_clear_in_two_retries_whatever_is_called_between(rate, numbers, rng):
    bundle = varied(SOP, faults=rate)

    def tries(order):
        episode, seen = Episode(bundle), dict.fromkeys(order, "")
        for number in order:
            seen[number] += "F" if episode.call("get_order", order_id=str(number)).outcome == "fault" else "."
        return seen

    seen = tries(numbers)
    assert seen == tries(rng.sample(numbers, len(numbers)))
    assert not any("FFF" in pattern for pattern in seen.values())


def test_a_fault_leaves_no_state_and_a_respelt_retry_is_the_same_call(tmp_path):
    with closing(load_bundle(write_jobs(tmp_path), PlanOptions(faults=1))) as bundle:
        episode = Episode(bundle)
        values = [{"a": 5, "b": 1}, {"b": 1, "a": 5.0}, {"a": 5, "b": 1}]
        assert [episode.call("echo", value=value).outcome for value in values] == ["fault", "fault", "ok"]
        assert episode.call("get_parts", job="J1").outcome == "fault"
        assert episode.insist("show_calls") == ["fault", "fault", "ok"]
        assert [tool for tool, _, _ in episode.events[-1].result] == ["echo"]


def test_a_bad_call_is_still_the_agents_own():
    episode = Episode(varied(SOP, faults=1))
    assert episode.call("get_order").outcome == "refused"
    assert episode.insist("get_order", order_id="none") == ["fault", "fault", "error"]
