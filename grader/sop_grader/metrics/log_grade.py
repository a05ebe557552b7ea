"""Adds up the conversations of a log as they stream by, in memory that does not grow."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sop_grader.checks.finding import Finding
from sop_grader.checks.guards import REFUSED_BREACH, UNDECIDED
from sop_grader.checks.verdict import EpisodeGrader, Marking, Result
from sop_grader.key.judge import judge_of
from sop_grader.metrics.aggregate import RuleCounts
from sop_grader.metrics.edit_hashes import rules_hash
from sop_grader.metrics.formatting import clipped, value_text
from sop_grader.metrics.intervals import wilson
from sop_grader.metrics.models import Evidence, LogGrade, Rates, RunGrade, SopGrade
from sop_grader.redaction import hide_credentials, without_handles
from sop_mcp import __version__
from sop_mcp.identity import reply_hash
from sop_mcp.records import Episode, Event, Plan
from sop_mcp.rules.guards import Guards, State
from sop_mcp.rules.logs import failure_book, fields_of, given_names, tools_of
from sop_mcp.rules.names import name_form

_EXAMPLES_OF_A_RULE = 10
_MOST_TOOLS = 200
_LONGEST_TEXT = 300
_NO_ANSWERS: dict[str, Any] = {
    f"{rate}{end}": None for rate in ("ecr", "c_tsr", "tsr") for end in ("", "_interval")
}
_COLUMN = ("", "column")


class LogAggregator:
    def __init__(self, grader: EpisodeGrader) -> None:
        self._grader = grader
        guards = judge_of(grader.plan.procedure, grader.key).guards
        assert guards
        self._names = _Names(guards, grader.plan)
        self._sums: Counter[str] = Counter()
        self._rules, self._tried = RuleCounts(), Counter[str]()
        self._examples: dict[tuple[bool, str | None], list[Evidence]] = {}
        self._is_decided = False
        self._active_at = 0.0

    def add(self, episode: Episode) -> tuple[Marking, bool]:
        """Its marking, and whether it is among the examples."""
        mark, trace, findings = marking = self._grader.mark(episode)
        self._names.see(episode)
        self._active_at = max(self._active_at, episode.ended_at or 0)
        self._is_decided |= any(one.state is not State.UNDECIDED for one in trace.judgements)
        self._sums["conversations"] += 1
        self._sums["unjudged"] += not trace.judgements
        self._rules.add(mark)
        if not findings:
            return marking, False
        self._sums["broken"] += mark.result is Result.WRONG
        self._sums["undecided"] += mark.result is Result.UNDECIDED
        self._sums["harmed"] += bool(mark.harmed)
        self._sums["refused_calls"] += len({one.call for one in findings if one.kind is REFUSED_BREACH})
        self._tried.update(mark.tried_rules)
        is_example = False
        counted = [one for one in findings if one.kind is not REFUSED_BREACH]
        firsts = {(one.kind is UNDECIDED, one.rule): one for one in reversed(counted)}
        for (is_doubt, rule), finding in firsts.items():
            examples = self._examples.setdefault((is_doubt, rule), [])
            if len(examples) < _EXAMPLES_OF_A_RULE and not (is_doubt and rule in mark.broken_rules):
                examples.append(_evidence(episode, finding))
                is_example = True
        return marking, is_example

    def finish(self, plan: Plan, notes: Iterable[str] = ()) -> RunGrade:
        """`plan` is as it stands when all has been read."""
        assert plan.log
        sums, says = self._sums, self._grader.key.says
        n, held = sums["conversations"], sums["conversations"] - sums["broken"]
        unread = plan.log.unread + max(0, len(plan.tasks) - n)
        kept = held / n if self._is_decided else None
        rates = Rates(
            **_NO_ANSWERS,
            tsr_bounds=(0, 1),
            rules_kept=kept,
            rules_kept_interval=wilson(kept, n),
            rules_kept_bounds=((held - sums["undecided"]) / n, held / n) if n > sums["unjudged"] else None,
            harm_rate=None if kept is None else sums["harmed"] / n,
        )
        counts = {"planned": n + unread, "attempted": n, "completed": n, "correct": 0, "open": 0, "lost": 0}
        counts |= {"partial": unread > 0, "undecided": sums["undecided"]}
        rules = {rule: self._rules.grade(rule, words) for rule, words in says.items()}
        times = {False: self._rules.broken, True: self._rules.undecided}
        order = sorted(self._examples, key=lambda one: -times[one[0]][one[1] or ""])
        log = LogGrade(
            **sums,
            tried=self._tried,
            unread=unread,
            open_ended=plan.log.open_ended,
            never_applied=[rule for rule in says if not self._rules.applied[rule]],
            missing_tools=self._names.missing_tools,
            missing_fields=self._names.missing_fields,
            unknown_tools=self._names.unknown_tools,
            examples=[one for kind in order if not kind[0] for one in self._examples[kind]],
            doubts=[one for kind in order if kind[0] for one in self._examples[kind]],
            rules_hash=reply_hash(rules_hash(plan.log.rule_rows), plan.log.settings.get("failed")),
        )
        sop = {"tasks": n, "trials": 1, "origin": plan.origin, "copies_answers": False, "rules": rules}
        run = {"run": plan.run, "label": plan.label, "active_at": self._active_at or plan.created_at}
        run |= {"grader_version": __version__, "macro": rates, "log": log, "notes": [*notes, *plan.log.notes]}
        sops = {plan.sop: SopGrade.model_validate(dict(rates) | counts | sop)}
        return RunGrade.model_validate(counts | run | {"sops": sops})


def _evidence(episode: Episode, finding: Finding) -> Evidence:
    def shown(text: str) -> str:
        return clipped(without_handles(hide_credentials(text)), _LONGEST_TEXT)

    call = finding.done
    return Evidence(
        sop=episode.sop,
        task_id=episode.task_id,
        episode=episode.id,
        call=shown(f"{call.tool} {value_text(call.arguments)}") if isinstance(call, Event) else None,
        detail=shown(finding.detail),
        rule=finding.rule,
    )


class _Names:
    """What the rules name and the log never has, and the reverse: either may hide a broken rule."""

    def __init__(self, guards: Guards, plan: Plan) -> None:
        failed = plan.log and plan.log.settings.get("failed")
        rules = [*guards.book.rules, *(failure_book(failed).rules if failed else ())]
        self._known = guards.tools
        self._named = dict.fromkeys(guards.tool(tool) for rule in rules for tool in tools_of(rule) if tool)
        self._seen: set[str] = set()
        self._fields = {_COLUMN: {name_form(name): name for name in given_names(guards.book)}}
        """By tool and part, those that have not been seen."""
        if join_by := plan.log and plan.log.settings.get("join_by"):
            self._fields[_COLUMN][name_form(join_by)] = join_by
        for tool, part, name in (one for rule in rules for one in fields_of(rule)):
            self._fields.setdefault((tool and guards.tool(tool), part), {})[name_form(name)] = name

    def see(self, episode: Episode) -> None:
        for call in episode.calls:
            if len(self._seen) < _MOST_TOOLS + len(self._named) or call.tool in self._named:
                self._seen.add(call.tool)
        for (tool, part), unseen in [one for one in self._fields.items() if one[1]]:
            calls = (call for call in episode.calls if tool in ("", call.tool))
            records = (call.arguments if part == "args" else call.result for call in calls)
            for record in [episode.input] if (tool, part) == _COLUMN else records:
                for name in record if isinstance(record, dict) else ():
                    unseen.pop(name_form(name), None)

    @property
    def missing_tools(self) -> list[str]:
        return [tool for tool in self._named if tool not in self._seen]

    @property
    def missing_fields(self) -> list[str]:
        """Those of a tool that is itself missing are left out."""
        return [
            name if (tool, part) == _COLUMN else f"{part}.{name}" + f" of {tool}" * bool(tool)
            for (tool, part), unseen in self._fields.items()
            for name in unseen.values()
            if not tool or tool in self._seen
        ]

    @property
    def unknown_tools(self) -> list[str]:
        return sorted(self._seen.difference(self._known))


def scores_only(grade: RunGrade) -> RunGrade:
    """Counts and the names of rules, with nothing of the log's or the SOP's own."""
    assert grade.log
    log = grade.log.model_copy(update={"examples": [], "doubts": [], "unknown_tools": []})
    ((name, sop),) = grade.sops.items()
    rules = {rule: one.model_copy(update={"says": ""}) for rule, one in sop.rules.items()}
    sops = {name: sop.model_copy(update={"rules": rules})}
    return grade.model_copy(update={"log": log, "notes": [], "sops": sops})


def scores_add_up(grade: RunGrade) -> bool:
    if not (log := grade.log) or len(grade.sops) != 1 or grade.gate or grade.attempted != log.conversations:
        return False
    counts = [log.broken, log.harmed, log.undecided, log.conversations - log.broken - log.undecided]
    (sop,) = grade.sops.values()
    counts += [n for one in sop.rules.values() for n in (one.broken, one.applied - one.undecided)]
    return log.unread >= 0 and all(0 <= n <= log.conversations <= 10**9 for n in counts)
