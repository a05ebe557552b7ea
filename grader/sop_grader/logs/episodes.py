"""Makes episodes of a log's conversations, with the events that a served episode would have."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from sop_bundles.catalog import resolve
from sop_bundles.loader.log_rules import load_log_rules
from sop_grader.logs.consent import consent
from sop_grader.logs.conversations import Reader
from sop_grader.logs.entries import ABSENT, Call, Said
from sop_grader.logs.files import STDIN
from sop_grader.logs.pairing import opened, paired, parsed
from sop_grader.metrics.formatting import count, value_text
from sop_mcp.conversation import MESSAGE, SAY_TOOL
from sop_mcp.errors import SopError
from sop_mcp.records import SUBMIT_TOOL, Episode, Event, Outcome, Plan, Status, Unlogged
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rules.logs import ANY_TOOL, failure_test, given_names, tools_of
from sop_mcp.rules.names import find_name, name_form
from sop_mcp.rules.rulebook import Rulebook

_MOST_TOOLS = 1000
_SERVER_PREFIX = re.compile(r"^mcp__.+?__")
"""What Claude Code and Codex put before the name of a server's tool."""
_CUT_SHORT = ('{"', '[{"', "{\n", "[\n")
"""How JSON begins. A result that begins so and is still text has lost its end."""
_HIDDEN = "__REDACTED__"
"""What OpenInference writes in place of a text."""


class LogFile:
    """A log, to be read once as a run. When that is done, `plan` tells what could not be read."""

    def __init__(
        self, path: Path, sop: str | Path, run: str | None = None, bundles: Sequence[Path] = ()
    ) -> None:
        if len(sources := resolve([str(sop)], bundles)) > 1:
            raise SopError("A log is judged by one SOP. Give --sop its folder.")
        rules = load_log_rules(sources[0])
        name = "stdin" if str(path) == STDIN else path.absolute().name.partition(".")[0]
        self.plan: Plan = rules.plan(run or (name if name.strip() and name.isprintable() else "logs"))
        self._path, self._settings = path, rules.settings
        book = Rulebook(rules.log.rule_rows, ())
        columns = {*map(name_form, given_names(book)), name_form(rules.settings.join_by or "")}
        self._reader = Reader(columns, rules.settings.join_by)
        self._has_failed = failure_test(rules.settings.failed) if rules.settings.failed else None
        self._known = dict.fromkeys(tool.name for tool in self.plan.procedure.tools)
        self._tool = lru_cache(maxsize=1024)(self._spelt)
        named = {find_name(tool, self._known) or tool for rule in book.rules for tool in tools_of(rule)}
        self._seen_by_rules = None if ANY_TOOL in named else named

    def episodes(self, *, skim: bool = False) -> Iterator[Episode]:
        """The id of each is its task's. `skim` leaves out calls that no rule sees, once their tool is met."""
        read, met = 0, set[str]()
        for conversation in self._reader.read(self._path):
            read += 1
            words = [one.text for one in conversation.entries if isinstance(one, Said)]
            if not words or any(text.startswith(_HIDDEN) for text in words):
                conversation.unlogged.add(Unlogged.WORDS)
            self._last = conversation, _with_replies(paired(conversation), conversation.columns)
            tools = {entry.tool if isinstance(entry, Call) else SAY_TOOL for entry, _ in self._last[1]}
            yield self.last_episode(self._seen_by_rules if skim and tools <= met else None)
            met.update(tools if len(met) < _MOST_TOOLS else ())
        losses, notes = self._reader.losses, self._reader.losses.notes
        if not read:
            remedy = "A log is JSON or JSON Lines, with lists of messages or with an agent's spans."
            raise SopError(" ".join([f"{self._path} holds no conversation.", *notes[:3], remedy]))
        if shared := self._reader.shared_ids:
            notes.append(
                f"{count(shared, 'conversation')} had the id of an earlier one, and got a number after it. "
                'If they are parts of one, set "logs": {"join_by": "id"} in metadata.json.'
            )
        assert self.plan.log
        lost = {"unread": losses.records, "open_ended": losses.open_ended, "notes": tuple(notes)}
        self.plan = self.plan.model_copy(update={"log": self.plan.log.model_copy(update=lost)})

    def _spelt(self, name: str) -> str:
        bare, renamed = _SERVER_PREFIX.sub("", name), self._settings.tools
        name = renamed.get(name) or renamed.get(bare) or name
        with suppress(UnknownError):
            return find_name(name, self._known) or find_name(bare, self._known) or name
        return name

    def last_episode(self, tools: Collection[str] | None = None) -> Episode:
        """Of the conversation that was read last, with the calls to these tools, or to all."""
        conversation, turns = self._last
        events, last, since = list[Event](), None, 0
        for seq, (entry, heard) in enumerate(turns):
            if isinstance(entry, Call):
                since, last = since if last and _overlap(last, entry) else seq, entry
                if tools is None or self._tool(entry.tool) in tools:
                    events.append(self._call(entry, seq, seq - since))
            elif tools is None or SAY_TOOL in tools:
                events.append(_say(entry, heard, seq))
        times = [entry.at for entry, _ in turns if entry.at] or [conversation.at]
        return Episode(
            id=conversation.id,
            run=self.plan.run,
            sop=self.plan.sop,
            task_id=conversation.id,
            trial=0,
            status=Status.SUBMITTED,
            input=conversation.columns,
            decision={},
            started_at=min(times),
            ended_at=max(times) or None,
            calls=tuple(event for event in events if event.tool != SUBMIT_TOOL),
            submissions=tuple(event for event in events if event.tool == SUBMIT_TOOL),
            unlogged=tuple(sorted(conversation.unlogged)),
        )

    def _call(self, call: Call, seq: int, alongside: int) -> Event:
        arguments, unlogged = parsed(call.arguments) if call.arguments != "" else {}, list[Unlogged]()
        if not isinstance(arguments, dict):
            arguments = {} if arguments is ABSENT else {"arguments": arguments}
            unlogged.append(Unlogged.ARGUMENTS)
        result, marked = (None, False) if call.result is ABSENT else opened(call.result)
        if call.result is ABSENT or (isinstance(result, str) and result.startswith((*_CUT_SHORT, _HIDDEN))):
            unlogged.append(Unlogged.RESULT)
        tool, outcome = self._tool(call.tool), Outcome.UNKNOWN if call.failed is None else Outcome.OK
        if call.failed or marked:
            outcome = Outcome.ERROR
        elif self._has_failed and Unlogged.RESULT in unlogged:
            outcome = Outcome.UNKNOWN
        elif self._has_failed and self._has_failed(tool, arguments, result):
            outcome = Outcome.ERROR
        failed = outcome is Outcome.ERROR
        return Event(
            seq=seq,
            tool=tool,
            arguments=arguments,
            outcome=outcome,
            result=None if failed else result,
            error=value_text(result or "The log marks an error.") if failed else None,
            at=call.at,
            seconds=max(0.0, call.ended_at - call.at),
            unlogged=tuple(unlogged),
            alongside=alongside,
        )


def _with_replies(entries: list[Said | Call], columns: dict[str, Any]) -> list[tuple[Said | Call, list[str]]]:
    """The agent's words and calls, each with what the user said next. The first words become a column."""
    turns: list[tuple[Said | Call, list[str]]] = []
    opening = []
    for entry in entries:
        if isinstance(entry, Call) or entry.by_agent:
            turns.append((entry, []))
        elif not turns:
            opening.append(entry.text)
        elif isinstance(turns[-1][0], Said):
            turns[-1][1].append(entry.text)
        else:
            turns.append((Said(True, "", entry.at), [entry.text]))
    if opening := opening or next((heard for _, heard in turns if heard), []):
        columns[MESSAGE] = "\n".join(opening)
    return turns


def _say(said: Said, heard: list[str], seq: int) -> Event:
    result: dict[str, Any] = {"reply": "\n".join(heard) or None}
    if heard and (agrees := consent(heard[-1])) is not None:
        result["agrees"] = agrees
    words = {"text": said.text}
    return Event(seq=seq, tool=SAY_TOOL, arguments=words, outcome=Outcome.OK, result=result, at=said.at)


def _overlap(one: Call, next_one: Call) -> bool:
    """Whether a call may still have been under way when the next began."""
    if one.ended_at and next_one.ended_at:
        return one.ended_at > next_one.at
    return one.batch == next_one.batch and not (one.ended_at or next_one.ended_at)
