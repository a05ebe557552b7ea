"""When a call meets a step of the process rules, and which steps a reference program took."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_mcp.decision import same_value
from sop_mcp.records import Event, Outcome, Step, TaskKey, ToolSpec
from sop_mcp.rule_values import has_loose
from sop_mcp.rules.loose import accepts, same_argument
from sop_mcp.rules.signatures import Signature

_UNCERTAIN = Outcome.UNCERTAIN


def wrong_argument(step: Step, call: Event) -> str | None:
    """The first argument of the step for which the call lacks the value needed."""
    sent = call.arguments if call.coerced is None else call.coerced
    for name, value in step.arguments.items():
        if same_value(sent.get(name), value, ordered=type(value) is not _Set):
            continue
        if not ((step.clause or has_loose(value)) and accepts(value, sent.get(name))):
            return name
    return None


def is_step(step: Step, call: Event) -> bool:
    """Whether the call is this step, or one that will do in its place."""
    return any(one.tool == call.tool and wrong_argument(one, call) is None for one in (step, *step.others))


def overlap(step: Step, other: Step) -> bool:
    """Whether one call could be both."""
    if step.tool != other.tool:
        return False
    values = other.arguments
    return all(same_argument(values[name], value) for name, value in step.arguments.items() if name in values)


def expected_calls(step: Step, hints: Sequence[Step]) -> list[Step]:
    """The step with the arguments that the reference's calls add to it, else the step itself."""
    if not step.arguments:
        return [hint for hint in hints if hint.tool == step.tool] or [step]
    named = step.arguments
    return [
        Step(step.tool, named | {n: v for n, v in hint.arguments.items() if n not in named}, step.after)
        for hint in hints
        if overlap(step, hint)
    ] or [step]


def is_stray(call: Event, required: Sequence[Step]) -> bool:
    """Whether the call has the arguments of none of its tool's required steps."""
    return all(wrong_argument(step, call) is not None for step in required if step.tool == call.tool)


class _Set(list[Any]):
    """The right value of an argument whose schema says `uniqueItems`. Its order is free."""


def _is_set(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    forms = schema.get("anyOf")
    return bool(schema.get("uniqueItems")) or (isinstance(forms, list) and any(map(_is_set, forms)))


class RulePool:
    """Readies the steps of a key for grading, by the schemas of their tools."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        schemas = {tool.name: Signature(tool.input_schema).properties for tool in tools}
        self._sets = {(tool, name) for tool, own in schemas.items() for name in own if _is_set(own[name])}

    def ready(self, task: TaskKey) -> TaskKey:
        if not (task.rules and self._sets):
            return task
        kinds = ("required", "forbidden", "allowed")
        steps: dict[str, Any] = {kind: tuple(map(self._step, getattr(task.rules, kind))) for kind in kinds}
        return task.model_copy(update={"rules": replace(task.rules, **steps)})

    def _step(self, step: Step) -> Step:
        arguments = {
            name: _Set(one) if isinstance(one, list) and (step.tool, name) in self._sets else one
            for name, one in step.arguments.items()
        }
        return replace(step, arguments=arguments, others=tuple(map(self._step, step.others)))


def steps_taken(
    events: Sequence[Event], task_input: Mapping[str, Any], tools: Sequence[ToolSpec]
) -> list[Step]:
    """A reference program's successful calls, as required steps.

    An argument binds only if the tool requires it and its value was copied from the input or an earlier
    result, or is one of the schema's choices. Another agent may word or compute the rest differently.
    """
    signatures = {tool.name: Signature(tool.input_schema) for tool in tools}
    seen = set(_leaves(task_input))
    steps: dict[str, Step] = {}
    for event in events:
        if event.outcome is not Outcome.OK:
            continue
        signature = signatures[event.tool]
        arguments = {
            name: value
            for name, value in event.effective_arguments.items()
            if name in signature.schema.get("required", ())
            and isinstance(value, str | int | float)
            and (str(value) in seen or "enum" in signature.properties.get(name, ()))
        }
        steps.setdefault(repr((event.tool, sorted(arguments.items()))), Step(event.tool, arguments))
        seen.update(_leaves(event.result))
    return list(steps.values())


def settled_calls(calls: Sequence[Event]) -> Sequence[Event]:
    """The calls, with a write that timed out as a success if it was made, and as a fault if not."""
    return [_settled(call) if call.outcome is _UNCERTAIN else call for call in calls]


def _settled(call: Event) -> Event:
    return call.model_copy(update={"outcome": Outcome.OK if call.changes else Outcome.FAULT})


def found_nothing(call: Event) -> bool:
    """Whether a reply has at most one value, such as a status, beside blanks, zeros and empty lists."""
    result, has_value = call.result, False
    groups: list[Iterable[Any]] = [result.values() if type(result) is dict else [result]]
    for group in groups:
        for value in group:
            if type(value) is dict:
                groups.append(value.values())
            elif type(value) is list:
                groups.append(value)
            elif value:
                if has_value:
                    return False
                has_value = True
    return True


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)
