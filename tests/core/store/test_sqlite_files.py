"""A SQLite store's files: who can read them, and what happens when they are taken away or overwritten."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from sop_mcp.errors import StoreError
from sop_mcp.store import open_store, sqlite
from tests.core.store.test_runs import finished
from tests.core.store.test_store import TASKS, add, submit
from tests.support import ROOT, cli


def overwrite(db, content):
    time.sleep(0.02)  # files' times move in ticks
    db.write_bytes(content)


def in_another_process(db, code):
    opening = "import os, sys; from sop_mcp.store import open_store; store = open_store(sys.argv[1])"
    subprocess.run([sys.executable, "-c", f"{opening}; {code}", db], check=True, cwd=ROOT)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_store_that_has_lost_its_file_acknowledges_nothing(db, tmp_path, fate):
    with open_store(db) as opened:
        episode = opened.start_episode(add(opened), TASKS)
        db.unlink() if fate == "deleted" else Path(shutil.copy(db, tmp_path / "copy")).replace(db)
        for write in (lambda: submit(opened, episode), opened.without_waiting().check_writable):
            with pytest.raises(StoreError, match=f"was {fate}"):
                write()
    assert db.exists() == (fate == "replaced")


def test_a_start_that_is_refused_for_a_moved_store_uses_no_attempt(db):
    with open_store(db) as opened:
        plan, away = add(opened, 2), db.rename(db.with_name("away.db"))
        with pytest.raises(StoreError, match="moved"):
            opened.start_episode(plan, TASKS)
        away.rename(db)
        assert opened.remaining("r", "s") == 2


def test_a_store_that_is_moved_over_an_open_one_stays_whole_and_so_does_that_one(db, tmp_path):
    with open_store(tmp_path / "other.db") as other:
        finished(other, "other")
    with open_store(db) as opened:
        finished(opened, "first")
        db.rename(tmp_path / "first.db")
        (tmp_path / "other.db").rename(db)
    for path, run in ((db, "other"), (tmp_path / "first.db", "first")):
        with open_store(path) as store:
            assert ([one.name for one in store.runs()], len(list(store.episodes(run)))) == ([run], 2)


def test_a_store_whose_log_is_deleted_keeps_what_it_had_and_acknowledges_no_more(db):
    with open_store(db) as opened:
        finished(opened, "r")
        Path(f"{db}-wal").unlink()
        with pytest.raises(StoreError, match=r"The log of the store .* was deleted"):
            opened.check_writable()
    with open_store(db) as store:
        assert len(list(store.episodes("r"))) == 2


@pytest.mark.parametrize("extra_pages", [-5, 0, 5])
def test_a_store_that_is_overwritten_acknowledges_nothing(db, extra_pages):
    with open_store(db) as opened:
        finished(opened, "r")
    backup = db.read_bytes()
    with open_store(db) as opened:
        finished(opened, "between")
    backup = backup.ljust(db.stat().st_size, b"\0")
    with open_store(db) as opened:
        finished(opened, "later")
        overwrite(db, backup.ljust(10**6, b"\0")[: len(backup) + 4096 * extra_pages])
        for write in (opened.check_writable, opened.without_waiting().check_writable):
            with pytest.raises(StoreError, match="was overwritten"):
                write()


def test_a_process_that_was_idle_while_another_moved_the_log_on_notices_an_overwrite(db):
    with open_store(db) as idle, open_store(db) as busy, closing(sqlite3.connect(db)) as raw:
        finished(busy, "r")
        raw.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        busy.check_writable()
        overwrite(db, b"\0" * db.stat().st_size)
        with pytest.raises(StoreError, match="was overwritten"):
            idle.check_writable()


def test_an_overwrite_that_keeps_an_old_date_is_noticed_just_after_the_log_began_again(db):
    with open_store(db) as opened, closing(sqlite3.connect(db)) as raw:
        raw.execute("PRAGMA wal_checkpoint(PASSIVE)")
        opened.without_waiting().check_writable()
        overwrite(db, b"\0" * db.stat().st_size)
        os.utime(db, (1e9, 1e9))
        with pytest.raises(StoreError, match="was overwritten"):
            opened.without_waiting().check_writable()


def test_a_store_that_a_killed_process_left_notices_an_overwrite(db):
    in_another_process(db, "store.check_writable(); os._exit(0)")
    backup = db.read_bytes()
    with open_store(db) as opened:
        overwrite(db, backup)
        with pytest.raises(StoreError, match="was overwritten"):
            opened.check_writable()


@pytest.mark.parametrize("mode", ["PASSIVE", "FULL", "RESTART", "TRUNCATE"])
def test_another_programs_checkpoint_is_no_overwrite(db, mode):
    with open_store(db) as opened, closing(sqlite3.connect(db)) as raw:
        for run in "abc":
            finished(opened, run)
            raw.execute(f"PRAGMA wal_checkpoint({mode})")
        assert len(opened.runs()) == 3


@pytest.mark.parametrize(
    "command", ["touch", "touch -d 2001-01-01", "chmod 700", "tar cf - --atime-preserve"]
)
def test_a_program_that_leaves_the_content_alone_is_no_overwrite(db, command):
    open_store(db).close()
    with open_store(db) as opened:
        finished(opened, "r")
        time.sleep(0.02)
        subprocess.run([*command.split(), db], check=True, capture_output=True)
        in_another_process(db, "assert store.runs(); store.close()")
        finished(opened, "later")
        in_another_process(db, "assert len(store.runs()) == 2")


def test_a_touch_after_another_process_moved_the_log_on_is_no_overwrite(db):
    with open_store(db) as idle, open_store(db) as busy, closing(sqlite3.connect(db)) as raw:
        finished(busy, "r")
        raw.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        busy.check_writable()
        time.sleep(0.02)
        db.touch()
        assert len(idle.runs()) == 1


def test_a_store_from_a_machine_whose_clock_is_ahead_is_no_overwrite(db):
    open_store(db).close()
    os.utime(db, (4e9, 4e9))
    with open_store(db) as first:
        finished(first, "r")
        with open_store(db) as second:
            assert len(second.runs()) == 1


def test_closing_one_store_keeps_the_locks_of_another_on_the_same_file(db):
    with open_store(db) as kept:
        open_store(db).close()
        in_another_process(db, "store.close()")
        finished(kept, "r")
        in_another_process(db, "assert store.runs()")


def test_the_log_is_copied_only_while_no_writer_can_begin_it_again(db, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOG_BYTES", 200_000)
    connect, writable = sqlite3.connect, []

    def try_to_write(statement):
        if "wal_checkpoint(" in statement:
            with closing(connect(db, timeout=0)) as other:
                writable.append(False)
                other.execute("BEGIN IMMEDIATE")
                writable[-1] = True

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with open_store(db) as opened:
        for _ in range(40):
            opened.check_writable()
        assert Path(f"{db}-wal").stat().st_size < 400_000
    assert len(writable) > 3
    assert not any(writable)


@pytest.mark.slow
def test_after_a_kill_listing_the_runs_makes_the_file_whole_for_copying(db, tmp_path):
    planning = "from tests.core.store.test_store import add; add(store); os._exit(0)"
    in_another_process(db, planning)
    cli("runs", "--db", db)
    with open_store(shutil.copy(db, tmp_path / "copy.db")) as copy:
        assert [run.name for run in copy.runs()] == ["r"]


def modes(db):
    return [path.stat().st_mode & 0o777 for path in sorted(db.parent.glob(f"{db.name}*"))]


def test_a_new_store_and_its_folder_are_for_their_owner_alone(tmp_path):
    db, usual = tmp_path / "new" / "store.db", os.umask(0)
    try:
        with open_store(db):
            assert (db.parent.stat().st_mode & 0o777, modes(db)) == (0o700, [0o600] * 3)
    finally:
        os.umask(usual)


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o600), (0o664, 0o660)])
def test_an_older_store_is_closed_to_others_but_not_to_a_group_that_writes_it(db, before, after):
    with open_store(db):
        for path in db.parent.glob(f"{db.name}*"):
            path.chmod(before)
        with open_store(db, create=False):
            assert modes(db) == [after] * 3


def test_a_store_outlasts_a_vacuum_and_its_own_closing(db):
    with open_store(db) as opened:
        finished(opened, "r")
        opened.keep_result("r", "s", "large", "x" * 10**6)
    with open_store(db) as opened:
        size = db.stat().st_size
        with closing(sqlite3.connect(db)) as raw:
            raw.executescript("DELETE FROM plan_results; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        assert db.stat().st_size < size
        opened.check_writable()
    with closing(opened):
        assert len(list(opened.episodes("r"))) == 2
