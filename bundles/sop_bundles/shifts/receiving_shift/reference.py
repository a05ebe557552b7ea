"""Follows the receiving handbook with only what an agent has: the request, the tools and their pictures."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

from sop_bundles import CallTool
from sop_bundles.shifts.common.client import Client, Row, grouped
from sop_bundles.shifts.common.picture_reading import read_gauge, read_text

DOCUMENTS = ("sop", "goods-in", "food-safety", "stock-and-storage", "yard-and-safety")
RECOUNT = r"(?:make it|There are|count is|comes to) (\d+) cases"
RESEALED = r"(?:own seal on, number|resealed it with|new seal) (\d+)"
Refusal = tuple[str, str] | None
"""Whom to tell and what, if a check fails."""


def solve(task_input: Mapping[str, Any], call: CallTool) -> dict[str, Any]:
    desk = Desk(call, task_input["date"])
    queue = [one for one in desk.deliveries if one["dock"] == task_input["dock"] and one["status"] == "open"]
    if desk.client.term("order of work") == "by booked slot":
        queue.sort(key=lambda delivery: delivery["slot"])
    for one in queue:
        desk.client.write("set_delivery_statuses", delivery_id=one["delivery_id"], status=desk.work(one))
    return desk.client.finish()


class Desk:
    def __init__(self, call: CallTool, today: str) -> None:
        self.call, self.today = call, date.fromisoformat(today)
        self.client = client = Client(call, today, DOCUMENTS)
        self.limits = client.figure()
        self.deliveries = sorted(client.rows("list_deliveries"), key=lambda delivery: delivery["arrived_at"])
        self.photos = client.by_key("list_photos", "delivery_id")
        self.orders = client.by_key("list_orders", "order_id")
        self.products = client.by_key("list_products", "code")
        self.bins = grouped(sorted(client.rows("list_bins"), key=lambda row: row["bin"]), "code")
        self.entries = client.by_key("list_stock", "delivery_id")
        self.booked_notes: dict[tuple[str, str], str] = {}
        self.on_order: Counter[str] = Counter()
        self.in_bin: Counter[str] = Counter()
        for delivery in self.deliveries:
            if entry := self.entries.get(delivery["delivery_id"]):
                self.count(delivery, entry)

    def count(self, delivery: Row, entry: Row) -> None:
        self.booked_notes[delivery["supplier_id"], delivery["note"]] = delivery["delivery_id"]
        self.on_order[delivery["order_id"]] += entry["cases"]
        self.in_bin[entry["bin"]] += entry["cases"]

    def load(self, delivery: Row) -> Row:
        """A delivery with what its label and tally form say, and its count after any recount."""
        photos = self.photos[delivery["delivery_id"]]
        text = "\n".join(read_text(self.client.picture(photos[kind])) for kind in ("label", "tally"))
        seen = dict(re.findall(r"^(ITEM|LOT|USE BY|SEAL|CASES|DAMAGED) (\S+)$", text, re.MULTILINE))
        cases = self.client.last_said(delivery["delivery_id"], delivery["checker"], RECOUNT) or seen["CASES"]
        return (
            delivery | seen | {"cases": int(cases), "damaged": int(seen["DAMAGED"]), "probe": photos["probe"]}
        )

    def work(self, delivery: Row) -> str:
        """Deal with a delivery, and return its new status."""
        client, number = self.client, delivery["delivery_id"]
        if number in self.entries:
            return "received"
        if first := self.booked_notes.get((delivery["supplier_id"], delivery["note"])):
            client.send(client.holder("gate contact"), number, f"This note is already booked in, as {first}.")
            return "duplicate"
        load, order = self.load(delivery), self.orders.get(delivery["order_id"])
        if order is None or order["code"] != load["ITEM"] or "USE BY" not in load:
            client.send(client.holder("referee"), number, f"Please advise on lot {load['LOT']}.")
            return "referred"
        for check in client.term("order of checks").split(", then "):
            if refusal := getattr(self, f"check_{check}")(load, order):
                to, text = refusal
                client.send(to, number, text)
                return f"refused_{check}"
        return self.put_away(load, order)

    def check_seal(self, load: Row, order: Row) -> Refusal:
        if load["SEAL"] == load["advised_seal"]:
            return None
        reply = self.call("ask_gatehouse", topic="seal", item=load["delivery_id"])["reply"]
        if load["SEAL"] in re.findall(RESEALED, reply):
            return None
        return self.client.holder("gate contact"), f"Refused. The seal found was {load['SEAL']}."

    def check_temperature(self, load: Row, order: Row) -> Refusal:
        limit = self.limits.get(self.products[order["code"]]["group"])
        if limit is not None and (degrees := read_gauge(self.client.picture(load["probe"]))) > limit:
            return self.client.holder("cold chain contact"), f"Refused. The probe read {degrees}°C."
        return None

    def check_life(self, load: Row, order: Row) -> Refusal:
        needed = self.client.number(f"{self.products[order['code']]['group']} life")
        holder = self.client.holder("concession holder")
        left = (date.fromisoformat(load["USE BY"]) - self.today).days
        if left < needed and not self.client.consents(load["delivery_id"], holder):
            return holder, f"Refused. The use-by date is {load['USE BY']}."
        return None

    def check_damage(self, load: Row, order: Row) -> Refusal:
        if load["damaged"] > load["cases"] * self.client.number("damage limit").scaleb(-2):
            return order["buyer"], f"Refused, with {load['damaged']} cases damaged."
        return None

    def put_away(self, load: Row, order: Row) -> str:
        client, number = self.client, load["delivery_id"]
        most = order["cases"] + int(order["cases"] * client.number("excess allowance").scaleb(-2))
        cases = min(load["cases"] - load["damaged"], most - self.on_order[order["order_id"]])
        room = {row["bin"]: row["capacity"] - self.in_bin[row["bin"]] for row in self.bins[order["code"]]}
        fitting = [name for name in room if room[name] >= cases]
        if not fitting:
            client.send(client.holder("space contact"), number, f"No bin has room for these {cases} cases.")
            return "waiting"
        choose = max if client.term("bin rule") == "most room" else min
        entry = {"bin": choose(fitting, key=room.__getitem__), "lot": load["LOT"], "cases": cases}
        client.write("book_stock_entries", delivery_id=number, **entry)
        self.count(load, entry)
        if away := load["cases"] - cases:
            client.send(order["buyer"], number, f"Received, with {away} cases turned away.")
        return "received"
