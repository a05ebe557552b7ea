"""A second solver for payables_shift, model-written from the served handbook and tools alone."""

import re
from datetime import date, timedelta
from decimal import Decimal

from tests.bundles.shifts.second_solvers.common import Desk, keyed, rows

DOCUMENTS = [
    "sop",
    "invoice-processing",
    "authority-and-budgets",
    "payments-and-suppliers",
    "expenses-and-close",
]
WEEK = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
PRICE = r"(?:I accepted|[Pp]lease work to|I have agreed|It should read|settled on) £([\d,]+\.\d\d)"
UNBOOKED = r"(\d+) more (?:came with|here than|on the bay)"


def money(value):
    return Decimal(str(value))


def reference(invoice):
    return invoice["vendor_id"], re.sub(r"[^a-z0-9]", "", invoice["vendor_ref"].lower())


class Payables(Desk):
    def __init__(self, task_input, call):
        super().__init__(task_input, call, DOCUMENTS)
        self.invoices = keyed(call, "list_invoices", "invoice_id")
        self.orders = keyed(call, "list_orders", "order_id")
        self.vendors = keyed(call, "list_vendors", "vendor_id")
        self.budgets = keyed(call, "list_budgets", "cost_centre")
        self.receipts = rows(call, "list_receipts")
        self.ledger = rows(call, "list_ledger")
        self.limits = self.figure()
        self.entries = []

    def amount(self, invoice):
        carriage = min(money(invoice["carriage"]), self.number("carriage allowance"))
        return invoice["quantity"] * money(invoice["unit_price"]) + carriage

    def check_price(self, invoice, order):
        price = money(order["unit_price"])
        for body in self.mail(order["order_id"], order["buyer"]):
            if said := re.search(PRICE, body):
                price = Decimal(said[1].replace(",", ""))
        if money(invoice["unit_price"]) * 100 > price * (100 + self.number("price tolerance")):
            return order["buyer"], f"Held, as it is above the agreed price of £{price:.2f}."
        return None

    def check_quantity(self, invoice, order):
        number = order["order_id"]
        received = sum(r["quantity"] for r in self.receipts if r["order_id"] == number)
        posted = {entry["invoice_id"] for entry in self.ledger + self.entries}
        billed = sum(
            i["quantity"]
            for i in self.invoices.values()
            if i["order_id"] == number and i["invoice_id"] in posted
        )
        short = invoice["quantity"] - (received - billed)
        if short > 0:
            said = re.search(UNBOOKED, self.call("ask_stores", topic="unbooked", item=number)["reply"])
            short -= int(said[1]) if said else 0
        if short > 0:
            return self.holder("receipts contact"), f"Held, as it bills {short} more than we have received."
        return None

    def check_approval(self, invoice, order):
        amount = self.amount(invoice)
        if amount > self.limits[order["spend_class"]] and not self.agreed(invoice["invoice_id"], "approver"):
            return self.holder("approver"), f"Held, as £{amount:.2f} needs your approval."
        return None

    def check_budget(self, invoice, order):
        centre = order["cost_centre"]
        spent = sum(money(e["amount"]) for e in self.ledger + self.entries if e["cost_centre"] == centre)
        short = self.amount(invoice) - (money(self.budgets[centre]["budget"]) - spent)
        if short > self.number("overrun allowance"):
            return self.budgets[centre][
                "holder"
            ], f"Held, as it is £{short:.2f} more than your budget has left."
        return None

    def run(self, invoice):
        terms = self.vendors[invoice["vendor_id"]]["terms_days"]
        day = date.fromisoformat(invoice["invoice_date"]) + timedelta(terms)
        weekday = WEEK.index(self.rule("payment day"))
        step = timedelta(-1 if "early" in self.rule("run rule") else 1)
        while day.weekday() != weekday:
            day += step
        while day <= self.today:
            day += timedelta(7)
        return day.isoformat()

    def decide(self, invoice):
        number, vendor = invoice["invoice_id"], invoice["vendor_id"]
        if any(entry["invoice_id"] == number for entry in self.ledger):
            return "posted"
        same = [i for i in self.invoices.values() if reference(i) == reference(invoice)]
        first = min(same, key=lambda i: i["received_at"])
        if first["received_at"] < invoice["received_at"]:
            self.tell(
                self.vendors[vendor]["email"], number, f"We already have this as {first['invoice_id']}."
            )
            return "duplicate"
        order = self.orders.get(invoice["order_id"])
        if (
            not order
            or invoice["quantity"] <= 0
            or any(order[k] != invoice[k] for k in ("vendor_id", "currency"))
        ):
            self.tell(
                self.holder("referee"), number, f"The handbook has no rule for this invoice from {vendor}."
            )
            return "referred"
        for check in self.rule("order of checks").split(", then "):
            if failed := getattr(self, f"check_{check}")(invoice, order):
                self.tell(failed[0], number, failed[1])
                return f"held_{check}"
        amount = self.amount(invoice)
        self.entries.append(
            {
                "invoice_id": number,
                "cost_centre": order["cost_centre"],
                "amount": float(amount),
                "pay_on": self.run(invoice),
            }
        )
        if money(invoice["carriage"]) > self.number("carriage allowance"):
            self.tell(
                self.vendors[vendor]["email"], number, f"Posted at £{amount:.2f}, with carriage capped."
            )
        return "posted"


def solve(task_input, call):
    desk = Payables(task_input, call)
    first = "invoice_date" if "invoice date" in desk.rule("order of work") else "received_at"
    queue = [i for i in desk.invoices.values() if i["desk"] == task_input["desk"] and i["status"] == "open"]
    queue.sort(key=lambda i: (i[first], i["received_at"]))
    statuses = [{"invoice_id": i["invoice_id"], "status": desk.decide(i)} for i in queue]
    desk.write("post_entries", desk.entries)
    desk.write("send_messages", desk.outbox)
    desk.write("set_invoice_statuses", statuses)
    return {}
