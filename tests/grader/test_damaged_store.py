"""A row that can be read, but that no run can have written, is never a verdict on an agent."""

import sqlite3
from contextlib import closing

import pytest

from tests.grader.support import follow, peek, record, sop, write_refunds

FIRST = "WHERE n = (SELECT min(n) FROM episodes)"


def damage(db, statement):
    """The id of the first episode."""
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(statement)
        return connection.execute(f"SELECT id FROM episodes {FIRST}").fetchone()[0]


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE episodes SET task_id = 'unknown' {FIRST}",
        f"UPDATE episodes SET task_id = (SELECT task_id FROM episodes ORDER BY n DESC LIMIT 1) {FIRST}",
        f"UPDATE episodes SET trial = 7 {FIRST}",
        f"UPDATE episodes SET ending = '{{}}' {FIRST}",
        f"UPDATE episodes SET ending = replace(ending, 'verdict', 'verdicd') {FIRST}",
        f"UPDATE episodes SET ending = json_set(ending, '$.decision', json('{{}}')) {FIRST}",
        f"UPDATE episodes SET ending = json_set(ending, '$.decision.verdict', 'approvx') {FIRST}",
        f"UPDATE episodes SET ended_at = -9e999 {FIRST}",
        "UPDATE plans SET sop = 'unknown'",
    ],
)
def test_an_episode_that_does_not_fit_its_plan_stops_a_gate_with_a_message(db, claims, statement):
    record(db, "r", peek, claims)
    sop("grade", "r", "--min-tsr", 1)
    damage(db, statement)
    assert "The store is damaged in the run 'r'" in sop("grade", "r", "--min-tsr", 1, expect=2).output


def test_showing_an_episode_of_an_unknown_task_gives_a_message(db, claims):
    record(db, "r", peek, claims)
    episode = damage(db, f"UPDATE episodes SET task_id = 'unknown' {FIRST}")
    assert "The store is damaged" in sop("show", episode, expect=2).output


def test_a_plan_that_has_lost_its_body_is_no_smaller_run(db, claims, tmp_path):
    record(db, "r", peek, claims)
    record(db, "r", peek, write_refunds(tmp_path / "refunds"), episodes=0)
    damage(db, "DELETE FROM plan_bodies WHERE plan = 2")
    assert "The store is damaged" in sop("grade", "r", "--min-tsr", 1, expect=2).output


@pytest.mark.parametrize("rows", ["seq = 1", "episode = 1"])
def test_a_write_whose_row_is_gone_is_not_the_agents_missing_change(db, tmp_path, rows):
    record(db, "r", follow, write_refunds(tmp_path / "refunds"))
    damage(db, f"DELETE FROM events WHERE {rows}")
    assert "a call is missing" in sop("grade", "r", "--min-tsr", 1, expect=2).output
