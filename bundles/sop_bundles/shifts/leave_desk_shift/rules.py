"""The parts of the leave handbook that follow the seed."""

from datetime import date
from functools import lru_cache
from pathlib import Path

from sop_bundles.shifts.common.handbook import Handbook, Term, orders_of, weekdays

CHECKS = ("notice", "length", "balance", "cover")
SERVICES = ("repairs", "lettings", "income", "support", "estates")
_SENIOR = ("head of people", "operations director", "chief executive", "head of housing")
_PAYROLL = ("payroll officer", "payroll manager", "resourcing planner")
_ADVISERS = ("people adviser", "people partner", "policy officer")
ROLES = (*_SENIOR, *_PAYROLL, *_ADVISERS)


def _days(first: int, last: int) -> list[str]:
    return [f"{count} days" for count in range(first, last + 1)]


_TERMS = (
    Term("order of work", ("by time of request", "by length of service")),
    Term("order of checks", orders_of(*CHECKS), "The staff forum asked for the change."),
    Term("notice period", _days(15, 30), "Rotas are now drawn up on a different cycle."),
    Term("longest break", _days(9, 15), "This was settled in the annual talks with the union."),
    Term("advance allowance", _days(2, 5), "Finance has reviewed what leavers owed last year."),
    Term("reporting threshold", _days(5, 8), "The agency that supplies relief staff has new terms."),
    Term("waiver holder", [f"the {role}" for role in _SENIOR], "The scheme of delegation has been revised."),
    Term("absence contact", [f"the {role}" for role in _PAYROLL], "Work has moved between the two offices."),
    Term("referee", [f"the {role}" for role in _ADVISERS], "The advisers' caseloads have been evened out."),
    Term("carry-over limit", _days(3, 8), "It will first apply at the end of this leave year."),
    Term("self-certification period", _days(5, 8), "Occupational health advised the change."),
    Term("standby payment", [f"£{n} a week" for n in range(90, 150, 10)], "It is part of the pay award."),
)
_OTHER_NOTICES = (
    "From {effective} payslips are no longer printed, except for staff who have asked for paper.",
    "The occupational health provider moves to new premises on {effective}. Its telephone number stays.",
    "From {effective} eye test vouchers are issued by reception and no longer by the people team.",
    "The staff forum's request for a shorter notice period in school holidays was not agreed.",
)


@lru_cache(maxsize=8)
def rules(seed: int) -> tuple[Handbook, dict[str, int], list[date]]:
    """The handbook, how many of a team may be away in each service (its figure), and the closure days."""
    handbook = Handbook(Path(__file__).with_name("handbook"), seed, _TERMS, _OTHER_NOTICES)
    away = dict(zip(SERVICES, handbook.rng.sample((1, 2, 2, 3, 3, 4), len(SERVICES)), strict=True))
    closures = [handbook.rng.choice(weekdays(date(2027, month, 1), 28)) for month in range(1, 13)]
    return handbook, away, closures
