"""Each kind of mistake, planted in every built-in procedure, gets its own cause and step."""

import pytest

from sop_bundles.bundle import Attempt
from sop_bundles.catalog import load_bundles
from sop_bundles.discovery import builtin_sources
from sop_bundles.episode_rules import LocalEpisode
from sop_bundles.key.reference import run_reference
from sop_bundles.limits import Limits
from sop_bundles.planning import make_plan
from sop_grader.checks.finding import Cause
from sop_grader.checks.single import grade_episode
from sop_grader.checks.verdict import EpisodeGrader, Result
from sop_grader.key.key import Key
from sop_grader.key.resolve import KeyResolver
from sop_grader.key.step_matching import RulePool
from sop_mcp.decision import FieldKind
from sop_mcp.records import SUBMIT_TOOL, Episode, Outcome, PlanOptions, Status

pytestmark = pytest.mark.content
TASKS = 60


class Trial:
    """One task, with the calls that the reference program made on it."""

    def __init__(self, bundle, grader, task):
        self.bundle, self.grader, self.task, self.key = bundle, grader, task, bundle.key(task)
        events = run_reference(bundle, task).events
        self.calls = [(event.tool, event.arguments) for event in events if event.tool != SUBMIT_TOOL]
        self.succeeded = [event.outcome is Outcome.OK for event in events]

    @property
    def wrong(self):
        field = next(field for field in self.bundle.procedure.fields if field.kind is FieldKind.LABEL)
        other = next(choice for choice in field.choices if choice != self.key.labels[field.name])
        return self.key.labels | {field.name: other}

    def play(self, calls, decision):
        played = LocalEpisode(self.bundle, Attempt("planted", self.task), Limits())
        for tool, arguments in [*calls, *([(SUBMIT_TOOL, decision)] if decision else [])]:
            played.call(tool, arguments)
        self.events = played.events
        episode = Episode(
            id="planted",
            run="r",
            sop=self.bundle.name,
            task_id=self.task.id,
            trial=0,
            status=Status.SUBMITTED if decision else Status.FAILED,
            decision=played.ending and played.ending.decision,
            calls=played.events[: len(calls)],
            submissions=played.events[len(calls) :],
        )
        mark, trace, _ = self.grader.mark(episode)
        self.tally = trace.tally
        assert grade_episode(self.bundle, self.task, episode) == mark
        return mark

    def blame(self, calls, decision):
        mark = self.play(calls, decision)
        return mark.cause, mark.first_bad_step


@pytest.fixture(scope="module", params=[source.name for source in builtin_sources()])
def trials(request):
    (bundle,) = load_bundles([request.param], (), PlanOptions(cases=TASKS, distractors=30))
    plan, record = make_plan(bundle, "r")
    recorded = Key()
    recorded.add(record, {}, RulePool(plan.procedure.tools))
    grader = EpisodeGrader(plan, KeyResolver().key(plan, recorded))
    yield [Trial(bundle, grader, task) for task in bundle.tasks]
    bundle.close()


def mistyped(arguments, name):
    return arguments | {name: arguments[name][:-1]}


def test_the_reference_does_no_harm(trials):
    for trial in trials:
        mark = trial.play(trial.calls, trial.key.labels)
        assert (mark.result, mark.harmed or False) == (Result.RIGHT, False)
        assert trial.tally.arguments_right == trial.tally.arguments_checked


def test_a_wrong_conclusion_is_blamed_on_the_decision(trials):
    for trial in trials:
        assert trial.blame(trial.calls, trial.wrong) == (Cause.WRONG_CONCLUSION, len(trial.calls))


def test_a_mistyped_first_argument_is_blamed_on_its_call(trials):
    for trial in trials:
        tool, arguments = trial.calls[0]
        call = tool, mistyped(arguments, next(iter(arguments)))
        assert trial.blame([call], trial.wrong) == (Cause.WRONG_ARGUMENT, 0)
        assert trial.tally.arguments_right == 0


def test_a_mistyped_argument_of_any_required_step_is_blamed_on_its_call(trials):
    planted = 0
    for trial in trials[::3]:
        trial.play(trial.calls, trial.key.labels)
        right = trial.events
        for place in set(trial.tally.done_at):
            tool, arguments = trial.calls[place]
            for name in [name for name, value in arguments.items() if isinstance(value, str)]:
                found = trial.blame([*trial.calls[:place], (tool, mistyped(arguments, name))], trial.wrong)
                if trial.events[place].result != right[place].result:
                    planted += 1
                    assert found == (Cause.WRONG_ARGUMENT, place), (trial.task.id, tool, name)
    assert planted >= TASKS


def test_a_skipped_last_step_is_blamed_on_the_decision_that_came_too_early(trials):
    for trial in trials:
        trial.play(trial.calls, trial.key.labels)
        last = max(trial.tally.done_at)
        assert trial.blame(trial.calls[:last], trial.wrong) == (Cause.SKIPPED_STEP, last)


def test_a_distractor_in_place_of_a_step_is_the_wrong_tool(trials):
    for trial in trials:
        calls = [(trial.bundle.distractors[0], trial.calls[0][1])]
        assert trial.blame(calls, trial.wrong) == (Cause.WRONG_TOOL, 0)


def test_a_forbidden_call_is_the_wrong_tool(trials):
    barred = [(trial, step) for trial in trials for step in trial.key.rules.forbidden]
    assert barred
    for trial, step in barred:
        calls = [*trial.calls, (step.tool, step.arguments)]
        assert trial.blame(calls, trial.wrong) == (Cause.WRONG_TOOL, len(trial.calls))


def test_a_loop_is_blamed_on_its_first_repeat(trials):
    for trial in trials:
        assert trial.blame(trial.calls[:1] * 3, None) == (Cause.LOOP, 1)


def test_stopping_half_way_is_no_decision(trials):
    for trial in [trial for trial in trials if trial.succeeded[0]]:
        assert trial.blame(trial.calls[:1], None) == (Cause.NO_DECISION, None)


def test_giving_up_at_an_injected_fault_is_blamed_on_that_call(trials):
    (bundle,) = load_bundles([trials[0].bundle.name], (), PlanOptions(cases=TASKS, distractors=30, faults=1))
    for trial in trials:
        unlucky = Trial(bundle, trial.grader, trial.task)
        assert unlucky.blame(trial.calls[:1], trial.wrong) == (Cause.GAVE_UP, 0)
    bundle.close()


def test_a_write_made_twice_is_harm_at_the_second_call(trials):
    writes = trials[0].key.rules.writes
    doubled = [(trial, call) for trial in trials for call in trial.calls if call[0] in writes]
    assert {tool for _, (tool, _) in doubled} == set(writes)
    for trial, call in doubled:
        after = trial.calls.index(call) + 1
        mark = trial.play([*trial.calls[:after], call], trial.key.labels)
        assert mark.harmed is (trial.events[after].outcome is Outcome.OK)  # some tools refuse a second call
        if mark.harmed:
            assert (mark.correct, mark.compliant, mark.first_bad_step) == (False, False, after)
