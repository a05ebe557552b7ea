"""Finds a task again by its content, whatever its id."""

from collections import Counter
from collections.abc import Mapping

Place = tuple[str, int]
"""A task's hash, and which of the tasks with that hash it is."""


def occurrences(hashes: Mapping[str, str]) -> dict[str, Place]:
    """The place of each task id. Equal tasks are counted in the order of their ids, whatever the seed."""
    seen: Counter[str] = Counter()
    places = {}
    for task_id in sorted(hashes, key=lambda task_id: (len(task_id), task_id)):
        digest = hashes[task_id]
        places[task_id] = digest, seen[digest]
        seen[digest] += 1
    return places
