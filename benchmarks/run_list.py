"""How the time of `sop-mcp runs`, with scores, grows with the episodes in the store.

    python -m benchmarks.run_list [--episodes 100000] [--runs 20] [--rounds 9]

Two stores hold the same number of runs, one with a tenth of the other's episodes. The time is CPU time in
this process, from opening the store to the last row, so that start-up does not hide any growth. The first
listing grades each run and keeps its scores, as `sop-mcp run` does when it ends; it is reported apart.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sop_bundles.catalog import load_bundles
from sop_bundles.planning import plan_run
from sop_grader.runs.run_list import RunList
from sop_mcp.records import Episode, Event, Outcome, PlanOptions, Status
from sop_mcp.store import open_store

SOP, TASKS = "hazmat_classification", 100
MOST_RATIO = 2


def fill(path: Path, runs: int, episodes: int) -> None:
    """Every fifth task gets no decision, so that each run's TSR is 80%."""
    trials = episodes // runs // TASKS
    (bundle,) = load_bundles([SOP], options=PlanOptions(cases=TASKS, trials=trials))
    call = Event(seq=0, tool=bundle.procedure.tools[0].name, arguments={}, outcome=Outcome.OK, result={})
    with open_store(path) as store:
        for run in map(str, range(runs)):
            (plan,) = plan_run(store, [bundle], run)
            played = (
                Episode(
                    id=f"{run}-{trial}-{task.id}",
                    run=run,
                    sop=SOP,
                    task_id=task.id,
                    trial=trial,
                    status=Status.SUBMITTED if place % 5 else Status.FAILED,
                    decision=bundle.key(task).labels if place % 5 else None,
                    started_at=time.time(),
                    ended_at=time.time(),
                    calls=(call,),
                )
                for trial in range(trials)
                for place, task in enumerate(bundle.tasks)
            )
            store.import_episodes([(plan, None)], played)
    bundle.close()


def listing(path: Path, runs: int) -> float:
    started = time.process_time()
    with open_store(path) as store:
        rows = [run.record() for run in RunList(store).listed(store.runs())]
    seconds = time.process_time() - started
    if [row["tsr"] for row in rows] != [0.8] * runs:
        sys.exit(f"The scores are wrong: {rows}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--episodes", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=9)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stores = {size: Path(folder, f"{size}.db") for size in (given.episodes // 10, given.episodes)}
        first = {}
        for size, path in stores.items():
            fill(path, given.runs, size)
            first[size] = listing(path, given.runs)
        rounds = [[listing(path, given.runs) for path in stores.values()] for _ in range(given.rounds)]
    small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
    for size, seconds in zip(stores, (small, large), strict=True):
        print(
            f"{size:>9,} episodes in {given.runs} runs: {seconds * 1000:.1f} ms (first: {first[size]:.2f} s)"
        )
    print(f"Ratio {large / small:.2f}; the most allowed is {MOST_RATIO}.")
    sys.exit(large / small > MOST_RATIO)


if __name__ == "__main__":
    main()
