"""The rotation plan, the aircraft's records, its minimum equipment list and the technical log."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Task = Mapping[str, Any]
Calls = Sequence[Call]
Result = dict[str, Any]


def _check(task: Task, name: str, value: str, source: str) -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def get_rotation_plan(task: Task, calls: Calls, rotation_id: str) -> Result:
    _check(task, "rotation_id", rotation_id, "the request")
    return {"aircraft_id": task["aircraft_id"], **task["plan"]}


def get_aircraft_status(task: Task, calls: Calls, aircraft_id: str) -> Result:
    _check(task, "aircraft_id", aircraft_id, "get_rotation_plan")
    return {"techlog_id": task["techlog_id"], **task["status"]}


def get_walkaround(task: Task, calls: Calls, techlog_id: str) -> Result:
    _check(task, "techlog_id", techlog_id, "get_aircraft_status")
    return dict(task["walkaround"])


def list_open_defects(task: Task, calls: Calls, techlog_id: str) -> Result:
    _check(task, "techlog_id", techlog_id, "get_aircraft_status")
    return {"defects": task["defects"]}


def get_mel_item(task: Task, calls: Calls, defect_id: str) -> Result:
    if defect_id not in task["mel"]:
        raise ToolError(f"Unknown defect_id {defect_id!r}. Use one from list_open_defects.")
    item = task["mel"][defect_id]
    return {"listed": False} if item is None else {"listed": True, **item}


def get_extension(task: Task, calls: Calls, extension_id: str) -> Result:
    if extension_id not in task["extensions"]:
        raise ToolError(f"Unknown extension_id {extension_id!r}. Use one from list_open_defects.")
    return dict(task["extensions"][extension_id])


def sign_release(task: Task, calls: Calls, techlog_id: str) -> Result:
    _check(task, "techlog_id", techlog_id, "get_aircraft_status")
    return {"signed": True}
