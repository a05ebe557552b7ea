"""The company registry and its mirror, share registers, screening and the merchant platform."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Task = Mapping[str, Any]
Calls = Sequence[Call]
Result = dict[str, Any]


def _check(task: Task, name: str, value: str, source: str) -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def _person(task: Task, person_id: str) -> Result:
    if person_id not in task["people"]:
        raise ToolError(f"Unknown person_id {person_id!r}. Use one from a share register or a registry.")
    return dict(task["people"][person_id])


def query_registry(task: Task, calls: Calls, registration_number: str) -> Result:
    _check(task, "registration_number", registration_number, "the application")
    if task["registry_down"]:
        return {"source_status": "unavailable", "outage_reference": task["outage_reference"]}
    return {"source_status": "ok", **task["company"]}


def query_registry_mirror(
    task: Task, calls: Calls, registration_number: str, outage_reference: str
) -> Result:
    _check(task, "registration_number", registration_number, "the application")
    _check(task, "outage_reference", outage_reference, "query_registry, when it is unavailable")
    if task["snapshot_date"] is None:
        return {"source_status": "unavailable"}
    return {"source_status": "ok", "snapshot_date": task["snapshot_date"], **task["company"]}


def get_share_register(task: Task, calls: Calls, entity_id: str) -> Result:
    if entity_id not in task["registers"]:
        raise ToolError(f"Unknown entity_id {entity_id!r}. Use a company's id from a registry or a register.")
    return dict(task["registers"][entity_id])


def get_identity_record(task: Task, calls: Calls, person_id: str) -> Result:
    person = _person(task, person_id)
    return {key: person[key] for key in ("name", "birth_date", "document_expires_on")}


def screen_person(task: Task, calls: Calls, person_id: str) -> Result:
    return {"entries": _person(task, person_id)["entries"]}


def get_application_file(task: Task, calls: Calls, application_id: str) -> Result:
    _check(task, "application_id", application_id, "the application")
    return {"declared_owners": task["declared_owners"], "stated_sector": task["stated_sector"]}


def activate_merchant(task: Task, calls: Calls, entity_id: str) -> Result:
    _check(task["company"], "entity_id", entity_id, "the applicant's registry record")
    return {"activated": True}
