"""order_fulfillment: three checks feed a tool that decides. The text says to repeat that decision.

The table holds no tool results, so the folder's own tools.py runs.

Repaired: the label leaves the input.
Still at fault: 4 labels contradict the deciding tool.
"""

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row
from sop_bundles.sop_bench.shorthand import all_before, choices, steps, types

_CHECKS = {
    "check_inventory": "product_id quantity_requested",
    "validate_customer": "customer_id order_total",
    "calculate_shipping": "destination_zip package_weight shipping_speed",
}
_DECIDE = "make_fulfillment_decision"


def solve(facts: Facts) -> Row:
    for tool, needs in _CHECKS.items():
        facts.update(facts.ask(tool, needs))
    result = facts.ask(_DECIDE, "inventory_status customer_status shipping_cost order_priority")
    return {"expected_output": result["decision"]}


OVERLAY = Overlay(
    known_by="order_id quantity_requested destination_zip expected_output",
    digests="8f050a5626f9fdcf f04d96eed6e72212 57ddf5fe11c79457",
    description="Check stock, customer and shipping, then decide how to fulfil an order.",
    input_columns=" ".join(["order_id", *_CHECKS.values(), "order_priority"]),
    column_types=types(
        text="destination_zip", integer="quantity_requested", number="order_total package_weight"
    ),
    decision={
        "expected_output": choices(
            "fulfill_immediately", "fulfill_delayed", "backorder", "reject", "manual_review"
        )
    },
    required=[
        *(step for tool, needs in _CHECKS.items() for step in steps(tool, needs)),
        *steps(_DECIDE, "order_priority"),
    ],
    order=all_before(" ".join(_CHECKS), _DECIDE),
    tools={},
    solve=solve,
)
