"""A bundle with planted faults, and scripted agents that slip at random."""

import json
import random

from tests.grader.support import record

CHOICES = ("approve", "escalate", "reject")
TASKS = 120
WRONG_LABELS = {"7", "33", "58", "90", "101", "116"}
AMBIGUOUS = {str(n) for n in range(TASKS) if n % 12 == 4}
"""The SOP does not say whether a claim made on the last day is late. The labels take it to be."""


def due(n):
    return "reject" if str(n) in AMBIGUOUS else CHOICES[n % 5 % 3]


def write_planted(folder):
    folder.mkdir(parents=True)
    text = "Reject late claims. Claims are due within 30 days. Decide others as their policy says."
    (folder / "sop.txt").write_text(text, encoding="utf-8")
    rows = ["claim,branch,verdict"]
    for n in range(TASKS):
        label = CHOICES[CHOICES.index(due(n)) - (str(n) in WRONG_LABELS)]
        rows.append(f"C{n},{'last day' if str(n) in AMBIGUOUS else f'policy {n % 5}'},{label}")
    (folder / "test_set.csv").write_text("\n".join(rows), encoding="utf-8")
    metadata = {
        "input_columns": ["claim"],
        "output_columns": ["verdict"],
        "tag_columns": ["branch"],
        "lookups": {"get_claim": {"key": "claim", "columns": ["claim"]}},
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    return folder


def reader(seed, noise, lenient):
    """It follows the SOP, but gives another answer on a share `noise` of the tasks."""
    rng = random.Random(seed)

    def agent(player):
        verdict, why = due(player.number), "The policy says so."
        if player.task.id in AMBIGUOUS:
            verdict, why = (
                ("approve", "Day 30 is within 30 days.") if lenient else (verdict, "Day 30 is late.")
            )
        if rng.random() < noise:
            verdict, why = rng.choice([other for other in CHOICES if other != verdict]), "I think so."
        player.submit({"verdict": verdict}, why)

    return agent


def record_readers(db, bundle, seed, noise, lenient=(True, False, True, False)):
    """One run for each reader. Returns their names."""
    names = [f"reader {n}" for n in range(len(lenient))]
    for name, reading in zip(names, lenient, strict=True):
        record(db, name, reader(f"{seed} {name}", noise, reading), bundle, label=name)
    return names
