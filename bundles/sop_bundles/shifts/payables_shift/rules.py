"""The parts of the payables handbook that follow the seed."""

from functools import lru_cache
from pathlib import Path

from sop_bundles.shifts.common.handbook import Handbook, Term, orders_of

CHECKS = ("price", "quantity", "approval", "budget")
CLASSES = ("materials", "packaging", "tooling", "maintenance", "laboratory")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_SENIOR = ("financial controller", "operations director", "finance director", "commercial director")
_STORES = ("stores supervisor", "goods-in lead", "logistics manager")
_ADVISERS = ("payables supervisor", "management accountant", "purchasing manager")
ROLES = (*_SENIOR, *_STORES, *_ADVISERS)

_TERMS = (
    Term("order of work", ("by date received", "by invoice date")),
    Term("order of checks", orders_of(*CHECKS), "This follows a review of held invoices."),
    Term("price tolerance", [f"{n}%" for n in range(1, 8)], "Purchasing has reviewed last year's queries."),
    Term("carriage allowance", [f"£{n}" for n in range(35, 95, 5)], "Suppliers have been told."),
    Term("overrun allowance", [f"£{n}" for n in range(25, 275, 25)], "Budget holders have been told."),
    Term("payment day", WEEKDAYS, "The bank has changed the times at which it takes our files."),
    Term("run rule", ("pay early", "pay late")),
    Term("approver", [f"the {role}" for role in _SENIOR], "The board has reallocated some duties."),
    Term("receipts contact", [f"the {role}" for role in _STORES], "Stores has been reorganised."),
    Term("referee", [f"the {role}" for role in _ADVISERS], "This evens out the work in the office."),
    Term("mileage rate", [f"{n}p a mile" for n in range(38, 48)], "Fuel prices have moved."),
    Term("petty cash limit", [f"£{n}" for n in range(30, 80, 10)], "The auditors raised the point."),
    Term("capital threshold", [f"£{n}" for n in range(9000, 15000, 1000)], "It applies to new orders only."),
    Term("statement tolerance", [f"£{n}" for n in range(5, 30, 5)], "Older differences are not reopened."),
)
_OTHER_NOTICES = (
    "From {effective} invoices are scanned in colour, since stamps were being lost in black and white.",
    "The card provider's portal is replaced on {effective}. Cardholders should save their statements.",
    "From {effective} archive boxes are collected from the loading bay, not from reception.",
    "A proposal to raise the price tolerance for small orders was discussed and not adopted.",
)


@lru_cache(maxsize=8)
def rules(seed: int) -> tuple[Handbook, dict[str, int]]:
    """The handbook, and the posting limit of each class of spend in pounds, which only its figure gives."""
    handbook = Handbook(Path(__file__).with_name("handbook"), seed, _TERMS, _OTHER_NOTICES)
    return handbook, dict(zip(CLASSES, handbook.rng.sample(range(1500, 7000, 50), len(CLASSES)), strict=True))
