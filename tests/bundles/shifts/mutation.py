"""Runs the mutants of a shift's reference program. There is no list of excused ones."""

import itertools
import json

from sop_bundles.key.reference import run_reference
from tests.bundles.builtin.mutation import mutants
from tests.bundles.shifts.suite import SOURCES, fault, load

TASK_SETS = [(0, 12, 4)] + [(seed, 100, 1) for seed in range(8)] + [(8, 12, 20)]
"""Seed, size and number of tasks: several handbooks, then many days under one."""


class Replay:
    """Answers a program's reads from a recording of the reference, and collects its writes."""

    def __init__(self, bundle, task):
        self.bundle, self.task = bundle, task
        events = run_reference(bundle, task).events
        self._replies = {
            (e.tool, repr(dict(e.arguments))): json.dumps(e.result) for e in events if not e.changes
        }
        self._pictures = {picture.name: picture for event in events for picture in event.pictures}
        self._expected = [(event.tool, dict(event.arguments)) for event in events if event.changes]
        self._written = []

    def __call__(self, tool, /, **arguments):
        if "rows" in arguments:
            return self._written.append((tool, arguments))
        return json.loads(self._replies[tool, repr(arguments)])

    def picture(self, name):
        return self.bundle.read_picture(self._pictures[name])

    def fails(self, solve):
        """The recording only saves time: a program that departs from it is run and graded in full."""
        self._written = []
        try:
            solve(self.task.input, self)
            same = self._written == self._expected
        except Exception:  # noqa: BLE001 (a mutant may break in any way)
            same = False
        return not same and fault(self.bundle, self.task, solve) is not None


def survivors(name):
    """The mutants that get every task right, and how many were tried."""
    bundles = [load(name, *task_set) for task_set in TASK_SETS]
    replays = [Replay(bundle, task) for bundle in bundles for task in bundle.tasks]
    alive, tried = [], 0
    for description, code in mutants((SOURCES[name].path / "reference.py").read_text(encoding="utf-8")):
        module = {"__name__": __name__, "_turns": itertools.repeat(True)}
        exec(code, module)
        tried += 1
        if not any(replay.fails(module["solve"]) for replay in replays):
            alive.append(description)
    assert alive[:1] == ["unchanged"], "the program fails a task before any change"
    return alive[1:], tried - 1
