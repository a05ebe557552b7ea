"""The tools that write many rows at once. The others are declared in metadata.json."""

from sop_bundles import Tables
from sop_bundles.shifts.common.batches import Row, insert_all, update_all


def post_entries(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "ledger", rows)


def set_invoice_statuses(tables: Tables, rows: list[Row]) -> Row:
    return update_all(tables, "invoices", "invoice_id", rows)


def send_messages(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "sent", rows)
