"""A bundle's rules: checked when it is loaded, and worked out for any task."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.folder import Folder, RuleFile
from sop_bundles.key.action import Action, any_of
from sop_bundles.key.answers import UNRULED, Ruled, is_endless
from sop_bundles.key.rule_world import RuleWorld
from sop_mcp.changes import Clause
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.records import Step, Task
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rules import answers
from sop_mcp.rules.checking import check
from sop_mcp.rules.figures import stale_figures
from sop_mcp.rules.forms import DEMANDS, Form
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.loose import example, kind_of
from sop_mcp.rules.names import find_name, name_form
from sop_mcp.rules.quotes import Source, nearest
from sop_mcp.rules.rulebook import Rule, Rulebook
from sop_mcp.rules.scope import Scope, Setting

_MOST_AHEAD = 20_000
Decided = dict[str, tuple[Any, Setting]]


class BundleRules:
    """Its faults are noted in `problems`, after which it must not be used."""

    def __init__(self, file: RuleFile, folder: Folder, world: RuleWorld, problems: Problems) -> None:
        self.rows, self._where, self.world = file.rows, file.where, world
        self.file_name, self._metadata = file.path.name, folder.metadata
        self.book = book = Rulebook(file.rows, folder.metadata.output_columns)
        self.shapes = check(book, world.names)
        """Of each name that is set, by its form."""
        for fault in sorted([*book.faults, *stale_figures(book)]):
            problems.add(self._where(fault.row), f"{fault.column} {fault.message}")
        self.texts = {folder.sop_path.name if folder.sop_path else "sop": folder.text, **folder.documents}
        """The SOP, and then its documents, by name."""
        self._check_quotes(folder, problems)
        self.names = dict.fromkeys(row.rule for row in file.rows if row.rule)
        self.outputs = [book.outputs[form] for form in book.in_order if form in book.outputs]
        """The output columns that are set, each after those on which it rests."""
        self.guards = Guards(book, world.names.tools)
        self.asked_tools = self._tools_called(*DEMANDS)
        self.required_tools = self._tools_called(Form.MUST, Form.SHOULD)
        self.needed_tools = self._tools_called(Form.ONLY_AFTER)
        self._ahead: dict[tuple[str, int], tuple[Task, Ruled]] = {}
        self._trace_parts = world.names.trace_parts(book)

    def _tools_called(self, *forms: Form) -> list[str]:
        return sorted({self.guards.tool(call.tool) for rule in self.book.of(*forms) for call in rule.calls})

    def _check_quotes(self, folder: Folder, problems: Problems) -> None:
        sources = list(map(Source, self.texts.values()))
        for index, row in enumerate(self.rows):
            if row.says and folder.text and not any(source.has(row.says) for source in sources):
                near = nearest(row.says, sources)
                hint = f" The nearest passage is {near!r}." if near else ""
                message = f"says {quote(row.says)}, which is not in the SOP or its documents.{hint}"
                remedy = "Quote the words as they now stand, and see that the rule still follows them."
                problems.add(self._where(index), f"{message} {remedy}", kind="quotes that are gone")

    def where(self, rule: Rule) -> str:
        return self._where(rule.index)

    def unknown_rule(self, name: str) -> str | None:
        """What is wrong with a name that a task or an expected action gives."""
        if name in self.names:
            return None
        hint = did_you_mean(name, self.names) or " Add it."
        return f"rule is {quote(name)}, which no row of the rules has.{hint}"

    @contextmanager
    def scope(self, task: Task) -> Iterator[Scope]:
        """What cannot be worked out within it is a BundleError that names the cell and the task."""
        with self.world.tables(task) as tables:
            try:
                yield Scope(self.book, self.world.columns(task.row), tables)
            except UnknownError as error:
                index, column = error.cell or (0, "then")
                message = f"{column} cannot be worked out for task {task.id}: {error}"
                raise BundleError(f"{self._where(index)}: {message}") from None

    def __call__(self, task: Task) -> Ruled:
        if not self.book.rules:
            return UNRULED
        if ahead := self._ahead.pop((task.id, id(task.row)), None):
            return ahead[1]
        with self.scope(task) as scope:
            return self._ruled(task, scope, answers.decision(scope))

    def decision(self, task: Task) -> Decided:
        """The loader needs this first, and the rest is kept for the next call, so that no rule runs twice."""
        with self.scope(task) as scope:
            found = answers.decision(scope)
            if len(self._ahead) < _MOST_AHEAD:
                with suppress(UnknownError):  # that call reports it
                    self._ahead[task.id, id(task.row)] = task, self._ruled(task, scope, found)
        return found

    def _ruled(self, task: Task, scope: Scope, found: Decided) -> Ruled:
        settings = {column: found[column][1] for column in self.outputs}
        demands = list(answers.demands(scope))
        actions = [self._action(demand, task) for demand in demands]
        facts = answers.guard_facts(scope, self._trace_parts)
        applied = [setting.row.name for setting in scope.known.values() if setting.row]
        applied += [demand.rule.name for demand in demands]
        topics = self._topics(scope, actions)  # before `unasked` reads more
        return Ruled(
            decision={column: found[column][0] for column in self.outputs},
            decided_by={
                column: Clause(rule=one.rule, item=one.item, follows=self.book.follows(one.row))
                for column, one in settings.items()
                if one.row
            },
            actions=actions,
            facts=facts,
            unasked=tuple(map(self._unasked, answers.unasked(scope))) if self.world.names.tables else (),
            applied=tuple(filter(None, dict.fromkeys(applied))),
            topics=topics,
        )

    def _topics(self, scope: Scope, actions: Sequence[Action]) -> tuple[str, ...] | None:
        """The customer's topics whose name or column was read, or that an action or a guard asks for.

        Only rules that give the whole answer can tell which facts it needs.
        """
        metadata = self._metadata
        if not metadata.conversation or len(self.outputs) < len(metadata.output_columns):
            return None
        said = (one for action in actions for one in action.options if one.tool == SAY_TOOL)
        asked = [topic for one in said for topic in example(one.arguments.get("asks", []), {})]
        guarded = (call.arguments.get("asks") for rule in self.book.guards for call in rule.then.calls)
        for tree in filter(None, guarded):
            asked += [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        forms = set(map(name_form, [*scope.known, *map(str, asked)]))
        return tuple(
            topic
            for topic, column in metadata.topics.items()
            if forms & {name_form(topic), name_form(column)}
        )

    def _spelt(self, tool: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """By the tool's own names for its arguments."""
        known = self.world.names.tools[tool].properties
        return {find_name(name, known) or name: value for name, value in values.items()}

    def _action(self, demand: answers.Demand, task: Task) -> Action:
        rule, options = demand.rule, []
        where = f"{self.where(rule)}, for task {task.id}"
        for option in demand.options:
            tool = self.guards.tool(option.tool)
            clause = Clause(
                rule=rule.name,
                item=demand.item,
                follows=self.book.follows(rule),
                advised=rule.then.form is Form.SHOULD,
                values=self._spelt(tool, option.clauses),
            )
            arguments, named = self._spelt(tool, option.arguments), self._spelt(tool, option.outputs)
            for number in filter(is_endless, _mentioned(arguments)):
                remedy = "Round it as the SOP says, or put it in about()."
                raise BundleError(f"{where}: {number} is to be mentioned, and its digits never end. {remedy}")
            optional = rule.then.form is not Form.MUST
            options.append(Action(tool, arguments, optional, where, (clause,), outputs=named))
        return any_of(options)

    def _unasked(self, call: answers.Unasked) -> Step:
        tool = self.guards.tool(call.tool)
        clause = Clause(rule=call.because, item=call.item, follows=self.book.follows(call.rule))
        return Step(tool, self._spelt(tool, call.arguments), clause=clause)

    def choices(self, column: str) -> Sequence[str]:
        """The texts that the rules can give an output column, if they are all written out there."""
        shape = self.shapes[name_form(column)]
        return shape.choices or () if shape.kind == "text" else ()


def _mentioned(value: Any) -> Iterator[Any]:
    """What `mentions` and `together` list in an argument, at any depth."""
    if kind_of(value) in ("mentions", "together"):
        yield from value["of"]
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _mentioned(part)
