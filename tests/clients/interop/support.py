"""Where the real clients are, and a scripted agent that any of them can carry."""

import functools
import json
import os
import subprocess
import sysconfig

from sop_bundles import ToolError
from sop_bundles.catalog import load_bundles
from sop_grader.grading import grade_run
from sop_mcp.store import open_store
from tests.support import TOOLS, need_path

SOP = "hazmat_classification"


def node():
    return need_path(TOOLS / "node22" / "bin" / "node", "run .ci/setup/node.sh")


def node_tool(name):
    return [node(), need_path(TOOLS / "mcp-tools" / "node_modules" / ".bin" / name, "run .ci/setup/node.sh")]


def python(environment):
    return need_path(TOOLS / environment / "bin" / "python", "run .ci/setup/frameworks.sh")


def sealed(home, **more):
    """An environment with nothing of the developer's in it: no key, no proxy, no tracing settings."""
    return {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]),
        "HOME": str(home),
        "DO_NOT_TRACK": "1",
        "HF_HUB_OFFLINE": "1",
        "OTEL_SDK_DISABLED": "true",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        **{name: str(value) for name, value in more.items()},
    }


def run(command, env, **options):
    done = subprocess.run(
        list(map(str, command)), env=env, capture_output=True, encoding="utf-8", timeout=240, **options
    )
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@functools.cache
def _reference():
    (bundle,) = load_bundles([SOP])
    return bundle.key.reference


class _Unanswered(Exception):
    pass


def next_call(results, *, pinned=False):
    """The (tool, arguments) that follows these results, or None after the submission.

    It replays the SOP's reference program, so it knows only what came through the client.
    """
    unread = iter(results)
    handle = {}

    def call(tool, /, **arguments):
        result = next(unread, None)
        if result is None:
            raise _Unanswered(tool, {**arguments, **handle})
        if "error" in result:
            raise ToolError(result["error"])
        return result

    try:
        task = call("start_task")
        if not pinned:
            handle["sop_episode"] = task["sop_episode"]
        answers = _reference()(task["input"], call)
        reply = call("submit_decision", **{key: value for key, value in answers.items() if value is not None})
    except _Unanswered as wanted:
        return wanted.args
    assert reply["submitted"]
    return None


def do_task(call):
    """Do one task through `call(tool, arguments) -> text`. Returns how many of the SOP's tools it called."""
    results = []
    while step := next_call(results):
        results.append(json.loads(call(*step)))
    return len(results) - 2


async def do_task_with(client):
    """The same through a client of the Python SDK."""
    results = []
    while step := next_call(results):
        results.append(json.loads((await client.call_tool(*step)).content[0].text))
    return len(results) - 2


def assert_graded(db, name, *, calls):
    """The run is one task, done right, with just these calls recorded."""
    with open_store(db, create=False) as store:
        grade = grade_run(store, name)
        (episode,) = store.episodes(name)
    score = grade.sops[SOP]
    assert (score.planned, score.attempted, score.correct) == (1, 1, 1)
    assert not grade.partial
    assert len(episode.calls) == calls > 0
