"""Plans and their answer keys. A plan's attempts are numbered slots, trial by trial."""

from collections.abc import Iterable, Sequence

from sop_mcp.errors import NotFoundError, PlanConflictError, SopError, did_you_mean
from sop_mcp.records import AnswerKey, Plan, RunSummary, Status
from sop_mcp.store.engine import Connection, Engine

_LONGEST_NAME = 200


def check_names(run: str, label: str) -> None:
    """Refuse a run's name or label that could not be typed or shown."""
    for flag, name in (("--run", run), ("--label", label)):
        if len(name) > _LONGEST_NAME or not name.isprintable() or (flag == "--run" and not name.strip()):
            raise SopError(f"{flag} takes 1 to {_LONGEST_NAME} printable characters, not {name[:60]!r}.")


def insert_plans(db: Connection, plans: Sequence[tuple[Plan, AnswerKey | None]]) -> list[int]:
    """Store the plans that their runs do not have yet, and return each one's row number."""
    for plan, _ in plans:
        check_names(plan.run, plan.label)
    # An export may hold a runner's plans and a server's in one run, and is loaded whole.
    served = {plan.run for plan, _ in plans} - {plan.run for plan, _ in plans if plan.agent is not None}
    for run in sorted(served):
        if _recorded_by_a_runner(db, run):
            raise PlanConflictError(
                f"The run {run!r} was recorded by `sop-mcp run`, and a score must be one agent's. "
                "Give --run a new name, or leave it out."
            )
    return [_insert_plan(db, plan, key) for plan, key in plans]


def _insert_plan(db: Connection, plan: Plan, key: AnswerKey | None) -> int:
    fingerprint = plan.fingerprint
    added = db.execute(
        "INSERT INTO plans (run, sop, label, fingerprint, created_at, planned, remaining) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [plan.run, plan.sop, plan.label, fingerprint, plan.created_at, plan.planned, plan.planned],
    ).rowcount
    number, label, stored_fingerprint, has_key = db.execute(
        "SELECT n, label, fingerprint, EXISTS (SELECT 1 FROM answer_keys WHERE plan = n) "
        "FROM plans WHERE run = ? AND sop = ?",
        [plan.run, plan.sop],
    ).fetchone()
    if added:
        db.execute("INSERT INTO plan_bodies VALUES (?, ?)", [number, plan.model_dump_json()])
        db.executemany(
            "INSERT INTO free_slots VALUES (?, ?, ?, ?)",
            (
                (number, trial * len(plan.tasks) + place, task_id, trial)
                for trial in range(plan.options.trials)
                for place, task_id in enumerate(plan.tasks)
            ),
        )
    elif stored_fingerprint != fingerprint or plan.label not in ("", label):
        body = db.execute("SELECT body FROM plan_bodies WHERE plan = ?", [number]).fetchone()[0]
        difference = _difference(Plan.model_validate_json(body), plan)
        raise PlanConflictError(
            f"The run {plan.run!r} already holds {plan.sop} with {difference}. "
            "Its records are kept. Give --run a new name, or go back to what the run was planned with."
        )
    if key is not None and not has_key:
        db.execute(
            "INSERT INTO answer_keys VALUES (?, ?) ON CONFLICT DO NOTHING", [number, key.model_dump_json()]
        )
    return int(number)


def _recorded_by_a_runner(db: Connection, run: str) -> bool:
    row = db.execute(
        "SELECT body FROM plans JOIN plan_bodies ON plan = n WHERE run = ? LIMIT 1", [run]
    ).fetchone()
    return row is not None and Plan.model_validate_json(row[0]).agent is not None


def _difference(stored: Plan, new: Plan) -> str:
    before, now = stored.options.model_dump(), new.options.model_dump()
    changed = [
        f"--{name.replace('_', '-')} was {_shown(before[name])}, not {_shown(now[name])}"
        for name in now
        if before[name] != now[name]
    ]
    if changed:
        return f"other options ({'; '.join(changed)})"
    if stored.procedure_hash != new.procedure_hash:
        return "other content (the text, tools or decision fields have changed)"
    if stored.fingerprint != new.fingerprint:
        return "other content (the tasks or their labels have changed)"
    return f"another agent (--label was {stored.label!r}, not {new.label!r})"


def _shown(option: object) -> object:
    return "unset" if option is None else option


class Plans:
    """The part of the store that holds plans."""

    _engine: Engine

    def add_plan(self, plan: Plan, key: AnswerKey | None) -> None:
        """Add an SOP to a run. The same plan again changes nothing; another is a PlanConflictError."""
        self.add_plans([(plan, key)])

    def add_plans(self, plans: Iterable[tuple[Plan, AnswerKey | None]]) -> None:
        """Add all of these plans, or none."""
        with self._engine.transaction() as db:
            insert_plans(db, sorted(plans, key=lambda pair: (pair[0].run, pair[0].sop)))  # one lock order

    def find_plans(self, run: str) -> list[Plan]:
        """The run's plans by SOP name; none if there is no such run."""
        check_names(run, "")
        with self._engine.statement() as db:
            rows = db.execute("SELECT body FROM plans JOIN plan_bodies ON plan = n WHERE run = ?", [run])
            plans = [Plan.model_validate_json(body) for (body,) in rows.fetchall()]
        return sorted(plans, key=lambda plan: plan.sop)

    def plans(self, run: str) -> list[Plan]:
        """The run's plans by SOP name, or NotFoundError."""
        if plans := self.find_plans(run):
            return plans
        hint = did_you_mean(run, [summary.name for summary in self.runs()])
        raise NotFoundError(f"{self._engine.name} has no run {run!r}.{hint} `sop-mcp runs` lists its runs.")

    def answer_key(self, run: str, sop: str) -> AnswerKey | None:
        """None for a plan that was imported without its key."""
        with self._engine.statement() as db:
            row = db.execute(
                "SELECT body FROM plans JOIN answer_keys ON plan = n WHERE run = ? AND sop = ?", [run, sop]
            ).fetchone()
        return AnswerKey.model_validate_json(row[0]) if row else None

    def remaining(self, run: str, sop: str) -> int:
        """How many planned attempts are still to be handed out."""
        with self._engine.statement() as db:
            row = db.execute("SELECT remaining FROM plans WHERE run = ? AND sop = ?", [run, sop]).fetchone()
        return int(row[0]) if row else 0

    def runs(self) -> list[RunSummary]:
        """Every run, the one last active first."""
        with self._engine.snapshot() as db:
            plans = db.execute("SELECT run, sop, label, created_at, planned FROM plans ORDER BY n").fetchall()
            progress = db.execute(
                "SELECT run, status, count(*), max(coalesce(ended_at, "
                "(SELECT max(at) FROM events WHERE episode = e.n), started_at)) "
                "FROM episodes e JOIN plans p ON p.n = e.plan GROUP BY run, status"
            ).fetchall()
        counts = {(run, status): (count, at) for run, status, count, at in progress}
        by_run: dict[str, list[tuple[str, str, float, int]]] = {}
        for run, sop, label, created_at, planned in plans:
            by_run.setdefault(run, []).append((sop, label, created_at, planned))
        summaries = []
        for run, rows in by_run.items():
            sops, labels, created, planned = zip(*rows, strict=True)
            activity = [counts[run, status][1] for status in Status if (run, status) in counts]
            summaries.append(
                RunSummary(
                    name=run,
                    label=next(filter(None, labels), ""),
                    sops=tuple(sorted(sops)),
                    created_at=min(created),
                    active_at=max(activity or created),
                    planned=sum(planned),
                    **{status.value: counts.get((run, status), (0,))[0] for status in Status},
                )
            )
        return sorted(summaries, key=lambda summary: summary.active_at, reverse=True)

    def latest_run(self) -> str:
        """The name of the run that was last active, or NotFoundError."""
        if runs := self.runs():
            return runs[0].name
        raise NotFoundError(f"{self._engine.name} has no runs yet. Record one first; try `sop-mcp demo`.")
