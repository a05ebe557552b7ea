"""Finds an input that plainly copies its label. It runs no tool, so that every server can afford it."""

import random
from typing import NamedTuple

from sop_bundles.files.json_values import leaves
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.predictors import Prediction, Target
from sop_mcp.decision import DecisionField, FieldKind, field_name
from sop_mcp.records import Origin

_MOST_TASKS = 200


class Copy(NamedTuple):
    column: str
    field: DecisionField
    prediction: Prediction


def copied_labels(bundle: KeyedBundle) -> list[Copy]:
    """Of a user's own bundle. Some answers may repeat an input, while another field is left to decide."""
    if bundle.origin is not Origin.USER or not bundle.tasks:
        return []
    tasks = random.Random(0).sample(bundle.tasks, min(len(bundle.tasks), _MOST_TASKS))
    inputs = [dict(leaves(dict(task.input))) for task in tasks]
    columns = {name: [one.get(name) for one in inputs] for name in inputs[0]}
    copies = []
    labels = [bundle.key.answers.labels(task) for task in tasks]
    for field in bundle.procedure.fields:
        target = Target(field, [one[field.name] for one in labels])
        found = ((name, target.by_plain_copy(values)) for name, values in columns.items())
        copies += [Copy(name, field, prediction) for name, prediction in found if prediction]
    given = {copy.field.name for copy in copies}
    all_given = len(given) == len(bundle.procedure.fields) and not bundle.key.answers.changes
    return [copy for copy in copies if all_given or not _may_follow(bundle, copy)]


def _may_follow(bundle: KeyedBundle, copy: Copy) -> bool:
    """Whether the SOP may well ask for this answer to be taken from this input."""
    rules = bundle.key.answers.rules
    if rules and copy.field.column in rules.outputs:
        return True
    if copy.field.kind is FieldKind.BOOLEAN:  # as needs_permit follows is_hazardous
        return copy.field.name.lower() not in field_name(copy.column).lower()
    return copy.field.kind is not FieldKind.LABEL
