"""The rotation plan, the aircraft's records, its minimum equipment list and the technical log."""

from sop_bundles.builtin.common import Calls, Row, columns, find, lookup, one_of, record

get_rotation_plan = lookup("rotation_id", "the request", record("plan", ids=["aircraft_id"]))
get_aircraft_status = lookup("aircraft_id", "get_rotation_plan", record("status", ids=["techlog_id"]))
get_walkaround = lookup("techlog_id", "get_aircraft_status", record("walkaround"))
list_open_defects = lookup("techlog_id", "get_aircraft_status", columns("defects"))
get_extension = one_of("extension_id", "list_open_defects", record("extensions"))
sign_release = lookup("techlog_id", "get_aircraft_status", lambda task: {"signed": True})


def get_mel_item(task: Row, calls: Calls, defect_id: str) -> Row:
    item = find(task["mel"], "defect_id", defect_id, "list_open_defects")
    return {"listed": True, **item} if item else {"listed": False}
