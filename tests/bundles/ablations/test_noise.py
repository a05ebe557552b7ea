from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from tests.bundles.ablations.support import Episode, plain, varied, write_jobs


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with closing(load_bundle(write_jobs(tmp_path_factory.mktemp("jobs")), PlanOptions(noise=3))) as bundle:
        yield bundle


@pytest.mark.parametrize("count", [1, 7, 300])
def test_inputs_and_results_gain_exactly_n_fields(count):
    quiet, noisy = plain("post_moderation"), varied("post_moderation", noise=count)
    for before, after in zip(quiet.tasks[:3], noisy.tasks, strict=False):
        events = zip(run_reference(quiet, before).events, run_reference(noisy, after).events, strict=True)
        for real, served in [(before.input, after.input), *((a.result, b.result) for a, b in events)]:
            assert len(served) == len(real) + count
            assert [(key, value) for key, value in served.items() if key in real] == list(real.items())
        assert after.row == before.row


def test_noise_follows_the_seed_and_is_mixed_among_the_real_fields():
    def given_with(seed):
        return list(varied("post_moderation", noise=20, seed=seed).tasks[0].input.items())

    assert given_with(1) == given_with(1) != given_with(2)
    assert given_with(1)[:3] != list(plain("post_moderation").tasks[0].input.items())


def test_a_reference_that_uses_every_field_is_not_disturbed(jobs):
    solution = run_reference(jobs, jobs.tasks[0])
    assert solution.decision == {"cost": 15}
    assert len(solution.events[0].result) == 5


def test_tools_see_neither_noisy_results_nor_noise_that_is_passed_on(jobs):
    episode = Episode(jobs)
    parts = episode.call("get_parts", job="J1").result
    assert episode.call("add_up", parts=parts).result["total"] == 15
    assert episode.call("echo", value=[dict(jobs.tasks[0].input)]).result == [{"job": "J1"}]
    assert episode.call("show_calls").result[:2] == [
        ["get_parts", {"job": "J1"}, {"labour": 10, "paint": 5}],
        ["add_up", {"parts": {"labour": 10, "paint": 5}}, {"total": 15}],
    ]


@settings(max_examples=40)
@given(st.dictionaries(st.tuples(st.integers(0, 2), st.integers(0, 2)), st.integers(0, 9)))
def test_a_real_key_with_a_noise_fields_name_keeps_its_value(jobs, picks):
    ours = list(Episode(jobs).call("echo", value={}).result)
    real = {ours[index] + "_" * more: value for (index, more), value in picks.items()}
    episode = Episode(jobs)
    served = episode.call("echo", value=real).result
    assert len(served) == len(real) + 3 and real.items() <= served.items()
    assert episode.call("show_calls").result[0][2] == real


def test_a_field_that_the_sop_speaks_of_is_never_noise(tmp_path, jobs):
    name = next(name for name in jobs.tasks[0].input if name != "job")
    (write_jobs(tmp_path) / "sop.txt").write_text(f"Check the {name.replace('_', ' ')}.", encoding="utf-8")
    assert name not in load_bundle(tmp_path, PlanOptions(noise=300)).tasks[0].input


@pytest.mark.parametrize("value", [None, 4, "text", [{"a": 1}]])
def test_a_result_that_is_no_object_stays_as_it_is(jobs, value):
    assert Episode(jobs).call("echo", value=value).result == value
