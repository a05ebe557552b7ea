"""How many planted faults `review` finds, and how many sound tasks it lists.

    python -m benchmarks.review [--seeds 10]

The bundle has 120 tasks: 6 with a wrong label, and 10 under a rule that can be read two ways. Scripted
agents follow it, each by one reading, and give a random other answer on a share of the tasks. A constant
answer and a guesser are reviewed with them.

The ambiguous tasks share a tag, and the noise is independent between agents. Both help, so models that share
a mistake will give more false alarms. A wrong label on which an agent slipped is listed as a split.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_grader.review.disputes import review
from sop_grader.review.models import Kind
from sop_mcp.store import open_store
from tests.grader.review.planted import AMBIGUOUS, CHOICES, TASKS, WRONG_LABELS, record_readers, write_planted
from tests.grader.support import record

READINGS = ((True, False, False), (True, False, True, False))


def listed(folder: Path, seed: int, noise: float, readings: tuple[bool, ...]) -> dict[str, Kind]:
    db, bundle, rng = folder / "db", write_planted(folder / "planted"), random.Random(seed)
    runs = [*record_readers(db, bundle, seed, noise, readings), "constant", "guess"]
    record(db, "constant", lambda player: {"verdict": "approve"}, bundle)
    record(db, "guess", lambda player: {"verdict": rng.choice(CHOICES)}, bundle)
    with open_store(db) as store:
        found = review([assess_stored(store, run) for run in runs], KeyResolver())
    return {task.task_id: task.kind for task in found.tasks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    sound = TASKS - len(WRONG_LABELS | AMBIGUOUS)
    print("| Agents | Noise | Wrong labels listed | As suspect labels | Ambiguous listed | False alarms |")
    for readings in READINGS:
        for noise in (0.02, 0.05, 0.1):
            counts: Counter[str] = Counter()
            for seed in range(seeds):
                with tempfile.TemporaryDirectory() as folder:
                    kinds = listed(Path(folder), seed, noise, readings)
                counts["labels"] += len(WRONG_LABELS & kinds.keys())
                counts["suspect"] += sum(kinds.get(task) is Kind.SUSPECT_LABEL for task in WRONG_LABELS)
                counts["ambiguous"] += len(AMBIGUOUS & kinds.keys())
                counts["false"] += len(kinds.keys() - WRONG_LABELS - AMBIGUOUS)
            print(
                f"| {len(readings)} | {noise:.0%} | {counts['labels']} of {seeds * len(WRONG_LABELS)} "
                f"| {counts['suspect']} | {counts['ambiguous']} of {seeds * len(AMBIGUOUS)} "
                f"| {counts['false']} of {seeds * sound:,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
