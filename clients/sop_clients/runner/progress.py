"""Shows how far a run has got and its score so far: a bar on a terminal, else a line now and then."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Self

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from sop_mcp._util.terminal import printable
from sop_mcp.decision import same_decision
from sop_mcp.records import Episode, Plan, Status
from sop_mcp.store import Store

_SECONDS_BETWEEN_LINES = 10.0
_MISHAPS_SHOWN = 5


class Progress:
    """Counts what the store held at the start and what this runner has done since, but not other runners'."""

    def __init__(self, store: Store, plans: Sequence[Plan], console: Console) -> None:
        self._console = console
        self._plans = {plan.sop: plan for plan in plans}
        self._keys = {plan.sop: store.answer_key(plan.run, plan.sop) for plan in plans}
        # Where changes or rules are graded too, a right decision is not yet a right episode.
        self._scored = all(
            task.changes is None
            and not (task.rules and task.rules.writes)
            and not any(row.then for row in key.rule_rows)
            for key in self._keys.values()
            if key
            for task in key.tasks.values()
        )
        self._planned = sum(plan.planned for plan in plans)
        self._counts: Counter[str] = Counter()
        self._said: set[str] = set()
        self._mishaps = 0
        self._shown = ""
        self._last_line = time.monotonic()
        for episode in store.episodes(plans[0].run):
            if episode.sop in self._plans:
                self._tally(episode)
        self._bar = bars.Progress(
            bars.BarColumn(20),
            bars.TextColumn("{task.description}", markup=False),
            bars.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,  # a function agent has its own filter on both
            redirect_stderr=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(self._line(), total=self._planned, completed=self._attempted)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()
        self._say_line()

    @property
    def _attempted(self) -> int:
        return self._counts[Status.SUBMITTED] + self._counts[Status.FAILED]

    def _tally(self, episode: Episode) -> None:
        self._counts[episode.status] += 1
        if episode.decision is not None and (key := self._keys[episode.sop]):
            fields = self._plans[episode.sop].procedure.fields
            self._counts["correct"] += same_decision(
                fields, episode.decision, key.tasks[episode.task_id].labels
            )

    def _line(self) -> str:
        correct, attempted = self._counts["correct"], self._attempted
        share = f" ({correct / attempted:.1%})" if attempted else ""
        score = f"{correct} correct{share}, " if self._scored else ""
        return (
            f"{attempted}/{self._planned} attempted, {score}"
            f"{self._counts[Status.FAILED]} failed, {self._counts[Status.LOST]} lost"
        )

    def count(self, episode: Episode, *, quietly: bool) -> None:
        self._tally(episode)
        self._bar.update(self._task, description=self._line(), completed=self._attempted)
        if episode.status is not Status.SUBMITTED and not quietly and self._mishaps < _MISHAPS_SHOWN:
            self._mishaps += 1
            output = (episode.agent and episode.agent.output) or ""
            last_words = "".join(f"\n  | {line[:200]}" for line in output.strip().splitlines()[-1:])
            what = f"{episode.sop} task {episode.task_id} {episode.status}: {episode.reason}"
            say(self._console, f"{what} (sop-mcp show {episode.id}){last_words}")

    def tick(self, *, waiting: bool) -> None:
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            if waiting:
                self.note_once("Waiting for episodes that other runners hold.")
            elif not self._console.is_interactive:
                self._say_line()

    def _say_line(self) -> None:
        if self._line() != self._shown:
            self._shown = self._line()
            say(self._console, self._shown)

    def note_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(self._console, message)


def say(console: Console, message: str) -> None:
    console.print(Text(printable(message)), soft_wrap=True)
