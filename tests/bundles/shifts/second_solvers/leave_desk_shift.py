"""A second solver for leave_desk_shift, model-written from the served guide and tools alone."""

import re
from datetime import date, timedelta

from tests.bundles.shifts.second_solvers.common import DAY, Desk, keyed, rows

DOCUMENTS = ["sop", "annual-leave", "working-time-and-cover", "other-absence", "pay-and-records"]
WEEK = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
NEW_DATES = r"(?:to run from|I now need|Please make it|so the dates should be) (\d+) (\w+) to (\d+) (\w+)"
WITHDRAWAL = r"I no longer need this time off|I would like to withdraw|Please cancel this request"
STAND_IN = r"I have a stand-in confirmed|I have arranged cover and it is definite|is booked to cover"


def span(row):
    first, last = date.fromisoformat(row["first_day"]), date.fromisoformat(row["last_day"])
    return [first + timedelta(n) for n in range((last - first).days + 1)]


class Leave(Desk):
    def __init__(self, task_input, call):
        super().__init__(task_input, call, DOCUMENTS)
        self.employees = keyed(call, "list_employees", "employee_id")
        self.teams = keyed(call, "list_teams", "team_id")
        self.balances = keyed(call, "list_balances", "employee_id")
        self.calendar = rows(call, "list_calendar")
        self.closed = set(re.findall(rf"^- ({DAY})$", self.text, re.M))
        self.limits = self.figure()
        self.bookings = []
        self.approved = set()

    def bookings_of(self, person):
        return [b for b in self.calendar + self.bookings if b["employee_id"] == person]

    def days_left(self, person):
        balance = self.balances[person]
        return balance["entitlement"] - balance["taken"] - sum(b["days"] for b in self.bookings_of(person))

    def dated(self, day, month):
        return date(self.today.year, MONTHS.index(month[:3]) + 1, int(day)).isoformat()

    def amended(self, request, employee):
        """The request as its employee last left it, or None if they withdrew it."""
        latest = request
        for body in self.mail(request["request_id"], employee["email"]):
            if said := re.search(NEW_DATES, body):
                latest = {
                    **request,
                    "first_day": self.dated(said[1], said[2]),
                    "last_day": self.dated(said[3], said[4]),
                }
            elif re.search(WITHDRAWAL, body):
                latest = None
        return latest

    def check_notice(self, request, employee, days):
        given = (
            date.fromisoformat(request["first_day"]) - date.fromisoformat(request["submitted_at"][:10])
        ).days
        if given < self.number("notice period") and not self.agreed(request["request_id"], "waiver holder"):
            return employee["email"], f"Declined, as you gave only {given} days of notice."
        return None

    def check_length(self, request, employee, days):
        if len(days) > self.number("longest break"):
            return employee[
                "email"
            ], f"Declined, as {len(days)} leave days is more than may be taken at once."
        return None

    def check_balance(self, request, employee, days):
        short = len(days) - self.days_left(employee["employee_id"])
        if short > self.number("advance allowance"):
            return employee["email"], f"Declined, as your balance is {short} days short."
        return None

    def check_cover(self, request, employee, days):
        team = self.teams[employee["team_id"]]
        theirs = [
            b
            for b in self.calendar + self.bookings
            if self.employees[b["employee_id"]]["team_id"] == team["team_id"]
        ]
        limit = self.limits[team["service"]]
        full = [day for day in days if len({b["employee_id"] for b in theirs if day in span(b)}) >= limit]
        if not full or re.search(
            STAND_IN, self.call("ask_manager", topic="cover", item=request["request_id"])["reply"]
        ):
            return None
        return team["manager"], f"Declined, as the team is full on {full[0]}."

    def decide(self, logged):
        number, person = logged["request_id"], logged["employee_id"]
        employee = self.employees[person]
        if any(booking["request_id"] == number for booking in self.calendar):
            self.approved.add(person)
            return "approved"
        request = self.amended(logged, employee)
        if not request:
            return "withdrawn"
        days = [
            d
            for d in span(request)
            if WEEK[d.weekday()] in employee["works"] and d.isoformat() not in self.closed
        ]
        if request["kind"] != "annual" or not days:
            self.tell(
                self.holder("referee"), number, f"The guide has no rule for this request from {person}."
            )
            return "referred"
        if clashes := [b for b in self.bookings_of(person) if set(span(b)) & set(span(request))]:
            earliest = min(clashes, key=lambda b: b["first_day"])
            self.tell(
                employee["email"], number, f"This overlaps your booking under {earliest['request_id']}."
            )
            return "duplicate"
        for check in self.rule("order of checks").split(", then "):
            if failed := getattr(self, f"check_{check}")(request, employee, days):
                self.tell(failed[0], number, failed[1])
                return f"declined_{check}"
        booking = {key: request[key] for key in ("request_id", "employee_id", "first_day", "last_day")}
        self.bookings.append({**booking, "days": len(days)})
        self.approved.add(person)
        if len(days) >= self.number("reporting threshold"):
            self.tell(
                self.holder("absence contact"), number, f"A longer absence begins on {request['first_day']}."
            )
        return "approved"


def solve(task_input, call):
    desk = Leave(task_input, call)
    queue = [
        r for r in rows(call, "list_requests") if r["desk"] == task_input["desk"] and r["status"] == "open"
    ]
    queue.sort(key=lambda r: r["submitted_at"])
    if "service" in desk.rule("order of work"):
        queue.sort(key=lambda r: desk.employees[r["employee_id"]]["started"])
    statuses = [{"request_id": r["request_id"], "status": desk.decide(r)} for r in queue]
    balances = [
        {"employee_id": person, "days_left": desk.days_left(person)} for person in sorted(desk.approved)
    ]
    desk.write("add_bookings", desk.bookings)
    desk.write(
        "set_balances",
        [b for b in balances if b["days_left"] != desk.balances[b["employee_id"]]["days_left"]],
    )
    desk.write("send_messages", desk.outbox)
    desk.write("set_request_statuses", statuses)
    return {}
