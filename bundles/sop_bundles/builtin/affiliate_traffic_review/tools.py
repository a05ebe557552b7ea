"""The partner programme's ledger, click log and account records."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Row = Mapping[str, Any]


def _check(task: Row, name: str, value: str, source: str) -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def _find(records: Mapping[str, Row], name: str, value: str, source: str) -> Row:
    if value not in records:
        raise ToolError(f"Unknown {name} {value!r}. Use one from {source}.")
    return records[value]


def get_statement(task: Row, calls: Sequence[Call], statement_id: str) -> Row:
    _check(task, "statement_id", statement_id, "the task's input")
    return {key: task[key] for key in ("contract_id", "ledger_ref", "dispute_open", "brought_forward_cents")}


def get_contract(task: Row, calls: Sequence[Call], contract_id: str) -> Row:
    _check(task, "contract_id", contract_id, "get_statement")
    return {"account_ref": task["account_ref"], **task["contract"]}


def list_orders(task: Row, calls: Sequence[Call], ledger_ref: str) -> Row:
    _check(task, "ledger_ref", ledger_ref, "get_statement")
    return {"usd_rates": task["usd_rates"], "orders": task["orders"]}


def trace_click(task: Row, calls: Sequence[Call], click_id: str) -> Row:
    return _find(task["click_log"], "click_id", click_id, "list_orders")


def fetch_archived_click(task: Row, calls: Sequence[Call], archive_key: str) -> Row:
    return _find(task["archive"], "archive_key", archive_key, "trace_click")


def lookup_network(task: Row, calls: Sequence[Call], address: str) -> Row:
    return _find(task["networks"], "address", address, "a click's record")


def list_notices(task: Row, calls: Sequence[Call], account_ref: str) -> Row:
    _check(task, "account_ref", account_ref, "get_contract")
    return {"notices": task["notices"]}


def freeze_payouts(task: Row, calls: Sequence[Call], account_ref: str) -> Row:
    _check(task, "account_ref", account_ref, "get_contract")
    again = any(call.tool == "freeze_payouts" for call in calls)
    return {"status": "already_frozen" if again else "frozen"}
