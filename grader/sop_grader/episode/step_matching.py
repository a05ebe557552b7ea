"""One task's process rules in the compact form that grading uses, and when a call meets one."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.records import Event, Outcome, ProcessRules, Step, ToolSpec

_TEXT, _NUMBER, _BOOLEAN = (
    DecisionField(name="argument", column="argument", kind=kind, optional=True)
    for kind in (FieldKind.TEXT, FieldKind.NUMBER, FieldKind.BOOLEAN)
)
_Shared = TypeVar("_Shared", bound=Hashable)


class StepRule(NamedTuple):
    """A call that a task requires or forbids."""

    tool: str
    arguments: tuple[tuple[str, Any], ...] = ()
    after: str | None = None

    def as_step(self) -> Step:
        return Step(tool=self.tool, arguments=dict(self.arguments), after=self.after)

    def wrong_argument(self, call: Event) -> str | None:
        """The first argument that lacks the value needed."""
        sent = call.arguments if call.coerced is None else call.coerced
        for name, value in self.arguments:
            if not same_value(sent.get(name), value):
                return name
        return None


class Rules(NamedTuple):
    required: tuple[StepRule, ...] = ()
    order: tuple[tuple[str, str], ...] = ()
    forbidden: tuple[StepRule, ...] = ()

    def as_record(self) -> ProcessRules:
        return ProcessRules(
            required=tuple(rule.as_step() for rule in self.required),
            order=self.order,
            forbidden=tuple(rule.as_step() for rule in self.forbidden),
        )


def same_value(sent: Any, right: Any) -> bool:
    """Whether an argument has the right value. Single values compare as decisions do."""
    if isinstance(right, str):
        return sent == right or _TEXT.equal(sent, right)
    if isinstance(right, list):
        return isinstance(sent, list) and len(sent) == len(right) and all(map(same_value, sent, right))
    if isinstance(right, dict):
        return isinstance(sent, dict) and all(same_value(sent.get(n), right.get(n)) for n in {*sent, *right})
    return (_BOOLEAN if isinstance(right, bool) else _NUMBER).equal(sent, right)


class RulePool:
    """Compacts rules. Tasks share what they have in common, so that a large key stays small."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}

    def _share(self, value: _Shared) -> _Shared:
        shared: _Shared = self._known.setdefault(value, value)
        return shared

    def step_rules(self, steps: Iterable[Step]) -> tuple[StepRule, ...]:
        step_rules = []
        for step in steps:
            arguments = tuple(step.arguments.items())
            if not arguments:
                step_rules.append(self._share(StepRule(step.tool, (), step.after)))
                continue
            if all(type(value) is str for _, value in arguments):  # 1 and True would share a hash
                arguments = self._share(arguments)
            step_rules.append(StepRule(self._share(step.tool), arguments, step.after))
        return tuple(step_rules)

    def rules(self, record: ProcessRules | None) -> Rules | None:
        if record is None:
            return None
        return Rules(
            self.step_rules(record.required), self._share(record.order), self.step_rules(record.forbidden)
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
    steps: list[Step] = []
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
        if (step := Step(tool=event.tool, arguments=arguments)) not in steps:
            steps.append(step)
        seen.update(_leaves(event.result))
    return steps


def _has_choices(schema: Any) -> bool:
    return isinstance(schema, dict) and "enum" in schema


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield str(value)
