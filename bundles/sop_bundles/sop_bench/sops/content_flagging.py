"""content_flagging: three scores, then a tool that returns the graded decision.

The text has no formula for the final score, so the reference copies that tool's result.

Repaired: the label and two scores leave the input. The scores, the decision and the bot index, which was
random, come from the table.
Still at fault: two confidence inputs nearly decide the label.
"""

from operator import itemgetter

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import all_before, choices, in_order, steps, types

_DEVICE = "is_possible_bot Captcha_tries device_type os browser"
_POSTS = "NumberofPreviousPosts CountofFlaggedPosts"
_PRIMARY = "PrimaryViolationType PrimaryViolation_Confidence"
_SECONDARY = "SecondaryViolationType SecondaryViolation_Confidence"
_TRUST = f"{_POSTS} Latitude Longitude bot_probability_index device_consistency_score"
_DECISION = f"{_POSTS} user_trust_score content_severity_index bot_probability_index"


def _bot_index(row: Row) -> dict[str, float]:
    """The table has neither figure: its own estimate stands in, with a neutral multiplier."""
    return {"bot_probability_index": row["is_possible_bot"], "device_consistency_score": 1.0}


def solve(facts: Facts) -> Row:
    facts.learn("calculateBotProbabilityIndex")
    facts["user_trust_score"] = facts.ask("calculate_user_trust_score")
    facts["content_severity_index"] = facts.ask("calculateContentSeverityIndex", _SECONDARY)
    return {"final_decision": facts.ask("determineFinalDecision")}


OVERLAY = Overlay(
    known_by="content_id Captcha_tries content_severity_index",
    digests="472bd3613f3bae66 b3c7b070c9d61192 f87bf1450f35f711",
    description="Decide what to do about a flagged post and its author.",
    input_columns=f"content_id userid flagid Latitude Longitude {_DEVICE} {_PRIMARY} {_SECONDARY} {_POSTS}",
    column_types=types(
        number="Latitude Longitude is_possible_bot",
        integer=f"Captcha_tries {_POSTS} PrimaryViolation_Confidence SecondaryViolation_Confidence "
        "user_trust_score content_severity_index",
    ),
    decision={"final_decision": choices("allowed", "warning", "removed", "user_banned")},
    answer_tools="determineFinalDecision",
    required=steps("calculateBotProbabilityIndex calculate_user_trust_score", "userid")
    + steps("calculateContentSeverityIndex determineFinalDecision", "content_id"),
    order=in_order("calculateBotProbabilityIndex calculate_user_trust_score")
    + all_before("calculate_user_trust_score calculateContentSeverityIndex", "determineFinalDecision"),
    tools={
        "calculateBotProbabilityIndex": lookup("userid", _bot_index, needs=_DEVICE),
        "calculate_user_trust_score": lookup("userid", itemgetter("user_trust_score"), needs=_TRUST),
        "calculateContentSeverityIndex": lookup(
            "content_id", itemgetter("content_severity_index"), needs=_PRIMARY
        ),
        "determineFinalDecision": lookup("content_id", itemgetter("final_decision"), needs=_DECISION),
    },
    solve=solve,
)
