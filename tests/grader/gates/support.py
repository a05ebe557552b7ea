"""Bundles, agents and baselines for the tests of gates."""

import json

from tests.grader.support import as_json, follow, pays_twice, sop

STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
_NEWER_KEYS = {"answer", "tags", "text_hash", "passages", "seed_hash"}


def gate(verdict, *command):
    """The gate of a command, which must have this verdict and its exit status."""
    found = as_json(*command, expect=STATUS[verdict])["gate"]
    assert found["verdict"] == verdict
    return found


def harms(*numbers):
    """An agent for the refunds bundle that pays twice on these tasks."""
    return lambda player: pays_twice(player) if player.number in numbers else follow(player)


def baseline(run, folder, *, old=False):
    """A scores-only export; if `old`, as the last release wrote it."""
    lines = [json.loads(line) for line in sop("export", run, "--scores-only").stdout.splitlines()]
    kept = ({k: v for k, v in line.items() if not (old and k in _NEWER_KEYS)} for line in lines)
    (path := folder / f"{run}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in kept))
    return path
