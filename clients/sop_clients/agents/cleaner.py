"""A program that outlives a killed runner just long enough to end its agents and remove their folders.

    python cleaner.py FOLDER

Each line of its input is `+PID` for a process group that has started, or `-PID` for one that has ended.
It acts on an empty line or the input's end, which comes however the runner dies.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_REMOVAL_TRIES = 20


def end_group(pid: int, *, gently: bool = False) -> None:
    """End the program's group, and the others of its session. On Windows, a job object does this."""
    if sys.platform != "win32":
        for group in (pid, *_other_groups(pid)):
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
                os.killpg(group, signal.SIGTERM if gently else signal.SIGKILL)


def _other_groups(session: int) -> set[int]:
    """Such as GNU `timeout` and shells with job control make. They are found only on Linux."""
    groups = set()
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):  # noqa: PTH208
        with suppress(OSError):
            if os.getsid(int(name)) == session:
                groups.add(os.getpgid(int(name)))
    return groups - {session}


def main(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches every process of a console
    running: set[int] = set()
    while line := sys.stdin.readline().strip():
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        end_group(pid)
    for _ in range(_REMOVAL_TRIES):  # a dying program may still hold or write a file
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):  # noqa: PTH110
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
