"""Each shift has the size, the variety and the stability that the manual promises."""

import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

from sop_bundles.catalog import resolve
from tests.bundles.shifts.suite import NAMES, default_hash, load

ROUTINE = {"posted", "received", "approved"}


def documents(name, seed):
    return import_module(f"sop_bundles.shifts.{name}.cases").make_documents(seed)


def statuses(task):
    return [action["status"] for action in task.row["expected_actions"] if "status" in action]


def test_the_shifts_are_no_part_of_all():
    assert NAMES == ["leave_desk_shift", "payables_shift", "receiving_shift"]
    assert not {source.name for source in resolve(["all"])}.intersection(NAMES)


def test_the_handbook_has_eight_thousand_words_in_five_documents_with_a_figure(name):
    files = documents(name, 0)
    texts = [content for content in files.values() if isinstance(content, str)]
    (figure,) = (file for file in files if file.endswith(".png"))
    assert len(texts) == 5
    assert len(re.findall(r"[A-Za-z][A-Za-z'-]*", " ".join(texts))) >= 8000
    assert any(f"]({figure})" in text for text in texts)
    assert "Model-written" in files["sop.md"]


def test_every_notice_is_issued_before_every_shift(name):
    for seed in range(5):
        text = " ".join(content for content in documents(name, seed).values() if isinstance(content, str))
        latest = max(re.findall(r"Notice of (\S+)\.", text))
        assert all(latest < task.input["date"] for task in load(name, seed, 1).tasks)


def test_the_input_is_a_short_request_that_names_no_item(name):
    for task in load(name).tasks:
        assert len(task.input) == 3
        assert len(task.input["request"]) < 100
        assert not re.search(r"\d", task.input["request"])


@pytest.mark.parametrize("size", [1, 12, 37])
def test_a_task_has_as_many_items_as_its_size(name, size):
    assert {len(statuses(task)) for task in load(name, 0, size, 4).tasks} == {size}


def test_most_items_are_routine_and_every_other_outcome_occurs(name):
    bundle = load(name)
    counts = Counter(status for task in bundle.tasks for status in statuses(task))
    (choices,) = (one.labels for table in bundle.tables for one in table.columns if one.name == "status")
    assert set(counts) == set(choices) - {"open"}
    assert sum(counts[status] for status in ROUTINE) > counts.total() / 2


def test_the_handbook_names_every_status(name):
    text = " ".join(content for content in documents(name, 0).values() if isinstance(content, str))
    (choices,) = (one.labels for table in load(name).tables for one in table.columns if one.name == "status")
    assert [choice for choice in choices if f"`{choice}`" not in text] == []


def test_the_default_tasks_and_handbook_have_not_changed(name):
    pinned = Path(__file__).with_name("hashes") / f"{name}.txt"
    assert pinned.read_text(encoding="utf-8").strip() == default_hash(name)
