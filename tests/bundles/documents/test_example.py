"""The example's labels follow from what an agent is sent, and each of its parts is needed."""

import datetime
import io
import math
import re

import pytest
from PIL import Image

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.effects.compare import compare_changes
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
