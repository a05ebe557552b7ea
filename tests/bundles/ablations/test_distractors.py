import re
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator

from sop_bundles.ablations.distractor_words import TWISTS
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError
from sop_mcp.records import PlanOptions
from tests.bundles.ablations.support import SHIPPED, Episode, names, plain, varied, write_jobs
from tests.servers.support import write_claims
from tests.support import sop_bench


@pytest.mark.parametrize("name", SHIPPED)
def test_exactly_n_are_served_and_the_bundles_own_come_first(name):
    own = set(plain(name).distractors)
    needed = [tool for tool in plain(name).procedure.tools if tool.name not in own]
    fewer = set()
    for count in (0, 3, 25, 200):
        bundle = varied(name, distractors=count)
        unneeded = set(bundle.distractors)
        assert len(unneeded) == count
        assert sorted(names(bundle)) == sorted([*unneeded, *(tool.name for tool in needed)])
        assert all(tool in bundle.procedure.tools for tool in needed)
        assert unneeded <= own or own <= unneeded
        assert fewer <= unneeded
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool) for tool in names(bundle))
        fewer = unneeded


@pytest.mark.parametrize("name", ["driving_clip_qc", "video_annotation", "video_classification"])
def test_no_task_needs_a_shipped_distractor(name):
    bundle = plain(name)
    called = {event.tool for task in bundle.tasks for event in run_reference(bundle, task).events}
    assert bundle.distractors and called and called.isdisjoint(bundle.distractors)


@pytest.mark.parametrize("name", ["post_moderation", "customer_service"])
def test_added_tools_answer_alike_on_every_task_and_never_with_a_label(name):
    bundle = varied(name, distractors=40)
    labels = {label for field in bundle.procedure.fields for label in field.labels}
    answered = 0
    for tool in (tool for tool in bundle.procedure.tools if tool.name in bundle.distractors):
        Draft202012Validator.check_schema(tool.input_schema)
        arguments = dict.fromkeys(tool.input_schema["required"], "X-1")
        first, second = (Episode(bundle, task).call(tool.name, **arguments) for task in bundle.tasks[:2])
        assert (first.outcome, first.result) == (second.outcome, second.result)
        if first.returned:
            answered += 1
            assert first.result and not any(
                type(v) is bool or str(v) in labels for v in first.result.values()
            )
    assert answered >= 35


def test_a_near_duplicate_has_the_same_arguments_and_says_how_it_differs():
    bundle = varied("referral_fraud_basic", distractors=6)
    for real in plain("referral_fraud_basic").procedure.tools:
        lead = real.description.partition(". ")[0]
        (twin,) = [t for t in bundle.procedure.tools if t.description.startswith(lead) and t != real]
        assert twin.input_schema == real.input_schema
        assert any(sentence in twin.description for sentence, _ in TWISTS.values())


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("post_moderation", r"[a-z0-9]+(_[a-z0-9]+)+"),
        ("know_your_business", r"[a-z]+([A-Z][a-z0-9]*)+"),
        ("aircraft_inspection", r"([A-Z][a-z0-9]*)+"),
    ],
)
def test_names_follow_the_bundles_style(name, style):
    assert all(re.fullmatch(style, tool) for tool in varied(name, distractors=60).distractors)


def test_place_in_the_list_says_nothing():
    places = []
    for seed in range(30):
        bundle = varied("video_review", distractors=13, seed=seed)
        places += [place for place, tool in enumerate(names(bundle)) if tool not in bundle.distractors]
    assert set(places) == set(range(20))
    assert 8.3 < sum(places) / len(places) < 10.7


def test_the_nearest_domain_comes_first():
    added = " ".join(varied("patient_registration", distractors=16).distractors)
    assert "waiting_room_display" in added and "forklift" not in added


@pytest.mark.parametrize(("count", "tools"), [(0, 6), (20, 26)])
def test_video_annotation_has_the_papers_two_set_ups(count, tools):
    bundle = load_bundle(sop_bench() / "video_annotation", PlanOptions(distractors=count))
    assert len(set(names(bundle)) - {"read_document"}) == tools
    assert set(names(bundle)) <= set(names(plain("video_annotation")))


def test_a_dropped_tool_cannot_be_called():
    dropped = plain("driving_clip_qc").distractors[0]
    assert Episode(varied("driving_clip_qc", distractors=0)).call(dropped).outcome == "unknown_tool"


def test_a_declared_distractor_that_the_reference_calls_stays_with_a_warning(tmp_path):
    folder = write_jobs(tmp_path, distractors=["get_parts", "echo"])
    with closing(load_bundle(folder, PlanOptions(distractors=0))) as bundle:
        assert sorted(names(bundle)) == ["add_up", "get_parts", "show_calls"]
        assert bundle.distractors == ()
        assert "lists get_parts under distractors" in str(bundle.warnings[-1])


def test_tools_do_not_see_calls_to_added_tools(tmp_path):
    with closing(load_bundle(write_jobs(tmp_path), PlanOptions(distractors=1))) as bundle:
        episode = Episode(bundle)
        assert episode.call(bundle.distractors[0]).outcome == "ok"
        assert episode.call("show_calls").result == []


def test_a_name_that_the_sop_uses_is_not_taken(tmp_path):
    folder = write_claims(tmp_path)
    first, *_ = load_bundle(folder, PlanOptions(distractors=1)).distractors
    (folder / "sop.txt").write_text(f"Ask a colleague to run {first}.", encoding="utf-8")
    assert first not in load_bundle(folder, PlanOptions(distractors=200)).distractors


def test_more_than_can_be_made_is_refused():
    with pytest.raises(BundleError, match="at most"):
        varied("referral_fraud_basic", distractors=5000)
