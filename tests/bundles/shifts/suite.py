"""What the tests of the shifts and benchmarks/shifts.py share.

`python -m tests.bundles.shifts.suite NAME` prints the hash that hashes/NAME.txt pins.
"""

import sys
from functools import lru_cache
from importlib import import_module

from sop_bundles.catalog import resolve
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp._util.strict_json import content_hash
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import PlanOptions

SOURCES = {source.name: source for source in resolve(["shifts"])}
NAMES = list(SOURCES)


@lru_cache(maxsize=16)
def load(name, seed=0, size=None, cases=None):
    return load_bundle(SOURCES[name], PlanOptions(seed=seed, size=size, cases=cases))


def changes_made(bundle, task, events):
    return compare_changes(bundle.tables, bundle.key(task).changes, events)


def fault(bundle, task, program=None):
    """What a program, by default the reference, gets wrong in a task; None if nothing."""
    solution = run_reference(bundle, task, program)
    diff = changes_made(bundle, task, solution.events)
    problems = [
        *([solution.error] if solution.error else []),
        *(f"missing: {change.describe()}" for change in diff.missing[:3]),
        *(f"unwanted: {change.describe()}" for change in diff.unwanted[:3]),
    ]
    return f"seed {bundle.options.seed}, task {task.id}: {'; '.join(problems)}" if problems else None


def _unnamed(task):
    actions = task.row["expected_actions"]
    return [{key: value for key, value in one.items() if key not in ("rule", "item")} for one in actions]


def default_hash(name):
    """Of the default tasks, their expected actions, and the handbook that they are done under."""
    files = import_module(f"sop_bundles.shifts.{name}.cases").make_documents(0)
    texts = {file: content if isinstance(content, str) else content.hex() for file, content in files.items()}
    return content_hash([texts, [[task.id, task.hash, _unnamed(task)] for task in load(name).tasks]])


if __name__ == "__main__":
    print(default_hash(sys.argv[1]))
