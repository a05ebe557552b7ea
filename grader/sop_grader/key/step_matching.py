"""When a call meets a step of the process rules, and which steps a reference program took."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sop_mcp.decision import same_value
from sop_mcp.records import Event, Outcome, ProcessRules, Step, ToolSpec
from sop_mcp.rule_values import has_loose
from sop_mcp.rules.loose import accepts, same_argument

_Shared = TypeVar("_Shared", bound=Hashable)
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


def _is_set(value: Any, schema: Any) -> bool:
    if not isinstance(value, list) or not isinstance(schema, dict):
        return False
    forms = schema.get("anyOf")
    return bool(schema.get("uniqueItems")) or (
        isinstance(forms, list) and any(_is_set(value, f) for f in forms)
    )


class RulePool:
    """Readies rules for grading. Tasks share what they have in common, so that a large key stays small."""

    def __init__(self, tools: Sequence[ToolSpec] = ()) -> None:
        properties = {tool.name: tool.input_schema.get("properties") for tool in tools}
        self._schemas = {name: one for name, one in properties.items() if isinstance(one, dict)}
        self._known: dict[Any, Any] = {}
        self._bare_steps: dict[tuple[str, str | None], Step] = {}
        self._arguments: dict[tuple[str, ...], dict[str, Any]] = {}

    def share(self, value: _Shared) -> _Shared:
        shared: _Shared = self._known.setdefault(value, value)
        return shared

    def steps(self, steps: Iterable[Step]) -> tuple[Step, ...]:
        return tuple(map(self._step, steps))

    def _step(self, step: Step) -> Step:
        arguments = step.arguments
        if step.clause:
            return Step(step.tool, self._with_sets(step), None, step.clause, self.steps(step.others))
        if not arguments:
            return self._bare_steps.setdefault((step.tool, step.after), step)
        if all(type(value) is str for value in arguments.values()):  # 1 and True would share a hash
            arguments = self._arguments.setdefault((*arguments, *arguments.values()), arguments)
        else:
            arguments = self._with_sets(step)
        return Step(self.share(step.tool), arguments, step.after)

    def _with_sets(self, step: Step) -> dict[str, Any]:
        schemas = self._schemas.get(step.tool, {})
        return {
            name: _Set(one) if _is_set(one, schemas.get(name)) else one
            for name, one in step.arguments.items()
        }

    def rules(self, rules: ProcessRules | None) -> ProcessRules | None:
        if rules is None:
            return None
        return ProcessRules(
            self.steps(rules.required),
            self.share(rules.order),
            self.steps(rules.forbidden),
            self.share(rules.writes),
            self.steps(rules.allowed),
        )


def steps_taken(
    events: Sequence[Event], task_input: Mapping[str, Any], tools: Sequence[ToolSpec]
) -> list[Step]:
    """A reference program's successful calls, as required steps.

    An argument binds only if the tool requires it and its value was copied from the input or an earlier
    result, or is one of the schema's choices. Another agent may word or compute the rest differently.
    """
    schemas = {tool.name: tool.input_schema for tool in tools}
    seen = set(_leaves(task_input))
    steps: dict[str, Step] = {}
    for event in events:
        if event.outcome is not Outcome.OK:
            continue
        schema = schemas[event.tool]
        arguments = {
            name: value
            for name, value in event.effective_arguments.items()
            if name in schema.get("required", ())
            and isinstance(value, str | int | float)
            and (str(value) in seen or _has_choices(schema.get("properties", {}).get(name)))
        }
        steps.setdefault(
            repr((event.tool, sorted(arguments.items()))), Step(tool=event.tool, arguments=arguments)
        )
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


def _has_choices(schema: Any) -> bool:
    return isinstance(schema, dict) and "enum" in schema


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)
