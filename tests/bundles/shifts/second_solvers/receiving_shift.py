"""A second solver for receiving_shift, model-written from the served manual and tools alone."""

import re
from datetime import date

from sop_bundles.shifts.common.picture_reading import read_gauge, read_text
from tests.bundles.shifts.second_solvers.common import DAY, Desk, keyed, rows

DOCUMENTS = ["sop", "goods-in", "food-safety", "stock-and-storage", "yard-and-safety"]
RECOUNT = r"(?:the total comes to|and make it|The full count is|There are) (\d+) cases"
BY_THE_FORM = r"I stand by the form|go by my tally"
RESEALED = r"(?:at the gate, new seal|our own seal on, number|I resealed it with) (\d+)"


class Receiving(Desk):
    def __init__(self, task_input, call):
        super().__init__(task_input, call, DOCUMENTS)
        self.deliveries = keyed(call, "list_deliveries", "delivery_id")
        self.orders = keyed(call, "list_orders", "order_id")
        self.products = keyed(call, "list_products", "code")
        self.bins = rows(call, "list_bins")
        self.stock = rows(call, "list_stock")
        self.limits = self.figure()
        self.entries = []

    def load(self, delivery):
        """The delivery, with what its photographs and its checker say of it."""
        photos = self.call("get_photos", delivery_id=delivery["delivery_id"])
        text = "\n".join(read_text(self.call.picture(photos[kind])) for kind in ("label", "tally"))
        fields = dict(re.findall(r"^(ITEM|LOT|USE BY|SEAL|CASES|DAMAGED) (\S+)$", text, re.M))
        count = int(fields["CASES"])
        for body in self.mail(delivery["delivery_id"], delivery["checker"]):
            if said := re.search(RECOUNT, body):
                count = int(said[1])
            elif re.search(BY_THE_FORM, body):
                count = int(fields["CASES"])
        return {
            **delivery,
            **fields,
            "count": count,
            "damaged": int(fields["DAMAGED"]),
            "probe": photos["probe"],
        }

    def check_seal(self, load, order):
        if load["SEAL"] == load["advised_seal"]:
            return None
        said = re.search(
            RESEALED, self.call("ask_gatehouse", topic="seal", item=load["delivery_id"])["reply"]
        )
        if said and said[1] == load["SEAL"]:
            return None
        return self.holder("gate contact"), f"Refused. The seal was {load['SEAL']}."

    def check_temperature(self, load, order):
        group = self.products[order["code"]]["group"]
        if group == "grocery":
            return None
        degrees = read_gauge(self.call.picture(load["probe"]))
        if degrees > self.limits[group]:
            return self.holder("cold chain contact"), f"Refused. The probe read {degrees} degrees."
        return None

    def check_life(self, load, order):
        needed = self.number(f"{self.products[order['code']]['group']} life")
        left = (date.fromisoformat(load["USE BY"]) - self.today).days
        if left < needed and not self.agreed(load["delivery_id"], "concession holder"):
            return self.holder("concession holder"), f"Refused. The use-by date is {load['USE BY']}."
        return None

    def check_damage(self, load, order):
        if load["damaged"] * 100 > load["count"] * self.number("damage limit"):
            return order["buyer"], f"Refused, with {load['damaged']} cases damaged."
        return None

    def choose_bin(self, code, cases):
        sign = 1 if "tightest" in self.rule("bin rule") else -1
        choices = []
        for place in self.bins:
            room = place["capacity"] - sum(
                e["cases"] for e in self.stock + self.entries if e["bin"] == place["bin"]
            )
            if place["code"] == code and room >= cases:
                choices.append((sign * room, place["bin"]))
        return min(choices)[1] if choices else None

    def booked(self):
        """Each stock entry whose delivery is in the log, with that delivery."""
        entries = self.stock + self.entries
        return [
            (e, self.deliveries[e["delivery_id"]]) for e in entries if e["delivery_id"] in self.deliveries
        ]

    def take(self, load, order):
        number = load["delivery_id"]
        ceiling = int(order["cases"] * (100 + self.number("excess allowance")) // 100)
        had = sum(entry["cases"] for entry, other in self.booked() if other["order_id"] == order["order_id"])
        cases = min(load["count"] - load["damaged"], ceiling - had)
        place = self.choose_bin(order["code"], cases)
        if not place:
            self.tell(self.holder("space contact"), number, f"Waiting, as no bin has room for {cases} cases.")
            return "waiting"
        self.entries.append({"delivery_id": number, "bin": place, "lot": load["LOT"], "cases": cases})
        if cases < load["count"]:
            self.tell(order["buyer"], number, f"Received, with {load['count'] - cases} cases turned away.")
        return "received"

    def decide(self, delivery):
        number = delivery["delivery_id"]
        if any(entry["delivery_id"] == number for entry in self.stock):
            return "received"
        for _, other in self.booked():
            if all(other[key] == delivery[key] for key in ("supplier_id", "note")):
                self.tell(
                    self.holder("gate contact"), number, f"This note was booked as {other['delivery_id']}."
                )
                return "duplicate"
        load, order = self.load(delivery), self.orders.get(delivery["order_id"])
        if not order or load.get("ITEM") != order["code"] or not re.fullmatch(DAY, load.get("USE BY", "")):
            self.tell(
                self.holder("referee"), number, f"The manual has no rule for this load, lot {load['LOT']}."
            )
            return "referred"
        for check in self.rule("order of checks").split(", then "):
            if failed := getattr(self, f"check_{check}")(load, order):
                self.tell(failed[0], number, failed[1])
                return f"refused_{check}"
        return self.take(load, order)


def solve(task_input, call):
    desk = Receiving(task_input, call)
    first = "slot" if "slot" in desk.rule("order of work") else "arrived_at"
    queue = [d for d in desk.deliveries.values() if d["dock"] == task_input["dock"] and d["status"] == "open"]
    queue.sort(key=lambda d: (d[first], d["arrived_at"]))
    statuses = [{"delivery_id": d["delivery_id"], "status": desk.decide(d)} for d in queue]
    desk.write("book_stock_entries", desk.entries)
    desk.write("send_messages", desk.outbox)
    desk.write("set_delivery_statuses", statuses)
    return {}
