"""How long grading an export takes, against parsing the same file with `json.loads`, and its memory.

    python benchmarks/grading.py [--episodes 100000] [--trials 10] [--rounds 3] [--without-key]

The export is of a built-in procedure, with its key. Without it, grading also generates the tasks and runs
the reference program. A script follows that program, but guesses on three attempts in ten, one of them
after a single step. Reads are repeated until there are ten an episode. Each measurement is a process of
its own, and its time is CPU time after imports.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sop_bundles.catalog import load_bundles
from sop_bundles.key.reference import run_reference
from sop_bundles.planning import plan_run
from sop_grader.grading import grade_traces
from sop_grader.runs.exporting import export_run
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import SUBMIT_TOOL, PlanOptions
from sop_mcp.store import open_store

SOP = "broadband_support"
CALLS = 10
MOST_RATIO, MOST_MEGABYTES, GROWTH = 5, 500, (7, 13)


def export_lines(
    folder: Path, episodes: int, trials: int, with_key: bool, expected: dict[str, int]
) -> Iterator[str]:
    (bundle,) = load_bundles([SOP], options=PlanOptions(cases=episodes // trials, trials=trials))
    with open_store(folder / f"{episodes}.db") as store:
        plan_run(store, [bundle], "bench")
        yield from export_run(store, "bench", with_key=with_key)
    rng = random.Random(0)
    for task in bundle.tasks:
        labels = bundle.key(task).labels
        steps = [event.model_dump(exclude_defaults=True) for event in run_reference(bundle, task).events]
        for trial in range(trials):
            luck = rng.random()
            made = steps[:1] if luck < 0.1 else steps
            reads = [step for step in made if step["tool"] not in bundle.key(task).rules.writes]
            calls = [*made, *rng.choices(reads, k=max(0, CALLS - len(made)))]
            decision = bundle.key(rng.choice(bundle.tasks)).labels if luck < 0.3 else labels
            expected["correct"] += decision == labels
            expected["calls"] += len(calls)
            identity = {"id": f"{rng.getrandbits(64):016x}", "run": "bench", "sop": SOP, "task_id": task.id}
            submission = {"seq": len(calls), "tool": SUBMIT_TOOL, "arguments": decision, "outcome": "ok"}
            course = {
                "trial": trial,
                "status": "submitted",
                "input": dict(task.input),
                "decision": decision,
                "started_at": time.time(),
                "ended_at": time.time(),
                "calls": [call | {"seq": seq} for seq, call in enumerate(calls)],
                "submissions": [submission],
            }
            yield dumps({"type": "episode", "format": 2} | identity | course) + "\n"


def write_export(path: Path, episodes: int, trials: int, with_key: bool) -> dict[str, int]:
    expected = {"correct": 0, "calls": 0}
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(export_lines(path.parent, episodes, trials, with_key, expected))
    return expected


def measure(job: str, path: Path) -> dict[str, float]:
    started, found = time.process_time(), {}
    if job == "parse":
        with path.open("rb") as stream:
            for line in stream:
                json.loads(line)
    else:
        grade = grade_traces(path).sops[SOP]
        assert grade.cost and grade.compliant_tsr is not None and grade.reference_tsr == 1
        found = {"correct": grade.correct, "calls": grade.cost.calls}
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": seconds, "megabytes": peak, **found}


def in_a_process(*arguments: object) -> dict[str, float]:
    done = subprocess.run(
        [sys.executable, __file__, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    result: dict[str, float] = json.loads(done.stdout)
    return result


def run(episodes: int, trials: int, rounds: int, with_key: bool) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: Path(folder) / f"{size}.jsonl" for size in (episodes // 10, episodes)}
        shape = ["--trials", trials, *([] if with_key else ["--without-key"])]
        # Also in processes, since a child's peak memory starts from its parent's.
        expected = {n: in_a_process("--episodes", n, *shape, "--write", p) for n, p in paths.items()}
        samples: dict[tuple[int, str], list[dict[str, float]]] = {}
        for _ in range(rounds):
            for size, path in paths.items():
                for job in ("parse", "grade"):
                    samples.setdefault((size, job), []).append(in_a_process("--measure", job, path))
                assert expected[size].items() <= samples[size, "grade"][-1].items(), "the grade is wrong"
        seconds = {key: statistics.median(one["seconds"] for one in found) for key, found in samples.items()}
        peaks = {size: max(one["megabytes"] for one in samples[size, "grade"]) for size in paths}
        print(" episodes      calls  file MB  parse s  grade s  ratio  peak MB")
        for size, path in paths.items():
            parse, grade = seconds[size, "parse"], seconds[size, "grade"]
            print(
                f"{size:9,} {expected[size]['calls']:10,} {path.stat().st_size / 1e6:8.0f} {parse:8.2f} "
                f"{grade:8.2f} {grade / parse:6.1f} {peaks[size]:8.0f}"
            )
    ratio = seconds[episodes, "grade"] / seconds[episodes, "parse"]
    growth = seconds[episodes, "grade"] / seconds[episodes // 10, "grade"]
    met = ratio <= MOST_RATIO and peaks[episodes] < MOST_MEGABYTES and GROWTH[0] <= growth <= GROWTH[1]
    print(f"Ten times the episodes take {growth:.1f} times as long.")
    print(f"Targets (ratio {MOST_RATIO}, {MOST_MEGABYTES} MB, growth about 10): {'met' if met else 'MISSED'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--episodes", type=int, default=100_000)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-key", dest="with_key", action="store_false")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        print(json.dumps(write_export(given.write, given.episodes, given.trials, given.with_key)))
    elif given.measure:
        print(json.dumps(measure(given.measure[0], Path(given.measure[1]))))
    else:
        sys.exit(not run(given.episodes, given.trials, given.rounds, given.with_key))


if __name__ == "__main__":
    main()
