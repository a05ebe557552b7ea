"""What the runner's tests share: a small bundle, a program as the agent, and ways to watch both."""

import json
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from sop_clients.runner import AgentSpec, RunOptions, run_agents
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.support import SOP_MCP

AMOUNTS = [10, 20, 30, 40, 150, 250]
SOP_TEXT = "Look up the order. Approve a refund under 100, and deny any other."
REFERENCE = """
def solve(task_input, call):
    amount = call("get_order", order_id=task_input["order_id"])["amount"]
    return {"verdict": "approve" if int(amount) < 100 else "deny"}
"""


def write_refunds(folder, reference=REFERENCE):
    """A bundle of six tasks, four of which are to be approved."""
    folder.mkdir(parents=True)
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
    metadata = {
        "input_columns": ["order_id"],
        "output_columns": ["verdict"],
        "decision": {"verdict": {"type": "label", "labels": ["approve", "deny"]}},
        "lookups": {"get_order": {"key": "order_id", "columns": ["amount"]}},
    }
    rows = [f"o{amount},{amount},{'approve' if amount < 100 else 'deny'}" for amount in AMOUNTS]
    files = {
        "sop.txt": SOP_TEXT,
        "metadata.json": json.dumps(metadata),
        "toolspecs.json": json.dumps(
            [{"name": "get_order", "description": "An order.", "inputSchema": schema}]
        ),
        "data.csv": "\n".join(["order_id,amount,verdict", *rows]),
        **({"reference.py": reference} if reference else {}),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def program(*steps):
    """A command line for fake_agent.py."""
    return shlex.join([sys.executable, "-S", "-P", str(Path(__file__).with_name("fake_agent.py")), *steps])


def run_one(sop, agent, tasks=1, **options):
    """Run in this process, and return the episodes."""
    spec = agent if isinstance(agent, AgentSpec) else AgentSpec(command=agent)
    options.setdefault("backoff", 0)
    options.setdefault("plan", PlanOptions(max_tasks=tasks))
    with open_store() as store:
        [run] = run_agents(store, [str(sop)], [spec], RunOptions(**options))
        return list(store.episodes(run))


def episodes(run, db=None):
    with open_store(db) as store:
        return list(store.episodes(run))


def statuses(found):
    return dict(Counter(episode.status.value for episode in found))


def stored_bytes(db):
    return b"".join(path.read_bytes() for path in db.parent.glob(f"{db.name}*"))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def marked_pids(marks):
    """The marked processes' ids as seen from here; for one that has ended, an id that none has."""
    marked = [tuple(map(int, path.stem.split("-"))) for path in marks.glob("*.pid")]
    outside = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            inside = re.search(r"NSpid:.*\s(\d+)\n", (process / "status").read_text())[1]
            outside[(process / "ns/pid").stat().st_ino, int(inside)] = int(process.name)
    return [outside.get((space, pid), 2**22 + 1) if space else pid for space, pid in marked]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@contextmanager
def runner(*arguments):
    """`sop-mcp run` in the background."""
    command = [*SOP_MCP, "run", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
