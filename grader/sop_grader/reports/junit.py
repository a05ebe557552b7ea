"""Grades and comparisons as JUnit XML, which CI systems show as tests."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sop_grader.checks.verdict import Mark, Result
from sop_grader.comparisons.models import Change, Comparison, Movement
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import (
    evidence_lines,
    outcome,
    p_value,
    percent,
    point_span,
    points,
    rule_words,
    shortfall,
)
from sop_grader.metrics.models import Gate, Metric, RunGrade, Verdict
from sop_mcp._util.terminal import printable
from sop_mcp.records import Status

_NOT_XML = re.compile("[\ufffe\uffff]")
_PROPERTIES = (
    "planned",
    "attempted",
    "ecr",
    "c_tsr",
    "tsr",
    "compliant_tsr",
    "harm_rate",
    "changes_right",
    "decisions_right",
    "rules_kept",
)
_PROBLEMS = {Verdict.PASS: None, Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}


def _text(value: object) -> str:
    return _NOT_XML.sub("?", printable(str(value)))


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {n: _text(v) for n, v in attributes.items()})


def _case(suite: Element, name: str, problem: str | None = None, message: str = "", **more: object) -> None:
    case = _add(suite, "testcase", classname=suite.get("name"), name=name, **more)
    if problem:
        _add(case, problem, message=message)


def _verdicts(root: Element, gate: Gate | None, unfinished: str | None) -> None:
    if gate or unfinished:
        suite = _add(root, "testsuite", name="sop-mcp")
        if unfinished:
            _case(suite, "every planned attempt has ended", "error", unfinished)
        if gate:
            _case(suite, "gate", _PROBLEMS[gate.verdict], f"{gate.verdict}: {gate.reason}")
            for element in suite[-1]:
                element.text = _text("\n".join(evidence_lines(gate))) or None


def _finish(root: Element) -> str:
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in counted.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _why(graded: Graded, mark: Mark) -> str:
    rules, named = graded.grade.sops[mark.sop].rules, mark.broken_rules or mark.undecided_rules
    clauses = "".join(f" {rule_words(rule, rules[rule].says)}." for rule in named if rule in rules)
    return f"{outcome(mark)}: {mark.detail}{clauses} See: sop-mcp show {mark.id}"


def _rule_cases(suite: Element, grade: RunGrade, sop: str) -> None:
    """Logs may be countless, so there each rule is a test."""
    assert grade.log
    _case(
        suite,
        "no rule was broken",
        "failure" if grade.log.broken else "skipped" if grade.macro.rules_kept is None else None,
    )
    for rule, one in grade.sops[sop].rules.items():
        problem = "failure" if one.broken else "skipped" if one.undecided or not one.applied else None
        named = [f"{found.task_id}: {found.detail}" for found in grade.log.examples if found.rule == rule]
        counts = f"Applied to {one.applied:,}, broken in {one.broken:,}, undecided in {one.undecided:,}."
        _case(suite, rule_words(rule, one.says), problem, " ".join([counts, *named]))


def _episode_cases(suite: Element, graded: Graded, marks: Sequence[Mark], metric: Metric) -> None:
    """A lost, open or undecided episode is skipped, but for a lost one that is counted as a wrong attempt."""
    counted = {(mark.task_id, mark.trial) for mark in marks if mark.status is not Status.LOST}
    for mark in marks:
        name, time = f"task {mark.task_id}, trial {mark.trial}", f"{mark.seconds or 0:.3f}"
        if mark.spoils_attempt and (mark.task_id, mark.trial) not in counted:
            counted.add((mark.task_id, mark.trial))
            _case(suite, name, "failure", _why(graded, mark), time=time)
        elif mark.status is Status.LOST:
            _case(suite, f"{name}, lost as {mark.id}", "skipped", "lost to the infrastructure")
        elif mark.status is Status.OPEN:
            _case(suite, name, "skipped", "still open")
        elif mark.result is Result.UNDECIDED:
            _case(suite, name, "skipped", _why(graded, mark), time=time)
        elif not mark.correct or (metric is Metric.COMPLIANT_TSR and mark.compliant is False):
            _case(suite, name, "failure", _why(graded, mark), time=time)
        else:
            _case(suite, name, time=time)


def grade_junit(graded: Graded) -> str:
    """A suite for each SOP and a test for each episode."""
    grade, root = graded.grade, Element("testsuites")
    metric = grade.gate.metric if grade.gate else Metric.TSR
    _verdicts(root, grade.gate, shortfall(grade) if grade.partial else None)
    for name, sop in grade.sops.items():
        suite = _add(root, "testsuite", name=name)
        properties = _add(suite, "properties")
        for figure in _PROPERTIES:
            if (value := getattr(sop, figure)) is not None:
                _add(properties, "property", name=figure, value=value)
        if grade.log:
            _rule_cases(suite, grade, name)
        elif graded.graders:
            _episode_cases(suite, graded, [mark for mark in graded.marks if mark.sop == name], metric)
        else:  # scores only
            for (digest, occurrence), task in graded.outcomes[name].tasks.items():
                for n in range(task.attempted):
                    unknown = n >= task.ended - task.undecided
                    problem = None if n < task.right(metric) else "skipped" if unknown else "failure"
                    _case(suite, f"task {digest}.{occurrence}, attempt {n}", problem, "not right")
    return _finish(root)


def comparison_junit(comparison: Comparison) -> str:
    """The gate, and tests that fail on a significant turn for the worse: in an SOP, compliance or harm.

    A gate says what is tolerated, so beside one that did not fail, such a test is only skipped.
    """
    root, gate, overall = Element("testsuites"), comparison.gate, comparison.overall
    _verdicts(root, gate, "PARTIAL: some attempts are open or were not made." if comparison.partial else None)
    suite = _add(root, "testsuite", name="no significant drop")
    problem = "skipped" if gate and gate.verdict is not Verdict.FAIL else "failure"
    for name, change in () if comparison.metric is Metric.RULES_KEPT else comparison.sops.items():
        if change.difference is None or change.p_holm is None:
            _case(suite, name, "skipped", "no task was attempted in both runs")
        else:
            message = f"TSR {_went(change.base_tsr, change.new_tsr, change, change.p_holm)}"
            _case(suite, name, problem if change.dropped else None, message)
    figures = {"compliant TSR": overall.compliant_tsr, "harm rate": overall.harm_rate}
    for name, moved in (figures | {"share that kept the rules": overall.rules_kept}).items():
        if moved:
            message = f"The {name} {_went(moved.base, moved.new, moved, moved.p_value)}"
            _case(suite, name, problem if moved.worse else None, message)
    return _finish(root)


def _went(base: float | None, new: float | None, by: Change | Movement, p: float) -> str:
    size = f"{points(by.difference)} points ({point_span(by.interval)})"
    return f"went from {percent(base)} to {percent(new)}: {size}, p {p_value(p)}"
