"""Finds what else differs between two runs, so that no gate takes an edit for the agent's doing."""

from collections.abc import Iterator, Mapping
from typing import Any

from sop_grader.comparisons.pairing import Pair, Pairing
from sop_grader.grading import Graded
from sop_grader.metrics.edit_hashes import conflict, task_answer
from sop_grader.metrics.formatting import clipped, count
from sop_grader.metrics.models import Metric
from sop_grader.metrics.outcomes import Setup, TaskOutcome
from sop_mcp.identity import AnswerHash, key_hash, passage_hash, passages, text_hash

_SHAPE_REPLIES = ("seed", "noise", "original", "pictures")
_LONGEST_PASSAGE = 300
_LONGEST_VALUE = 200
_MOST_NAMED = 20


def mark_edits(pairing: Pairing, base: Graded, new: Graded, metric: Metric) -> None:
    """Move the tasks whose answers or replies were edited to `changed`, and note an edit to the text."""
    setups = pairing.base.setup, pairing.new.setup
    sop, pairs, pairing.same = setups[0].sop, pairing.same, []
    replayed = _replies_may_be_edited(pairing, base, new)
    unsure, rules_edited = False, setups[0].rules_hash != setups[1].rules_hash
    pairing.key_edited = rules_edited
    for pair in pairs:
        before, now = _answers(pair, sop, base, new, rules_edited)
        changed = replayed and conflict(base.replies(sop, pair.base), new.replies(sop, pair.new))
        if sop in base.graders and sop in new.graders:
            changed |= _terms(base, sop, pair.base, metric) != _terms(new, sop, pair.new, metric)
        if before and now and before.salt == now.salt:
            pairing.key_edited |= before != now
            changed |= before.answer != now.answer if metric is Metric.TSR else before != now
        elif sop not in base.graders or sop not in new.graders:
            unsure |= bool(pair.base.attempted and pair.new.attempted)
        (pairing.changed if changed else pairing.same).append(pair)
    same_key = _same_key(pairing, base, new) if unsure else None
    if not same_key and setups[0].procedure_hash != setups[1].procedure_hash:
        pairing.text_edits = list(_text_edits(sop, base, new))
    if unsure and not pairing.text_edits:
        pairing.same_answers = same_key
    if unsure and rules_edited and pairing.same_answers:  # the one hash of all answers covers no guard
        pairing.same_answers = None


def _replies_may_be_edited(pairing: Pairing, base: Graded, new: Graded) -> bool:
    """`tools.py` is no part of the hash of the files. It is hashed with the text."""
    was, now = pairing.base.setup, pairing.new.setup
    same_text = _text(base, was.sop)[0] == _text(new, now.sop)[0]
    edited = pairing.files_differ or (same_text and was.procedure_hash != now.procedure_hash)
    return edited and all(was.chosen[name] == now.chosen[name] for name in _SHAPE_REPLIES)


def _answers(
    pair: Pair, sop: str, base: Graded, new: Graded, rules_edited: bool
) -> tuple[AnswerHash | None, AnswerHash | None]:
    """Where both runs have their keys, equal answers are not hashed."""
    if sop not in base.graders or sop not in new.graders:
        return base.answer(sop, pair.base), new.answer(sop, pair.new)
    before, now = base.task_key(sop, pair.base), new.task_key(sop, pair.new)
    if before == now and not rules_edited:
        return None, None
    return task_answer(base.graders[sop], before), task_answer(new.graders[sop], now)


def _terms(graded: Graded, sop: str, task: TaskOutcome, metric: Metric) -> object:
    """What a task is judged by beside its key: tolerances, and the reference program's steps.

    A baseline holds no hash of these.
    """
    grader, answer = graded.graders[sop], graded.task_key(sop, task)
    written = {change.table for change in answer.changes or ()}
    columns = (column for table in grader.key.tables if table.name in written for column in table.columns)
    fields = (*grader.plan.procedure.fields, *columns)
    inferred = metric is Metric.COMPLIANT_TSR and answer.rules is None
    steps = grader.key.rules(task.task_id or "") if inferred else None
    return {(field.column, field.tolerance) for field in fields if field.tolerance}, steps


def _same_key(pairing: Pairing, base: Graded, new: Graded) -> bool | None:
    """Whether the text and all answers are the same, by the one hash that every baseline has of them.

    None if that hash covers a task whose answer the other run lacks.
    """
    sop, pairs = pairing.new.setup.sop, [*pairing.same, *pairing.changed]
    if sop in new.graders:
        keyed, baseline, twins = new, pairing.base, {id(pair.base): pair.new for pair in pairs}
    elif sop in base.graders:
        keyed, baseline, twins = base, pairing.new, {id(pair.new): pair.base for pair in pairs}
    else:
        same_tasks = pairing.base.tasks.keys() == pairing.new.tasks.keys()
        return pairing.base.setup.key_hash == pairing.new.setup.key_hash if same_tasks else None
    if len(twins) < len(baseline.tasks):
        return None
    answers = [(at, keyed.task_key(sop, twins[id(task)])) for at, task in sorted(baseline.tasks.items())]
    return key_hash(keyed.graders[sop].plan.procedure.text, answers) == baseline.setup.key_hash


def _text_edits(sop: str, base: Graded, new: Graded) -> Iterator[str]:
    """A line for each passage that only one run has; none if the texts are the same."""
    (before, was), (now, has) = _text(base, sop), _text(new, sop)
    if before is None or now is None:
        yield "The baseline is too old to say whether the text, an answer or only a tool was edited"
    elif before != now:
        gone, come = [p for p in was if p not in has], [p for p in has if p not in was]
        for heading, only, words in (("Now in the SOP", come, has), ("No longer in the SOP", gone, was)):
            yield from (f'{heading}: "{clipped(words[p], _LONGEST_PASSAGE)}"' for p in only if words[p])
            if unread := sum(not words[p] for p in only):
                yield f"{heading}: {count(unread, 'passage')}, of which a baseline holds only hashes"
        if not (gone or come):
            yield "The SOP's passages were moved or repeated"


def _text(graded: Graded, sop: str) -> tuple[str | None, dict[str, str]]:
    """The hash of the whole text, and its passages by their hashes. A baseline's are blank."""
    if sop not in graded.graders:
        setup = graded.outcomes[sop].setup
        return setup.text_hash, dict.fromkeys(setup.passages, "")
    text = graded.graders[sop].plan.procedure.text
    return text_hash(text), {passage_hash(passage): passage for passage in passages(text)}


def _facts(setup: Setup) -> dict[str, Any]:
    options = {f"--{name.replace('_', '-')}": value for name, value in setup.chosen.items()}
    return {"Agent": setup.label, "sop-mcp version": setup.version, "Origin": setup.origin.value, **options}


def differences(base: Graded, new: Graded, pairings: Mapping[str, Pairing]) -> Iterator[str]:
    for side, graded in (("base", base), ("new", new)):
        if only := graded.outcomes.keys() - pairings.keys():
            yield f"Only in the {side} run, and not compared: {', '.join(sorted(only))}"
    found: dict[str, list[str]] = {}
    for sop, pairing in pairings.items():
        before, now = pairing.base.setup, pairing.new.setup
        facts = _facts(before), _facts(now)
        lines = [
            f"{name}: {_shown(value)} -> {_shown(facts[1][name])}"
            for name, value in facts[0].items()
            if value != facts[1][name]
        ]
        was, used = before.agent, now.agent  # only `sop-mcp run` knows them
        if was and used and was != used:
            lines.append(f"Agent's settings: {_settings(was, used)} -> {_settings(used, was)}")
        if before.procedure_hash != now.procedure_hash:
            lines.append("The SOP's text, tools or decision fields differ")
        lines += pairing.text_edits[:_MOST_NAMED]
        if pairing.files_differ:
            lines.append("The bundle's code, tables, documents or data differ")
        if pairing.changed:
            lines.append(f"Changed in content or answer, and not compared: {_named(pairing)}")
        if pairing.unpaired:
            lines.append(f"Planned in one run only, and not compared: {count(pairing.unpaired, 'task')}")
        if pairing.key_edited or pairing.same_answers is False:
            lines.append("The labels differ, or the expected changes or rules")
        for line in lines:
            found.setdefault(line, []).append(sop)
    for line, sops in found.items():
        yield line if len(sops) == len(pairings) else f"{line} ({', '.join(sops)})"


def _named(pairing: Pairing) -> str:
    ids = sorted((one for pair in pairing.changed if (one := pair.task_id)), key=lambda one: (len(one), one))
    names = ", ".join(map(_shown, ids[:_MOST_NAMED])) + (", ..." if len(ids) > _MOST_NAMED else "")
    return count(len(pairing.changed), "task") + (f" ({names})" if ids else "")


def _settings(own: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    changed = [f"{name} {_shown(value)}" for name, value in own.items() if value != other.get(name)]
    return _shown(", ".join(changed))


def _shown(value: object) -> str:
    return "unset" if value is None or value == "" else clipped(str(value), _LONGEST_VALUE)
