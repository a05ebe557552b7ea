"""Traces made of bare events and process rules."""

from sop_grader.checks.trace import Trace
from sop_grader.key.key import Key
from sop_grader.key.step_matching import RulePool
from sop_mcp.records import Episode, Procedure, Status, TaskKey


def trace_of(events, rules, tools=()):
    key = Key()
    key.tasks["t"] = RulePool(tools).ready(TaskKey(labels={}, rules=rules))
    episode = Episode(
        id="e", run="r", sop="s", task_id="t", trial=0, status=Status.SUBMITTED, decision={}, calls=events
    )
    return Trace(episode, Procedure(name="s", text="", tools=tools, fields=()), key)
