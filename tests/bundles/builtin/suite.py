"""What the tests of the built-in procedures and benchmarks/builtin_suite.py share.

`python -m tests.bundles.builtin.suite NAME` prints the hash that hashes/NAME.txt pins.
"""

import sys
from functools import cache
from pathlib import Path

from sop_bundles import builtin
from sop_bundles.loading import load_bundle
from sop_bundles.solving import run_reference
from sop_mcp.decision import same_decision
from sop_mcp.jsonio import content_hash
from sop_mcp.records import Outcome, PlanOptions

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
    return content_hash(
        [[t.id, t.hash, bundle.key(t).model_dump(mode="json", exclude_defaults=True)] for t in bundle.tasks]
    )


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
    """The process rules that these calls break."""

    def matches(step, place):
        event = events[place]
        return (
            event.tool == step.tool
            and all(event.effective_arguments.get(name) == value for name, value in step.arguments.items())
            and (step.after is None or succeeded(step.after, place))
        )

    def succeeded(tool, before):
        return any(event.tool == tool and event.outcome is Outcome.OK for event in events[:before])

    places = range(len(events))
    done = [place for place in places if events[place].outcome is Outcome.OK]
    return [
        *(f"skipped {step!r}" for step in rules.required if not any(matches(step, p) for p in done)),
        *(f"forbidden {step!r}" for step in rules.forbidden if any(matches(step, p) for p in places)),
        *(
            f"{second} before {first}"
            for first, second in rules.order
            if any(events[p].tool == second and not succeeded(first, p) for p in places)
        ),
    ]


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
