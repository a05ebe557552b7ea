"""No agent is given a bundle whose input plainly copies its label."""

import json
import random

import pytest
from click.testing import CliRunner

import sop_mcp
from sop_bundles.catalog import load_bundles
from sop_mcp.cli import main
from sop_mcp.errors import BundleError


def write(folder, rows, header="n,hint,verdict", outputs=("verdict",)):
    folder.mkdir(exist_ok=True)
    lines = [header, *(",".join(map(str, [number, *row])) for number, row in enumerate(rows))]
    (folder / "sop.md").write_text("Pay or hold.")
    (folder / "data.csv").write_text("\n".join(lines))
    (folder / "metadata.json").write_text(json.dumps({"output_columns": outputs}))
    return str(folder)


COPIED = [("Pay", "pay"), ("HOLD", "hold")] * 10


@pytest.mark.parametrize(
    "rows",
    [
        COPIED,
        COPIED * 20,
        COPIED * 5 + [("pay", "hold")],
        [(f"The reviewer chose {label} here", label) for _, label in COPIED],
        [(10.5 * n, 10.5 * n) for n in range(30)],
    ],
)
def test_a_copy_is_refused_with_both_columns(tmp_path, rows):
    with pytest.raises(BundleError, match="input column hint gives away verdict"):
        load_bundles([write(tmp_path / "b", rows)])


@pytest.mark.parametrize(
    "rows", [COPIED[:6], [*COPIED[:18], ("pay", "hold")], COPIED * 4 + [("pay", "hold")] * 9]
)
def test_few_cases_or_a_fair_clue_are_served(tmp_path, rows):
    assert len(load_bundles([write(tmp_path / "b", rows)])[0].tasks) == len(rows)


def test_an_amount_may_be_given_back_beside_a_real_decision(tmp_path):
    rows = [(1.5 * n, 1.5 * n, label) for n, (_, label) in enumerate(COPIED)]
    assert load_bundles([write(tmp_path / "b", rows, "n,asked,paid,verdict", ["paid", "verdict"])])


def test_unrelated_columns_of_small_bundles_are_served(tmp_path):
    rng = random.Random(0)
    for _ in range(60):
        rows = [rng.choices(["yes", "no"], k=2) for _ in range(rng.randint(4, 12))]
        assert load_bundles([write(tmp_path / "b", rows)], warn=lambda _: None)


@pytest.mark.parametrize(
    "command", [["run", "--agent", "majority", "--max-tasks", "1"], ["serve"], ["connect", "claude-desktop"]]
)
def test_the_commands_refuse_it(tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    done = CliRunner().invoke(main, [*command, write(tmp_path / "b", COPIED)])
    assert done.exit_code == 2 and "gives away" in done.output


def test_the_python_api_refuses_it(tmp_path):
    for use in (sop_mcp.Env, lambda folder: sop_mcp.evaluate(folder, "majority")):
        with pytest.raises(BundleError, match="gives away"):
            use(write(tmp_path / "b", COPIED))


def test_check_reports_it_however_few_tasks_it_runs(tmp_path):
    done = CliRunner().invoke(main, ["check", write(tmp_path / "b", COPIED), "--max-tasks", "2"])
    assert done.exit_code == 1 and "hint gives away verdict" in done.output


def test_a_stored_run_of_it_still_grades(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("sop_bundles.catalog.copied_labels", lambda bundle: [])
        sop_mcp.evaluate(write(tmp_path / "b", COPIED), "majority", max_tasks=2, run="r", quiet=True)
    assert sop_mcp.grade("r", bundles=tmp_path).attempted == 2


FLAGGED = [(n % 3 == 0, n % 3 == 0, label) for n, (_, label) in enumerate(COPIED * 2)]


def test_a_flag_may_follow_another_beside_a_real_decision(tmp_path):
    folder = write(tmp_path / "b", FLAGGED, "n,hazardous,permit,verdict", ["permit", "verdict"])
    assert len(load_bundles([folder])[0].tasks) == len(FLAGGED)


def test_a_flag_that_copies_its_namesake_is_refused_beside_a_real_decision(tmp_path):
    with pytest.raises(BundleError, match="expected_permit gives away permit"):
        load_bundles(
            [write(tmp_path / "b", FLAGGED, "n,expected_permit,permit,verdict", ["permit", "verdict"])]
        )


def test_rules_may_take_an_answer_from_an_input_beside_a_real_decision(tmp_path):
    rows = [(["EUR", "USD", "GBP"][n % 3], label) for n, (_, label) in enumerate(COPIED * 2)]
    folder = write(tmp_path / "b", rows, "n,currency,verdict", ["paid_in", "verdict"])
    rules = [f"1,,currency == '{one}',paid_in = '{one}'" for one in ("EUR", "USD")]
    (tmp_path / "b/rules.csv").write_text("\n".join(["rule,says,when,then", *rules, "2,,,paid_in = 'GBP'"]))
    assert len(load_bundles([folder])[0].tasks) == len(rows)
