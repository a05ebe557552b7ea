"""email_intent: classify a seller's email and choose an action.

None of the declared tools exists, so four look-ups replace them, under the names that SOP-Bench implements.

The reference reads the email by keywords, which were written from these emails, and assumes:
- An email that asks how to do something, or for help, is a generic question whatever its subject.
- A price is to be updated when the email names any amount other than the listed one.
- A description is to be updated when the email names something that it lacks.

Repaired: the email is the input, and no task sees another's product, as 14 did.
Still at fault: tool results never change the answer.
"""

import re

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, columns, lookup
from sop_bundles.sop_bench.shorthand import choices, steps, types
from sop_mcp.records import ToolSpec

_UNLISTED = "concern about their product not being listed"
_PRICE = "concern about incorrect pricing"
_DESCRIPTION = "concern about incorrect description"
_GENERIC = "generic question about a listing"
_UNDECIDED = "unable to decide"
_CLARIFY = "further clarification required"

# The first pattern that matches decides.
_INTENTS = {
    _GENERIC: r"\b(how|help|guidance|question)\b",
    _DESCRIPTION: r"\bdescription\b",
    _PRICE: r"\bpric(e|ing)\b|\$",
    _UNLISTED: r"(\bnot|n't)\b.*\b(list|show|visible|appear|find|see|available)|\bgo live\b",
}
_PRODUCT_ID = re.compile(r"\bP(?=[A-Z]*[0-9])[A-Z0-9]{5}\b")
_FILLER = {"a", "an", "the", "for", "of", "is", "to", "description", "needs", "update", "missing", "wrong"}

_TOOLS = {
    "get_product_price": ("Get the price at which a product is listed.", columns("product_id listing_price")),
    "get_product_description": (
        "Get a product's description from the catalogue.",
        columns("product_id product_description"),
    ),
    "get_product_listing_status": (
        "Get any notice on a product's listing. It is empty if there is none.",
        columns("product_id marketplace_id current_status=listing_status_details", blank=""),
    ),
    "get_inventory_status": (
        "Get how many units of a product are in stock.",
        columns("product_id marketplace_id current_stock=product_inventory"),
    ),
}


def _toolspecs(declared: list[ToolSpec]) -> list[ToolSpec]:
    properties = {
        "product_id": {"type": "string", "description": "The product's id, as the email gives it."},
        "marketplace_id": {"type": "string", "description": "The task's marketplace."},
    }
    schema = {"type": "object", "properties": properties, "required": ["product_id"]}
    return [ToolSpec(name=name, description=text, input_schema=schema) for name, (text, _) in _TOOLS.items()]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def _action(intent: str, email: str, facts: Facts) -> str:
    if intent == _GENERIC:
        return "no action"
    found = _PRODUCT_ID.search(email)
    if intent == _UNDECIDED or not found:
        return _CLARIFY
    product = facts["product_id"] = found[0]
    if intent == _UNLISTED:
        facts.ask("get_product_listing_status")
        facts.ask("get_inventory_status")
        return "share listing status"
    if intent == _DESCRIPTION:
        held = facts.ask("get_product_description")["product_description"]
        return "update description" if _words(email) - _words(f"{held} {product}") - _FILLER else "no action"
    listed = facts.ask("get_product_price")["listing_price"]
    named = {float(amount.replace(",", "")) for amount in re.findall(r"\$(\d[\d,]*(?:\.\d+)?)", email)}
    if not named:
        return _CLARIFY
    return "update price" if named - {listed} else "no action"


def solve(facts: Facts) -> Row:
    email = facts["email_body"]
    intent = next((name for name, words in _INTENTS.items() if re.search(words, email.lower())), _UNDECIDED)
    return {"seller_intent": intent, "action": _action(intent, email, facts)}


OVERLAY = Overlay(
    known_by="email_id listing_status_details seller_intent",
    digests="25c56950dc6127a5 16f43c6b33d1e0ec 982b2d241a7e1ed6",
    description="Work out what a seller's email asks for, and what to do about it.",
    input_columns="email_id email_body marketplace_id",
    column_types=types(number="listing_price", integer="product_inventory"),
    decision={
        "seller_intent": choices(*_INTENTS, _UNDECIDED),
        "action": choices(
            "no action", "update price", "update description", "share listing status", _CLARIFY
        ),
    },
    required=[
        *steps("get_product_price", "product_id", when={"seller_intent": _PRICE}),
        *steps("get_product_description", "product_id", when={"seller_intent": _DESCRIPTION}),
        *steps(
            "get_product_listing_status get_inventory_status", "product_id", when={"seller_intent": _UNLISTED}
        ),
    ],
    toolspecs=_toolspecs,
    tools={name: lookup("product_id", result) for name, (_, result) in _TOOLS.items()},
    solve=solve,
)
