"""The store's behaviour, on SQLite and on PostgreSQL."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from sop_mcp.decision import DecisionField
from sop_mcp.errors import NotFoundError, PlanConflictError, SopError, StoreError
from sop_mcp.records import (
    AgentReport,
    AnswerKey,
    Event,
    Plan,
    PlanOptions,
    Procedure,
    ProcessRules,
    Task,
    TaskKey,
)
from sop_mcp.store import open_store, schema
from tests.postgres import PASSWORD, free_port

AWKWARD = "Robert'); DROP TABLE plans; -- %s ? \x00 é 🙂"
TASKS = {str(n): Task(str(n), {"n": n, "note": AWKWARD}, {}, f"hash{n}") for n in range(40)}
YES = {"ok": True}


def plan_of(count=3, run="r", sop="s", label="", version="1", procedure_hash="p", **options):
    fields = (DecisionField(name="ok", column="ok", kind="boolean"),)
    return Plan(
        run=run,
        sop=sop,
        label=label,
        version=version,
        created_at=1.0,
        options=PlanOptions(**options),
        origin="user",
        procedure=Procedure(name=sop, text=AWKWARD, tools=(), fields=fields),
        procedure_hash=procedure_hash,
        labels_hash="l",
        tasks={task.id: task.hash for task in list(TASKS.values())[:count]},
    )


def key_of(plan):
    return AnswerKey(tasks={task: TaskKey(labels=YES) for task in plan.tasks})


def add(store, *arguments, **options):
    plan = plan_of(*arguments, **options)
    store.add_plan(plan, key_of(plan))
    return plan


def next_event(episode, tool="look", **more):
    return Event(seq=len(episode.events), tool=tool, arguments={"q": AWKWARD}, outcome="ok", **more)


def submit(store, episode):
    return store.submit(episode, next_event(episode, "submit_decision", at=5.0), YES, AWKWARD)


def test_what_was_recorded_is_read_back_whole_after_reopening(store, any_db):
    plan = add(store, run="it's 100% ?")
    live = store.start_episode(plan, TASKS)
    call = next_event(live, result={"big": 10**30, "none": None, "text": AWKWARD})
    assert store.append(live, call)
    assert submit(store, live)
    store.attach_report(live.id, AgentReport(output="first"))
    store.attach_report(live.id, AgentReport(output=AWKWARD, input_tokens=3))
    with open_store(any_db) as again:
        assert again.plans(plan.run) == [plan]
        assert again.answer_key(plan.run, "s") == key_of(plan)
        (episode,) = again.episodes(plan.run)
        assert again.episode(live.id[:6]) == episode
    assert (episode.status, episode.decision, episode.rationale) == ("submitted", YES, AWKWARD)
    assert (episode.input, episode.calls, len(episode.submissions)) == (TASKS["0"].input, (call,), 1)
    assert episode.agent == AgentReport(output=AWKWARD, input_tokens=3)
    assert live.handle not in episode.model_dump_json() + repr(live)


def test_every_task_is_handed_out_before_any_second_trial(store):
    plan = add(store, 2, trials=2)
    taken = [store.start_episode(plan, TASKS) for _ in range(4)]
    assert [(e.task_id, e.trial, e.remaining) for e in taken] == [
        ("0", 0, 3),
        ("1", 0, 2),
        ("0", 1, 1),
        ("1", 1, 0),
    ]
    assert store.start_episode(plan, TASKS) is None


def test_racing_connections_open_one_store_and_never_share_an_attempt(any_db):
    def take_all(_):
        with open_store(any_db) as own:
            plan = add(own, 40, trials=3)
            return [(e.task_id, e.trial) for e in iter(lambda: own.start_episode(plan, TASKS), None)]

    with ThreadPoolExecutor(6) as pool:
        taken = [attempt for some in pool.map(take_all, range(6)) for attempt in some]
    assert sorted(taken) == sorted((task, trial) for task in TASKS for trial in range(3))


def test_a_store_works_behind_a_pooler_that_changes_sessions_between_transactions(postgres):
    with postgres.pooled(postgres.new_database()) as url, open_store(url) as store:
        plan = add(store, 40)
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda _: submit(store, store.start_episode(plan, TASKS)), range(40)))


def test_of_racing_planners_that_each_want_a_new_run_one_gets_it(store):
    def refuse(earlier):
        raise PlanConflictError

    def plan(sop):
        with suppress(PlanConflictError):
            store.add_plans([(plan_of(40, sop=sop, trials=20), None)], refuse)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(plan, "abcdef"))
    assert len(store.plans("r")) == 1


def test_a_run_refuses_another_bundle_of_the_name_that_differs_only_in_its_rules(store):
    plan = add(store)
    elsewhere, rules = plan.model_copy(update={"bundle_path": "/elsewhere"}), ProcessRules(writes=("pay",))
    store.add_plan(elsewhere, key_of(plan))
    with pytest.raises(PlanConflictError, match="another bundle named s"):
        store.add_plan(
            elsewhere, AnswerKey(tasks=dict.fromkeys(plan.tasks, TaskKey(labels=YES, rules=rules)))
        )


def test_a_writer_with_a_stale_view_writes_nothing(store):
    first = store.start_episode(add(store), TASKS)
    stale = store.live_episode(first.handle)
    assert store.append(first, next_event(first))
    assert not store.append(stale, next_event(stale))
    assert not submit(store, stale)
    assert store.fail(first.id, "gave up")
    assert not store.append(first, next_event(first))
    assert not submit(store, first)
    episode = store.episode(first.id)
    assert (episode.status, episode.reason, len(episode.calls), episode.submissions) == (
        "failed",
        "gave up",
        1,
        (),
    )


def test_of_racing_submissions_one_wins(store):
    handle = store.start_episode(add(store), TASKS).handle
    views = [store.live_episode(handle) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda view: submit(store, view), views)) == 1


def test_a_lost_attempt_is_offered_again_twice_and_a_failed_one_never(store):
    plan = add(store, 2)
    assert store.fail(store.start_episode(plan, TASKS).id, "crashed")
    for _ in range(3):
        episode = store.start_episode(plan, TASKS)
        assert (episode.task_id, episode.trial) == ("1", 0)
        assert store.lose(episode.id, "outage")
        assert not store.lose(episode.id, "again")
    assert (store.start_episode(plan, TASKS), store.remaining("r", "s")) == (None, 0)
    (summary,) = store.runs()
    assert (summary.planned, summary.failed, summary.lost, summary.open) == (2, 1, 3, 0)


def test_a_submitted_episode_can_be_neither_lost_nor_failed(store):
    episode = store.start_episode(add(store, 1), TASKS)
    submit(store, episode)
    assert not store.lose(episode.id, "late")
    assert not store.fail(episode.id, "late")
    assert store.remaining("r", "s") == 0


def test_a_run_gains_sops_and_outlives_a_new_version(store):
    first = add(store)
    store.start_episode(first, TASKS)
    add(store, version="2")
    second = add(store, sop="t", seed=4)
    assert store.plans("r") == [first, second]
    assert store.remaining("r", "s") == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "seed was 0, not 1"),
        ({"procedure_hash": "q"}, "text, tools or decision fields"),
        ({"count": 4}, "tasks or their labels"),
        ({"label": "other"}, "another agent"),
    ],
)
def test_a_run_refuses_its_sop_in_another_form_and_gains_nothing(store, change, reason):
    plan = add(store)
    with pytest.raises(PlanConflictError, match=reason):
        store.add_plans([(plan_of(sop="a"), None), (plan_of(**change), None)])
    assert store.plans("r") == [plan]


@pytest.mark.parametrize("sop", ["s", "another"])
def test_a_server_cannot_add_another_agents_episodes_to_a_runners_run(store, sop):
    store.add_plan(plan_of().model_copy(update={"agent": {"agent": "reference"}}), None)
    with pytest.raises(PlanConflictError, match="recorded by `sop-mcp run`"):
        add(store, sop=sop)
    with pytest.raises(PlanConflictError, match="recorded by `sop-mcp run`"):
        store.import_episodes([(plan_of(sop=sop), None)], [])


def test_an_export_that_holds_both_a_runners_and_a_servers_plan_imports_whole(store):
    plans = [plan_of(sop="a").model_copy(update={"agent": {"agent": "reference"}}), plan_of(sop="b")]
    for _ in range(2):
        store.import_episodes([(plan, None) for plan in plans], [])
        assert store.plans("r") == plans


def test_the_latest_run_is_the_one_last_active(store):
    with pytest.raises(NotFoundError, match="no runs yet"):
        store.latest_run()
    old, new = add(store, run="old"), add(store, run="new")
    episode = store.start_episode(old, TASKS)
    later = store.start_episode(new, TASKS)
    assert store.latest_run() == "new"
    store.append(episode, next_event(episode, at=store.episode(later.id).started_at + 1))
    assert store.latest_run() == "old"


def test_unknown_and_unusable_names_are_explained(store):
    add(store, run="nightly")
    with pytest.raises(NotFoundError, match="Did you mean 'nightly'"):
        store.plans("nightyl")
    with pytest.raises(NotFoundError, match="no episode"):
        store.episode("%\x00")
    with pytest.raises(SopError, match="name takes"):
        add(store, run="a\nb")
    assert store.live_episode("\x00") is None


def test_only_quiet_episodes_without_a_runner_go_idle(store):
    plan = add(store)
    quiet, busy = store.start_episode(plan, TASKS), store.start_episode(plan, TASKS)
    owned = store.start_episode(plan, TASKS, owner="runner")
    store.append(busy, next_event(busy, at=4e9))
    assert store.fail_idle("r", "s", 3600) == 0
    assert store.fail_idle("r", "s", 0) == 1
    assert [store.episode(e.id).status for e in (quiet, busy, owned)] == ["failed", "open", "open"]
    assert [one.handle for one in store.unfinished("r", "s")] == [busy.handle]
    store.heartbeat("runner")
    ((episode_id, owner, silent),) = store.owned_episodes("r")
    assert (episode_id, owner) == (owned.id, "runner")
    assert -1 < silent < 600


def test_importing_is_idempotent_and_follows_a_run_that_went_on(store, tmp_path):
    with open_store(tmp_path / "source.db") as source:
        plan = add(source)

        def load():
            return store.import_episodes([(plan, key_of(plan))], source.episodes("r"))

        source.lose(source.start_episode(plan, TASKS).id, "outage")
        submit(source, source.start_episode(plan, TASKS))
        running = source.start_episode(plan, TASKS)
        source.append(running, next_event(running))
        early = list(source.episodes("r"))
        assert (load(), load()) == (3, 0)
        submit(source, running)
        assert (load(), store.import_episodes([(plan, None)], early)) == (1, 0)
        assert list(store.episodes("r")) == list(source.episodes("r"))
    assert store.start_episode(plan, TASKS).task_id == "2"
    assert store.remaining("r", "s") == 0


def test_importing_another_record_of_the_same_attempt_changes_nothing(store, tmp_path):
    plan = add(store)
    store.start_episode(plan, TASKS, task_id="1")
    before = list(store.episodes("r"))
    with open_store(tmp_path / "source.db") as source:
        add(source)
        source.start_episode(plan, TASKS)
        source.start_episode(plan, TASKS)
        with pytest.raises(PlanConflictError, match="nothing was imported"):
            store.import_episodes([(plan, None)], source.episodes("r"))
    assert (list(store.episodes("r")), store.remaining("r", "s")) == (before, 2)


def test_reading_sees_one_moment_however_long_it_takes(store):
    plan = add(store, 40, trials=6)
    for _ in range(230):
        last = store.start_episode(plan, TASKS)
    reading = store.episodes("r")
    first = next(reading)
    store.lose(last.id, "outage")
    store.start_episode(plan, TASKS)
    assert [episode.status for episode in (first, *reading)] == ["open"] * 230


def test_an_older_store_is_migrated_whole_or_not_at_all_and_a_newer_one_is_refused(
    store, any_db, monkeypatch
):
    plan = add(store)
    released, step = schema.MIGRATIONS[:], "ALTER TABLE plans ADD COLUMN note TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, f"{step}; NOT SQL"])
    with pytest.raises(StoreError):
        open_store(any_db)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, step])
    with open_store(any_db) as migrated:
        assert migrated.plans("r") == [plan]
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    with pytest.raises(StoreError, match="newer sop-mcp"):
        open_store(any_db)


def test_a_file_that_is_not_a_store_is_left_alone(tmp_path):
    text, other = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("my notes\n" * 200, encoding="utf-8")
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE recipes (name)")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(StoreError, match="left as it is"):
            open_store(path)
        assert path.read_bytes() == before


def test_reading_makes_no_store(db):
    with pytest.raises(StoreError, match="There is no store at"):
        open_store(db, create=False)
    assert not db.exists()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://sop:{password}@127.0.0.1:{closed}/db",
        "postgresql://127.0.0.1:{closed}/db?password={password}",
        "postgresql://sop:{password}x@127.0.0.1:{port}/postgres",
        "postgresql://sop:a@{password}@127.0.0.1:{closed}/db",
        "postgresql://sop:{password}/b@127.0.0.1:{closed}/db",
        "postgresql://sop:%zz{password}@127.0.0.1:{closed}/db",
        "mysql://sop:{password}@127.0.0.1:{closed}/db",
    ],
)
def test_a_database_that_cannot_be_opened_is_reported_without_its_password(postgres, url):
    with pytest.raises(StoreError, match="URL") as caught:
        open_store(url.format(password=PASSWORD, closed=free_port(), port=postgres.port))
    assert PASSWORD not in str(caught.value)
