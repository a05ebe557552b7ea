"""What one call does to an episode: the one step that the server, `Env` and the reference program share.

The step changes nothing. Its caller keeps the event and the ending, and only then gives the reply.
Nothing here reads a label, so no reply can hint at one.
"""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from sop_bundles.bundle import Attempt, Bundle
from sop_bundles.files.json_values import as_sent
from sop_bundles.files.pictures import as_png
from sop_bundles.limits import USUAL_CALL, Limits, excess, json_excess
from sop_bundles.tools.call import call_tool, recordable
from sop_bundles.tools.client_arguments import ignored_arguments, is_about_the_call
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import Decision, InvalidDecisionError, read_decision, same_decision
from sop_mcp.errors import BundleError
from sop_mcp.records import RATIONALE_ARGUMENT, SUBMIT_TOOL, Event, Failure, Outcome, Picture, Status
from sop_mcp.values import clean_text

STILL_OPEN = f" The task is still open: call {SUBMIT_TOOL} again."

_LATE_CALLS_KEPT = 20
_INJECTED = (Outcome.FAULT, Outcome.UNCERTAIN)
_BRIEF, _BRIEF_ARGUMENTS = 400, 20


@dataclass(frozen=True, slots=True)
class Image:
    """A picture with its bytes, as an agent is sent it."""

    picture: Picture
    data: bytes = field(repr=False)
    original: "Image | None" = None
    """What the records know by this name and digest, where that has another format."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """Strict JSON."""
    is_error: bool = False
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Ending:
    status: Status
    decision: Decision | None = None
    rationale: str | None = None
    reason: str | None = None
    """Why the episode failed or was lost."""


@dataclass(frozen=True, slots=True)
class Transition:
    event: Event | None
    """None for a late call beyond those that are kept."""
    reply: Reply | None
    """None where the reply is the `acknowledgement` of a decision."""
    ending: Ending | None = None
    """Set if this call ends the episode."""


def error_reply(message: str | None, **flags: bool) -> Reply:
    return Reply(dumps({"error": message} | {name: True for name, on in flags.items() if on}), True)


def acknowledgement(remaining: int) -> Reply:
    return Reply(dumps({"submitted": True, "remaining": remaining}))


def ended_message(status: Status) -> str:
    if status is Status.SUBMITTED:
        return "This task has its decision, which is final."
    return "This task has ended without a decision."


def read_images(bundle: Bundle, pictures: Iterable[Picture]) -> tuple[Image, ...]:
    """Raises BundleError if a picture is gone."""
    return tuple(_as_sent(Image(picture, bundle.read_picture(picture))) for picture in pictures)


def _as_sent(image: Image) -> Image:
    if image.picture.media_type != "image/gif":
        return image
    return Image(image.picture.model_copy(update={"media_type": "image/png"}), as_png(image.data), image)


def withdrawal(reason: str, event: Event | None = None) -> Transition:
    """End the episode as lost: with its bundle broken, what the agent did next would say nothing of it."""
    reply = error_reply(f"{reason} This task has ended, and does not count against you. Tell the user.")
    return Transition(event, reply, Ending(Status.LOST, reason=reason))


def step(
    bundle: Bundle,
    attempt: Attempt,
    tool: str,
    arguments: Mapping[str, Any],
    limits: Limits,
    size: int,
    ended: Ending | None = None,
) -> Transition:
    """Answer a call to one of the SOP's tools or to `submit_decision`. This never raises.

    `size` is the length of the episode's events as they are stored.
    """
    given = dict(arguments)
    too_much = excess(given, limits.max_body, limits.max_depth)
    if too_much:
        given = {}
    ignored = ignored_arguments(bundle, attempt, tool, given)
    for name in ignored:
        del given[name]
    spent = _spent(bundle, attempt, limits, size)
    if ended:
        taken = _late(bundle, attempt, tool, given, ended)
    elif too_much:
        taken = _refuse(attempt, tool, given, f"The arguments are {too_much}. Send less.", spent)
    elif tool == SUBMIT_TOOL:
        taken = _submit(bundle, attempt, given, spent)
    elif spent:
        taken = _refuse(attempt, tool, given, "", spent)
    else:
        taken = _answer(bundle, attempt, call_tool(bundle, attempt, tool, given), limits)
    if taken.reply and (invented := [name for name in ignored if not is_about_the_call(name)]):
        taken = replace(taken, reply=_naming_ignored(taken.reply, invented))
    return taken if taken.event is None or taken.event.returned else replace(taken, event=_brief(taken.event))


class LocalEpisode:
    """An episode that is kept in memory, where the server's is kept in the store."""

    def __init__(self, bundle: Bundle, attempt: Attempt, limits: Limits) -> None:
        self.bundle = bundle
        self.events = list(attempt.history)
        self.attempt = Attempt(attempt.id, attempt.task, attempt.trial, self.events)
        self.ending: Ending | None = None
        self._limits, self._size = limits, 0

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Transition:
        taken = step(self.bundle, self.attempt, tool, arguments, self._limits, self._size, self.ending)
        if taken.event:
            self.events.append(taken.event)
            self._size += len(taken.event.model_dump_json(exclude_defaults=True))
        self.ending = self.ending or taken.ending
        return taken


def _naming_ignored(reply: Reply, names: Iterable[str]) -> Reply:
    value = json.loads(reply.text)
    shown = value if isinstance(value, dict) else {"result": value}
    return replace(reply, text=dumps(shown | {"ignored_arguments": sorted(map(clean_text, names))}))


def _brief(event: Event) -> Event:
    """A call that did nothing is recorded in brief, so that refusals cannot fill an episode."""
    if event.outcome in _INJECTED or len(event.model_dump_json()) <= USUAL_CALL:
        return event

    def cut(value: Any) -> Any:
        text = value if isinstance(value, str) else dumps(value)
        return value if len(text) <= _BRIEF else f"{text[:_BRIEF]}... ({len(text)} characters)"

    arguments = {cut(name): cut(value) for name, value in islice(event.arguments.items(), _BRIEF_ARGUMENTS)}
    texts = {"error": cut(event.error), "violation": cut(event.violation)}
    return event.model_copy(update={"arguments": arguments, "coerced": None, **texts})


def _answer(bundle: Bundle, attempt: Attempt, event: Event, limits: Limits) -> Transition:
    if event.returned:
        text = dumps(event.result)
        if too_much := json_excess(event.result, text, limits.max_result, limits.max_depth):
            error = f"The tool's result is {too_much}, which is over the server's limit. Ask it for less."
            event = _undone(event, error + (" Nothing was changed." if event.changes else ""), Failure.BROKEN)
        else:
            try:
                return Transition(event, Reply(text, images=read_images(bundle, event.pictures)))
            except BundleError as error:
                event = _undone(event, str(error), Failure.UNAVAILABLE)
    # Code that no longer starts after the agent's own call has brought it down is no reason to begin again.
    if event.failure is Failure.UNAVAILABLE and not any(e.failure is Failure.BROKEN for e in attempt.history):
        return withdrawal(str(event.error), event)
    retryable, uncertain = event.outcome is Outcome.FAULT, event.outcome is Outcome.UNCERTAIN
    return Transition(event, error_reply(event.error, retryable=retryable, uncertain=uncertain))


def _undone(event: Event, error: str, failure: Failure) -> Event:
    """A call whose result cannot be sent. The agent is told that it failed, so it must change nothing."""
    nothing = {"result": None, "changes": (), "pictures": ()}
    return event.model_copy(update={"outcome": Outcome.ERROR, "error": error, "failure": failure, **nothing})


def _submit(bundle: Bundle, attempt: Attempt, arguments: dict[str, Any], spent: str | None) -> Transition:
    try:
        decision = _decision(bundle, arguments)
    except InvalidDecisionError as error:
        return _refuse(attempt, SUBMIT_TOOL, arguments, f"{error}{STILL_OPEN}", spent)
    event = _event(attempt, SUBMIT_TOOL, arguments, Outcome.OK)
    reasons = event.arguments.get(RATIONALE_ARGUMENT)
    rationale = reasons if reasons is None or isinstance(reasons, str) else dumps(reasons)
    return Transition(event, None, Ending(Status.SUBMITTED, decision, rationale))


def _decision(bundle: Bundle, arguments: Mapping[str, Any]) -> Decision:
    answers = {name: value for name, value in arguments.items() if name != RATIONALE_ARGUMENT}
    flaws: list[str] = []
    sent = as_sent(answers, flaws)  # `Env` is given Python values, such as dates, with no client between
    return read_decision(bundle.procedure.fields, answers if flaws else sent)


def _late(
    bundle: Bundle, attempt: Attempt, tool: str, arguments: dict[str, Any], ended: Ending
) -> Transition:
    repeat = tool == SUBMIT_TOOL and _repeats(bundle, arguments, ended.decision)
    error = None if repeat else ended_message(ended.status)
    kept = sum(event.outcome is Outcome.LATE for event in attempt.history) < _LATE_CALLS_KEPT
    event = _event(attempt, tool, arguments, Outcome.LATE, error) if kept else None
    return Transition(event, None if repeat else error_reply(error))


def _repeats(bundle: Bundle, arguments: dict[str, Any], decision: Decision | None) -> bool:
    try:
        again = _decision(bundle, arguments)
    except InvalidDecisionError:
        return False
    return decision is not None and same_decision(bundle.procedure.fields, again, decision)


def _spent(bundle: Bundle, attempt: Attempt, limits: Limits, size: int) -> str | None:
    """The allowance that the episode has used up, if any."""
    events, most = attempt.history, limits.calls_in(bundle)
    if len(events) >= most and sum(event.outcome not in _INJECTED for event in events) >= most:
        return f"{most} calls"
    room = limits.room_for(most)
    return f"{room} characters in calls and results" if size > room else None


def _refuse(
    attempt: Attempt, tool: str, arguments: dict[str, Any], why: str, spent: str | None
) -> Transition:
    """A refused call. One beyond an allowance also ends the episode."""
    ending = None
    if spent:
        why = f"This task has used its {spent} and has ended without a decision."
        ending = Ending(Status.FAILED, reason=f"more than {spent}")
    return Transition(_event(attempt, tool, arguments, Outcome.REFUSED, why), error_reply(why), ending)


def _event(
    attempt: Attempt, tool: str, arguments: Mapping[str, Any], outcome: Outcome, error: str | None = None
) -> Event:
    seq, tool, sent = len(attempt.history), clean_text(tool), recordable(arguments)
    return Event(seq=seq, tool=tool, arguments=sent, outcome=outcome, error=error, at=time.time())
