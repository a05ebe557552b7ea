"""The reference agent's program in a bundle with tables or rules.

It is a client like any other: whatever it knows, nothing that the server sends depends on it.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from sop_bundles.bundle import Attempt, CallTool, Reference, ToolError, UncertainWriteError
from sop_bundles.customer import lines
from sop_bundles.declarations.metadata import Metadata
from sop_bundles.files.json_values import to_json
from sop_bundles.key.action import Action
from sop_bundles.key.examples import PLAIN_QUESTION, as_agent
from sop_bundles.key.guarded_caller import GuardedCaller
from sop_bundles.key.key import KeyedBundle
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.read_back import find_read_back
from sop_bundles.tools.call import call_tool
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.records import Event, Task


def reference_for(bundle: KeyedBundle, task: Task) -> Reference | None:
    """The bundle's own program or, failing that, one that does what is expected and gives the labels."""
    program = bundle.key.reference or (partial(follow, bundle, task) if bundle.key.can_solve else None)
    return program and with_recovery(bundle, task, program)


def follow(
    bundle: KeyedBundle, task: Task, task_input: Mapping[str, Any], call: CallTool
) -> Mapping[str, Any]:
    answers, answer = bundle.key.answers, bundle.key.answers(task)
    player = answers.changes.player if answers.changes else None
    actions = [
        one.each(partial(player.with_new_key, place)) if player else one
        for place, one in enumerate(answer.actions)
    ]
    planned = as_agent(bundle.key.plain, player, task, actions, answer.key.changes or ())
    planned = [*_questions(bundle.key.metadata, task, answer.key.topics, planned), *planned]
    if answers.rules and answers.rules.book.guards:
        GuardedCaller(answers.rules.guards, answer.key.facts, task, call).make(planned)
    else:
        for action in planned:
            call(action.tool, **action.arguments)
    return answer.key.labels


def _questions(
    metadata: Metadata, task: Task, needed: Collection[str] | None, planned: Sequence[Action]
) -> list[Action]:
    """They bring out all that the customer wants, and the facts that the `planned` calls do not ask for."""
    if metadata.conversation is None:
        return []
    later = {topic for one in planned if one.tool == SAY_TOOL for topic in one.arguments.get("asks", ())}
    asks = [one for one in metadata.topics if (needed is None or one in needed) and one not in later]
    said: list[dict[str, Any]] = [{"text": PLAIN_QUESTION, "asks": asks}] if asks else []
    said += [{"text": "Is there anything else?"} for _ in lines(metadata.conversation, task.row)[1:]]
    return [Action(SAY_TOOL, arguments, False, "") for arguments in said]


def with_recovery(bundle: KeyedBundle, task: Task, program: Reference) -> Reference:
    """A program that, when a write times out, finds out through a tool whether to make it again."""
    if not bundle.options.write_timeouts or (tables := bundle.key.tables) is None:
        return program

    def solve(task_input: Mapping[str, Any], call: CallTool) -> Mapping[str, Any]:
        events: list[Event] = []
        with tables.state.scratch(task, events) as attempt:
            return program(task_input, _CarefulCaller(bundle, tables, attempt, events, call))

    return solve


class _CarefulCaller:
    """Follows the episode on tables of its own, to know what a write does and what would show it."""

    def __init__(
        self, bundle: KeyedBundle, tables: BundleTables, attempt: Attempt, events: list[Event], call: CallTool
    ) -> None:
        self._bundle, self._tables, self._call = bundle, tables, call
        self._attempt, self._events = attempt, events
        self._behind: list[tuple[str, dict[str, Any]]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        try:
            result = self._call(tool, **arguments)
        except UncertainWriteError:
            result = self._recover(tool, arguments)
        if self._bundle.tools[tool].spec.writes is not False and tool not in self._bundle.distractors:
            self._behind.append((tool, to_json(arguments)))
        return result

    def _recover(self, tool: str, arguments: dict[str, Any]) -> Any:
        for earlier in self._behind:
            self._events.append(call_tool(self._bundle.key.plain, self._attempt, *earlier))
        self._behind.clear()
        write = call_tool(self._bundle.key.plain, self._attempt, tool, to_json(arguments))
        if (read := find_read_back(self._bundle, self._tables, self._attempt, write.changes)) is None:
            raise ToolError(f"{tool} timed out, and no tool shows whether it was made.")
        try:
            seen = self._call(read.tool, **read.arguments)
        except ToolError:
            seen = None
        if seen is None or read.if_not_made is None:
            made = seen is not read.if_not_made
        else:
            made = any(seen[name] != value for name, value in read.if_not_made.items())  # noise adds others
        return write.result if made else self._call(tool, **arguments)
