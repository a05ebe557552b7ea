"""Whatever has happened to an export, each command that reads it gives a result or a message."""

import json
import random

import pytest

from sop_mcp.records import AgentReport
from tests.grader.support import (
    DROPPED,
    FAILED,
    OPEN,
    PROCESS,
    REFERENCE,
    first_try,
    follow,
    look_up,
    pays_twice,
    record,
    sop,
    write_claims,
    write_refunds,
    wrong,
)

ODD_VALUES = (
    *(None, True, False, 0, 1, 2, -1, 0.5, 10**18, 10**400, 1e308, float("nan"), float("inf")),
    *("", " ", "x", "0", "\0", "\ud800", "openai:gpt-4o", "x" * 5000, "date", "number", "lost", "uncertain"),
    *([], [[]], [None], ["a", 1], [{}], {}, {"": None}, {"type": "array", "anyOf": 1}),
)


def sample_exports(db, folder):
    """The lines of each kind of export, of a run with decisions and of one with tables."""
    report = AgentReport(input_tokens=9, output_tokens=1, turns=1, model="openai:gpt-4o", output="Done.")

    def decides(player):
        player.store.attach_report(player.episode.id, report)
        look_up(player)
        return (player.labels, wrong(player), FAILED, OPEN)[player.number]

    def acts(player):
        return (follow, pays_twice, lambda player: {})[player.number](player)

    claims = write_claims(
        folder / "claims", ("approve",) * 4, process=PROCESS | {"writes": ["pay"]}, reference=REFERENCE
    )
    record(db, "decides", decides, claims)
    record(db, "acts", first_try(follow, DROPPED, acts), write_refunds(folder / "refunds", 3))
    exports = [
        sop("export", run, flag) for run in ("decides", "acts") for flag in ("--with-key", "--scores-only")
    ]
    return [export.stdout for export in exports]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damaged(text, rng):
    lines = [json.loads(line) for line in text.splitlines()]
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        everywhere = list(places(lines))
        (holder, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
        action = rng.random()
        if action < 0.2:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(other[other_key] if action < 0.4 else rng.choice(ODD_VALUES)))
    data = bytearray("".join(json.dumps(line) + "\n" for line in lines).encode())
    if rng.random() < 0.1:
        start = rng.randrange(len(data) + 1)
        data[start : start + rng.randrange(200)] = rng.randbytes(rng.randrange(4))
    return data


def read_in_every_way(text, seed, folder):
    """Returns whether the damaged file could still be graded."""
    rng = random.Random(seed)
    path, whole, store = folder / "damaged.jsonl", folder / "whole.jsonl", folder / f"{seed}.db"
    path.write_bytes(damaged(text, rng))
    whole.write_text(text, encoding="utf-8")
    view = ("--details", "--format", rng.choice(("json", "html", "csv", "table", "junit", "markdown")))
    if sop("grade", "--traces", path, "--min-tsr", 0, *view, expect=(0, 2)).exit_code:
        return False
    sop("compare", *rng.sample([path, whole], 2), "--margin", 0.1, *view, expect=(0, 1, 2, 3))
    if not sop("import", path, "--db", store, expect=(0, 2)).exit_code:
        run = json.loads(text.partition("\n")[0])["run"]
        sop("export", run, "--db", store, "--format", rng.choice(("jsonl", "atif", "chat")), expect=(0, 2))
    store.unlink(missing_ok=True)
    return True


@pytest.mark.slow
def test_a_damaged_export_is_read_or_refused_with_a_message(db, tmp_path):
    samples = sample_exports(db, tmp_path)
    graded = [read_in_every_way(samples[seed % 4], seed, tmp_path) for seed in range(200)]
    assert 10 < sum(graded) < 190
