"""Runs a user's code in this process, and gives up on it when one step takes too long."""

import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class OverdueError(Exception):
    """A step did not end in time. The message says where in the user's file it had got to."""


def run_with_deadline(work: Callable[[Callable[[], None]], T], seconds: float, path: Path) -> T:
    """Return `work(step)`. Each call of `step` allows `seconds` more, after which OverdueError is raised."""
    results: list[T] = []
    errors: list[BaseException] = []
    due = time.monotonic() + seconds

    def step() -> None:
        nonlocal due
        due = time.monotonic() + seconds

    def run() -> None:
        try:
            results.append(work(step))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            errors.append(error)

    thread = threading.Thread(target=run, name=path.name, daemon=True)
    thread.start()
    while thread.is_alive():
        if (left := due - time.monotonic()) <= 0:
            place = _place(thread, path)
            _stop(thread)
            raise OverdueError(f"{place}: still running after {seconds:g} seconds")
        thread.join(min(left, threading.TIMEOUT_MAX))
    if errors:
        raise errors[0]
    return results[0]


def _place(thread: threading.Thread, path: Path) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    stack = traceback.extract_stack(frame) if frame else []
    lines = [entry.lineno for entry in stack if entry.filename == str(path)]
    return f"{path.name}, line {lines[-1]}" if lines else path.name


def _stop(thread: threading.Thread) -> None:
    """End a loop, so that it does not go on using a core. A blocked system call ends only when it returns."""
    import ctypes  # only needed here

    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
    )
    thread.join(1)
