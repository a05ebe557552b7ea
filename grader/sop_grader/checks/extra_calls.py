"""Finds the writes and the questions that no required step called for."""

from collections.abc import Collection, Sequence
from itertools import groupby, islice

from sop_grader.checks.trace import Trace
from sop_grader.key.step_matching import is_step
from sop_mcp.conversation import OTHER_TOPIC, is_spoken
from sop_mcp.effects.augmenting import largest_matching
from sop_mcp.records import Event, Outcome, Step


def needless_questions(trace: Trace) -> int | None:
    """To people and to the customer; None if nothing says which were needed."""
    counts = []
    if (needed := trace.key.questions(trace.episode.task_id)) is not None:
        counts.append(len(calls_beyond(trace, trace.key.question_tools, needed, ())))
    if trace.answer.topics is not None:
        counts.append(_needless_topics(trace.calls, trace.answer.topics))
    return sum(counts) if counts else None


def _needless_topics(calls: Sequence[Event], needed: Collection[str]) -> int:
    """How often the customer was asked for a fact that the task did not need, or that was already given."""
    asked = [
        topic for call in filter(is_spoken, calls) for topic in {*call.effective_arguments.get("asks", ())}
    ]
    return len(asked) - asked.count(OTHER_TOPIC) - len({*asked}.intersection(needed) - {OTHER_TOPIC})


def calls_beyond(
    trace: Trace, tools: Collection[str], steps: Sequence[Step], done_at: Sequence[int | None]
) -> list[Event]:
    """The successful calls to `tools` that no rule allows, and that get no step of their own.

    Earlier calls are served first, so of two equal calls the second is left. `done_at` is where each step
    was done, if that is known.
    """
    allowed = trace.rules.allowed if trace.rules else ()
    made = [call for call in trace.calls if call.tool in tools and call.outcome is Outcome.OK]
    made = [call for call in made if not any(is_step(step, call) for step in allowed)]
    due = _distinct(tools, steps, done_at) if made else []
    # A loop makes one call very many times, and no more of them than there are steps need be tried.
    alike = groupby(range(len(made)), lambda one: (made[one].tool, made[one].arguments))
    options = dict.fromkeys((one for _, run in alike for one in islice(run, len(due))), range(len(due)))
    served = largest_matching(options, lambda one, place: is_step(due[place], made[one]))
    return [call for one, call in enumerate(made) if one not in served]


def _distinct(tools: Collection[str], steps: Sequence[Step], done_at: Sequence[int | None]) -> list[Step]:
    """A step that only adds `after` to another, and was not done by a later call, allows no second call."""
    own = [at for at, step in enumerate(steps) if any(one.tool in tools for one in (step, *step.others))]
    kept = [at for at in own if steps[at].after is None]
    for at in (at for at in own if steps[at].after is not None):
        restated = [other for other in kept if _restates(steps[at], steps[other])]
        if not any(not done_at or done_at[at] in (None, done_at[other]) for other in restated):
            kept.append(at)
    return [steps[at] for at in kept]


def _restates(step: Step, other: Step) -> bool:
    same_call = step.tool == other.tool and step.arguments == other.arguments
    return same_call and step.after != other.after
