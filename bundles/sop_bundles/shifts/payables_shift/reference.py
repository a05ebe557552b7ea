"""Follows the payables handbook with only what an agent has: the request and the tools."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from sop_bundles import CallTool
from sop_bundles.shifts.common.client import Client, Row, grouped

DOCUMENTS = (
    "sop",
    "invoice-processing",
    "authority-and-budgets",
    "payments-and-suppliers",
    "expenses-and-close",
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
AGREED = r"(?:agreed|work to|settled on|accepted|should read) £(\d+\.\d\d)"
Hold = tuple[str, str] | None
"""Whom to tell and what, if a check fails."""


def solve(task_input: Mapping[str, Any], call: CallTool) -> dict[str, Any]:
    desk = Desk(call, task_input["date"])
    queue = [one for one in desk.invoices if one["desk"] == task_input["desk"] and one["status"] == "open"]
    if desk.client.term("order of work") == "by invoice date":
        queue.sort(key=lambda invoice: invoice["invoice_date"])
    for invoice in queue:
        desk.client.write("set_invoice_statuses", invoice_id=invoice["invoice_id"], status=desk.work(invoice))
    return desk.client.finish()


def money(value: float) -> Decimal:
    return Decimal(str(value))


def identity(invoice: Row) -> tuple[str, str]:
    return invoice["vendor_id"], re.sub(r"[\W_]", "", invoice["vendor_ref"]).upper()


class Desk:
    def __init__(self, call: CallTool, today: str) -> None:
        self.call, self.today = call, date.fromisoformat(today)
        self.client = client = Client(call, today, DOCUMENTS)
        self.limits = client.figure()
        self.invoices = sorted(client.rows("list_invoices"), key=lambda invoice: invoice["received_at"])
        self.first = {identity(invoice): invoice for invoice in reversed(self.invoices)}
        self.vendors = client.by_key("list_vendors", "vendor_id")
        self.orders = client.by_key("list_orders", "order_id")
        self.budgets = client.by_key("list_budgets", "cost_centre")
        self.receipts = grouped(client.rows("list_receipts"), "order_id")
        self.entries = client.by_key("list_ledger", "invoice_id")
        self.billed: defaultdict[str, int] = defaultdict(int)
        self.spent: defaultdict[str, Decimal] = defaultdict(Decimal)
        for invoice in self.invoices:
            if entry := self.entries.get(invoice["invoice_id"]):
                self.count(invoice, entry)

    def count(self, invoice: Row, entry: Row) -> None:
        self.billed[invoice["order_id"]] += invoice["quantity"]
        self.spent[entry["cost_centre"]] += money(entry["amount"])

    def work(self, invoice: Row) -> str:
        """Deal with an invoice, and return its new status."""
        client, number, vendor = self.client, invoice["invoice_id"], self.vendors[invoice["vendor_id"]]
        if number in self.entries:
            return "posted"
        if (first := self.first[identity(invoice)]) is not invoice:
            client.send(vendor["email"], number, f"We already have this invoice, as {first['invoice_id']}.")
            return "duplicate"
        order = self.orders.get(invoice["order_id"])
        if (
            order is None
            or order["vendor_id"] != invoice["vendor_id"]
            or order["currency"] != invoice["currency"]
            or money(invoice["quantity"]).is_signed()
        ):
            client.send(
                client.holder("referee"), number, f"Please advise on this, from {invoice['vendor_id']}."
            )
            return "referred"
        carriage, allowance = money(invoice["carriage"]), client.number("carriage allowance")
        amount = invoice["quantity"] * money(invoice["unit_price"]) + min(carriage, allowance)
        for check in client.term("order of checks").split(", then "):
            if hold := getattr(self, f"check_{check}")(invoice, order, amount):
                to, text = hold
                client.send(to, number, text)
                return f"held_{check}"
        entry = {"cost_centre": order["cost_centre"], "amount": float(amount)}
        client.write("post_entries", invoice_id=number, pay_on=self.pay_on(invoice, vendor), **entry)
        self.count(invoice, entry)
        if carriage > allowance:
            client.send(vendor["email"], number, f"Carriage is above our allowance. We posted £{amount:.2f}.")
        return "posted"

    def check_price(self, invoice: Row, order: Row, amount: Decimal) -> Hold:
        agreed = money(
            self.client.last_said(order["order_id"], order["buyer"], AGREED) or order["unit_price"]
        )
        if money(invoice["unit_price"]) > agreed + agreed * self.client.number("price tolerance").scaleb(-2):
            return order["buyer"], f"Held on price. The agreed price is £{agreed:.2f}."
        return None

    def check_quantity(self, invoice: Row, order: Row, amount: Decimal) -> Hold:
        number = order["order_id"]
        unbilled = -self.billed[number]
        for count in (self.booked, self.unbooked):
            unbilled += count(number)
            if invoice["quantity"] <= unbilled:
                return None
        short = invoice["quantity"] - unbilled
        return self.client.holder("receipts contact"), f"Held on quantity. We are {short} short."

    def booked(self, order_id: str) -> int:
        return sum(receipt["quantity"] for receipt in self.receipts[order_id])

    def unbooked(self, order_id: str) -> int:
        reply = self.call("ask_stores", topic="unbooked", item=order_id)["reply"]
        return sum(map(int, re.findall(r"(\d+) more", reply)))

    def check_approval(self, invoice: Row, order: Row, amount: Decimal) -> Hold:
        approver = self.client.holder("approver")
        if amount > self.limits[order["spend_class"]] and not self.client.consents(
            invoice["invoice_id"], approver
        ):
            return approver, f"Held for your approval. The amount is £{amount:.2f}."
        return None

    def check_budget(self, invoice: Row, order: Row, amount: Decimal) -> Hold:
        budget = self.budgets[order["cost_centre"]]
        shortfall = amount - (money(budget["budget"]) - self.spent[order["cost_centre"]])
        if shortfall > self.client.number("overrun allowance"):
            return budget["holder"], f"Held on budget. The shortfall is £{shortfall:.2f}."
        return None

    def pay_on(self, invoice: Row, vendor: Row) -> str:
        weekday = WEEKDAYS.index(self.client.term("payment day"))

        def run_from(day: date) -> date:
            return day + timedelta((weekday - day.weekday()) % 7)

        due = date.fromisoformat(invoice["invoice_date"]) + timedelta(vendor["terms_days"])
        run = run_from(due - timedelta(6) if self.client.term("run rule") == "pay early" else due)
        return str(max(run, run_from(self.today + timedelta(1))))
