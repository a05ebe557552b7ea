"""Turns Ctrl-C, SIGTERM and a closed terminal into an orderly stop, and lets no agent force one."""

import asyncio
import contextvars
import signal
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stop:
    """Why a run must end early: a signal, or an error. The first reason stands."""

    def __init__(self) -> None:
        self.reason: BaseException | None = None
        self.signalled: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def request(self, reason: BaseException) -> None:
        self.reason = self.reason or reason
        self.signalled.get_loop().call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if not self.signalled.done():
            self.signalled.set_result(None)


class Signalled(BaseException):
    """Stands for a signal until the event loop has ended, since KeyboardInterrupt would tear it down."""

    def __init__(self, number: int) -> None:
        self.number = number


def run_to_end(main: Coroutine[Any, Any, None]) -> None:
    """Like `asyncio.run`, but `sys.exit` in an agent's task goes only to whoever awaits that task.

    Where a loop is running already, as in a notebook, the new one gets a thread, and Ctrl-C cancels `main`.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(main)
    return _run(main, Future())


def _run(main: Coroutine[Any, Any, None], started: Future[asyncio.Task[None]]) -> None:
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)
        started.set_result(task)
        try:
            while not task.done():
                with suppress(SystemExit):  # asyncio stores it in the task, and also leaves the loop with it
                    loop.run_until_complete(task)
            task.result()
        except Signalled as signalled:
            number = signalled.number
            raise KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number) from None


def _run_in_thread(main: Coroutine[Any, Any, None]) -> None:
    started: Future[asyncio.Task[None]] = Future()
    with ThreadPoolExecutor(1, "sop-mcp runner") as thread:
        ended = thread.submit(contextvars.copy_context().run, _run, main, started)
        try:
            ended.result()
        finally:
            if not ended.done():
                task = started.result()
                task.get_loop().call_soon_threadsafe(task.cancel)


@contextmanager
def stop_on_signals(stop: Stop) -> Iterator[None]:
    """A second Ctrl-C stops at once, even an agent that blocks the event loop."""

    def handle(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and isinstance(stop.reason, Signalled):
            raise KeyboardInterrupt
        stop.request(Signalled(number))

    in_main_thread = threading.current_thread() is threading.main_thread()
    # nohup ignores SIGHUP on purpose. A script's background job ignores SIGINT without meaning to.
    wanted = [n for n in _SIGNALS if n == signal.SIGINT or signal.getsignal(n) is not signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in wanted if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
