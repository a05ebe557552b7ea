"""Finds what a reference program does on a task, by running it."""

from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import run_reference
from sop_bundles.key.shortfalls import shortfalls
from sop_grader.key.key import Solved
from sop_grader.key.step_matching import found_nothing, settled_calls, steps_taken
from sop_mcp.records import Outcome, Task, TaskKey


def solve(bundle: KeyedBundle, task: Task, answer: TaskKey) -> tuple[Solved, str | None]:
    """What the program did on a task, and the error that stopped it."""
    solution = run_reference(bundle, task)
    calls = settled_calls(solution.events)
    fruitful = {call.tool for call in calls if call.outcome is Outcome.OK and not found_nothing(call)}
    steps = steps_taken(calls, task.input, bundle.procedure.tools)
    falls_short = any(shortfalls(bundle, answer, calls))
    return Solved(solution.decision, tuple(steps), tuple(sorted(fruitful)), falls_short), solution.error
