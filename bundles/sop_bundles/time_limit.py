"""Stops a user's code that runs in this process, such as `reference.py`, when it does not come back."""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sop_mcp._util.terminal import printable

_POLL_SECONDS = 0.1


class TimeLimitExceeded(BaseException):
    """Raised inside the code that ran too long. It passes through a loop that catches every Exception."""


class TimeLimit:
    """Raises TimeLimitExceeded in the thread that entered it, after `seconds` without a pause.

    Python raises it between two instructions, so one long call into C ends first. Hence the warning.
    """

    def __init__(self, what: str, seconds: float) -> None:
        self.message = f"{what} was stopped after {seconds:g} seconds. Look for a loop that never ends."
        self._seconds = seconds
        self._deadline: float | None = None
        self._lock = threading.Lock()
        self._over = threading.Event()

    def __enter__(self) -> "TimeLimit":
        self.restart()
        threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._suspend()

    def restart(self) -> None:
        """The code has made progress, and gets its time again."""
        self._deadline = time.monotonic() + self._seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For our own code, which must not be interrupted. The time starts again afterwards."""
        self._suspend()
        try:
            yield
        finally:
            self.restart()

    def _suspend(self) -> None:
        with self._lock:
            self._deadline = None

    def _watch(self, thread: int) -> None:
        while not self._over.wait(_POLL_SECONDS):
            with self._lock:
                if self._deadline is None or time.monotonic() < self._deadline:
                    continue
                self.restart()  # a bare `except` may swallow it
                print(printable(f"Warning: {self.message}"), file=sys.stderr)
                stop = ctypes.py_object(TimeLimitExceeded)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), stop)
