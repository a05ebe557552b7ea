"""The tools that write many rows at once. The others are declared in metadata.json."""

from sop_bundles import Tables
from sop_bundles.shifts.common.batches import Row, insert_all, update_all


def add_bookings(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "calendar", rows)


def set_request_statuses(tables: Tables, rows: list[Row]) -> Row:
    return update_all(tables, "requests", "request_id", rows)


def send_messages(tables: Tables, rows: list[Row]) -> Row:
    return insert_all(tables, "sent", rows)


def set_balances(tables: Tables, rows: list[Row]) -> Row:
    return update_all(tables, "balances", "employee_id", rows)
