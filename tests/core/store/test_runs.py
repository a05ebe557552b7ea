"""Whole runs, and what the store does when a row is damaged."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sop_mcp.errors import NotFoundError, PlanConflictError, SopError, StoreError
from sop_mcp.records import AgentReport, Picture, Status, Task
from sop_mcp.store import default_store_path, open_store
from tests.core.store.test_store import TASKS, add, key_of, next_event, plan_of, submit

PICTURE = Picture(name="picture-1", digest="ab" * 32, media_type="image/png")
BYTES = bytes(range(256))


def finished(store, run):
    plan = add(store, 2, run=run)
    first, second = (store.start_episode(plan, TASKS) for _ in range(2))
    store.append(first, next_event(first))
    submit(store, first)
    store.fail(second.id, "gave up")
    store.attach_report(first.id, AgentReport(output="hello"))
    store.keep_result(run, "s", "reference", "{}")
    store.keep_picture(run, PICTURE, BYTES)
    return first


def test_deleting_a_run_leaves_the_others_whole(store):
    finished(store, "a"), finished(store, "b")
    kept = list(store.episodes("b"))
    store.delete_runs(["a"])
    assert [run.name for run in store.runs()] == ["b"]
    assert list(store.episodes("b")) == kept
    assert store.picture(PICTURE.digest) == ("image/png", BYTES)


def test_a_picture_goes_with_the_last_run_that_has_it(store):
    finished(store, "a")
    store.delete_runs(["a"])
    assert store.picture(PICTURE.digest) is None


def test_nothing_is_deleted_if_one_run_is_unknown(store):
    finished(store, "a")
    with pytest.raises(NotFoundError, match="no run 'z'"):
        store.delete_runs(["a", "z"])
    assert len(list(store.episodes("a"))) == 2


@pytest.mark.parametrize("owner", [None, "runner"])
def test_a_run_that_is_going_on_is_not_deleted(store, owner):
    store.heartbeat("runner")
    store.start_episode(add(store), TASKS, owner=owner)
    with pytest.raises(SopError, match="is going on"):
        store.delete_runs(["r"])


def test_a_late_call_of_a_deleted_episode_lands_in_no_other(store):
    old = finished(store, "a")
    store.delete_runs(["a"])
    new = finished(store, "b")
    assert not store.append(old, next_event(old))
    assert len(store.episode(new.id).calls) == 1


def test_renaming_keeps_everything(store):
    finished(store, "a")
    (plan,), episodes, key = store.plans("a"), list(store.episodes("a")), store.answer_key("a", "s")
    store.rename_run("a", "b")
    assert store.plans("b") == [plan.model_copy(update={"run": "b"})]
    assert list(store.episodes("b")) == [one.model_copy(update={"run": "b"}) for one in episodes]
    assert (store.answer_key("b", "s"), store.kept_result("b", "s", "reference")) == (key, "{}")
    assert store.find_plans("a") == []


def test_renaming_refuses_a_name_in_use(store):
    finished(store, "a"), finished(store, "b")
    with pytest.raises(SopError, match="already"):
        store.rename_run("a", "b")


def test_an_attempt_lost_for_good_can_be_offered_again(store):
    plan = add(store, 1)
    while episode := store.start_episode(plan, TASKS):
        store.lose(episode.id, "outage")
    assert [store.offer_lost_again("r") for _ in range(2)] == [1, 0]
    submit(store, store.start_episode(plan, TASKS))
    assert (store.offer_lost_again("r"), store.remaining("r", "s")) == (0, 0)


def test_who_declared_a_loss_survives_an_import(store):
    plan = add(store, 1)
    for by_agent in (True, False):
        store.lose(store.start_episode(plan, TASKS).id, "outage", by_agent=by_agent)
    with open_store(":memory:") as other:
        other.import_episodes([(plan, None)], store.episodes("r"))
        assert [one.lost_by_agent for one in other.episodes("r", status=Status.LOST)] == [True, False]


def test_an_episode_refers_to_the_pictures_of_its_input(store):
    episode = store.start_episode(add(store, 1), {"0": Task("0", {}, {}, "hash0", (PICTURE,))})
    assert store.episode(episode.id).pictures == (PICTURE,)


def test_changed_files_conflict_only_with_a_plan_that_noted_its_files(store):
    for run, noted in (("old", None), ("new", "first")):
        store.add_plan(plan_of(run=run).model_copy(update={"files_hash": noted}), None)
    store.add_plan(plan_of(run="old").model_copy(update={"files_hash": "second"}), None)
    with pytest.raises(PlanConflictError, match="data file or module has changed"):
        store.add_plan(plan_of(run="new").model_copy(update={"files_hash": "second"}), None)


def test_a_store_in_memory_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_store(":memory:") as one, open_store(":memory:") as other:
        finished(one, "a")
        assert other.runs() == []
    assert not list(tmp_path.iterdir())
    assert not Path(one.location).exists()


def test_the_check_of_a_store_really_writes(db):
    with open_store(db) as opened:
        log = Path(f"{db}-wal")
        before = log.stat().st_size
        opened.start_episode(add(opened), TASKS)
        start = log.stat().st_size
        opened.check_writable()
        assert log.stat().st_size > start > before


@pytest.mark.parametrize("junk", ["{", "[]", "7", b"\xff"])
@pytest.mark.parametrize(
    "place",
    [
        "plan_bodies.body",
        "answer_keys.body",
        "events.body",
        "agent_reports.body",
        "episodes.ending",
        "episodes.input",
        "episodes.status",
    ],
)
def test_a_damaged_row_is_reported_as_such(db, place, junk):
    with open_store(db) as opened:
        finished(opened, "r")
        with closing(sqlite3.connect(db)) as raw, raw:
            raw.execute("UPDATE {} SET {} = ?".format(*place.split(".")), [junk])
        with pytest.raises(StoreError, match="The store is damaged"):
            opened.plans("r"), opened.answer_key("r", "s"), list(opened.episodes("r"))


def test_a_postgresql_database_in_sql_ascii_works(postgres):
    url = postgres.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0 LOCALE 'C'")
    with open_store(url) as opened:
        finished(opened, "é")
    with open_store(url) as opened:
        assert opened.answer_key("é", "s") == key_of(plan_of(2))


@pytest.mark.parametrize("exists", [True, False])
def test_on_windows_only_a_new_default_store_avoids_appdata(tmp_path, monkeypatch, exists):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr("sys.platform", "win32")
    if exists:
        (tmp_path / "store.db").touch()
    assert default_store_path().parent == (tmp_path if exists else Path.home() / ".sop-mcp")
