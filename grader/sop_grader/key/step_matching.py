"""One task's process rules in the compact form that grading uses, and when a call meets one."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from sop_mcp.decision import same_value
from sop_mcp.records import Event, Outcome, ProcessRules, Step, ToolSpec

_Shared = TypeVar("_Shared", bound=Hashable)
_UNCERTAIN = Outcome.UNCERTAIN


class StepRule(NamedTuple):
    """A call that a task requires or forbids."""

    tool: str
    arguments: tuple[tuple[str, Any], ...] = ()
    after: str | None = None

    def as_step(self) -> Step:
        return Step(tool=self.tool, arguments=dict(self.arguments), after=self.after)

    def fits(self, other: "StepRule") -> bool:
        """Whether one call could be both."""
        if self.tool != other.tool:
            return False
        values = dict(other.arguments)
        return all(same_value(values[name], value) for name, value in self.arguments if name in values)

    def wrong_argument(self, call: Event) -> str | None:
        """The first argument that lacks the value needed."""
        sent = call.arguments if call.coerced is None else call.coerced
        for name, value in self.arguments:
            if not same_value(sent.get(name), value, ordered=type(value) is not _Set):
                return name
        return None


class Rules(NamedTuple):
    required: tuple[StepRule, ...] = ()
    order: tuple[tuple[str, str], ...] = ()
    forbidden: tuple[StepRule, ...] = ()
    writes: tuple[str, ...] = ()

    def as_record(self) -> ProcessRules:
        return ProcessRules(
            required=tuple(rule.as_step() for rule in self.required),
            order=self.order,
            forbidden=tuple(rule.as_step() for rule in self.forbidden),
            writes=self.writes,
        )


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
    """Compacts rules. Tasks share what they have in common, so that a large key stays small."""

    def __init__(self, tools: Sequence[ToolSpec] = ()) -> None:
        properties = {tool.name: tool.input_schema.get("properties") for tool in tools}
        self._schemas = {name: one for name, one in properties.items() if isinstance(one, dict)}
        self._known: dict[Any, Any] = {}

    def share(self, value: _Shared) -> _Shared:
        shared: _Shared = self._known.setdefault(value, value)
        return shared

    def step_rules(self, steps: Iterable[Step]) -> tuple[StepRule, ...]:
        step_rules = []
        for step in steps:
            arguments = tuple(step.arguments.items())
            if not arguments:
                step_rules.append(self.share(StepRule(step.tool, (), step.after)))
                continue
            if all(type(value) is str for _, value in arguments):  # 1 and True would share a hash
                arguments = self.share(arguments)
            else:
                schemas = self._schemas.get(step.tool, {})
                arguments = tuple((n, _Set(v) if _is_set(v, schemas.get(n)) else v) for n, v in arguments)
            step_rules.append(StepRule(self.share(step.tool), arguments, step.after))
        return tuple(step_rules)

    def rules(self, record: ProcessRules | None) -> Rules | None:
        if record is None:
            return None
        return Rules(
            self.step_rules(record.required),
            self.share(record.order),
            self.step_rules(record.forbidden),
            self.share(record.writes),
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
    waiting, values = [call.result], 0
    while waiting and values < 2:
        value = waiting.pop()
        if type(value) is dict:
            waiting.extend(value.values())
        elif type(value) is list:
            waiting.extend(value)
        elif value:
            values += 1
    return values < 2


def _has_choices(schema: Any) -> bool:
    return isinstance(schema, dict) and "enum" in schema


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)
