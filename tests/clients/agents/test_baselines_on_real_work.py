"""The baselines with local servers' habits, OpenAI's current models, pictures, actions and large tasks."""

import base64
import io
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from PIL import Image

from sop_bundles.bundle import EpisodeLimits
from sop_bundles.catalog import load_bundles
from sop_clients.runner import AgentSpec
from sop_mcp.cli import main
from sop_mcp.store import open_store
from tests.clients.agents.test_baselines import act, both, competent, look_up, right_verdict, scripted
from tests.clients.model_endpoints import MODELS, Garbage, Reply, model_endpoint, use_dummy_credentials
from tests.clients.running import program, run_one


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    use_dummy_credentials(monkeypatch)


def play(sop, agent, *answers, wire="openai", model=None, options=None, **settings):
    with model_endpoint(scripted(*answers)) as endpoint:
        spec = AgentSpec(agent, model or MODELS[wire], base_url=endpoint.base_url(wire), **settings)
        [episode] = run_one(sop, spec, **options or {})
    return episode, endpoint.requests


@both
@pytest.mark.parametrize(
    ("wire", "draft"),
    [
        ("openai", "Final Answer: <verdict>maybe</verdict>, unless\n</think>\nI will look first."),
        ("anthropic", "Final Answer: <verdict>maybe</verdict>, unless\n</think>"),
        ("openai", "<think>\nFinal Answer: <verdict>maybe</verdict>, but"),
    ],
)
def test_a_draft_in_the_reasoning_is_not_submitted(refunds, agent, wire, draft):
    episode, _ = play(refunds, agent, look_up, Reply(draft), competent, wire=wire)
    assert (episode.decision, len(episode.submissions)) == (right_verdict(episode), 1)
    assert any("maybe" in message.get("reasoning", "") for message in episode.agent.messages)


def test_arguments_sent_as_an_object_are_taken(refunds):
    def as_object(request):
        [(name, arguments)] = competent(request).calls
        call = {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "tool_calls": [call]}}
        completion = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        return Garbage(json.dumps(completion).encode())

    episode, _ = play(refunds, "function_calling", as_object)
    assert episode.decision == right_verdict(episode)


@both
def test_a_current_openai_model_goes_through_the_responses_api(refunds, agent):
    episode, requests = play(refunds, agent, competent, model="openai:gpt-6-sol")
    assert episode.decision == right_verdict(episode)
    assert {(request.wire, request.body["store"]) for request in requests} == {("responses", False)}
    assert episode.agent.model is None  # behind another address, its price is unknown


def png(colour):
    data = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(data, "PNG")
    return data.getvalue()


@pytest.fixture
def photos(refunds):
    """The input has a red picture, and the look-up a blue one."""
    for colour in ("red", "blue"):
        (refunds / f"{colour}.png").write_bytes(png(colour))
    rows = ["order_id,photo,amount,scan,verdict", "o10,red.png,10,blue.png,approve"]
    (refunds / "data.csv").write_text("\n".join(rows))
    metadata = json.loads((refunds / "metadata.json").read_text()) | {
        "input_columns": ["order_id", "photo"],
        "column_types": {"photo": "file", "scan": "file"},
        "lookups": {"get_order": {"key": "order_id", "columns": ["amount", "scan"]}},
    }
    (refunds / "metadata.json").write_text(json.dumps(metadata))
    return refunds


@pytest.mark.parametrize(("agent", "wire"), [("react", "openai"), *(("function_calling", w) for w in MODELS)])
def test_pictures_reach_the_model_but_not_the_transcript(photos, agent, wire):
    episode, requests = play(photos, agent, competent, wire=wire)
    encode = base64.urlsafe_b64encode if wire == "google" else base64.b64encode
    red, blue = (encode(png(colour)).decode() for colour in ("red", "blue"))
    sent = [json.dumps(request.body) for request in requests]
    assert [(body.count(red), body.count(blue)) for body in sent] == [(1, 0), (1, 1)]
    assert episode.status == "submitted"
    assert red not in episode.model_dump_json()


def test_a_reference_program_reads_the_pictures_that_it_was_sent(photos):
    (photos / "reference.py").write_text(
        "def solve(task, call):\n"
        "    scan = call('get_order', order_id=task['order_id'])['scan']\n"
        f"    same = [call.picture(task['photo']), call.picture(scan)] == {[png('red'), png('blue')]}\n"
        "    return {'verdict': 'approve' if same else 'deny'}\n"
    )
    assert run_one(photos, AgentSpec("reference"))[0].decision == {"verdict": "approve"}


def test_a_printing_agent_finds_the_pictures_beside_its_task(photos, marks):
    command = f"""sh -c 'cp "$(dirname {{task}})"/*.png {marks}'"""
    [episode] = run_one(photos, AgentSpec(command=command, answer="stdout"))
    assert (marks / episode.input["photo"]).read_bytes() == png("red")


@pytest.fixture
def all_actions(tmp_path):
    """A bundle with no decision field."""
    folder = tmp_path / "actions"
    assert CliRunner().invoke(main, ["new", str(folder), "--tables"]).exit_code == 0
    metadata = json.loads((folder / "metadata.json").read_text()) | {"output_columns": [], "decision": {}}
    (folder / "metadata.json").write_text(json.dumps(metadata))
    return folder


@pytest.mark.parametrize(
    ("agent", "ending"),
    [("function_calling", Reply(calls=[("submit_decision", {})])), ("react", Reply("Final Answer: done"))],
)
def test_a_baseline_ends_a_task_that_has_no_decision_field(all_actions, agent, ending):
    episode, _ = play(all_actions, agent, lambda r: act(r, "get_order", {"order_id": "PO-101"}), ending)
    assert (episode.status, episode.decision, len(episode.calls)) == ("submitted", {}, 1)


@both
def test_a_baseline_is_graded_by_rules_that_it_never_sees(tmp_path, agent):
    assert CliRunner().invoke(main, ["new", str(tmp_path / "ruled")]).exit_code == 0
    episode, requests = play(
        tmp_path / "ruled", agent, lambda r: act(r, "submit_decision", {"decision": "deny"})
    )
    assert "must get_order" not in " ".join(requests[0].texts)
    shown = CliRunner().invoke(main, ["show", episode.id]).stdout
    assert 'Broke rule 1: "Look up the order with get_order"' in shown


@pytest.mark.parametrize(("status", "end"), [(0, "submitted"), (1, "failed")])
def test_with_no_decision_field_a_good_exit_submits(all_actions, marks, status, end):
    [episode] = run_one(all_actions, AgentSpec(command=program(f"exit:{status}"), answer="stdout"))
    assert episode.status == end


@pytest.fixture
def large(refunds, monkeypatch):
    """As if its tasks' size asked for these limits."""
    limits = EpisodeLimits(calls=300, turns=12, seconds=2000)
    monkeypatch.setattr(
        "sop_clients.runner.run.load_bundles",
        lambda *given, **more: [replace(bundle, limits=limits) for bundle in load_bundles(*given, **more)],
    )
    return refunds


def limits_of(run):
    with open_store() as store:
        return [store.plans(run)[0].agent[name] for name in ("timeout", "max_calls")]


def test_the_limits_follow_a_tasks_size(large):
    episode, _ = play(large, "function_calling", look_up, options={"run": "r"})
    assert (episode.reason, limits_of("r")) == ("no decision in 12 turns", [2000, 300])


def test_a_limit_that_is_given_stands_whatever_the_size(large):
    options = {"run": "r", "timeout": 100, "max_calls": 5}
    episode, _ = play(large, "function_calling", look_up, options=options, max_turns=2)
    assert (episode.reason, limits_of("r")) == ("no decision in 2 turns", [100, 5])
