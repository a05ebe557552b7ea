"""The example's labels follow from what an agent is sent, and each of its parts is needed."""

import datetime
import io
import math
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.effects.compare import compare_changes
from sop_mcp.errors import BundleError
from tests.support import ROOT


@pytest.fixture(scope="module")
def bundle():
    return load_bundle(ROOT / "examples" / "hire_returns")


def fuel(photo):
    """The share of the dial at which the red needle stands."""
    image = Image.open(io.BytesIO(photo)).convert("RGB")

    def redness(share):
        angle = math.pi * share
        red, green, _ = image.getpixel((200 - 90 * math.cos(angle), 200 - 90 * math.sin(angle)))
        return red - green

    return max((n / 100 for n in range(101)), key=redness)


def solver(sop, without=None):
    rates = {name: int(rate) for name, rate in re.findall(r"\| (\w+) \| (?:~~.*~~ )?\$(\d+) \|", sop)}

    def solve(task, call):
        hire = call("get_hire", hire_id=task["hire_id"])
        customer = call("get_customer", customer_id=hire["customer_id"])
        due, back = (datetime.date.fromisoformat(day) for day in (hire["due_on"], task["returned_on"]))
        if back > due and without != "yard":
            until = re.search(r"until (\d+ \w+)", call("ask_yard", topic="extension")["reply"])
            due = datetime.datetime.strptime(f"{until[1]} {due.year}", "%d %B %Y").date() if until else due
        trade = customer["trade_account"] and without != "second SOP"
        level = 1 if without == "photo" else fuel(call.picture(task["photo"]))
        charges = max((back - due).days - trade, 0) * rates[hire["machine_class"]]
        charges += 70 if level < 0.25 else 35 if level < 0.75 else 0
        if amount := charges if trade else max(hire["deposit"] - charges, 0):
            call("raise_invoice" if trade else "refund_deposit", hire_id=task["hire_id"], amount=amount)
        call("close_hire", hire_id=task["hire_id"])
        to = customer["billing_email" if trade else "contact_email"]
        call("send_email", to=to, body=f"Hire {task['hire_id']} is closed. The amount is ${amount:.2f}.")
        return {"charges": charges}

    return solve


def wrong_tasks(bundle, without=None):
    wrong = []
    for task in bundle.tasks:
        key, done = bundle.key(task), run_reference(bundle, task, solver(bundle.procedure.text, without))
        assert done.error is None
        if done.decision != key.labels or not compare_changes(bundle.tables, key.changes, done.events).ok:
            wrong.append(task.id)
    return wrong


def test_a_program_that_follows_the_documents_gets_every_task(bundle):
    assert (len(bundle.tasks), wrong_tasks(bundle), bundle.warnings) == (12, [], ())


@pytest.mark.parametrize("part", ["photo", "yard", "second SOP"])
def test_a_program_that_skips_a_part_fails_some_tasks(bundle, part):
    assert len(wrong_tasks(bundle, without=part)) >= 3


def typed_copy(folder, charges):
    """The example, with its answers typed as a second opinion."""
    shutil.copytree(ROOT / "examples" / "hire_returns", folder)
    shutil.copy(Path(__file__).with_name("hire_returns_actions.csv"), folder / "expected_actions.csv")
    book = openpyxl.load_workbook(folder / "returns.xlsx")
    for row, cell in enumerate(["charges", *charges], 1):
        book["Cases"].cell(row, 8, cell)
    book.save(folder / "returns.xlsx")
    return folder


CHARGES = [0, 185, 130, 35, 0, 150, 0, 125, 35, 70, 20, 185]


def test_the_rules_give_the_typed_answers(tmp_path):
    typed = load_bundle(typed_copy(tmp_path / "typed", CHARGES))
    assert [typed.key(task).labels["charges"] for task in typed.tasks] == CHARGES
    assert sum(len(typed.key(task).changes) for task in typed.tasks) == 34


def test_a_rule_that_departs_from_the_typed_actions_is_refused(tmp_path):
    rules = typed_copy(tmp_path / "typed", CHARGES) / "rules.csv"
    rules.write_text(rules.read_text("utf-8").replace("billing_email", "contact_email"), "utf-8")
    with pytest.raises(BundleError, match="differ from the rules'"):
        load_bundle(rules.parent)


def test_the_rules_of_the_other_example_give_its_typed_labels():
    orders = load_bundle(ROOT / "examples" / "irrigation_orders")
    orders.close()
    assert len(orders.tasks) == 48
    for task in orders.tasks:
        assert orders.key.answers.rules(task).decision == {
            one: task.row[one] for one in ("decision", "volume_m3")
        }
