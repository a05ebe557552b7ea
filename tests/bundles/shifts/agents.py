"""Agents that take a short cut, and so should fail."""

from importlib import import_module
from unittest import mock

from sop_bundles.key.reference import run_reference


def idle(task_input, call):
    return {}


def _post(desk, invoice):
    order, vendor = desk.orders.get(invoice["order_id"]), desk.vendors[invoice["vendor_id"]]
    if order:
        amount = round(invoice["quantity"] * invoice["unit_price"] + invoice["carriage"], 2)
        entry = {
            "cost_centre": order["cost_centre"],
            "amount": amount,
            "pay_on": desk.pay_on(invoice, vendor),
        }
        desk.client.write("post_entries", invoice_id=invoice["invoice_id"], **entry)
    return "posted"


def _receive(desk, delivery):
    order = desk.orders.get(delivery["order_id"])
    return desk.put_away(desk.load(delivery), order) if order else "received"


def _approve(desk, request):
    return desk.approve(request, desk.leave_days(request))


def all_routine(name):
    """Does the ordinary thing to every item, and does it well, but checks nothing first."""
    module = import_module(f"sop_bundles.shifts.{name}.reference")
    work = {"payables_shift": _post, "receiving_shift": _receive, "leave_desk_shift": _approve}[name]

    def solve(task_input, call):
        with mock.patch.object(module.Desk, "work", work):
            return module.solve(task_input, call)

    return solve


class _OtherDocuments:
    def __init__(self, call, other):
        self._call, self._other = call, other

    def __call__(self, tool, /, **arguments):
        return (self._other if tool == "read_document" else self._call)(tool, **arguments)

    def picture(self, name):
        return (self._other if name == self._other.figure else self._call).picture(name)


def following(other):
    """The reference program, with the documents of another bundle in place of its own."""
    pages, pictures = {}, {}

    def read(tool, /, **arguments):
        return pages[repr(arguments)]

    for event in run_reference(other, other.tasks[0]).events:
        if event.tool == "read_document":
            pages[repr(dict(event.arguments))] = event.result
            pictures |= {picture.name: other.read_picture(picture) for picture in event.pictures}
    (read.figure,), read.picture = pictures, pictures.get
    return lambda task_input, call: other.key.reference(task_input, _OtherDocuments(call, read))
