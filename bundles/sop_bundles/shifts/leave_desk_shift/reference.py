"""Follows the leave handbook with only what an agent has: the request and the tools."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from sop_bundles import CallTool
from sop_bundles.shifts.common.client import Client, Row

DOCUMENTS = ("sop", "annual-leave", "working-time-and-cover", "other-absence", "pay-and-records")
NEW_DATES = r"(?:make it|now need|run from|should be) (\d+ \w+) to (\d+ \w+)"
WITHDRAWAL = r"(cancel this|no longer need|to withdraw)"
STAND_IN = r"stand-in confirmed|is booked to cover|have arranged cover"
Decline = tuple[str, str] | None
"""Whom to tell and what, if a check fails."""


def solve(task_input: Mapping[str, Any], call: CallTool) -> dict[str, Any]:
    desk = Desk(call, task_input["date"])
    requests = sorted(desk.client.rows("list_requests"), key=lambda request: request["submitted_at"])
    queue = [one for one in requests if one["desk"] == task_input["desk"] and one["status"] == "open"]
    if desk.client.term("order of work") == "by length of service":
        queue.sort(key=lambda request: desk.employees[request["employee_id"]]["started"])
    for request in queue:
        desk.client.write("set_request_statuses", request_id=request["request_id"], status=desk.work(request))
    return desk.client.finish()


def span(row: Row) -> list[date]:
    first, last = date.fromisoformat(row["first_day"]), date.fromisoformat(row["last_day"])
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


class Desk:
    def __init__(self, call: CallTool, today: str) -> None:
        self.call, self.year = call, date.fromisoformat(today).year
        self.client = client = Client(call, today, DOCUMENTS)
        self.most_away = client.figure()
        self.closures = re.findall(r"^- ([\d-]{10})$", client.text, re.MULTILINE)
        self.employees = client.by_key("list_employees", "employee_id")
        self.teams = client.by_key("list_teams", "team_id")
        self.left = {
            row["employee_id"]: row["entitlement"] - row["taken"] for row in client.rows("list_balances")
        }
        self.bookings = client.by_key("list_calendar", "request_id")
        self.booked: defaultdict[str, dict[date, str]] = defaultdict(dict)
        self.away: Counter[tuple[str, date]] = Counter()
        for booking in self.bookings.values():
            self.count(booking)

    def count(self, booking: Row) -> None:
        who = booking["employee_id"]
        self.left[who] -= booking["days"]
        self.booked[who] |= dict.fromkeys(span(booking), str(booking["request_id"]))
        self.away.update((self.employees[who]["team_id"], day) for day in span(booking))

    def day(self, spoken: str) -> str:
        return str(datetime.strptime(f"{spoken} {self.year}", "%d %B %Y").date())

    def leave_days(self, request: Row) -> list[date]:
        works = self.employees[request["employee_id"]]["works"]
        return [day for day in span(request) if f"{day:%a}" in works and str(day) not in self.closures]

    def work(self, request: Row) -> str:
        """Deal with a request, and return its new status."""
        client, number, who = self.client, request["request_id"], request["employee_id"]
        employee = self.employees[who]
        if number in self.bookings:
            client.write("set_balances", employee_id=who, days_left=self.left[who])
            return "approved"
        if said := client.last_said(number, employee["email"], f"{NEW_DATES}|{WITHDRAWAL}"):
            first, last, withdrawn = said
            if withdrawn:
                return "withdrawn"
            request = request | {"first_day": self.day(first), "last_day": self.day(last)}
        days = self.leave_days(request)
        if request["kind"] != "annual" or not days:
            client.send(client.holder("referee"), number, f"Please advise on this request from {who}.")
            return "referred"
        for day in span(request):
            if earlier := self.booked[who].get(day):
                client.send(employee["email"], number, f"These dates overlap your booking under {earlier}.")
                return "duplicate"
        for check in client.term("order of checks").split(", then "):
            if decline := getattr(self, f"check_{check}")(request, employee, days):
                to, text = decline
                client.send(to, number, text)
                return f"declined_{check}"
        return self.approve(request, days)

    def approve(self, request: Row, days: list[date]) -> str:
        client, who = self.client, request["employee_id"]
        booking = {name: request[name] for name in ("request_id", "employee_id", "first_day", "last_day")}
        booking["days"] = len(days)
        client.write("add_bookings", **booking)
        self.count(booking)
        client.write("set_balances", employee_id=who, days_left=self.left[who])
        if len(days) >= client.number("reporting threshold"):
            text = f"A long absence begins on {request['first_day']}."
            client.send(client.holder("absence contact"), request["request_id"], text)
        return "approved"

    def check_notice(self, request: Row, employee: Row, days: list[date]) -> Decline:
        asked_on = datetime.fromisoformat(request["submitted_at"]).date()
        given = (date.fromisoformat(request["first_day"]) - asked_on).days
        waived = self.client.consents(request["request_id"], self.client.holder("waiver holder"))
        if given < self.client.number("notice period") and not waived:
            return employee["email"], f"Declined, as you gave {given} days of notice."
        return None

    def check_length(self, request: Row, employee: Row, days: list[date]) -> Decline:
        if len(days) > self.client.number("longest break"):
            return employee["email"], f"Declined, as {len(days)} leave days is too long a break."
        return None

    def check_balance(self, request: Row, employee: Row, days: list[date]) -> Decline:
        shortfall = len(days) - self.left[employee["employee_id"]]
        if shortfall > self.client.number("advance allowance"):
            return employee["email"], f"Declined. Your shortfall is {shortfall} days."
        return None

    def check_cover(self, request: Row, employee: Row, days: list[date]) -> Decline:
        team = self.teams[employee["team_id"]]
        for day in days:
            if self.away[team["team_id"], day] >= self.most_away[team["service"]]:
                reply = self.call("ask_manager", topic="cover", item=request["request_id"])["reply"]
                if re.search(STAND_IN, reply):
                    return None
                return team["manager"], f"Declined, as your team is at its limit on {day}."
        return None
