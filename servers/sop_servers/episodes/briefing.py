"""What `start_task` answers. None of it depends on a task's answer."""

from typing import Any

from sop_bundles.bundle import Attempt, Bundle
from sop_bundles.episode_rules import Reply, ended_message, read_images
from sop_bundles.limits import Limits
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import HANDLE_ARGUMENT, SUBMIT_TOOL, Status

_LONG_SOP = 30_000
_READ_TOOL = "read_document"


def briefing(
    bundle: Bundle,
    attempt: Attempt,
    limits: Limits,
    handle: str,
    *,
    remaining: int | None = None,
    resumed: bool = False,
) -> Reply:
    """An open episode's task. `remaining` is None where the agent can reach no other episode.

    The SOP's text comes last, since clients cut long results. Raises BundleError if a picture is gone.
    """
    withheld = bundle.options.withhold_sop
    pictures = dict.fromkeys([*attempt.task.pictures, *(() if withheld else bundle.procedure.pictures)])
    task: dict[str, Any] = {
        HANDLE_ARGUMENT: handle,
        "task_id": attempt.task.id,
        "instructions": _instructions(bundle, limits, pinned=remaining is None, pictures=bool(pictures)),
        "input": dict(attempt.task.input),
        "remaining": remaining or 0,
    }
    if pictures:
        task["pictures"] = [picture.name for picture in pictures]
    if resumed or attempt.history:
        task["calls"] = [
            {"tool": event.tool, "arguments": event.arguments}
            | ({"result": event.result} if event.returned else {"error": event.error})
            for event in attempt.history
            if event.tool != SUBMIT_TOOL
        ]
    if not withheld:
        task["sop"] = bundle.procedure.text
    return Reply(dumps(task), images=read_images(bundle, pictures))


def done(run: str, remaining: int, message: str) -> Reply:
    return Reply(dumps({"done": True, "run": run, "remaining": remaining, "message": message}))


def ended_briefing(run: str, status: Status) -> Reply:
    return done(run, 0, ended_message(status))


def _instructions(bundle: Bundle, limits: Limits, *, pinned: bool, pictures: bool) -> str:
    procedure, withheld = bundle.procedure, bundle.options.withhold_sop
    which = f"the {procedure.name} procedure" if withheld else "the procedure in `sop`"
    words = [f"Carry out {which} for the case in `input`, using this server's tools."]
    if withheld:
        words.append("Its text is not given here.")
    elif len(procedure.text) > _LONG_SOP and any(tool.name == _READ_TOOL for tool in procedure.tools):
        words.append(f'`sop` is long: if it is cut off, read it in pages with {_READ_TOOL}, name "sop".')
    if pictures:
        words.append("`pictures` names, in order, the pictures that come with this result.")
    if not pinned:
        words.append(f"Pass {HANDLE_ARGUMENT}, unchanged, with every call.")
    words.append(
        f"You have {limits.calls_in(bundle)} calls. A read that proves needless is not held against you, "
        "unless the procedure forbids it. Every change that you make counts."
    )
    if procedure.fields:
        words.append(
            f"When you have read the results that you need, call {SUBMIT_TOOL} once. That call takes the "
            "place of any output format in the procedure: an answer in text is not recorded. The first valid "
            "decision is final, and you will not be told whether it is right."
        )
    else:
        words.append(
            "When you have done all that the procedure calls for, even if that is nothing, "
            f"call {SUBMIT_TOOL} once to end the task. You will not be told whether your work is right."
        )
    words.append(f"`remaining` counts the tasks after this one, which stays open until {SUBMIT_TOOL}.")
    return " ".join(words)
