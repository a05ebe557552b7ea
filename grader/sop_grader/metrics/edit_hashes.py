"""Hashes by which two runs tell what was edited: what rules ask, without their names, and what tools reply.

An edit to a bundle's shared files reached the tasks on which one call got two replies. A task's own hash
cannot say, as its tools may read any row of a shared table, and any file.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain

from sop_grader.checks.verdict import EpisodeGrader
from sop_grader.key.judge import judge_of
from sop_mcp.identity import AnswerHash, answer_hash, reply_hash
from sop_mcp.records import Episode, Outcome, RuleRow, Step, TaskKey
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rules.guards import CALL_PARTS, END_PARTS, Guards, TraceScope
from sop_mcp.rules.names import name_form
from sop_mcp.rules.rulebook import Rule
from sop_mcp.rules.scope import Scope

Replies = dict[str, str]
"""Short hashes of replies, by short hashes of the calls."""

_MOST_A_TASK = 1000
_ANSWERED = (Outcome.OK, Outcome.EMPTY, Outcome.ERROR)
_TRACE_PARTS = CALL_PARTS | END_PARTS


def rules_hash(rows: Sequence[RuleRow]) -> str | None:
    """Without the quotes, which follow any rewording. None if the rows only name clauses."""
    logic = [_logic(row) for row in rows if row.then]
    return reply_hash(logic) if logic else None


def task_answer(grader: EpisodeGrader, task: TaskKey, secret: object = None) -> AnswerHash:
    """`answer_hash`, with the task's guards, its required calls and the latitude of its writes."""
    steps = task.rules.required if task.rules else ()
    guards = judge_of(grader.plan.procedure, grader.key).guards
    musts = sorted(reply_hash(asdict(_bare(one))) for one in steps if one.clause and not one.clause.advised)
    latitude = [reply_hash(c.table, c.way, c.repeats) for c in task.changes or () if c.way or c.repeats]
    asked = musts, sorted(latitude), _guards(guards, task) if guards else []
    if rules := task.rules:
        bare = replace(rules, required=tuple(map(_bare, steps)), allowed=tuple(map(_bare, rules.allowed)))
        task = task.model_copy(update={"rules": bare})
    found = answer_hash(task, secret)
    if task.advised is not None:
        advised = answer_hash(TaskKey(labels={}, changes=task.advised), secret).answer
        found = found._replace(process=reply_hash(found.process, advised))
    return found._replace(answer=reply_hash(secret, found.answer, asked)) if any(asked) else found


def _bare(step: Step) -> Step:
    return replace(step, clause=None, others=tuple(map(_bare, step.others)))


def _logic(row: RuleRow) -> list[list[str]]:
    return [cell.split() for cell in (row.for_each, row.when, row.then)]


class _BeforeAnyTrace(TraceScope):
    calls = Scope.calls

    def may_apply(self, rule: Rule) -> bool:
        with suppress(UnknownError, RecursionError):
            return bool(list(self.applying(rule)))
        return True


def _guards(guards: Guards, task: TaskKey) -> list[object]:
    """Those that the task's facts do not rule out, with all on which they rest."""
    book, scope = guards.book, _BeforeAnyTrace(guards, task.facts)
    rules, read = [rule for rule in book.guards if scope.may_apply(rule)], set[str]()
    live = len(rules)
    for rule in rules:  # it grows by the helpers that see the trace, whose values are no facts
        for name in chain(*rule.reads.values()):
            if name_form(name) not in read and book.sets(name) and book.leaves([name]) & _TRACE_PARTS:
                rules += book.setters[name_form(name)]
            read.add(name_form(name))
    items = {rule.items_key for rule in rules}
    facts = {
        k: fact for k, fact in task.facts.items() if k in items or name_form(k.partition(" ")[0]) in read
    }
    rows = [_logic(book.rows[rule.index]) for rule in rules]
    return [sorted(rows[:live]), rows[live:], facts] if rules else []


def replies_by_task(episodes: Iterable[Episode]) -> Mapping[tuple[str, str], Replies]:
    """By SOP and task id. A call is known by its trial, the writes before it, and how often it was made."""
    found: defaultdict[tuple[str, str], Replies] = defaultdict(dict)
    for episode in episodes:
        replies, written = found[episode.sop, episode.task_id], ""
        times: Counter[str] = Counter()
        for call in episode.calls:
            if len(replies) >= _MOST_A_TASK:
                break
            asked = reply_hash(episode.trial, written, call.tool, call.effective_arguments)
            if call.outcome in _ANSWERED:
                times[asked] += 1
                reply = [call.result, call.error, [picture.digest for picture in call.pictures]]
                replies[reply_hash(asked, times[asked])] = reply_hash(asked, reply)
            if call.changes:
                written = asked
    return found


def conflict(one: Replies | None, other: Replies | None) -> bool:
    return bool(one and other and any(other.get(call, reply) != reply for call, reply in one.items()))
