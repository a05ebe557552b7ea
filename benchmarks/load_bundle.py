"""How the time and memory of loading a table grow with its rows, and what a call costs beyond its tool.

    python -m benchmarks.load_bundle

Each load runs in a process of its own. The figures are medians of interleaved rounds.
"""

import csv
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from jsonschema import Draft202012Validator

from sop_bundles.bundle import Attempt
from sop_bundles.commands.new import new_bundle
from sop_bundles.loader.load import load_bundle
from sop_bundles.tools.call import call_tool

SIZES = (10_000, 100_000)
ROUNDS = 5


def write_bundle(folder: Path, rows: int) -> Path:
    """The bundle of `sop-mcp new`, with typed labels and this many rows of distinct ids and amounts."""
    new_bundle(folder)
    (folder / "rules.csv").unlink()
    header, *examples = csv.reader((folder / "data.csv").read_text(encoding="utf-8").splitlines())
    rng = random.Random(0)
    with (folder / "data.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*header, "decision"])
        for number in range(rows):
            _, _, reason, _, *rest = rng.choice(examples)
            rest.append(rng.choice(["approve", "deny", "escalate"]))
            writer.writerow([f"A-{number}", f"C-{number}", reason, rng.randrange(10**7) / 100, *rest])
    return folder


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure_load(folder: Path) -> None:
    memory, started = peak_megabytes(), time.process_time()
    tasks = len(load_bundle(folder).tasks)
    print(json.dumps([tasks, time.process_time() - started, peak_megabytes() - memory]))


def compare_sizes(root: Path) -> None:
    folders = {rows: write_bundle(root / str(rows), rows) for rows in SIZES}
    rounds: dict[int, list[list[float]]] = {rows: [] for rows in SIZES}
    for _ in range(ROUNDS):
        for rows, folder in folders.items():
            tasks, *figures = json.loads(subprocess.check_output([sys.executable, __file__, folder]))
            assert tasks == rows
            rounds[rows].append(figures)
    small, large = ([statistics.median(one) for one in zip(*rounds[rows], strict=True)] for rows in SIZES)
    for rows, (seconds, megabytes) in zip(SIZES, (small, large), strict=True):
        print(f"{rows:>7,} rows: {seconds:.2f} s of CPU, {megabytes:.0f} MB more peak memory")
    print(
        f"10 times the rows: {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} the memory"
    )


def compare_calls(root: Path) -> None:
    bundle = load_bundle(write_bundle(root / "calls", 10))
    attempt, arguments = Attempt("one", bundle.tasks[0]), {"order_id": "A-0"}
    validator = Draft202012Validator(bundle.procedure.tools[0].input_schema)
    assert call_tool(bundle, attempt, "get_order", arguments).returned
    for name, work in {
        "the look-up alone": lambda: bundle.tools["get_order"].run(attempt, arguments),
        "the checked and recorded call": lambda: call_tool(bundle, attempt, "get_order", arguments),
        "jsonschema's check alone": lambda: validator.is_valid(arguments),
    }.items():
        seconds = statistics.median(timeit.repeat(work, number=5000, repeat=ROUNDS, timer=time.process_time))
        print(f"{name}: {seconds / 5000 * 1e6:.1f} microseconds")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure_load(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare_sizes(Path(scratch))
            compare_calls(Path(scratch))
