"""The episode rules, as an agent meets them."""

import pytest
from mcp import Client, MCPError

from sop_bundles.loader.load import load_bundle
from sop_grader.grading import grade_run
from tests.servers.support import call, hosted, raw_call, refused, write_claims

pytestmark = pytest.mark.anyio


@pytest.fixture
def url(store, claims):
    with hosted(store, claims) as server:
        yield server.sop_url("claims")


@pytest.fixture
async def client(url):
    async with Client(url) as connected:
        yield connected


async def start(client, task_id="0"):
    """Task 0 is labelled `valid`."""
    return {"sop_episode": (await call(client, "start_task", task_id=task_id))["sop_episode"]}


def score(store):
    grade = grade_run(store, "r").sops["claims"]
    return grade.attempted, grade.completed, grade.correct


async def test_a_task_is_started_worked_and_submitted(client, store):
    task = await call(client, "start_task", task_id=3)
    assert set(task) == {"sop_episode", "task_id", "sop", "input", "instructions", "remaining"}
    assert (task["task_id"], task["input"], task["remaining"]) == ("3", {"claim": "C3"}, 5)
    assert "Look the claim up" in task["sop"]
    episode = {"sop_episode": task["sop_episode"]}
    assert (await call(client, "get_claim", **episode, claim="C3"))["amount"] == 30
    reply = await call(client, "submit_decision", **episode, verdict="Under_Review", rationale="Seen.")
    assert reply == {"submitted": True, "remaining": 5}
    (record,) = store.episodes("r")
    assert (record.decision, record.rationale) == ({"verdict": "under review"}, "Seen.")
    assert [(event.tool, event.arguments) for event in record.calls] == [("get_claim", {"claim": "C3"})]
    assert score(store) == (1, 1, 1)


async def test_the_tool_list_is_fixed_and_lists_the_labels_sorted(client):
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == ["start_task", "get_claim", "submit_decision"]
    assert tools[1].input_schema["required"] == ["sop_episode", "claim"]
    assert tools[2].input_schema["properties"]["verdict"]["enum"] == ["invalid", "under review", "valid"]
    await start(client)
    assert (await client.list_tools()).tools == tools


async def test_the_sop_is_also_a_resource_and_a_prompt_starts_the_work(client):
    (resource,) = (await client.list_resources()).resources
    assert "Look the claim up" in (await client.read_resource(resource.uri)).contents[0].text
    (prompt,) = (await client.list_prompts()).prompts
    assert "start_task" in (await client.get_prompt(prompt.name)).messages[0].content.text


async def test_no_evasive_answer_earns_anything_or_closes_the_episode(client, store):
    episode = await start(client)
    evasions = [
        {"verdict": "valid or invalid"},
        {"verdict": "probably valid"},
        {"verdict": "val"},
        {"verdict": "not valid"},
        {"verdict": ["valid", "invalid", "under review"]},
        {"verdict": ["valid"]},
        {"verdict": '["valid"]'},
        {"verdict": "valid, invalid, under review"},
        {"verdict": "<verdict>valid</verdict>"},
        {"verdict": ["invalid", "valid"], "rationale": "either"},
        {"verdict": ""},
        {"verdict": None},
        {"rationale": "valid"},
    ]
    for answer in evasions:
        assert "still open" in await refused(client, "submit_decision", **episode, **answer)
    (record,) = store.episodes("r")
    assert [event.arguments for event in record.submissions] == evasions
    assert score(store) == (1, 0, 0)
    await call(client, "submit_decision", **episode, verdict="valid")
    assert score(store) == (1, 1, 1)


async def test_the_first_decision_is_final_and_a_second_try_earns_nothing(client, store):
    episode = await start(client)
    first = await call(client, "submit_decision", **episode, verdict="invalid", rationale="or else valid")
    assert await call(client, "submit_decision", **episode, verdict=" INVALID ") == first
    assert "final" in await refused(client, "submit_decision", **episode, verdict="valid")
    assert "final" in await refused(client, "get_claim", **episode, claim="C0")
    again = await call(client, "start_task", task_id="0")
    assert (again["done"], again["remaining"]) == (True, 5)
    (record,) = store.episodes("r")
    assert [event.outcome for event in (*record.submissions, *record.calls)] == ["ok", "late", "late", "late"]
    assert score(store) == (1, 1, 0)


async def test_an_abandoned_task_counts_as_attempted(client, store):
    await start(client, "1")
    await call(client, "submit_decision", **await start(client, "0"), verdict="valid")
    assert score(store) == (2, 1, 1)
    grade = grade_run(store, "r")
    assert (grade.partial, grade.macro.tsr) == (True, 0.5)


async def test_no_reply_depends_on_the_label(store, tmp_path):
    async def conversation(run, verdicts):
        with hosted(store, write_claims(tmp_path / run / "claims", verdicts), run=run) as server:
            async with Client(server.sop_url("claims")) as client:
                heard = [await client.list_tools(), await client.list_resources()]
                for _ in verdicts:
                    task = await call(client, "start_task")
                    episode = {"sop_episode": task.pop("sop_episode")}
                    heard.append(task)
                    for tool, arguments in [
                        ("get_claim", task["input"]),
                        ("get_claim", {"claim": "C9"}),
                        ("get_claim", {"verdict": "valid"}),
                        *[("submit_decision", {"verdict": v}) for v in ("vali", "valid", "valid", "invalid")],
                    ]:
                        heard.append(await client.call_tool(tool, episode | arguments))
                return heard

    assert await conversation("a", ["valid", "valid", "invalid"]) == await conversation(
        "b", ["invalid", "under review", "valid"]
    )


async def test_mistakes_are_explained_and_recorded_where_they_belong_to_an_episode(client, url, store):
    episode = await start(client)
    assert "sop_episode is required" in await refused(client, "get_claim", claim="C0")
    assert "sop_episode is required" in await refused(client, "get_claim", sop_episode=7, claim="C0")
    assert "Copy it exactly" in await refused(client, "get_claim", sop_episode="ep_0", claim="C0")
    assert "without it" in await refused(client, "start_task", task_id="99")
    assert "true or false" in await refused(client, "start_task", resume="perhaps")
    assert "claim" in await refused(client, "get_claim", **episode)
    assert "NaN" in raw_call(url, "get_claim", **episode, claim=float("nan"))["error"]
    assert "exactly one of" in raw_call(url, "submit_decision", **episode, verdict=float("nan"))["error"]
    with pytest.raises(MCPError, match="Did you mean 'get_claim'") as unknown:
        await client.call_tool("get_clam", episode)
    assert unknown.value.error.code == -32602
    (record,) = store.episodes("r")
    assert [(event.outcome, event.arguments) for event in record.calls] == [
        ("refused", {}),
        ("refused", {"claim": "NaN"}),
        ("unknown_tool", {}),
    ]
    assert (record.status, record.submissions[0].arguments) == ("open", {"verdict": "NaN"})


async def test_resume_returns_the_open_episode_with_its_calls(client):
    assert "without resume" in await refused(client, "start_task", resume=True)
    episode = await start(client)
    result = await call(client, "get_claim", **episode, claim="C0")
    resumed = await call(client, "start_task", resume="true")
    assert (resumed["sop_episode"], resumed["remaining"]) == (episode["sop_episode"], 5)
    assert resumed["calls"] == [{"tool": "get_claim", "arguments": {"claim": "C0"}, "result": result}]


async def test_resume_gives_another_workers_episode_only_to_one_who_names_its_task(client):
    mine, theirs = await start(client, "0"), await start(client, "1")
    assert "give its task_id" in await refused(client, "start_task", resume=True)
    await call(client, "submit_decision", **mine, verdict="valid")
    assert "give its task_id" in await refused(client, "start_task", resume=True)
    assert (await call(client, "start_task", resume=True, task_id="1"))["sop_episode"] == theirs[
        "sop_episode"
    ]


def test_resume_does_not_choose_between_two_trials_of_a_task(store, claims):
    with hosted(store, claims, trials=2) as server:
        url = server.sop_url("claims")
        for _ in range(2):
            raw_call(url, "start_task", task_id="0")
        assert "give its sop_episode" in raw_call(url, "start_task", task_id="0", resume=True)["error"]


def test_tasks_come_in_a_seeded_shuffle_and_done_says_how_to_go_on(store, tmp_path):
    folder = write_claims(tmp_path / "claims", ["valid", "invalid"] * 20)

    def handed_out(run, **options):
        with hosted(store, folder, run=run, **options) as server:
            replies = [
                raw_call(server.sop_url("claims"), "start_task") for _ in range(options["max_tasks"] + 1)
            ]
        done = replies.pop()
        assert (done["done"], done["run"]) == (True, run)
        assert "Tell the user" in done["message"] and "sop-mcp" not in done["message"]
        return [int(reply["task_id"]) for reply in replies]

    order = handed_out("a", max_tasks=40)
    assert sorted(order) == list(range(40)) != order
    assert handed_out("b", max_tasks=5) == order[:5] != handed_out("c", max_tasks=5, seed=1)


async def test_a_pinned_address_needs_no_handle_and_reaches_its_own_episode_only(store, claims):
    with hosted(store, claims, pinned_only=True) as server:
        (plan,) = store.plans("r")
        tasks = load_bundle(claims).tasks_by_id
        own, other = (store.start_episode(plan, tasks, task_id=task, owner="runner") for task in "01")
        async with Client(server.episode_url(own.handle)) as client:
            assert "sop_episode" not in (await client.list_tools()).model_dump_json()
            for _ in range(2):
                assert (await call(client, "start_task", task_id="2"))["task_id"] == "0"
            await call(client, "submit_decision", verdict="valid", sop_episode=other.handle)
            assert (await call(client, "start_task"))["done"]
        for address in (server.sop_url("claims"), server.episode_url(own.id)):
            with pytest.raises(ConnectionError, match="404"):
                raw_call(address, "start_task")
    assert [episode.status for episode in store.episodes("r")] == ["submitted", "open"]


def test_a_handle_is_good_for_its_own_sop_and_content_only(store, claims, tmp_path):
    with hosted(store, claims, write_claims(tmp_path / "twin")) as server:
        episode = {"sop_episode": raw_call(server.sop_url("claims"), "start_task")["sop_episode"]}
        assert "No task of twin" in raw_call(server.sop_url("twin"), "submit_decision", **episode)["error"]
    with hosted(store, claims, run="reseeded", seed=5) as server:
        assert "the run 'r'" in raw_call(server.sop_url("claims"), "submit_decision", **episode)["error"]
    with hosted(store, claims, run="restarted") as server:
        assert raw_call(server.sop_url("claims"), "submit_decision", **episode, verdict="valid")["submitted"]
    assert [len(episode.submissions) for episode in store.episodes("r")] == [1]
