"""Runs blocking code, such as a user's function, beside the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but code that never returns holds up neither other calls nor Python's exit.

    A thread cannot be ended from outside, so cancelling only stops waiting for it.
    """
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def call() -> None:
        try:
            outcome.set_result(context.run(function))
        except StopIteration as error:  # a future cannot carry it
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:  # noqa: BLE001 - raised again where the result is awaited
            outcome.set_exception(error)

    threading.Thread(target=call, name="sop-mcp agent", daemon=True).start()
    return await asyncio.wrap_future(outcome)
