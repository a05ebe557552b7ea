"""Nothing short of following a procedure scores well on it."""

import re
from collections import Counter, defaultdict

import numpy as np

from sop_bundles.bundle import Attempt
from sop_bundles.tools.call import call_tool
from sop_mcp.records import Outcome
from tests.bundles.builtin.guessing import constant_rate, decisions, input_tree_gain, outcomes, tree_gain
from tests.bundles.builtin.suite import breaches, leaves, load, solved

ID = re.compile(r"(?=.*[A-Za-z])(?=.*\d)(?!\d{4}-\d\d-\d\d)[\w-]{6,}")


def test_a_constant_answer_gets_at_most_40_percent(name):
    assert constant_rate(decisions(load(name))) <= 0.40
    assert constant_rate(decisions(load(name, 1, 1000))) <= 0.40


def test_a_tree_on_the_inputs_gains_at_most_15_points(name):
    assert input_tree_gain(load(name, 1, 1000), load(name)) <= 0.15


def test_the_tree_finds_an_outcome_that_is_in_the_input():
    answers = outcomes(load("hazmat_classification", 1, 1000))
    rows = [{"leak": sorted(set(answers)).index(answer)} for answer in answers]
    assert tree_gain(rows[:500], answers[:500], rows[500:], answers[500:]) > 0.5


def test_order_carries_no_trace_of_the_label(name):
    """Neither a cycle nor a sorted stretch: tasks any distance apart agree about as often as any two."""
    _, codes, counts = np.unique(outcomes(load(name, 1, 1000)), return_inverse=True, return_counts=True)
    chance = ((counts / len(codes)) ** 2).sum()
    assert max((codes[lag:] == codes[:-lag]).mean() for lag in range(1, 250)) < chance + 0.08


def test_record_ids_carry_no_trace_of_the_label(name):
    """The ids of the input and of the first result, character by character."""
    found = [
        {
            path: leaf
            for path, leaf in leaves({"input": dict(task.input), "result": solution.events[0].result})
            if isinstance(leaf, str) and ID.fullmatch(leaf)
        }
        for task, solution in solved(name, 1, 1000)
        if solution.events
    ]
    paths = [path for path in found[0] if len({ids.get(path) for ids in found}) > 0.95 * len(found)]
    rows = [{f"{p} {i}": ord(c) for p in paths for i, c in enumerate(ids.get(p, ""))} for ids in found]
    answers = [
        answer
        for answer, (_, solution) in zip(outcomes(load(name, 1, 1000)), solved(name, 1, 1000), strict=True)
        if solution.events
    ]
    assert paths, "no record id, such as CN-5F3A09C1, is in the input or the first result"
    assert tree_gain(rows[::2], answers[::2], rows[1::2], answers[1::2]) <= 0.05


def test_no_field_of_a_result_stands_in_for_the_outcome(name):
    """A table from any one field to the outcome, learnt on one seed, is wrong on a fifth of another."""

    def readings(*options):
        for (_, solution), answer in zip(solved(name, *options), outcomes(load(name, *options)), strict=True):
            yield dict(leaf for e in solution.events for leaf in leaves(e.result, e.tool)), answer

    tables = defaultdict(Counter)
    for fields, answer in readings(1, 1000):
        for reading in fields.items():
            tables[reading][answer] += 1
    right = Counter(
        path
        for fields, answer in readings()
        for path, value in fields.items()
        if (path, value) in tables and tables[path, value].most_common(1)[0][0] == answer
    )
    path, count = right.most_common(1)[0]
    assert count <= 0.8 * len(load(name).tasks), path


def carried_ids(task, events):
    """(place, argument) wherever a call passes an id that only an earlier result gave."""
    given, learnt = str(dict(task.input)), set()
    for place, event in enumerate(events):
        for argument, value in event.arguments.items():
            if isinstance(value, str) and ID.fullmatch(value) and value in learnt and value not in given:
                yield place, argument
        learnt.update(leaf for _, leaf in leaves(event.result))


def test_later_calls_need_ids_from_earlier_ones_and_check_them(name):
    bundle, chained, checked = load(name), 0, set()
    for task, solution in solved(name):
        carried = list(carried_ids(task, solution.events))
        chained += bool(carried)
        for place, argument in carried:
            real = solution.events[place]
            guess = re.sub(r"\d", lambda digit: str((int(digit[0]) + 5) % 10), real.arguments[argument])
            attempt = Attempt("guess", task, history=solution.events[:place])
            event = call_tool(bundle, attempt, real.tool, real.arguments | {argument: guess})
            assert event.outcome in (Outcome.ERROR, Outcome.REFUSED), f"{real.tool} took {argument}={guess}"
            checked.add(real.tool)
    assert chained >= len(bundle.tasks) / 2
    assert len(checked) >= 2


def test_skipping_a_tool_that_the_reference_uses_breaks_a_rule(name):
    bundle = load(name)
    used, missed = set(), set()
    for task, solution in solved(name):
        rules, tools = bundle.key(task).rules, {event.tool for event in solution.events}
        assert bool(breaches(rules, ())) == bool(tools), f"task {task.id} requires no call"
        used |= tools
        missed |= {t for t in tools - missed if breaches(rules, [e for e in solution.events if e.tool != t])}
    assert missed == used
