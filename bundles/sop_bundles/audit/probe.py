"""Runs a bundle, for the checks to read: every tool on each task, and any reference program."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sop_bundles.audit.probe_arguments import Basis, Knowledge
from sop_bundles.audit.wording import Wording
from sop_bundles.bundle import Attempt
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS
from sop_bundles.documents.library import READ_TOOL, SEARCH_TOOL
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import Solution, run_reference
from sop_bundles.key.replay import reference_for
from sop_bundles.tools.call import call_tool
from sop_mcp.records import Event, Task, TaskKey

# A tool that hangs or ends its process would otherwise cost that much on every task.
_SLOW_FAILURE_SECONDS = 0.1
_PATIENCE_SECONDS = 3.0
FAIR_SAMPLE = 100


class SeenCall(NamedTuple):
    task: Task
    event: Event
    basis: Basis


class Probe(NamedTuple):
    """What running one task showed."""

    task: Task
    own: list[SeenCall]
    """The audit's own calls, as one episode."""
    solving: list[SeenCall]
    """Those of the reference program."""
    solution: Solution | None
    """Of the reference program, else of the expected actions; None without either, or once given up."""


class Survey:
    """Probes some of a bundle's tasks, and gives up on tools that keep failing slowly."""

    def __init__(self, bundle: KeyedBundle, keys: Mapping[str, TaskKey], tasks: Sequence[Task]) -> None:
        self.bundle = bundle
        self.keys = keys
        """Of all its tasks, by id."""
        self.has_actions = any(key.changes is not None for key in keys.values())
        self.wording = Wording(bundle)
        self.outputs = {field.column for field in bundle.procedure.fields}
        ours = (READ_TOOL, SEARCH_TOOL)
        self.tools = [tool for tool in bundle.procedure.tools if tool.name not in ours or tool.writes is None]
        """All but the tools for documents, which are ours and give every task the same text."""
        self.small_sample = self.too_few(len(tasks))
        self._wasted: dict[str, float] = defaultdict(float)
        self._solving = bundle.key.can_solve
        self.probes = [self._probe(task) for task in tasks]
        self.calls: dict[str, list[SeenCall]] = defaultdict(list)
        """By tool."""
        for probe in self.probes:
            for call in probe.own + probe.solving:
                self.calls[call.event.tool].append(call)

    def too_few(self, tasks: int) -> bool:
        """Whether so many tasks cannot speak for the bundle. A whole table is no sample."""
        return tasks < FAIR_SAMPLE and (tasks < len(self.bundle.tasks) or self.bundle.generated)

    def _probe(self, task: Task) -> Probe:
        own = self._try_tools(task)
        if not self._solving:
            return Probe(task, own, [], None)
        solution = run_reference(self.bundle, task, reference_for(self.bundle, task))
        self._charge(solution.events)
        self._solving = not any(_failed_slowly(e) and self._given_up(e.tool) for e in solution.events)
        return Probe(task, own, [SeenCall(task, one, Basis.REFERENCE) for one in solution.events], solution)

    def _try_tools(self, task: Task) -> list[SeenCall]:
        """Call each tool until it answers or nothing new is left to try. Guesses come last."""
        events: list[Event] = []
        attempt, calls = Attempt.fresh(task, events), []
        knowledge = Knowledge(task, {*self.outputs, EXPECTED_ACTIONS})
        topics = self.bundle.key.metadata.topics
        knowledge.learn({topic: task.row.get(column) for topic, column in topics.items()})
        # By tool still to answer, how many others had answered when it last failed.
        waiting = {tool.name: -1 for tool in self.tools}
        readers = [tool for tool in self.tools if not tool.writes]
        rounds = [(readers, Basis.KNOWN), (self.tools, Basis.LABEL)]
        if len(readers) < len(self.tools):  # tables are read before they are changed
            rounds[1:1] = [(readers, Basis.GUESSED), (self.tools, Basis.KNOWN)]
        for tools, trusted in rounds:
            before = None
            while before != len(waiting):
                before = len(waiting)
                for tool in tools:
                    answered = len(self.tools) - len(waiting)
                    if waiting.get(tool.name, answered) == answered or self._given_up(tool.name):
                        continue
                    found = knowledge.arguments(tool)
                    if found is None or found.basis > trusted:
                        continue
                    events.append(call_tool(self.bundle, attempt, tool.name, found.values))
                    calls.append(SeenCall(task, events[-1], found.basis))
                    self._charge(events[-1:])
                    waiting[tool.name] = answered
                    if events[-1].returned:
                        knowledge.learn(events[-1].result)
                        del waiting[tool.name]
        return calls

    def repeat(self, task: Task, calls: Sequence[SeenCall]) -> list[tuple[Event, Event]]:
        """Each call that returned, beside the same call in another trial of the task."""
        again: list[Event] = []
        attempt, pairs = Attempt.fresh(task, again, trial=1), []
        for _, event, _ in calls:
            if event.returned and not self._given_up(event.tool):
                again.append(call_tool(self.bundle, attempt, event.tool, event.arguments))
                self._charge(again[-1:])
                pairs.append((event, again[-1]))
        return pairs

    def _charge(self, events: Iterable[Event]) -> None:
        for event in filter(_failed_slowly, events):
            self._wasted[event.tool] += event.seconds

    def _given_up(self, tool: str) -> bool:
        return self._wasted[tool] > _PATIENCE_SECONDS


def _failed_slowly(event: Event) -> bool:
    return not event.returned and event.seconds > _SLOW_FAILURE_SECONDS
