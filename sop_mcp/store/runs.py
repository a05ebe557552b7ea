"""Whole runs: listing, renaming and deleting them."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sop_mcp.errors import NotFoundError, SopError, did_you_mean
from sop_mcp.records import RunSummary
from sop_mcp.store.engine import Connection, Engine, reading
from sop_mcp.store.names import check_names

_RUNNER_SILENT_SECONDS = 60
_AGENT_SILENT_SECONDS = 600

_LAST_SIGN = "coalesce((SELECT max(at) FROM events WHERE episode = e.n), started_at)"
# Each part reads an index of its own, so that the submitted episodes, the bulk of a store, cost nothing.
_PROGRESS = f"""
    SELECT run, sop, label, created_at, planned, started,
        (SELECT count(*) FROM episodes WHERE plan = p.n AND status = 'open'),
        (SELECT count(*) FROM episodes WHERE plan = p.n AND status = 'failed'),
        (SELECT count(*) FROM episodes WHERE plan = p.n AND status = 'lost'),
        (SELECT max(ended_at) FROM episodes WHERE plan = p.n AND ended_at IS NOT NULL),
        (SELECT max({_LAST_SIGN}) FROM episodes e WHERE plan = p.n AND status = 'open')
    FROM plans p ORDER BY n
"""
_OF_RUN = "IN (SELECT n FROM plans WHERE run = ?)"


def _summary(run: str, rows: Sequence[Any]) -> RunSummary:
    sops, labels, created, planned, started, open_, failed, lost, ended, active = zip(*rows, strict=True)
    return RunSummary(
        name=run,
        label=next(filter(None, labels), ""),
        sops=tuple(sorted(sops)),
        created_at=min(created),
        active_at=max((at for at in (*ended, *active) if at is not None), default=max(created)),
        planned=sum(planned),
        open=sum(open_),
        submitted=sum(started) - sum(open_) - sum(failed) - sum(lost),
        failed=sum(failed),
        lost=sum(lost),
    )


class Runs:
    """The part of the store that deals in whole runs."""

    _engine: Engine

    def runs(self) -> list[RunSummary]:
        """Every run, the one last active first."""
        by_run: dict[str, list[Any]] = {}
        with self._engine.snapshot() as db:
            for run, *row in db.execute(_PROGRESS).fetchall():
                by_run.setdefault(run, []).append(row)
        with reading("a run's counts"):
            summaries = [_summary(run, rows) for run, rows in by_run.items()]
        return sorted(summaries, key=lambda summary: summary.active_at, reverse=True)

    def latest_run(self) -> str:
        """The name of the run that was last active, or NotFoundError."""
        if runs := self.runs():
            return runs[0].name
        raise NotFoundError(f"{self._engine.name} has no runs yet. Record one first; try `sop-mcp demo`.")

    def is_going_on(self, run: str) -> bool:
        """Whether an open episode has a runner that is alive, or else an agent that has called lately."""
        with self._engine.snapshot() as db:
            return self._going_on(db, run)

    def delete_runs(self, runs: Sequence[str]) -> None:
        """Delete all of these runs, or none if one is unknown or going on."""
        with self._engine.transaction() as db:
            for run in sorted(set(runs)):
                self._lock_quiet_run(db, run)
                for table in ("events", "agent_reports"):
                    db.execute(
                        f"DELETE FROM {table} WHERE episode IN (SELECT n FROM episodes WHERE plan {_OF_RUN})",
                        [run],
                    )
                for table in ("episodes", "free_slots", "answer_keys", "plan_bodies", "plan_results"):
                    db.execute(f"DELETE FROM {table} WHERE plan {_OF_RUN}", [run])
                for table in ("pictures", "plans"):
                    db.execute(f"DELETE FROM {table} WHERE run = ?", [run])

    def rename_run(self, old: str, new: str) -> None:
        """Give a run that is not going on a name that no run has."""
        check_names(new)
        with self._engine.transaction() as db:
            self._lock_quiet_run(db, old)
            if db.execute("SELECT 1 FROM plans WHERE run = ?", [new]).fetchone():
                raise SopError(f"There is a run {new!r} already. Choose another name, or delete that run.")
            bodies = db.execute(f"SELECT plan, body FROM plan_bodies WHERE plan {_OF_RUN}", [old]).fetchall()
            for number, body in bodies:
                with reading("a plan"):
                    renamed = json.dumps(json.loads(body) | {"run": new})
                db.execute("UPDATE plan_bodies SET body = ? WHERE plan = ?", [renamed, number])
            for table in ("pictures", "plans"):
                db.execute(f"UPDATE {table} SET run = ? WHERE run = ?", [new, old])

    def _no_such_run(self, db: Connection, run: str) -> NotFoundError:
        hint = did_you_mean(run, [name for (name,) in db.execute("SELECT run FROM plans").fetchall()])
        return NotFoundError(f"{self._engine.name} has no run {run!r}.{hint} `sop-mcp runs` lists its runs.")

    def _lock_quiet_run(self, db: Connection, run: str) -> None:
        check_names(run)
        locking = "SELECT n FROM plans WHERE run = ? ORDER BY sop" + self._engine.for_update
        if not db.execute(locking, [run]).fetchall():
            raise self._no_such_run(db, run)
        if self._going_on(db, run):
            raise SopError(
                f"The run {run!r} is going on, so nothing was changed. Let it finish, or stop it: a run "
                f"counts as stopped {_RUNNER_SILENT_SECONDS} seconds after its runner, or "
                f"{_AGENT_SILENT_SECONDS // 60} minutes after its agent's last call."
            )

    def _going_on(self, db: Connection, run: str) -> bool:
        found = db.execute(
            "SELECT 1 FROM episodes e LEFT JOIN runners r ON r.owner = e.owner "
            f"WHERE plan {_OF_RUN} AND status = 'open' "
            f"AND (seen_at > {self._engine.now} - ? OR (e.owner IS NULL AND {_LAST_SIGN} > ?)) LIMIT 1",
            [run, _RUNNER_SILENT_SECONDS, time.time() - _AGENT_SILENT_SECONDS],
        )
        return found.fetchone() is not None
