"""The partner programme's ledger, click log and account records."""

from sop_bundles.builtin.common import Calls, Row, check_id, columns, lookup, one_of, record

_statement = columns("contract_id", "ledger_ref", "dispute_open", "brought_forward_cents")

get_statement = lookup("statement_id", "the task's input", _statement)
get_contract = lookup("contract_id", "get_statement", record("contract", ids=["account_ref"]))
list_orders = lookup("ledger_ref", "get_statement", columns("usd_rates", "orders"))
trace_click = one_of("click_id", "list_orders", record("click_log"))
fetch_archived_click = one_of("archive_key", "trace_click", record("archive"))
lookup_network = one_of("address", "a click's record", record("networks"))
list_notices = lookup("account_ref", "get_contract", columns("notices"))


def freeze_payouts(task: Row, calls: Calls, account_ref: str) -> Row:
    check_id(task, "account_ref", account_ref, "get_contract")
    again = any(call.tool == "freeze_payouts" for call in calls)
    return {"status": "already_frozen" if again else "frozen"}
