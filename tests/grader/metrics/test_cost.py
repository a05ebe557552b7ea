"""Money and time, the frame of episodes, and the note on a run that made no call."""

import socket

import pytest

from sop_grader.checks.price import price
from sop_grader.checks.verdict import Mark, Result
from sop_grader.grading import assess_stored
from sop_grader.metrics.cost import total_cost
from sop_grader.reports.rows import episodes_frame
from sop_mcp.records import AgentReport, Status
from sop_mcp.store import open_store
from tests.grader.support import FAILED, LOST, OPEN, as_json, first_try, look_up, peek, record, wrong_on

JUNE_2026 = 1_781_000_000
TOKENS = {"input_tokens": 1_000_000, "output_tokens": 100_000}


def reporting(report, then=None):
    def agent(player):
        if (one := report(player)) is not None:
            player.store.attach_report(player.episode.id, one)
        return (then or wrong_on())(player)

    return agent


def test_a_listed_model_is_priced_without_a_network(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    assert price(AgentReport(model="openai:gpt-4o", **TOKENS), JUNE_2026) == (pytest.approx(2.5 + 1), True)


def test_the_agents_own_figure_comes_before_the_list():
    assert price(AgentReport(model="openai:gpt-4o", cost_usd=0.25, **TOKENS), JUNE_2026) == (0.25, False)


def test_many_short_requests_are_not_priced_as_one_long_one():
    many, one = (AgentReport(model="google:gemini-2.5-pro", turns=n, **TOKENS) for n in (100, 1))
    assert price(many, JUNE_2026)[0] == pytest.approx(1.25 + 1)
    assert price(one, JUNE_2026)[0] > 1.5 * price(many, JUNE_2026)[0]


@pytest.mark.parametrize(
    "report",
    [
        AgentReport(**TOKENS),
        AgentReport(model="openai:our-own-model", **TOKENS),
        AgentReport(model="openai:gpt-4o", input_tokens=5),
        AgentReport(model="openai:gpt-4o", input_tokens=-5, output_tokens=-5),
        AgentReport(cost_usd=-1),
        AgentReport(cost_usd=float("nan")),
    ],
)
def test_an_unknown_price_is_none(report):
    assert price(report, JUNE_2026) == (None, False)


def test_a_total_needs_the_price_of_every_episode(db, claims):
    record(db, "all", reporting(lambda player: AgentReport(cost_usd=0.5)), claims)
    record(db, "some", reporting(lambda player: AgentReport(cost_usd=0.5) if player.number else None), claims)
    costs = [as_json("grade", run)["cost"] for run in ("all", "some")]
    assert [(cost["cost_usd"], cost["mean_cost_usd"]) for cost in costs] == [(4, 0.5), (None, 0.5)]


@pytest.mark.parametrize(
    ("seconds", "expected"), [([], (None, None)), ([7], (7, 7)), ([*range(100, 0, -1), None], (50.5, 95))]
)
def test_the_median_and_the_95th_percentile_are_of_episodes_that_ended(seconds, expected):
    marks = [
        Mark("", "", "", 0, Status.FAILED, Result.FAILED, False, False, None, None, None, 0, s)
        for s in seconds
    ]
    cost = total_cost(marks)
    assert (cost.median_seconds, cost.p95_seconds) == expected


def test_the_frame_gives_each_episodes_answer_beside_the_expected_one(db, claims):
    record(db, "r", reporting(lambda player: AgentReport(input_tokens=9), wrong_on(3)), claims)
    with open_store(db) as store:
        frame = episodes_frame(assess_stored(store, "r"))
    (row,) = frame[~frame.correct].itertuples()
    assert (row.task_id, row.tags, row.cause) == ("3", {"parity": "odd"}, "wrong_conclusion")
    assert (row.answer, row.expected) == ({"verdict": "reject"}, {"verdict": "approve"})
    assert (row.calls, row.input_tokens) == (2, 9)


@pytest.mark.parametrize(
    ("report", "ending"),
    [
        (AgentReport(output="x" * 900 + "\nNo tools. API_KEY=hunter2hunter2"), "No tools. API_KEY=[hidden]"),
        (AgentReport(output="{}", messages=({"role": "assistant", "content": "Which?"},)), "words: Which?"),
        (None, "ran out of turns"),
    ],
)
def test_a_run_without_a_call_quotes_the_agents_last_words(db, claims, report, ending):
    record(db, "r", reporting(lambda player: report, lambda player: FAILED), claims)
    (note,) = as_json("grade")["notes"]
    assert note.startswith("The agent made no call in 8 episodes")
    assert note.endswith(ending)


def test_one_call_in_a_run_shows_that_the_tools_were_seen(db, claims):
    record(db, "r", lambda player: (player.number == 5 and look_up(player)) or FAILED, claims)
    assert as_json("grade")["notes"] == []


SPENT = AgentReport(input_tokens=10, output_tokens=1, cost_usd=0.5)


@pytest.mark.parametrize(
    ("lost", "totals"), [(SPENT, [160, 16, 8]), (AgentReport(turns=0), [80, 8, 4]), (None, [None] * 3)]
)
def test_totals_take_in_lost_tries_or_are_not_known(db, claims, lost, totals):
    record(db, "r", first_try(reporting(lambda _: lost, peek), LOST, reporting(lambda _: SPENT)), claims)
    grade = as_json("grade")
    for cost in (grade["cost"], grade["sops"]["claims"]["cost"]):
        assert [cost["input_tokens"], cost["output_tokens"], cost["cost_usd"]] == totals


@pytest.mark.parametrize("ending", [OPEN, FAILED])
def test_one_episode_without_a_count_leaves_the_tokens_unknown(db, claims, ending):
    record(db, "r", reporting(lambda player: SPENT if player.number else None, lambda _: ending), claims)
    cost = as_json("grade")["cost"]
    assert (cost["input_tokens"], cost["cost_usd"], cost["episodes_with_tokens"]) == (None, None, 7)
