"""An episode's time, which a provider that hangs, or makes a client wait, must not use up.

An agent that is slow, or loops, is also waiting for its provider when its time ends. So the wait must be a
stall: long in itself, and twice as long as any that was answered.
"""

import asyncio
import time

from sop_clients.errors import AgentFailedError, OutageError

_SHORTEST_TICK, _LONGEST_TICK = 0.05, 1.0
_STALL_SECONDS = 120.0
_LEAST_PATIENCE, _MOST_PATIENCE = 10.0, 600.0
_RETRIED = "a rate limit or an outage outlasted {:.0f} seconds of retries"
_STALLED = "the provider had not answered for {:.0f} seconds when the time ran out"


class Clock:
    """The runner makes it run. An agent that has a provider says when it waits for that."""

    def __init__(self, timeout: float) -> None:
        self.timeout = self.seconds_left = timeout
        self.last_call = 0.0
        """When a call last came through the fixed address, by the monotonic clock."""
        self._since: float | None = None
        self._longest: float | None = None
        """None while the agent starts."""
        self._failing_since: float | None = None

    def await_start(self) -> None:
        """A client starts. That can stall too, but tells nothing of how long its provider takes."""
        self._since = time.monotonic()

    def begin_wait(self) -> None:
        """The agent waits for the provider's next word."""
        self.end_wait()
        self._since = time.monotonic()

    def end_wait(self) -> None:
        if self._failing_since:
            self.await_retry()  # for the time since the last tick
        self._longest = 0.0 if self._longest is None else max(self._longest, self._waited)
        self._since = self._failing_since = None

    def await_retry(self) -> None:
        """A request has failed, and will be tried again. The clock stops until the wait ends."""
        self._failing_since = self._failing_since or time.monotonic()
        self.excuse(self._waited)
        self._since = time.monotonic()

    def excuse(self, seconds: float) -> None:
        """Give back time that an outage took, or is about to take."""
        self.seconds_left += seconds
        if self._since is not None:
            self._since += seconds

    @property
    def _waited(self) -> float:
        """A chat endpoint that calls tools is not silent."""
        return 0.0 if self._since is None else time.monotonic() - max(self._since, self.last_call)

    async def run_out(self) -> AgentFailedError | OutageError:
        """Return when the episode must end, with the reason."""
        patience = min(max(self.timeout, _LEAST_PATIENCE), _MOST_PATIENCE)
        while self.seconds_left > 0 or self._failing_since:
            began = time.monotonic()
            await asyncio.sleep(min(max(self.seconds_left, _SHORTEST_TICK), _LONGEST_TICK))
            # A longer sleep means that the runner itself was held up, as by Ctrl-Z.
            self.seconds_left -= min(time.monotonic() - began, 2 * _LONGEST_TICK)
            if self._failing_since:
                self.await_retry()
                if time.monotonic() - self._failing_since > patience:
                    return OutageError(_RETRIED.format(patience))
        usual = min(2 * (self._longest or 0), self.timeout / 2)
        if self._waited > max(usual, min(self.timeout / 4, _STALL_SECONDS)):
            return OutageError(_STALLED.format(self._waited))
        return AgentFailedError(f"timed out after {self.timeout:g} seconds")
