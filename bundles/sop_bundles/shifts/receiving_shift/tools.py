"""The tools that write many rows at once. The others are declared in metadata.json."""

from sop_bundles import Tables
from sop_bundles.shifts.common.batches import Row, insert_all, update_all


def book_stock_entries(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "stock", rows)


def set_delivery_statuses(tables: Tables, rows: list[Row]) -> Row:
    return update_all(tables, "deliveries", "delivery_id", rows)


def send_messages(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "sent", rows)
