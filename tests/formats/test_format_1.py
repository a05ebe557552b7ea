"""What users stored in format 1 still opens whole. The files in `1/` never change."""

import json
import shutil
from pathlib import Path

import pytest

from sop_grader.grading import grade_run, grade_traces
from sop_mcp.store import open_store
from tests.servers.support import hosted, raw_call
from tests.support import cli

FILES = Path(__file__).parent / "1"
COUNTS = {"planned": 6, "attempted": 5, "completed": 3, "correct": 2, "open": 1, "lost": 1, "tsr": 0.4}


@pytest.fixture
def store(db):
    shutil.copy(FILES / "store.db", db)
    with open_store(db) as opened:
        yield opened


def counts(grade):
    return grade.sops["refunds"].model_dump(include=set(COUNTS))


def holds(new, old):
    """Whether all of `old` is in `new`, which may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def exported_now(db):
    return [json.loads(line) for line in cli("export", "kept", "--with-key", "--db", db).stdout.splitlines()]


def exported_then():
    return [json.loads(line) for line in (FILES / "export.jsonl").read_text(encoding="utf-8").splitlines()]


def test_the_store_keeps_every_record_and_its_grade(store, db):
    grade = grade_run(store, "kept")
    assert (counts(grade), grade.sops["refunds"].compliant_tsr) == (COUNTS, 0.2)
    assert holds(exported_now(db), exported_then())


@pytest.mark.parametrize("name", ["export.jsonl", "scores.jsonl"])
def test_the_exports_keep_their_grade(name):
    assert counts(grade_traces(FILES / name)) == COUNTS


def test_the_export_is_imported_whole(any_db):
    cli("import", FILES / "export.jsonl", "--db", any_db)
    assert holds(exported_now(any_db), exported_then())


def test_the_bundle_still_has_the_runs_content_so_that_the_run_goes_on(store):
    with hosted(store, FILES / "refunds", run="kept", max_tasks=6, seed=3) as server:
        task = raw_call(server.sop_url("refunds"), "start_task", resume=True)
        first = task["calls"][0]
        again = raw_call(
            server.sop_url("refunds"), first["tool"], sop_episode=task["sop_episode"], **first["arguments"]
        )
        assert again == first["result"]
        assert raw_call(server.sop_url("refunds"), "start_task")["remaining"] == 0
