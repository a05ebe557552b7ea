"""Decides which run an agent's attempts go into, and plans it. An old run is continued only on request."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sop_bundles.catalog import ALL, discover
from sop_bundles.key.key import KeyedBundle
from sop_bundles.limits import DEFAULT_MAX_CALLS
from sop_bundles.planning import fresh_run_name, make_plan
from sop_clients.agents.base import Agent
from sop_clients.agents.scripted import SCRIPTED, ScriptedAgent
from sop_clients.agents.spec import AgentSpec, build_agent, with_record
from sop_clients.masked_store import check_key
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import PlanConflictError, SopError
from sop_mcp.identity import option_differences
from sop_mcp.records import Plan, PlanOptions
from sop_mcp.store import Store
from sop_mcp.store.plans import plan_conflict

DEFAULT_TIMEOUT = 900.0

_LIMITS = ("timeout", "max_calls", "turns")
"""Recorded with the agent, but no part of its identity."""
_FLAGS = {"function": "--agent", "command": "--agent-cmd", "agent_chat": "--agent-chat or its --model"}


class Entry:
    """One agent's run, which continues the `earlier` plans, if there are any."""

    def __init__(
        self, spec: AgentSpec, earlier: list[Plan], run: str | None, label: str | None, short: str | None
    ) -> None:
        """`run` and `label` are as given. `short` tells this agent from the others, if there are any."""
        self.agent = agent = build_agent(with_record(spec, earlier[0].agent or {}) if earlier else spec)
        _check_same_agent(earlier, agent)
        own = agent.label if short is None or isinstance(agent, ScriptedAgent) else short
        if not label:
            label = earlier[0].label if earlier else own
        elif short:
            label = f"{label}: {own}"
        elif isinstance(agent, ScriptedAgent):
            label = f"{label.removesuffix(SCRIPTED).strip()} {SCRIPTED}"
        self.run, self.label = run or fresh_run_name(label.removesuffix(SCRIPTED)), label
        self.sized_turns = "max_turns" in agent.identity and not spec.max_turns
        """Whether its limit on turns follows the size of a task."""


def short_names(agents: Sequence[Agent]) -> list[str]:
    """The agents' labels. Those that would be alike end in a mark of the agent's identity."""
    labels = [agent.label.removesuffix(SCRIPTED).strip() for agent in agents]
    alike = Counter(map(_slug, labels))
    names = [
        label if alike[_slug(label)] == 1 else f"{label} {content_hash(agent.identity)[:6]}"
        for label, agent in zip(labels, agents, strict=True)
    ]
    if len(set(map(_slug, names))) < len(names):
        raise SopError(
            "Two of these agents differ in nothing that a run records, and the value of a flag such as "
            "--key or --token is kept secret. Run them one at a time, or name that flag otherwise."
        )
    return names


def run_name(stem: str | None, short_name: str | None) -> str | None:
    return f"{stem}-{_slug(short_name)}" if stem and short_name else stem


def _slug(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", label).strip("-")


def recorded_plans(store: Store, run: str | None, *, resume: bool) -> list[Plan]:
    """What the store holds of a run that may be continued."""
    if plans := store.find_plans(run) if run else []:
        _check_may_continue(plans, resume)
    return plans


def _check_may_continue(plans: Sequence[Plan], resume: bool) -> None:
    run = plans[0].run
    if not resume:
        raise PlanConflictError(
            f"The run {run!r} exists already. Add --resume to continue it, or give --run a new name to "
            "test afresh."
        )
    if any(plan.agent is None for plan in plans):
        raise PlanConflictError(
            f"The run {run!r} was not recorded by `sop-mcp run`, so its agent is another. "
            "Give --run a new name."
        )


def _check_same_agent(plans: Sequence[Plan], agent: Agent) -> None:
    for plan in plans:
        recorded = {name: value for name, value in (plan.agent or {}).items() if name not in _LIMITS}
        if recorded != agent.identity:
            difference = _difference(recorded, agent.identity, plan)
            raise plan_conflict(plan.run, f"another agent's work ({difference})")


def _difference(recorded: dict[str, Any], given: dict[str, Any], plan: Plan) -> str:
    if recorded.keys() != given.keys():
        return plan.label
    name = next(name for name in given if recorded[name] != given[name])
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if name in ("command", "base_url", "agent_chat"):
        return f"{flag} differs"
    return f"{flag} was {'unset' if recorded[name] is None else recorded[name]}, not {given[name]}"


def resumed_options(plan: Plan, given: PlanOptions, random_seed: bool) -> PlanOptions:
    """The recorded options. Any that were set again must agree with them."""
    names = given.model_fields_set - {"seed"} if random_seed else given.model_fields_set
    asked = plan.options.model_copy(update={name: getattr(given, name) for name in names})
    if differences := option_differences(plan.options, asked):
        raise plan_conflict(plan.run, f"{plan.sop} with {differences}")
    return plan.options


def resumed_sops(plans: Sequence[Plan], sops: Sequence[str], roots: Sequence[Path]) -> list[str]:
    """By default the run's own SOPs. Each is found where it was, unless `--bundles` has it."""
    places = {plan.sop: plan.bundle_path or plan.sop for plan in plans}
    if not sops or (list(sops) == [ALL] and not roots):
        sops = list(places)
    found = {source.name for source in discover(roots)}
    return [sop if sop in found else places.get(sop, sop) for sop in sops]


def _limits(entry: Entry, bundle: KeyedBundle, earlier: Sequence[Plan]) -> dict[str, Any]:
    """As recorded for this SOP, else the run's own or what the task's size needs."""
    run = (earlier[0].agent or {}) if earlier else {}
    own = next((plan.agent for plan in earlier if plan.sop == bundle.name), None) or {}
    size = bundle.limits
    limits = {
        "timeout": own.get("timeout") or max(run.get("timeout") or DEFAULT_TIMEOUT, size.seconds or 0),
        "max_calls": own.get("max_calls") or max(run.get("max_calls") or DEFAULT_MAX_CALLS, size.calls or 0),
    }
    turns = own.get("turns") if own else entry.sized_turns and size.turns
    return limits | {"turns": turns} if turns else limits


def enrol(
    store: Store, entries: Sequence[Entry], bundles: Sequence[KeyedBundle], resume: bool, **limits: Any
) -> list[list[Plan]]:
    """Store the plans of all the runs, or of none, and return each run's in the order of the bundles.

    A returned plan's `agent` holds the limits that apply now, of which those that are given come first.
    """
    given = {name: value for name, value in limits.items() if value}
    blanks = [make_plan(bundle, run="") for bundle in bundles]
    for bundle, (_, key) in zip(bundles, blanks, strict=True):
        check_key(bundle, key)
    planned = []
    for entry in entries:
        earlier = store.find_plans(entry.run)
        for bundle, (blank, key) in zip(bundles, blanks, strict=True):
            record = entry.agent.identity | _limits(entry, bundle, earlier) | given
            plan = blank.model_copy(update={"run": entry.run, "label": entry.label, "agent": record})
            planned.append((plan, key))

    def admit(earlier: list[Plan]) -> None:
        """Another runner may have planned the run while the bundles were loading."""
        _check_may_continue(earlier, resume)
        _check_same_agent(earlier, next(entry.agent for entry in entries if entry.run == earlier[0].run))

    store.add_plans(planned, admit)
    return [[plan for plan, _ in planned if plan.run == entry.run] for entry in entries]
