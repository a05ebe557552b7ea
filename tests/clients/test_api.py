"""The functions of `import sop_mcp`."""

import asyncio
import inspect
import json
import subprocess
import sys

import pytest

import sop_mcp
from sop_clients.api_options import EvaluateOptions
from sop_clients.commands.run import command as run_command
from sop_mcp import SopError
from tests.servers.support import raw_call, write_claims
from tests.support import ROOT, cli


@pytest.fixture
def claims(tmp_path):
    return write_claims(tmp_path / "claims")


def always(verdict):
    return lambda url: raw_call(url, "submit_decision", verdict=verdict)


@pytest.mark.slow
def test_every_call_works_in_a_script_and_in_a_running_loop(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests/clients/api_example.py"], cwd=tmp_path, check=True)


def test_importing_the_package_imports_none_of_its_parts():
    code = "import sys, sop_mcp; print(dir(sop_mcp), sorted(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "'evaluate'" in printed
    assert "sop_clients" not in printed and "pydantic" not in printed


def test_evaluate_takes_every_option_of_the_command():
    flags = {flag.removeprefix("--").replace("-", "_") for one in run_command.params for flag in one.opts[:1]}
    assert flags - {"sops", "agent", "format"} == EvaluateOptions.__annotations__.keys() - {"quiet"}


@pytest.mark.slow
def test_the_functions_give_what_the_commands_print(claims, tmp_path):
    made = sop_mcp.evaluate(claims, always("valid"), run="a", trials=2)
    sop_mcp.evaluate([claims], always("invalid"), run="b", label="second")
    assert (made.planned, made.macro.tsr) == (12, 0.5)
    cli("export", "a", "--with-key", "-o", tmp_path / "a.jsonl")
    assert sop_mcp.grade(traces=tmp_path / "a.jsonl").macro == made.macro
    printed = cli("grade", "b", "--min-tsr", "0.9", "--format", "json", expect=1).stdout
    assert json.loads(sop_mcp.grade("b", min_tsr=0.9).model_dump_json()) == json.loads(printed)
    printed = cli("compare", "a", "b", "--margin", "0.05", "--format", "json", expect=3).stdout
    assert json.loads(sop_mcp.compare("a", "b", margin=0.05).model_dump_json()) == json.loads(printed)
    assert sop_mcp.compare(tmp_path / "a.jsonl", "b").overall == sop_mcp.compare("a", "b").overall


@pytest.mark.slow
def test_episodes_gives_each_answer_beside_the_expected_one(claims, tmp_path, db):
    sop_mcp.evaluate(claims, always("valid"), run="r", db=tmp_path / "other.db", quiet=True)
    frame = sop_mcp.episodes("r", db=tmp_path / "other.db").set_index("task_id")
    assert "under review" in str(frame.loc["3", "expected"]) and "valid" in str(frame.loc["3", "answer"])
    assert (frame["correct"].sum(), db.exists()) == (3, False)


def test_resuming_takes_the_options_from_the_run(claims):
    first = sop_mcp.evaluate(claims, "majority", run="r", seed="random", max_tasks=2)
    assert sop_mcp.evaluate([], run="r", resume=True) == first


@pytest.mark.anyio
async def test_an_async_agent_runs_on_the_callers_loop(claims):
    loops = set()

    async def agent(url):
        loops.add(asyncio.get_running_loop())

    grade = await sop_mcp.evaluate_async(claims, agent, max_tasks=2, db=":memory:")
    assert (grade.attempted, grade.completed, loops) == (2, 0, {asyncio.get_running_loop()})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_task": 2}, "Did you mean 'max_tasks'"),
        ({"max_tasks": 0}, "max_tasks=0 cannot be used"),
        ({"faults": 5}, "less than or equal to 1"),
        ({"timeout": float("nan")}, "timeout=nan"),
        ({"bundles": "no/such/folder"}, "not a folder"),
    ],
)
def test_a_bad_option_is_named_before_anything_is_recorded(claims, db, options, message):
    with pytest.raises(SopError, match=message):
        sop_mcp.evaluate(claims, "majority", **options)
    assert not db.exists()


def test_a_percentage_is_not_taken_for_a_fraction():
    with pytest.raises(SopError, match="min_tsr=90"):
        sop_mcp.grade(min_tsr=90)
    with pytest.raises(SopError, match="margin=5"):
        sop_mcp.compare("a", "b", margin=5)


def signature(name, function):
    """The parameters without their types, which `help` gives."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    return f"{name}{inspect.Signature([one.replace(annotation=one.empty) for one in parameters])}"


def test_the_manual_has_every_signature_and_option():
    page = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    public = {name: getattr(sop_mcp, name) for name in sop_mcp.__all__}
    functions = {name: one for name, one in public.items() if inspect.isfunction(one)} | {"Env": sop_mcp.Env}
    methods = inspect.getmembers(sop_mcp.Env, inspect.isfunction)
    functions |= {f"env.{name}": method for name, method in methods if not name.startswith("_")}
    wanted = [signature(*one) for one in functions.items()] + list(EvaluateOptions.__annotations__)
    assert [text for text in wanted if f"`{text}`" not in page] == []
