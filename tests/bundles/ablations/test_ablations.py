"""All three variants together: in process on everything that we ship, and through the real commands."""

import json
import subprocess
import sys

import pytest

from sop_bundles.key.reference import run_reference
from sop_bundles.planning import make_plan
from sop_mcp.identity import fingerprint
from tests.bundles.ablations.support import SHIPPED, plain, varied
from tests.support import cli, sop_bench


@pytest.mark.parametrize("name", SHIPPED)
def test_the_plan_and_the_references_answers_stay_the_same(name):
    before, after = plain(name), varied(name, distractors=8, faults=0.6, noise=5)
    (base, base_key), (new, new_key) = make_plan(before, "r"), make_plan(after, "r")
    assert (new.tasks, new.labels_hash) == (base.tasks, base.labels_hash)
    assert (new.procedure_hash, new_key.tasks) == (base.procedure_hash, base_key.tasks)
    assert fingerprint(new) != fingerprint(base)
    faults = 0
    for task in before.tasks[:25]:
        expected, found = run_reference(before, task), run_reference(after, after.tasks_by_id[task.id])
        assert found.decision == expected.decision is not None
        through = [(event.tool, event.arguments) for event in found.events if event.outcome != "fault"]
        assert through == [(event.tool, event.arguments) for event in expected.events]
        faults += len(found.events) - len(through)
    assert faults


def run(name, *arguments):
    done = cli("run", *arguments, "--agent", "reference", "--run", name, "--max-tasks", 4, "--format", "json")
    return json.loads(done.stdout)


@pytest.mark.slow
def test_over_mcp_the_reference_keeps_its_score_and_compare_pairs_the_runs():
    sops = ["broadband_support", "video_annotation", "--bundles", sop_bench()]
    base = run("base", *sops, "--distractors", 0)
    new = run("new", *sops, "--distractors", 20, "--faults", 1, "--noise", 4)
    for name, sop in new["sops"].items():
        assert sop["tsr"] == sop["reference_tsr"] == sop["compliant_tsr"] == base["sops"][name]["tsr"] == 1
    overall = json.loads(cli("compare", "base", "new", "--format", "json").stdout)["overall"]
    assert (overall["tasks"], overall["broke"], overall["fixed"]) == (8, 0, 0)
    episodes = [json.loads(line) for line in cli("export", "new").stdout.splitlines()]
    outcomes = [call["outcome"] for episode in episodes for call in episode.get("calls", ())]
    assert outcomes.count("fault") == 2 * outcomes.count("ok") > 0


def test_a_plain_load_does_not_import_the_variants():
    program = (
        "import sys; from sop_bundles.catalog import load_bundles; load_bundles(['video_review']); "
        "print('sop_bundles.loader.load' in sys.modules, 'sop_bundles.ablations' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
