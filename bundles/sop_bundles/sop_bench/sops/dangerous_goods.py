"""dangerous_goods: four scores add up to a hazard class.

Repaired: malformed ids fit the schemas, and a blank score is null, not a crash.
Still at fault: the text gives up at three missing scores and the labels at two, and 50 tasks repeat another.

The reference assumes:
- The text gives no class limits, so the range 4 to 20 is cut evenly and a cut belongs to the
  higher class: A to 7, B to 11, C to 15, D above.
- A score of 0 is a missing score.
"""

import re
from bisect import bisect_right

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, RowTool, lookup
from sop_bundles.sop_bench.shorthand import choices, dropping, types

# Score column: the input column that is scored.
_SCORES = {
    "sds_label_score": "sds_label_text",
    "handling_score": "handling_and_storage_guidelines",
    "transportation_score": "transportation_requirements",
    "disposal_score": "disposal_guidelines",
}
_CLASSES = [f"Hazard Class {letter}" for letter in "ABCD"]
_CUTS = (8, 12, 16)
_UNDECIDED = "Unable to Decide"


def _score_tool(score: str, text: str) -> RowTool:
    def result(row: Row) -> Row:
        return {"product_id": row["product_id"], score: None if row[score] is None else int(row[score])}

    return lookup("product_id", result, needs=text)


def solve(facts: Facts) -> Row:
    if not re.fullmatch(r"P_[0-9]{5}", facts["product_id"]):
        return {"hazard_class": _UNDECIDED}
    scores = [facts.ask(f"calculate_{score}")[score] for score in _SCORES]
    present = [score for score in scores if score]
    missing = len(scores) - len(present)
    if missing > 2:
        return {"hazard_class": _UNDECIDED}
    total = sum(present) + missing * max(present)
    return {"hazard_class": _CLASSES[bisect_right(_CUTS, total)]}


OVERLAY = Overlay(
    known_by="product_id sds_label_score handling_and_storage_guidelines",
    digests="4fa1c29f031a8067 6f8a65d80aa582a3 f7a40880d717bbdf",
    description="Give a product a hazard class from four severity scores.",
    input_columns=" ".join(["product_id", *_SCORES.values()]),
    column_types=types(number=" ".join(_SCORES)),
    decision={"hazard_class": choices(*_CLASSES, _UNDECIDED)},
    toolspecs=dropping({"product_id": "pattern"}),
    tools={f"calculate_{score}": _score_tool(score, text) for score, text in _SCORES.items()},
    solve=solve,
)
