"""The changes that can be made to a bundle's own cases, and whether a changed case is sensible and fair."""

import ast
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, cast

from sop_bundles.cases.facts import Facts
from sop_bundles.cases.fairness import Fairness
from sop_bundles.cases.results import Result, asked_values
from sop_bundles.cases.ties import Ties, UnfitError
from sop_bundles.cases.trials import Cell, Changes, Role, Source, Trial
from sop_bundles.cases.uses import column_of
from sop_bundles.cases.values import measure, pick
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Value, to_text
from sop_mcp.rules.comparing import as_value, fits
from sop_mcp.rules.compiler import Run
from sop_mcp.rules.forms import Form
from sop_mcp.rules.names import name_form
from sop_mcp.rules.operators import items
from sop_mcp.rules.rulebook import Rule, Rulebook
from sop_mcp.rules.syntax import conjuncts, names_in

Echo = Callable[[Trial], Value]
"""Gives something that the rules work out: a name's value, or whether a row's condition holds or fails."""
_MOST_ECHOES = 200
_DEEPEST = 3
_STRANGER = "something else"


class Variation:
    """Any case that an owner could type: every cell may change, so long as the case stays sensible."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.readings, self.fairness = facts, facts.readings, Fairness(facts)
        self.own: list[Result] = []
        for source in facts.sources:
            with suppress(UnknownError):  # only a guard's facts can be unknown
                self.own.append(self.readings.result(source, {}))
        self._usual = {oddity for result in self.own for oddity, _ in self._oddities(result)}
        book = self.readings.book
        self._assumptions, self._equations = book.of(Form.ASSUME), list(_equations(book))
        self._inputs: dict[tuple[Source, Cell], list[Cell]] = {}
        """By a case and a cell that follows a formula, the cells by which to change it."""
        for source in facts.sources:
            for cell, _, read in self._solved(source, {}):
                self._inputs[source, cell] = Variation.movable(self, source, read)
        names = [rules[0].then.name for form, rules in book.setters.items() if form not in book.per_item]
        echoes: list[Echo] = [partial(_value, name) for name in names[:_MOST_ECHOES]]
        asking = [rule for rule in book.rules if rule.when and not rule.then.tools]
        echoes += [partial(_holds, rule, side) for rule in asking[:_MOST_ECHOES] for side in (True, False)]
        trials = [Trial(book, source, {}) for source in facts.sources]
        self._worked_out = {trial.source: {echo: echo(trial) for echo in echoes} for trial in trials}
        self._echoes = dict(self._find_echoes(echoes))
        apart = {*self._echoes, *(cell.role for _, cell in self._inputs)}
        self.ties = Ties(facts, {("", column) for column in self.fairness.hidden}, apart)
        self.fairness.bound = self.ties.bound

    def _find_echoes(self, echoes: list[Echo]) -> Iterator[tuple[Role, Echo]]:
        """The columns that no rule reads, and that in every case hold what rules work out."""
        facts, worked_out = self.facts, self._worked_out.values()
        for role in (role for role in facts.cells[facts.sources[0]] if role not in facts.read):
            own = [facts.column(source, role) for source in facts.sources]
            if all(len(one) == 1 for one in own) and len(set(map(to_text, own))) > 1:
                same = (echo for echo in echoes if fits([*own], [[case[echo]] for case in worked_out]))
                yield from ((role, echo) for echo in itertools.islice(same, 1))

    def _solved(self, source: Source, changes: Changes) -> Iterator[tuple[Cell, Value, list[Cell]]]:
        """Each cell that an `assume` equates with a formula, the formula's value, and the cells it reads."""
        for rule in self._equations * len(self._equations[:_DEEPEST]):  # one may read the cell of another
            trial = Trial(self.readings.book, source, changes)
            with suppress(UnknownError):
                for item in list(trial.applying(rule)):
                    trial.forget()
                    trial.read.clear()
                    value, _ = items(trial.run(rule, "then", cast(Run, rule.value), item))
                    if len(read := list(trial.read)) > 1:
                        yield read[-1], round(value, 6) if isinstance(value, Fraction) else value, read[:-1]

    def matters(self, source: Source, cell: Cell) -> bool:
        """A name or an address that rules only pass on stays, unless it is lacking."""
        is_text = isinstance(as_value(source[cell]), str)
        return not is_text or name_form(cell.column) in self.facts.uses.tested

    def movable(self, source: Source, cells: Iterable[Cell]) -> list[Cell]:
        """The cells by which to change these."""
        movers = (one for cell in cells for one in self._inputs.get((source, cell), [cell]))
        return [cell for cell in movers if not self.facts.values(cell.role).is_nested]

    def draw(self, rng: random.Random, trial: Trial, changes: Changes, cell: Cell) -> Value:
        """Now and then it is the value of another cell, since rules ask whether two are equal."""
        values = self.facts.values(cell.role)
        if rng.random() < 0.15:
            met, own = self.facts.uses.met, name_form(cell.column)
            compared = (one for one in trial.read if one != cell and (own, name_form(one.column)) in met)
            others = [as_value(changes.get(one, trial.read[one])) for one in compared]
            alike = [measure(one) or 0 for one in others if values.is_scale and values.is_like(one)]
            if usual := [one for one in alike if values.usual[0] <= one <= values.usual[1]]:
                return values.at(pick(rng, usual))
            if not values.is_scale and (stranger := self._stranger(rng, values.choices, others)) is not None:
                return stranger
        return values.draw(rng)

    def _stranger(self, rng: random.Random, choices: list[Value], others: list[Value]) -> Value:
        """A value that the column does not have."""
        if all(one is None for one in choices):
            return pick(rng, [one for one in others if not isinstance(one, list)] or [None])
        return _STRANGER if any(isinstance(one, str) for one in choices) else None

    def completed(self, source: Source, changes: Changes) -> dict[Cell, Value]:
        """With the changes that must go along; or UnfitError."""
        changes = dict(changes)
        for cell, value, read in self._solved(source, changes):
            changes.update({cell: value} if changes.keys() & read else {})
        return self.ties.ordered(source, changes)

    def result(self, source: Source, changes: Changes) -> Result:
        """Of a case that is sensible; else UnfitError."""
        changes = self.completed(source, changes)
        for rule in self._assumptions:
            trial = Trial(self.readings.book, source, changes)
            with suppress(UnknownError):
                if all(trial.holds(rule, item, "then") for item in trial.applying(rule)):
                    continue
            raise UnfitError(next(reversed(trial.read), None))
        trial = Trial(self.readings.book, source, changes)
        try:
            result = self.readings.of(trial)
        except UnknownError:
            raise UnfitError(next(reversed(trial.read), None)) from None
        for oddity, cell in self._oddities(result):
            if oddity not in self._usual:
                raise UnfitError(cell)
        return result

    def _oddities(self, result: Result) -> Iterator[tuple[Any, Cell | None]]:
        """What an SOP is mostly silent on, and so is fair only if an own case has it too."""
        for cell, value in result.trial.read.items():
            if value is None and name_form(cell.column) not in self.facts.uses.may_be_blank:
                yield cell.role, cell
        for column, label in result.decision.items():
            if not self.readings.fields[column].equal(label, label):
                yield (column, "no answer"), None
        for place, value in [*result.decision.items(), *asked_values(result)]:
            field = self.readings.fields.get(place) if isinstance(place, str) else None
            if value is None and field is None:
                blanks = (cell for cell, one in result.trial.read.items() if one is None)
                yield (place, "blank"), next(blanks, None)
            elif type(value) in (int, float) and value < 0:
                yield (place, "negative"), None
            elif isinstance(value, float) and round(value, 2) != value and not (field and field.tolerance):
                yield (place, "unrounded"), None


class FairVariation(Variation):
    """The cases that can be made: an agent that follows the SOP, from what it is served, gets each right."""

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        talk = facts.metadata.conversation
        is_heeded = talk and ("", talk.agrees) in {*facts.read, *self._echoes}
        spoken = (talk.agrees if is_heeded else None, talk.objects) if talk else ()
        self._spoken = [Cell("", "", column) for column in spoken if column]
        """Rules see these through the trace."""
        self._stated = {source: list(self._stated_in(source)) for source in facts.sources}

    def _stated_in(self, source: Source) -> Iterator[tuple[Echo, Value]]:
        """The figures that rules work out and that a text has, such as the days late."""
        for echo, value in self._worked_out[source].items():
            is_figure = type(value) in (int, Fraction) and value not in (0, 1)
            if is_figure and self.fairness.mentions(source, value):
                yield echo, value

    def matters(self, source: Source, cell: Cell) -> bool:
        return cell in self._spoken or super().matters(source, cell)

    def movable(self, source: Source, cells: Iterable[Cell]) -> list[Cell]:
        tied = (one for cell in (*cells, *self._spoken) for one in self.ties.movers(source, cell))
        movers = filter(partial(self.matters, source), dict.fromkeys(super().movable(source, tied)))
        return [cell for cell in movers if not self.fairness.why_left(source, cell)]

    def draw(self, rng: random.Random, trial: Trial, changes: Changes, cell: Cell) -> Value:
        if cell.role == ("", self.fairness.objects):  # another case's line would speak of that case
            return pick(rng, [None, trial.source[cell]])
        return super().draw(rng, trial, changes, cell)

    def _stranger(self, rng: random.Random, choices: list[Value], others: list[Value]) -> Value:
        return None

    def completed(self, source: Source, changes: Changes) -> dict[Cell, Value]:
        changes = super().completed(source, self.ties.followed(source, changes))
        if changes != self.ties.followed(source, changes):
            raise UnfitError
        return changes

    def result(self, source: Source, changes: Changes) -> Result:
        result = super().result(source, changes)
        aside, cells = Trial(self.readings.book, source, result.trial.changes), self.facts.cells[source]
        if any(echo(aside) != value for echo, value in self._stated[source]):
            raise UnfitError
        echoed = {cells[role][0]: echo(aside) for role, echo in self._echoes.items()}
        given = {**result.trial.changes, **echoed}
        result.trial.changes = {cell: one for cell, one in given.items() if not fits(one, source[cell])}
        if any(self.fairness.why_left(source, cell) for cell in result.trial.changes):
            raise UnfitError
        return result


def _equations(book: Rulebook) -> Iterator[Rule]:
    """Each `assume CELL == FORMULA`, as a row that gives `[FORMULA, CELL]`. Drawing would seldom meet one."""

    def is_cell(side: ast.expr) -> bool:
        return bool((name := column_of(side)) and not book.sets(name))

    for rule in book.of(Form.ASSUME):
        for part in conjuncts(cast(ast.expr, rule.then.value)):
            if isinstance(part, ast.Compare) and [*map(type, part.ops)] == [ast.Eq]:
                sides = sorted([*part.comparators, part.left], key=is_cell)
                if is_cell(sides[1]) and {*names_in(sides[0])} - {"blank"}:
                    then = replace(rule.then, name="sides", value=ast.List(sides))
                    yield book.variant(rule, then, rule.when, rule.for_each)


def _value(name: str, trial: Trial) -> Value:
    try:
        return trial.value(name, {})
    except UnknownError:
        return None


def _holds(rule: Rule, side: bool, trial: Trial) -> Value:
    return bool(trial.effect(rule)) is side
