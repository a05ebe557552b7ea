"""From the agents and SOPs that a user names to finished runs."""

import shlex
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console

from sop_bundles.catalog import load_bundles
from sop_bundles.key.key import KeyedBundle
from sop_clients.agents.base import Setup
from sop_clients.agents.chat import Chat
from sop_clients.agents.scripted import ScriptedAgent
from sop_clients.agents.spec import AgentSpec, build_agent
from sop_clients.masked_store import masked
from sop_clients.runner import resume
from sop_clients.runner.dispatch import Dispatcher
from sop_clients.runner.fixed_address import FixedAddress, fixed_address
from sop_clients.runner.lease import DEFAULT_LEASE, Lease
from sop_clients.runner.progress import Progress, say
from sop_clients.runner.signals import Stop, run_to_end, stop_on_signals
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.errors import SopError
from sop_mcp.records import Plan, PlanOptions
from sop_mcp.store import Store
from sop_servers.hosting import running_server

_STOPPED = "Stopped early; what finished is kept. To go on, repeat the command with --resume --run {run}"
_NOTHING_LEFT = "It has no attempt left, so its grade is the old one. To test again, give --run a new name."


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    run: str | None = None
    """By default a fresh name. With several agents, each run's name begins with it."""
    label: str | None = None
    resume: bool = False
    """Continue or join the run, if it exists."""
    plan: PlanOptions = field(default_factory=PlanOptions)
    """When resuming, the options that were not set come from the run."""
    random_seed: bool = False
    """The seed in `plan` was drawn just now, so a run that has one keeps its own."""
    bundles: Sequence[Path] = ()
    max_workers: int = 4
    timeout: float | None = None
    """Seconds for one episode; by default what the run recorded, else DEFAULT_TIMEOUT."""
    max_calls: int | None = None
    """Tool calls in one episode; by default what the run recorded, else DEFAULT_MAX_CALLS."""
    lease: float = DEFAULT_LEASE
    """Seconds of silence after which other runners may take this one for dead."""
    port: int | None = None
    """Where the agent's tools are at the one address `/mcp`."""
    backoff: float = 2.0
    """Seconds for which no episode starts after a loss. The wait doubles while losses go on."""


def run_agents(
    store: Store,
    sops: Sequence[str],
    agents: list[AgentSpec],
    options: RunOptions | None = None,
    console: Console | None = None,
) -> list[str]:
    """Take each agent through the SOPs in a run of its own, and return the runs' names for grading.

    Progress goes to `console`. This blocks, and runs an event loop of its own. Ctrl-C comes out as
    KeyboardInterrupt and SIGTERM as SystemExit, once the running episodes are recorded as lost.
    """
    runner = Runner(store, sops, agents, options or RunOptions(), console or Console(quiet=True))
    run_to_end(runner.run(on_signals=True))
    return runner.runs


class Runner:
    def __init__(
        self, store: Store, sops: Sequence[str], specs: list[AgentSpec], options: RunOptions, console: Console
    ) -> None:
        """Find the runs and load the bundles, which `run` closes."""
        self._store, self._options, self._console = store, options, console
        if options.resume and options.run is None:
            raise SopError("--resume needs the run's name: add --run NAME. `sop-mcp runs` lists the runs.")
        shorts = resume.short_names([build_agent(spec) for spec in specs]) if len(specs) > 1 else [None]
        names = [resume.run_name(options.run, short) for short in shorts]
        recorded = [resume.recorded_plans(store, name, resume=options.resume) for name in names]
        plan_options = options.plan
        if earlier := next(filter(None, recorded), None):
            plan_options = resume.resumed_options(earlier[0], options.plan, options.random_seed)
            sops = resume.resumed_sops(earlier, sops, options.bundles)
        elif not sops:
            if options.resume and names[0]:
                store.plans(names[0])  # says that there is no such run, and suggests the nearest
            raise SopError("Name an SOP, a bundle's folder or `all`. `sop-mcp list` shows the SOPs.")
        elif options.resume:
            say(console, f"There is no run {options.run!r} to resume, so it begins now.")
        self._entries = [
            resume.Entry(spec, plans, name, options.label, short)
            for spec, plans, name, short in zip(specs, recorded, names, shorts, strict=True)
        ]
        self.runs = [entry.run for entry in self._entries]
        if len(chats := {isinstance(spec.agent, Chat) for spec in specs}) > 1:
            raise SopError(
                "A chat agent gives no decision, and so is graded on less. Run it apart from the others."
            )
        plan_options = plan_options.model_copy(update={"chat": chats.pop()})
        self._bundles = load_bundles(sops, options.bundles, plan_options)

    async def run(self, *, on_signals: bool = False) -> None:
        """Plan the runs, once every agent has proved ready, and do them in turn.

        Cancelling this records the running episodes as lost.
        """
        store, entries, bundles, options = self._store, self._entries, self._bundles, self._options
        async with AsyncExitStack() as stack:
            for bundle in bundles:
                stack.callback(bundle.close)
            if not options.port:
                _refuse_chat_with_tools(bundles)
            address = stack.enter_context(fixed_address(options.port)) if options.port else None
            for entry in entries:
                await entry.agent.open(Setup(bundles, store.location, stack))
            if address:
                stack.push_async_callback(address.outlast_turns)
            stop = Stop()
            limits = {"timeout": options.timeout, "max_calls": options.max_calls}
            planned = resume.enrol(store, entries, bundles, options.resume, **limits)
            if on_signals:
                stack.enter_context(stop_on_signals(stop))
            for entry, plans in zip(entries, planned, strict=True):
                await self._run_one(entry, plans, stop, address)
                if stop.reason:
                    say(self._console, _STOPPED.format(run=shlex.quote(options.run or self.runs[0])))
                    raise stop.reason

    async def _run_one(
        self, entry: resume.Entry, plans: list[Plan], stop: Stop, address: FixedAddress | None
    ) -> None:
        run, agent, options, console = entry.run, entry.agent, self._options, self._console
        served = list(zip(self._bundles, plans, strict=True))
        begun = any(self._store.remaining(run, plan.sop) < plan.planned for plan in plans)
        what = plans[0].sop if len(plans) == 1 else f"{len(plans)} SOPs"
        say(console, f"Run {run}: {entry.label} on {what}")
        if isinstance(agent, ScriptedAgent):
            say(console, "This agent is a script, not a model.")
        with (
            masked(self._store, served, agent.secrets) as store,
            running_server(store, served, pinned_only=True) as server,
            Lease(store, run, options.lease) as lease,
            Progress(store, plans, console) as progress,
        ):
            if address:
                address.begin(plans[0], progress.note_once)
            pace = options.max_workers, options.backoff
            dispatcher = Dispatcher(store, lease, server, served, agent, progress, stop, *pace, address)
            was_finished = dispatcher.finished()
            await dispatcher.drive()
            # Last, so that tasks which are lost every time cannot keep the others from their turn.
            if options.resume and begun and not stop.reason and store.offer_lost_again(run):
                say(console, "Trying once more the attempts that were lost too often.")
                await dispatcher.drive()
            elif was_finished:
                say(console, _NOTHING_LEFT)


def _refuse_chat_with_tools(bundles: Sequence[KeyedBundle]) -> None:
    """Without its tools, an agent would miss every `must`, and keep every `never` by luck."""
    for bundle in bundles:
        tools = [tool.name for tool in bundle.procedure.tools if tool.name != SAY_TOOL]
        if bundle.options.chat and tools:
            raise SopError(
                f"A chat agent could not reach the tools of {bundle.name}, such as {tools[0]}. Add --port P, "
                "and have the agent call them at http://127.0.0.1:P/mcp."
            )
