"""Decides which run an agent's attempts go into, and plans it. An old run is continued only on request."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle
from sop_bundles.catalog import ALL, discover
from sop_bundles.planning import make_plan
from sop_clients.agents.base import Agent
from sop_clients.agents.spec import AgentSpec
from sop_mcp.errors import PlanConflictError, SopError
from sop_mcp.records import Plan, PlanOptions
from sop_mcp.store import Store

_LIMITS = ("timeout", "max_calls")
"""Recorded with the agent, but no part of its identity."""
_FLAGS = {"function": "--agent", "command": "--agent-cmd"}


@dataclass(frozen=True)
class Entry:
    """One agent's run."""

    run: str
    label: str
    agent: Agent
    timeout: float
    max_calls: int


def run_names(run: str, specs: Sequence[AgentSpec], label_of: Callable[[AgentSpec], str]) -> list[str]:
    """`run` itself for one agent; for several, with each one's name after it."""
    if len(specs) == 1:
        return [run]
    names = [f"{run}-{re.sub(r'[^A-Za-z0-9_.]+', '-', label_of(spec)).strip('-')}" for spec in specs]
    if len(set(names)) < len(names):
        raise SopError("Two of these agents would share a run's name. Give each a command of its own.")
    return names


def recorded_plans(store: Store, run: str, *, resume: bool) -> list[Plan]:
    """What the store holds of a run that may be continued."""
    plans = store.find_plans(run)
    if plans and not resume:
        raise PlanConflictError(
            f"The run {run!r} exists already. Add --resume to continue it, or give --run a new name to "
            "test afresh."
        )
    if any(plan.agent is None for plan in plans):
        raise PlanConflictError(
            f"The run {run!r} was not recorded by `sop-mcp run`, so its agent is another. "
            "Give --run a new name."
        )
    return plans


def check_same_agent(plans: Sequence[Plan], agent: Agent) -> None:
    for plan in plans:
        recorded = {name: value for name, value in (plan.agent or {}).items() if name not in _LIMITS}
        if recorded != agent.identity:
            raise PlanConflictError(
                f"The run {plan.run!r} is another agent's ({_difference(recorded, agent.identity, plan)}), "
                "and a score must be one agent's. Resume it as it was begun, or give --run a new name."
            )


def _difference(recorded: dict[str, Any], given: dict[str, Any], plan: Plan) -> str:
    if recorded.keys() != given.keys():
        return plan.label
    name = next(name for name in given if recorded[name] != given[name])
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if name in ("command", "base_url"):
        return f"{flag} differs"
    return f"{flag} was {'unset' if recorded[name] is None else recorded[name]}, not {given[name]}"


def resumed_options(plan: Plan, given: PlanOptions, random_seed: bool) -> PlanOptions:
    """The recorded options. Any that were set again must agree with them."""
    for name in sorted(given.model_fields_set - {"seed"} if random_seed else given.model_fields_set):
        before, now = getattr(plan.options, name), getattr(given, name)
        if before != now:
            raise PlanConflictError(
                f"The run {plan.run!r} has other options (--{name.replace('_', '-')} was "
                f"{'unset' if before is None else before}, not {now}). Leave the option out to resume it, "
                "or give --run a new name."
            )
    return plan.options


def resumed_sops(plans: Sequence[Plan], sops: Sequence[str], roots: Sequence[Path]) -> list[str]:
    """By default the run's own SOPs. Each is found where it was, unless `--bundles` has it."""
    places = {plan.sop: plan.bundle_path or plan.sop for plan in plans}
    if not sops or (list(sops) == [ALL] and not roots):
        sops = list(places)
    found = {source.name for source in discover(roots)}
    return [sop if sop in found else places.get(sop, sop) for sop in sops]


def enrol(store: Store, entries: Sequence[Entry], bundles: Sequence[Bundle]) -> list[list[Plan]]:
    """Store the plans of all the runs, or of none, and return each run's in the order of the bundles."""
    blanks = [make_plan(bundle, run="") for bundle in bundles]
    planned = []
    for entry in entries:
        record = entry.agent.identity | {name: getattr(entry, name) for name in _LIMITS}
        own = {"run": entry.run, "label": entry.label, "agent": record}
        planned.append([(plan.model_copy(update=own), key) for plan, key in blanks])
    store.add_plans([pair for pairs in planned for pair in pairs])
    for entry in entries:  # another runner may have planned the same run a moment earlier
        check_same_agent(store.plans(entry.run), entry.agent)
    return [[plan for plan, _ in pairs] for pairs in planned]
