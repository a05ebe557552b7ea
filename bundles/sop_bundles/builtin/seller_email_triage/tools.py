"""Seller Support's systems. Each answers only for an id that an earlier one gave."""

import re
from collections.abc import Callable

from sop_bundles.builtin.common import Calls, Reply, Row, check_id, columns, one_of, record


def _bare(reference: str) -> str:
    return re.sub(r"^SKU|[^A-Z0-9]", "", reference.strip().upper())


def _by(name: str, source: str, reply: Reply) -> Callable[..., Row]:
    """A tool that gives `reply` of the listing whose record has the id."""
    return one_of(name, source, lambda task: {one["record"][name]: reply(one) for one in task["listings"]})


get_listing = _by("record_key", "search_catalogue", record("record"))
get_compliance_case = _by("case_id", "get_listing", record("case"))
get_price_history = _by("record_key", "search_catalogue", columns("changes"))
get_warehouse_count = _by("warehouse_ref", "get_listing", record("count"))
update_listing = _by("record_key", "search_catalogue", lambda listing: {"status": "queued"})


def identify_sender(task: Row, calls: Calls, address: str) -> Row:
    if address.lower() != task["sender"] or task["role"] is None:
        return {"status": "unknown"}
    return {"status": "known", "seller_id": task["seller_id"], "role": task["role"]}


def search_catalogue(task: Row, calls: Calls, seller_id: str, reference: str) -> Row:
    check_id(task, "seller_id", seller_id, "identify_sender")
    found = [
        item["record"] for item in task["listings"] if _bare(reference) in map(_bare, item["answers_to"])
    ]
    return {
        "matches": [{k: r[k] for k in ("listing_id", "record_key", "state", "created_on")} for r in found]
    }
