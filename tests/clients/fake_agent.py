"""A program for --agent-cmd, on the `refunds` bundle. It uses the standard library only, to start quickly.

Its arguments are steps, taken in order. Processes leave marks in the folder $MARKS.
"""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

MARKS = Path(os.environ["MARKS"])


def call(tool, **arguments):
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = urllib.request.Request(os.environ["SOP_MCP_URL"], json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return json.loads(json.load(reply)["result"]["content"][0]["text"])


def mark(pid):
    """A confined program has process ids of its own, so the mark names their namespace too."""
    space = Path("/proc/self/ns/pid")
    (MARKS / f"{space.stat().st_ino if space.exists() else 0}-{pid}.pid").touch()


def solve():
    amount = int(call("get_order", order_id=call("start_task")["input"]["order_id"])["amount"])
    call("submit_decision", verdict="approve" if amount < 100 else "deny")


def wait_at_gate(free):
    """The first `free` episodes pass; the others wait until the file `open` exists."""
    for number in range(int(free)):
        try:
            (MARKS / f"passed-{number}").touch(exist_ok=False)
            return
        except FileExistsError:
            continue
    mark(os.getpid())
    deadline = time.monotonic() + 120
    while not (MARKS / "open").exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def start_child():
    """One that ignores SIGTERM and keeps this process's output open."""
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    mark(subprocess.Popen(["sleep", "120"]).pid)
    signal.signal(signal.SIGTERM, before)


def outage(seconds):
    """Exit with 75 for this long after the first agent began."""
    first = MARKS / "first"
    if not first.exists():
        first.touch()
    if time.time() - first.stat().st_mtime < float(seconds):
        sys.exit(75)


def print_answer():
    """As an agent that has never heard of start_task or submit_decision."""
    task = json.loads(Path(os.environ["SOP_MCP_TASK"]).read_text())
    amount = int(call("get_order", order_id=task["input"]["order_id"])["amount"])
    print("Looked up", json.dumps({"amount": amount}))
    print(json.dumps({"verdict": "approve" if amount < 100 else "deny", "rationale": "By amount."}, indent=1))
    print('{"verdict": "only a log line"}', file=sys.stderr)


def submit_when_ended():
    signal.signal(signal.SIGTERM, lambda *_: (call("submit_decision", verdict="approve"), os._exit(0)))


def report():
    config = json.loads(Path(os.environ["SOP_MCP_CONFIG"]).read_text())
    ours = {name: value for name, value in os.environ.items() if name.startswith("SOP_MCP_")}
    seen = {"arguments": sys.argv[1:], "environment": ours, "config": config}
    (MARKS / "seen.json").write_text(json.dumps(seen))
    print(json.dumps(seen), os.environ.get("SOME_API_KEY"), file=sys.stderr)


STEPS = {
    "solve": solve,
    "outage": outage,
    "print": print_answer,
    "say": print,
    "gate": wait_at_gate,
    "child": start_child,
    "late": submit_when_ended,
    "report": report,
    "exit": lambda status: sys.exit(int(status)),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "usage": lambda text: Path(os.environ["SOP_MCP_USAGE"]).write_text(text),
    "flood": lambda: sys.stdout.buffer.write(b"FIRST\xff\x00" + b"x" * 5_000_000 + b"LAST"),
}

if __name__ == "__main__":
    for step in sys.argv[1:]:
        name, *given = step.split(":", 1)
        STEPS.get(name, lambda *_: None)(*given)
