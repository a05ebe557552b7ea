"""The example of `sop-mcp new --tables`, over MCP."""

import pytest
from mcp import Client

import sop_mcp
from sop_bundles.commands.new import new_bundle
from sop_mcp.store import open_store
from tests.servers.support import call, hosted, raw_call, served

pytestmark = pytest.mark.anyio

PAY = ("issue_refund", {"order_id": "PO-101", "amount": 84.5})
MAIL = ("send_email", {"to": "ines@example.com", "body": "We have refunded $84.50 for order PO-101."})


@pytest.fixture
def desk(tmp_path):
    new_bundle(tmp_path / "desk", tables=True)
    return tmp_path / "desk"


async def do_task(client, task_id, calls, outcome):
    episode = {"sop_episode": (await call(client, "start_task", task_id=task_id))["sop_episode"]}
    for tool, arguments in calls:
        await call(client, tool, **episode, **arguments)
    await call(client, "submit_decision", **episode, outcome=outcome)


@pytest.mark.parametrize(
    ("calls", "cause", "missing", "unwanted"),
    [
        ([MAIL, PAY], None, 0, 0),
        ([PAY, PAY, MAIL], "unwanted_change", 0, 1),
        ([(PAY[0], PAY[1] | {"order_id": "PO-102"}), MAIL], "unwanted_change", 1, 1),
        ([PAY], "missing_change", 1, 0),
        ([PAY, (MAIL[0], MAIL[1] | {"body": "We have refunded order PO-101."})], "unwanted_change", 1, 1),
    ],
    ids=["another order", "paid twice", "paid on another order", "no email", "email without the amount"],
)
async def test_an_episode_is_graded_by_what_it_changed(desk, db, calls, cause, missing, unwanted):
    with open_store(db) as store, hosted(store, desk) as server:
        async with Client(server.sop_url("desk")) as client:
            await do_task(client, "Q-1", calls, "refund")
    grade = sop_mcp.grade("r").sops["desk"]
    misworded = calls[-1][0] == MAIL[0] and calls[-1] != MAIL  # which is wrong, and no harm
    assert (grade.correct, grade.harm_rate) == (cause is None, 0 if misworded else unwanted)
    assert (grade.changes.missing, grade.changes.unwanted) == (missing, unwanted)
    assert [name for name, count in grade.causes.items() if count] == [cause] * bool(cause)


async def test_an_agent_that_does_nothing_passes_only_the_tasks_that_expect_nothing(desk, db):
    actions = desk / "expected_actions.csv"
    kept = [line for line in actions.read_text(encoding="utf-8").splitlines() if not line.startswith("Q-4")]
    actions.write_text("\n".join(kept), encoding="utf-8")
    labels = [line.split(",") for line in (desk / "data.csv").read_text(encoding="utf-8").splitlines()[1:]]
    with open_store(db) as store, hosted(store, desk) as server:
        async with Client(server.sop_url("desk")) as client:
            for task_id, *_, outcome in labels:
                await do_task(client, task_id, [], outcome)
    episodes = sop_mcp.episodes("r")
    assert list(episodes[episodes.correct].task_id) == ["Q-4"]


def begin(url):
    return {"sop_episode": raw_call(url, "start_task", task_id="Q-1")["sop_episode"]}


def refunds(url, episode):
    return [row["amount"] for row in raw_call(url, "list_refunds", **episode, order_id="PO-101")["rows"]]


def test_episodes_keep_their_own_changes_on_every_replica(desk, any_db):
    with (
        open_store(any_db) as store,
        hosted(store, desk, trials=2) as one,
        hosted(store, desk, trials=2) as two,
    ):
        urls = [one.sop_url("desk"), two.sop_url("desk")]
        episodes = [begin(urls[0]), begin(urls[0])]
        for amount in range(8):
            raw_call(
                urls[amount // 2 % 2],
                "issue_refund",
                **episodes[amount % 2],
                order_id="PO-101",
                amount=amount,
            )
        for url in urls:
            assert [refunds(url, episode) for episode in episodes] == [[0, 2, 4, 6], [1, 3, 5, 7]]


@pytest.mark.slow
def test_after_a_kill_an_episode_has_exactly_its_acknowledged_changes(desk):
    with served(desk, "--run", "r") as server:
        url = server.sops["desk"]
        episode = begin(url)
        assert raw_call(url, PAY[0], **episode, **PAY[1])["refund_id"] == "R-13"
        assert "error" in raw_call(url, PAY[0], **episode, order_id="PO-101", amount="all")
        server.process.kill()
    with served(desk, "--run", "r") as server:
        url = server.sops["desk"]
        assert refunds(url, episode) == [84.5]
        assert raw_call(url, PAY[0], **episode, **PAY[1])["refund_id"] == "R-14"


@pytest.mark.slow
def test_the_reference_agent_gets_every_task_though_writes_time_out(desk):
    grade = sop_mcp.evaluate(desk, "reference", write_timeouts=1, quiet=True).sops["desk"]
    assert (grade.tsr, grade.harm_rate) == (1, 0)
