"""The parts of the receiving handbook that follow the seed."""

from functools import lru_cache
from pathlib import Path

from sop_bundles.shifts.common.handbook import Handbook, Term, orders_of

CHECKS = ("seal", "temperature", "life", "damage")
CHILLED = ("dairy", "meat", "fish", "produce")
GROUPS = (*CHILLED, "grocery")
_QUALITY = ("technical manager", "trading director", "depot manager", "category manager")
_COLD = ("quality technician", "hygiene supervisor", "food safety officer")
_SECURITY = ("security supervisor", "transport manager")
_FLOOR = ("inventory controller", "shift manager", "warehouse planner")
ROLES = (*_QUALITY, *_COLD, *_SECURITY, *_FLOOR)

_LIVES = {"dairy": (8, 18), "meat": (6, 14), "fish": (4, 10), "produce": (4, 10), "grocery": (60, 120)}
_TERMS = (
    Term("order of work", ("by arrival", "by booked slot")),
    Term("order of checks", orders_of(*CHECKS), "Supplier scorecards will follow the new order."),
    Term("damage limit", [f"{n}%" for n in range(4, 13)], "Trading has agreed this with our main suppliers."),
    Term("excess allowance", [f"{n}%" for n in range(2, 11)], "This follows the latest review of waste."),
    Term("bin rule", ("tightest fit", "most room"), "The change comes out of a study of pickers' walking."),
    *(
        Term(f"{group} life", [f"{n} days" for n in range(*days)], "Customers' own terms have changed.")
        for group, days in _LIVES.items()
    ),
    Term("concession holder", [f"the {role}" for role in _QUALITY], "Duties have been reallocated."),
    Term("cold chain contact", [f"the {role}" for role in _COLD], "The quality team has a new rota."),
    Term("gate contact", [f"the {role}" for role in _SECURITY]),
    Term("space contact", [f"the {role}" for role in _FLOOR], "The planning office has been reorganised."),
    Term("referee", [f"the {role}" for role in _FLOOR]),
    Term("yard speed limit", [f"{n} miles an hour" for n in range(5, 11)], "The signs will be changed."),
    Term("count tolerance", [f"{n} cases" for n in range(2, 7)], "The auditors have accepted this."),
    Term("freezer spell", [f"{n} minutes" for n in range(40, 70, 5)], "The safety committee asked for it."),
)
_OTHER_NOTICES = (
    "From {effective} blue pallets are stacked by the north fence, to keep the fire road clear.",
    "The battery room closes for rewiring on {effective}. Trucks will charge in the returns bay for a week.",
    "From {effective} visiting drivers may use the canteen, if they are walked there by a marshal.",
    "A trial of a higher damage limit for tinned goods was considered and will not go ahead.",
)


@lru_cache(maxsize=8)
def rules(seed: int) -> tuple[Handbook, dict[str, int]]:
    """The handbook, and the highest temperature for each chilled group, which only its figure gives."""
    handbook = Handbook(Path(__file__).with_name("handbook"), seed, _TERMS, _OTHER_NOTICES)
    return handbook, {group: handbook.rng.randint(3, 8) for group in CHILLED}
