"""`sop-mcp run` and `sop-mcp demo` as commands, and the rules on fresh and resumed runs."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

from sop_bundles.catalog import load_bundles
from sop_bundles.planning import plan_run
from sop_clients.agents.mcp_session import Session
from sop_clients.runner import AgentSpec, RunOptions, run_agents
from sop_clients.runner.resume import Entry, enrol
from sop_mcp.cli import main
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.clients.running import episodes, program, stored_bytes, write_refunds
from tests.support import cli

pytestmark = pytest.mark.usefixtures("marks")


def sop_mcp(*arguments, expect=0):
    """In this process, which saves starting Python."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def graded(*arguments):
    return json.loads(sop_mcp("run", *arguments, "--format", "json").stdout)


@pytest.mark.slow
def test_the_demo_records_two_scripted_runs_and_its_advice_works():
    output = cli("demo").stdout
    assert "scripts, not models" in output
    assert re.search(r"careful \(scripted\) +30/30", output)
    advice = [shlex.split(line)[1:] for line in output.splitlines() if line.startswith("  sop-mcp ")]
    assert [line[0] for line in advice] == ["show", "grade", "compare", "grader", "connect", *["run"] * 3]
    show, grade, compare = advice[:3]
    shown = sop_mcp(*show).stdout
    assert "read_safety_sheet" in shown
    assert re.search(r"broke rule (\S+):", output)[1] == re.search(r"Broke rule (\S+):", shown)[1] == "8.3"
    hasty = json.loads(sop_mcp(*grade, "--format", "json").stdout)
    assert f"{hasty['correct']}/30" in output
    assert hasty["macro"]["compliant_tsr"] < hasty["macro"]["tsr"] < 1
    assert hasty["macro"]["tsr"] > hasty["macro"]["majority_tsr"]  # it does read the evidence
    assert not any(call.tool == "get_lab_report" for episode in episodes(grade[1]) for call in episode.calls)
    assert compare[2] in sop_mcp(*compare, "--margin", "0", expect=1).stdout


NOISY = """
import logging
logging.basicConfig()
print("loading")

async def agent(url):
    print(chr(27) + "[2J")
    logging.warning("calling %s", url)
    1 / 0
"""


def test_only_the_grade_goes_to_stdout_and_the_log_is_safe(refunds, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    done = cli("run", refunds, "--agent", "noisy:agent", "--max-tasks", 2, "--format", "json", cwd=tmp_path)
    assert json.loads(done.stdout)["macro"]["ecr"] == 0
    assert "failed: the function raised ZeroDivisionError" in done.stderr
    assert "2/2 attempted, 0 correct (0.0%), 2 failed, 0 lost" in done.stderr
    assert "/episodes/[redacted]/mcp" in done.stderr
    assert "\x1b" not in done.stderr


def test_testing_again_begins_a_fresh_run_and_never_shows_the_old_score(refunds):
    first, second = (graded(refunds, "--agent", "majority", "--max-tasks", 1) for _ in range(2))
    assert first["run"] != second["run"]
    refused = sop_mcp(
        "run", refunds, "--agent", "majority", "--max-tasks", 1, "--run", first["run"], expect=2
    )
    assert "--resume" in refused.stderr
    assert refused.stdout == ""


def test_a_name_that_another_runner_takes_while_the_bundles_load_is_refused(refunds, monkeypatch):
    command = [refunds, "--agent", "majority", "--max-tasks", 1, "--run", "r"]

    def overtaken(*arguments, **options):
        monkeypatch.setattr("sop_clients.runner.run.load_bundles", load_bundles)
        graded(*command)
        return load_bundles(*arguments, **options)

    monkeypatch.setattr("sop_clients.runner.run.load_bundles", overtaken)
    assert "exists already" in sop_mcp("run", *command, expect=2).stderr


def test_several_agents_get_a_run_each_and_one_command_resumes_them(refunds):
    command = [refunds, "--agent", "reference", "--agent", "majority", "--agent-cmd", "true", "--run", "r"]
    grades = graded(*command)
    assert [(grade["run"], grade["label"], grade["correct"]) for grade in grades] == [
        ("r-reference", "reference (scripted)", 6),
        ("r-majority", "majority (scripted)", 4),
        ("r-true", "true", 0),
    ]
    assert graded(*command, "--resume") == grades


def test_two_commands_that_start_alike_get_a_run_and_a_name_each(refunds):
    commands = [["--agent-cmd", program("solve")], ["--agent-cmd", program("exit:1")]]
    first = graded(refunds, "--max-tasks", 1, "--run", "r", *commands[0], *commands[1])
    assert [grade["correct"] for grade in first] == [1, 0]
    assert first[0]["label"] != first[1]["label"]
    assert graded("--run", "r", "--resume", *commands[1], *commands[0]) == first[::-1]


def test_resuming_needs_only_the_name_and_a_run_can_gain_an_sop(refunds):
    options = ["--max-tasks", 2, "--trials", 2, "--seed", "random", "--label", "mine"]
    begun = graded("refunds", "--bundles", refunds.parent, "--agent", "reference", "--run", "r", *options)
    assert graded("--run", "r", "--resume") == begun
    assert graded("refunds", "--agent", "reference", "--run", "r", "--resume", *options) == begun
    gained = graded("referral_fraud_basic", "--run", "r", "--resume")
    assert (gained["correct"], gained["label"], len(gained["sops"])) == (8, "mine (scripted)", 2)


@pytest.mark.parametrize(
    ("again", "message"),
    [
        (["--agent", "majority"], "another agent's"),
        (["--agent", "majority", "--label", "mine"], "another agent's"),
        (["--agent-cmd", "false", "--label", "mine"], "--agent-cmd differs"),
        ([], "Give its --agent-cmd again"),
        (["--agent-cmd", "true", "--max-tasks", 2], "max-tasks was 1, not 2"),
        (["--agent-cmd", "true", "--label", "other"], "its name was 'mine'"),
    ],
)
def test_resuming_refuses_another_agent_or_other_options(refunds, again, message):
    sop_mcp("run", refunds, "--agent-cmd", "true", "--max-tasks", 1, "--label", "mine", "--run", "r")
    assert message in sop_mcp("run", "--run", "r", "--resume", *again, expect=2).stderr


@pytest.mark.slow
def test_a_run_that_measured_nothing_exits_with_3_and_says_so(refunds):
    command = ["run", refunds, "--agent", "majority", "--agent-cmd", "sh -c 'exit 75'", "--max-tasks", 1]
    done = sop_mcp(*command, "--run", "r", "--format", "json", expect=3)
    assert [grade["attempted"] for grade in json.loads(done.stdout)] == [1, 0]
    assert done.stderr.splitlines()[-1].startswith("Nothing was measured in the run r-sh:")


def test_resuming_a_finished_run_says_that_its_score_is_the_old_one(refunds):
    command = ["run", refunds, "--agent", "majority", "--max-tasks", 1, "--run", "r", "--resume"]
    assert ["no attempt left" in sop_mcp(*command).stderr for _ in range(2)] == [False, True]


def test_progress_calls_no_episode_correct_whose_writes_are_still_to_be_judged(refunds):
    metadata = json.loads((refunds / "metadata.json").read_text())
    (refunds / "metadata.json").write_text(json.dumps(metadata | {"process": {"writes": ["get_order"]}}))
    done = sop_mcp("run", refunds, "--agent", "reference", "--max-tasks", 1)
    assert "1/1 attempted, 0 failed" in done.stderr


def test_resuming_keeps_the_limit_on_calls():
    graded("referral_fraud_basic", "--agent", "reference", "--max-tasks", 1, "--max-calls", 1, "--run", "r")
    gained = graded("hazmat_classification", "--run", "r", "--resume")
    assert gained["sops"]["hazmat_classification"]["completed"] == 0


def test_each_sop_of_a_resumed_run_keeps_its_own_limit_on_calls(tmp_path):
    folders = [str(write_refunds(tmp_path / name)) for name in ("few", "many")]
    told = []

    def agent(url):
        with Session(url) as session:
            told.extend(re.findall(r"You have (\d+) calls", session.start().value["instructions"]))

    bundles = load_bundles(folders, options=PlanOptions(max_tasks=1))
    with open_store() as store:
        for bundle, calls in zip(bundles, (3, 500), strict=True):
            enrol(store, [Entry(AgentSpec(agent), [], "r", None, None)], [bundle], True, max_calls=calls)
            bundle.close()
        run_agents(store, [], [AgentSpec(agent)], RunOptions(run="r", resume=True, max_workers=1))
    assert told == ["3", "500"]


def test_a_key_in_a_shell_script_hides_only_itself(refunds):
    def command(key, then):
        return ["--run", "r", "--resume", "--agent-cmd", f"sh -c 'MY_KEY={key}; echo $MY_KEY; {then}'"]

    graded(refunds, "--max-tasks", 1, *command("the-first-key", "true"))
    assert episodes("r")[0].agent.output == "[redacted]\n"
    assert graded(*command("the-second-key", "true"))["attempted"] == 1
    assert "--agent-cmd differs" in sop_mcp("run", *command("the-first-key", "false"), expect=2).stderr


def test_a_key_that_an_agent_reads_from_a_file_and_logs_is_not_stored(refunds, tmp_path, db):
    log = tmp_path / "log"
    log.write_text("{'x-api-key': 'key-from-a-file'}\nAuthorization: Bearer key-from-a-file\n")
    done = sop_mcp("run", refunds, "--max-tasks", 1, "--agent-cmd", shlex.join(["cat", str(log)]))
    assert "Authorization: Bearer [redacted]" in done.stderr
    assert b"key-from-a-file" not in stored_bytes(db)


def test_connect_adds_no_chat_to_the_run_of_another_agent(refunds, tmp_path):
    graded(refunds, "--agent", "majority", "--max-tasks", 1, "--run", "r")
    config = tmp_path / "mcp.json"
    command = ["connect", "cursor", "referral_fraud_basic", "--run", "r", "--config", config]
    assert "recorded by `sop-mcp run`" in sop_mcp(*command, expect=2).stderr
    assert not config.exists()


def test_a_command_with_a_new_key_is_the_same_agent(refunds):
    for key in ("the-first-key", "the-second-key"):
        command = program("solve", f"--token={key}")
        assert (
            graded(refunds, "--agent-cmd", command, "--max-tasks", 1, "--run", "r", "--resume")["correct"]
            == 1
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent majority", "Name an SOP"),
        ("hazmat_clasification --agent majority", "Did you mean 'hazmat_classification'"),
        ("all --agent majority --resume", "needs the run's name"),
        ("--resume --run servd", "Did you mean 'served'"),
        ("--resume --run served --agent majority", "not recorded by `sop-mcp run`"),
        ("all --agent majority --timeout nan", "not a finite number"),
        ("all --agent majority --max-workers 0", "--max-workers"),
        ("all --agent majority --temperature 1", "--temperature is only for"),
        ("all --agent-cmd 'true a' --agent-cmd 'true  a'", "differ in nothing"),
        ("all --agent majority --answer stdout", "only for --agent-cmd"),
    ],
)
def test_bad_usage_gets_one_message(refunds, arguments, message):
    with open_store() as store:
        plan_run(store, load_bundles([str(refunds)]), "served")
    assert message in sop_mcp("run", *shlex.split(arguments), expect=2).stderr
