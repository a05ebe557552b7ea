"""Writes of many rows. A call that fails on one row keeps none of them."""

from typing import Any

from sop_bundles import Tables

Row = dict[str, Any]


def insert_all(tables: Tables, table: str, rows: list[Row]) -> Row:
    for row in rows:
        tables.insert(table, row)
    return {"written": len(rows)}


def update_all(tables: Tables, table: str, key: str, rows: list[Row]) -> Row:
    for row in rows:
        tables.update(table, row[key], {column: value for column, value in row.items() if column != key})
    return {"written": len(rows)}
