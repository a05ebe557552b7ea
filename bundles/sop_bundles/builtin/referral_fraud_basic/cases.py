"""Starts from an honest claim, then changes the facts that give it the intended outcome."""

from datetime import date, timedelta
from random import Random
from typing import Any

Row = dict[str, Any]

# By outcome: the rule, the branch, the kind, and the facts that differ from an honest claim's.
STORIES: dict[str, list[tuple[str, str, str, Row]]] = {
    "pay_reward": [
        ("7.2", "honest", "ordinary", {}),
        ("3.4", "similar_mailbox", "ordinary", {"email": "lookalike"}),
        ("3.5", "nothing_on_file", "failure", {"blank": ["card_fingerprint", "device_id"]}),
        ("8.1", "campus_address", "ordinary", {"campaign": "campus", "shared": ["address_id"]}),
        ("5.2", "account_age", "boundary", {"campaign": "standard", "opened": 0}),
        ("6.3", "order_deadline", "boundary", {"campaign": "standard", "day": 30}),
        ("8.2", "winback_deadline", "boundary", {"campaign": "winback", "day": 14}),
        ("6.4", "net_spend", "boundary", {"net": 2500}),
        ("7.1", "reward_count", "boundary", {"rewards": 9}),
    ],
    "manual_review": [
        ("7.2", "shared_device", "ordinary", {"shared": ["device_id"]}),
        ("7.2", "shared_address", "ordinary", {"campaign": "standard", "shared": ["address_id"]}),
        ("7.2", "shared_address", "ordinary", {"campaign": "winback", "shared": ["address_id"]}),
        ("8.1", "campus_address", "ordinary", {"campaign": "campus", "shared": ["address_id", "device_id"]}),
        ("7.1", "reward_count", "boundary", {"rewards": 10}),
        ("6.2", "orders_down", "failure", {"down": True}),
        ("6.2", "orders_down", "failure", {"down": True, "shared": ["device_id"], "rewards": 13}),
    ],
    "deny_reward": [
        ("5.1", "same_mailbox", "ordinary", {"email": "dots", "early": True}),
        ("5.1", "same_mailbox", "ordinary", {"email": "tag", "early": True}),
        ("5.1", "same_card", "ordinary", {"shared": ["card_fingerprint"], "early": True}),
        ("5.2", "account_age", "boundary", {"campaign": "campus", "opened": -1, "early": True}),
        ("5.3", "no_order", "failure", {"ordered": False, "early": True}),
        ("6.3", "order_deadline", "boundary", {"campaign": "campus", "day": 31}),
        ("8.2", "winback_deadline", "boundary", {"campaign": "winback", "day": 15}),
        ("6.4", "net_spend", "boundary", {"net": 2499}),
        ("6.4", "net_spend", "ordinary", {"net": 1150}),
        ("7.2", "two_signs", "ordinary", {"campaign": "standard", "shared": ["address_id", "device_id"]}),
        ("7.2", "two_signs", "ordinary", {"shared": ["device_id"], "rewards": 12}),
    ],
}
FIRST_NAMES = ["ada", "bram", "cleo", "dev", "esme", "farid", "greta", "hugo", "imani", "jonas"]
LAST_NAMES = ["okoro", "lindqvist", "marsh", "tanabe", "reyes", "novak", "quill", "abara"]


def make_case(rng: Random, index: int) -> Row:
    outcome = list(STORIES)[index % 3]
    rule, branch, kind, story = STORIES[outcome][index // 3 % len(STORIES[outcome])]
    campaign = story.get("campaign", rng.choice(["standard", "campus", "winback"]))
    click = date(2025, 2, 3) + timedelta(rng.randrange(500))
    day = story.get("day", rng.randint(2, 13 if campaign == "winback" else 29))
    opened = story.get("opened", -rng.randint(200, 900) if campaign == "winback" else rng.randint(0, 2))
    referrer_email, friend_email = _emails(rng, story.get("email"))
    referrer = _account(rng, referrer_email, click - timedelta(rng.randint(40, 1200)))
    referrer["rewards_paid_this_year"] = story.get("rewards", rng.randint(0, 8))
    friend = _account(rng, friend_email, click + timedelta(opened))
    for field in story.get("shared", []):
        friend[field] = referrer[field]
    for field in story.get("blank", []):
        friend[field] = referrer[field] = None
    orders = {
        referrer["order_id"]: _order(rng, click + timedelta(rng.randint(1, 9)), rng.randint(1500, 9000))
    }
    if story.get("ordered", True):
        net = story.get("net", rng.randint(2600, 8900))
        orders[friend["order_id"]] = _order(rng, click + timedelta(day), net)
    else:
        friend["order_id"] = None
    return {
        "claim_id": _code(rng, "CLM"),
        "campaign": campaign,
        "claimed_on": (click + timedelta(rng.randint(35, 60))).isoformat(),
        "channel": rng.choice(["app", "web", "phone"]),
        "clicked_on": click.isoformat(),
        "referrer_account_id": _code(rng, "AC"),
        "friend_account_id": _code(rng, "AC"),
        "referrer": referrer,
        "friend": friend,
        "referrer_order_id": referrer["order_id"],
        "friend_order_id": friend["order_id"],
        "orders": orders,
        "orders_down": story.get("down", False),
        "ends_before_order": story.get("early", False),
        "decision": outcome,
        "rule": rule,
        "branch": branch,
        "kind": kind,
    }


def _code(rng: Random, prefix: str) -> str:
    return f"{prefix}-{rng.getrandbits(32):08X}"


def _emails(rng: Random, story: str | None) -> tuple[str, str]:
    (first, other), last = rng.sample(FIRST_NAMES, 2), rng.choice(LAST_NAMES)
    domain, tag = rng.choice(["postbox.example", "inbox.example"]), rng.choice(["+box", "+food", "+2"])
    if story == "dots":
        return f"{first}.{last}@postbox.example", f"{first.title()}{last}@postbox.example"
    if story == "tag":
        return f"{first}.{last}@{domain}", f"{first}.{last.title()}{tag}@{domain}"
    if story == "lookalike":
        return f"{first}.{last}@inbox.example", f"{first}{last}@inbox.example"
    return f"{first}.{last}@{domain}", f"{other}.{rng.choice(LAST_NAMES)}{rng.choice(['', '', tag])}@{domain}"


def _account(rng: Random, email: str, opened: date) -> Row:
    return {
        "email": email,
        "opened_on": opened.isoformat(),
        "card_fingerprint": _code(rng, "CF"),
        "device_id": _code(rng, "DV"),
        "address_id": _code(rng, "AD"),
        "rewards_paid_this_year": 0,
        "order_id": _code(rng, "OR"),
    }


def _order(rng: Random, placed: date, net: int) -> Row:
    voucher, refund = rng.choice([0, 500, 1000, 1500]), rng.choice([0, 0, 349, 1275])
    return {
        "placed_on": placed.isoformat(),
        "goods_cents": net + voucher + refund,
        "voucher_cents": voucher,
        "refunded_cents": refund,
        "delivery_cents": rng.choice([399, 599]),
    }
