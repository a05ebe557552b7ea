"""The functions that `import sop_mcp` gives. Each does what the command of its name does, and returns it."""

import asyncio
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from pydantic import NonNegativeInt
from rich.console import Console

from sop_clients.api_options import (
    EvaluateOptions,
    Paths,
    Rate,
    bundle_folders,
    checked,
    given_options,
    names,
    plan_options,
    those_of,
)
from sop_grader.comparisons import comparing
from sop_grader.comparisons.comparing import Comparison, Limits
from sop_grader.gates.one_run import gated
from sop_grader.gates.verdicts import unnamed_run
from sop_grader.grading import Graded, grade_run
from sop_grader.metrics.models import Metric, RunGrade
from sop_grader.reports.rows import episodes_frame, findings_frame
from sop_grader.runs.opening import Opener
from sop_mcp.errors import SopError
from sop_mcp.store import open_store

if TYPE_CHECKING:
    import pandas as pd

    from sop_clients.agents.chat import Chat
    from sop_clients.runner import AgentSpec, RunOptions


def evaluate(
    sops: Paths, agent: "str | Callable[[str], Any] | Chat | None" = None, **options: Unpack[EvaluateOptions]
) -> RunGrade:
    """Take an agent through the tasks of SOPs, record the run, and grade it.

    This blocks until the run is over, also inside a running event loop such as a notebook's.

    Args:
        sops: A name from `sop-mcp list`, a bundle's folder or `all`; or a list of those.
        agent: A function, async or not, that does one task at the MCP address that it is given; a `Chat`;
            or whatever `--agent` takes. Leave it out to give `agent_cmd`.
        **options: The options of `sop-mcp run`, such as `max_tasks=20` or `run="tuesday"`. Progress goes to
            standard error, unless `quiet=True`.

    Returns:
        The grade, with the fields of `sop-mcp grade --format json`. An agent that raises fails its episode.

    Raises:
        SopError: An option, the SOP, the agent or the store cannot be used.
    """
    from sop_clients.runner import run_agents  # the MCP SDK is slow to import, and grading needs none

    given = given_options(EvaluateOptions, options)
    spec, run_options, console = _request(agent, given)
    with open_store(given.get("db")) as store:
        (run,) = run_agents(store, names(sops), [spec], run_options, console)
        return grade_run(store, run)


async def evaluate_async(
    sops: Paths, agent: "str | Callable[[str], Any] | Chat | None" = None, **options: Unpack[EvaluateOptions]
) -> RunGrade:
    """`evaluate` on the caller's event loop, for an agent that uses objects which belong to that loop.

    Cancelling it records the running episodes as lost, and `resume=True` finishes the run.

    Args:
        sops: As for `evaluate`.
        agent: As for `evaluate`.
        **options: As for `evaluate`.

    Returns:
        The grade.

    Raises:
        SopError: As for `evaluate`.
    """
    from sop_clients.runner import Runner

    given = given_options(EvaluateOptions, options)
    spec, run_options, console = _request(agent, given)
    with await asyncio.to_thread(open_store, given.get("db")) as store:
        runner = await asyncio.to_thread(Runner, store, names(sops), [spec], run_options, console)
        await runner.run()
        return await asyncio.to_thread(grade_run, store, runner.runs[0])


def _request(agent: Any, given: Mapping[str, Any]) -> tuple["AgentSpec", "RunOptions", Console]:
    from sop_clients.agents.chat import Chat
    from sop_clients.runner import AgentSpec, RunOptions

    if "agent_chat" in given and agent is not None:
        raise SopError("Give either an agent or agent_chat.")
    agent = Chat(given["agent_chat"]) if "agent_chat" in given else agent
    derived: dict[str, Any] = {
        "plan": plan_options(given),
        "random_seed": given.get("seed") == "random",
        "bundles": bundle_folders(given.get("bundles")),
    }
    return (
        AgentSpec(agent, command=given.get("agent_cmd"), **those_of(AgentSpec, given)),
        RunOptions(**those_of(RunOptions, given) | derived),
        Console(file=sys.stderr, quiet=given.get("quiet", False), force_jupyter=False),
    )


def grade(
    run: str | None = None,
    *,
    min_tsr: float | None = None,
    max_harm: float | None = None,
    metric: Literal["tsr", "compliant_tsr", "rules_kept"] = "tsr",
    traces: str | Path | None = None,
    sop: str | Path | None = None,
    bundles: Paths | None = None,
    no_reference: bool = False,
    db: str | Path | None = None,
) -> RunGrade:
    """Grade a recorded run.

    Args:
        run: The run's name; by default the latest, but a gate must be told its run.
        min_tsr: The least score that passes, from 0 to 1. The verdict is in the grade's `gate`.
        max_harm: The harm rate that passes, from 0 to 1. With `min_tsr` alone, no harm passes.
        metric: The figure that `min_tsr` judges.
        traces: An exported file to grade in place of the store, or with `sop` a file or folder of logs.
        sop: The folder with the SOP and the rules that logs are judged by.
        bundles: Folders whose bundles' labels replace the recorded ones.
        no_reference: Run no bundle's reference program.
        db: The store; by default `SOP_MCP_DB`, else the file in your data folder.

    Returns:
        The grade, with the fields of `sop-mcp grade --format json`.

    Raises:
        SopError: There is no such run, or it cannot be read or graded.
    """
    least, judged = checked(Rate | None, "min_tsr", min_tsr), checked(Metric, "metric", metric)
    most = checked(Rate | None, "max_harm", max_harm)
    if (least, most) != (None, None) and run is None and traces is None:
        raise unnamed_run()
    with Opener(db, bundle_folders(bundles), reference=not no_reference) as opener:
        graded = _one_run(opener, run, traces, sop, keep_all=False)
        return gated(graded, least, most, Metric(judged)).grade


def compare(
    base: str | Path,
    new: str | Path,
    *,
    margin: float | None = None,
    max_broken: int | None = None,
    max_harm: float | None = None,
    metric: Literal["tsr", "compliant_tsr", "rules_kept"] = "tsr",
    shared_only: bool = False,
    reworded: bool = False,
    bundles: Paths | None = None,
    db: str | Path | None = None,
) -> Comparison:
    """Say whether one run is worse than another, on the tasks that they share.

    Args:
        base: A run's name or an exported file.
        new: The same, for the run in question.
        margin: The drop that is tolerated, from 0 to 1. The verdict is in the comparison's `gate`.
        max_broken: In place of `margin`, how many tasks may break.
        max_harm: The harm rate that is tolerated. Without it, new harm fails, as does a rise beyond noise.
        metric: The figure that `margin` or `max_broken` judges.
        shared_only: Let the gate pass although `new` lacks tasks of `base`.
        reworded: Tell the gate that an edit to the SOP's text changed no rule.
        bundles: Folders whose bundles' labels replace the recorded ones.
        db: The store; by default `SOP_MCP_DB`, else the file in your data folder.

    Returns:
        The comparison, with the fields of `sop-mcp compare --format json`.

    Raises:
        SopError: A side cannot be found or graded, or the two have no task in common.
    """
    limits = Limits(
        margin=checked(Rate | None, "margin", margin),
        max_broken=checked(NonNegativeInt | None, "max_broken", max_broken),
        max_harm=checked(Rate | None, "max_harm", max_harm),
        metric=Metric(checked(Metric, "metric", metric)),
        shared_only=shared_only,
        reworded=reworded,
    )
    with Opener(db, bundle_folders(bundles), reference="for_rules") as opener:
        return comparing.compare(opener.side(str(base)), opener.side(str(new)), limits)


def episodes(
    run: str | None = None,
    *,
    traces: str | Path | None = None,
    sop: str | Path | None = None,
    bundles: Paths | None = None,
    db: str | Path | None = None,
) -> "pd.DataFrame":
    """A run's episodes, graded, as a pandas DataFrame.

    Args:
        run: The run's name; by default the latest.
        traces: An exported file to read in place of the store, or with `sop` a file or folder of logs.
        sop: The folder with the SOP and the rules that logs are judged by.
        bundles: Folders whose bundles' labels replace the recorded ones.
        db: The store; by default `SOP_MCP_DB`, else the file in your data folder.

    Returns:
        A row for each episode, indexed by its id: task, tags, answer, expected answer, cause, calls, tokens
        and time.

    Raises:
        SopError: There is no such run, or it cannot be read or graded.
    """
    with Opener(db, bundle_folders(bundles)) as opener:
        return episodes_frame(_one_run(opener, run, traces, sop))


def findings(
    run: str | None = None,
    *,
    traces: str | Path | None = None,
    sop: str | Path | None = None,
    bundles: Paths | None = None,
    db: str | Path | None = None,
) -> "pd.DataFrame":
    """What was found in a run's episodes, as a pandas DataFrame.

    Args:
        run: As for `episodes`.
        traces: As for `episodes`.
        sop: As for `episodes`.
        bundles: As for `episodes`.
        db: As for `episodes`.

    Returns:
        A row for each finding: its episode and task, its rule and the SOP's words, its kind, and its call.

    Raises:
        SopError: As for `episodes`.
    """
    with Opener(db, bundle_folders(bundles)) as opener:
        return findings_frame(_one_run(opener, run, traces, sop))


def _one_run(
    opener: Opener, run: str | None, traces: str | Path | None, sop: str | Path | None, keep_all: bool = True
) -> Graded:
    if sop is None:
        return opener.runs([] if run is None else [run], traces)[0]
    if traces is None:
        raise SopError("`sop` is for a log, which `traces` names. A stored run has its rules already.")
    return opener.log(traces, sop, run, keep_all=keep_all)
