"""`sop-mcp run`."""

import math
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import click
from click.core import ParameterSource
from rich.console import Console

from sop_bundles.limits import DEFAULT_MAX_CALLS
from sop_bundles.planning import fresh_run_name
from sop_clients.agents.chat import MAX_TURNS, Chat
from sop_clients.agents.spec import combine
from sop_clients.api_options import those_of
from sop_clients.redaction import RedactedStream
from sop_clients.runner import AgentSpec, RunOptions, run_agents
from sop_clients.runner.progress import say
from sop_clients.runner.resume import DEFAULT_TIMEOUT
from sop_mcp.cli.options import PlanRequest, bundles_option, db_option, format_option, plan_options
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store

_INCONCLUSIVE = 3
_NOTHING_MEASURED = (
    "Nothing was measured in the run {run}: every episode was lost. `sop-mcp show EPISODE` says why. "
    "Put that right, and repeat the command with --resume --run {stem}"
)


class _Number(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


_SECONDS = _Number(min=0, min_open=True)
_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("sops", metavar="SOP...", nargs=-1)
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="A coding client (claude-code, codex, gemini, opencode), a baseline (function_calling or react, "
    "with --model), a script (reference, majority), or module:function for a function of the URL. "
    "Repeatable.",
)
@click.option(
    "--agent-cmd",
    "commands",
    multiple=True,
    metavar="CMD",
    help="A program to run once for each episode, without a shell. It gets SOP_MCP_URL, SOP_MCP_CONFIG and "
    "SOP_MCP_PROMPT, also as {url}, {config} and {prompt}. Repeatable.",
)
@click.option(
    "--agent-chat",
    "chats",
    multiple=True,
    metavar="URL",
    help="An OpenAI-style chat endpoint, which talks with the bundle's customer and finds its tools at "
    "--port. A key for it goes in SOP_MCP_CHAT_KEY. Repeatable.",
)
@click.option(
    "--customer-model",
    metavar="PROVIDER:NAME",
    help="The listener, which tells what a chat agent's words ask. --base-url and --retries apply to it.",
)
@click.option(
    "--port",
    type=click.IntRange(1, 65_535),
    metavar="P",
    help="Serve every episode's tools at http://127.0.0.1:P/mcp. The header Sop-Episode names a call's "
    "episode; without it, episodes run one at a time.",
)
@click.option(
    "--answer",
    type=click.Choice(["tool", "stdout"]),
    help="How a command gives its decision: by the tool submit_decision (default), or printed on stdout. "
    "With stdout, it gets its task in the file {task} and only the SOP's own tools.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="MODEL",
    help="For a baseline, PROVIDER:NAME with anthropic, bedrock, google or openai. For a coding client "
    "or a chat endpoint, a name that it takes itself. Repeatable.",
)
@click.option(
    "--base-url", metavar="URL", help="The model's address; with openai:NAME, any compatible server."
)
@click.option(
    "--max-turns",
    type=_COUNT,
    metavar="N",
    help=f"Default: 10 for function_calling, 15 for react, {MAX_TURNS} for a chat.",
)
@click.option("--temperature", type=_Number(0, 2), metavar="T", help="Default: the provider's.")
@click.option("--max-tokens", type=_COUNT, metavar="N", help="The longest reply of the model.")
@click.option(
    "--retries",
    type=click.IntRange(0, 100),
    default=AgentSpec.retries,
    metavar="N",
    show_default=True,
    help="Of a model request that meets a rate limit or an outage.",
)
@click.option(
    "--max-workers",
    type=click.IntRange(1, 1000),
    default=RunOptions.max_workers,
    metavar="N",
    show_default=True,
    help="Episodes at once.",
)
@click.option(
    "--timeout",
    type=_SECONDS,
    metavar="S",
    help=f"Seconds for one episode (default {DEFAULT_TIMEOUT:g}, or more for a large --size).",
)
@click.option(
    "--max-calls",
    type=_COUNT,
    metavar="N",
    help=f"Tool calls in one episode (default {DEFAULT_MAX_CALLS}, or more for a large --size).",
)
@click.option("--resume", is_flag=True, help="Continue the run that --run names, or join its other runners.")
@click.option(
    "--lease",
    type=_Number(1, 86_400),
    default=RunOptions.lease,
    metavar="S",
    show_default=True,
    help="Seconds of silence after which other runners take this one for dead.",
)
@plan_options
@bundles_option
@db_option
@format_option()
def command(
    *,
    sops: tuple[str, ...],
    agents: tuple[str, ...],
    commands: tuple[str, ...],
    chats: tuple[str, ...],
    models: tuple[str, ...],
    plan: PlanRequest,
    db: str | None,
    output_format: str,
    **given: Any,
) -> None:
    """Take an agent through SOPs and grade it. Each agent and model gets a run of its own."""
    named = [AgentSpec(name) for name in agents] + [AgentSpec(Chat(url)) for url in chats]
    named += [AgentSpec(command=line) for line in commands]
    specs = combine(named or [AgentSpec()], models, those_of(AgentSpec, given))
    # Several runs share one stem, so that one command can resume them all.
    needs_stem = len(specs) > 1 and plan.run is None and not given["resume"]
    run = fresh_run_name(plan.label or "") if needs_stem else plan.run
    given |= {"run": run, "label": plan.label, "plan": _given_options(plan), "random_seed": plan.random_seed}
    options, log = RunOptions(**those_of(RunOptions, given)), Console(file=sys.stderr)
    with open_store(db) as store:
        printed: Any = RedactedStream(sys.stderr)  # what an agent prints must not spoil the JSON
        with redirect_stdout(printed), redirect_stderr(printed):
            runs = run_agents(store, sops, specs, options, log)
        from sop_grader.reports.printing import report_runs  # slow to import, and of no use to a refused run

        grades = report_runs(store, runs, output_format, options.bundles)
    if unmeasured := [grade.run for grade in grades if not grade.attempted]:
        for run in unmeasured:
            say(log, _NOTHING_MEASURED.format(run=run, stem=shlex.quote(options.run or run)))
        click.get_current_context().exit(_INCONCLUSIVE)


def _given_options(plan: PlanRequest) -> PlanOptions:
    """Only those on the command line are set, so that a resumed run can supply the rest."""
    source = click.get_current_context().get_parameter_source
    given = {name for name in PlanOptions.model_fields if source(name) not in (ParameterSource.DEFAULT, None)}
    return PlanOptions(**plan.options.model_dump(include=given))
