"""What the tests of the built-in procedures and benchmarks/builtin_suite.py share.

`python -m tests.bundles.builtin.suite NAME` prints the hash that hashes/NAME.txt pins.
"""

import sys
from functools import cache
from pathlib import Path

from sop_bundles import builtin
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_grader.checks.process import departures
from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import same_decision
from sop_mcp.records import PlanOptions
from tests.grader.checks.traces import trace_of

BUILTIN = Path(builtin.__file__).parent
NAMES = sorted(path.parent.name for path in BUILTIN.glob("*/metadata.json"))


@cache
def load(name, seed=0, cases=None):
    return load_bundle(BUILTIN / name, PlanOptions(seed=seed, cases=cases))


@cache
def solved(name, seed=0, cases=None):
    """Each task with the reference program's solution."""
    bundle = load(name, seed, cases)
    return [(task, run_reference(bundle, task)) for task in bundle.tasks]


def task_set_hash(bundle):
    """Of the tasks, their labels and their steps. Which tools write is the same for every task."""
    left_out = {"rules": {"writes"}, "decided_by": True, "applied": True}
    dump = {"mode": "json", "exclude_defaults": True, "exclude": left_out}
    return content_hash([[t.id, t.hash, bundle.key(t).model_dump(**dump)] for t in bundle.tasks])


def leaves(value, path=""):
    """The scalars within a JSON value, with their paths. A list's elements share a path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, path)
    else:
        yield path, value


def breaches(rules, events):
    """The process rules that these calls break, as the grader sees it."""
    return [one.detail or f"skipped {one.expected!r}" for one in departures(trace_of(events, rules))]


def fault(bundle, task, solution):
    """What is wrong with a solution, in its decision or its process; None if nothing is."""
    key = bundle.key(task)
    if solution.decision is None:
        problem = solution.error
    elif not same_decision(bundle.procedure.fields, solution.decision, key.labels):
        problem = f"answered {solution.decision}, not {key.labels}"
    else:
        problem = "; ".join(breaches(key.rules, solution.events))
    return f"seed {bundle.options.seed}, task {task.id} {key.tags}: {problem}" if problem else None


if __name__ == "__main__":
    print(task_set_hash(load(sys.argv[1])))
