"""The Inspect example, on the real Inspect, against `sop-mcp run` with the same scripted model."""

import json
import os
import re
import shutil

import sop_mcp
from tests.clients.interop.support import python, run, sealed
from tests.clients.model_endpoints import KEY, Reply, model_endpoint
from tests.support import ROOT, SOP_MCP


def imperfect(request):
    """It draws the line at 35 where the SOP says 100, and gives up on the largest order."""
    shown = "\n".join(request.texts)
    order = re.search(r'"order_id": ?"(o\d+)"', shown)[1]
    if order == "o250":
        return Reply("I cannot tell.")
    if amount := re.search(r'"amount": ?"?(\d+)', shown):
        return Reply(calls=[("submit_decision", {"verdict": "approve" if int(amount[1]) < 35 else "deny"})])
    return Reply(calls=[("get_order", {"order_id": order})])


def test_inspect_gives_each_task_the_score_that_we_give(refunds, tmp_path, db):
    inspect = [python("agents-inspect").with_name("inspect")]
    shutil.copy(ROOT / "clients" / "examples" / "inspect_ai" / "sop_task.py", tmp_path)
    source = os.pathsep.join(str(ROOT / name) for name in (".", "bundles", "servers", "grader", "clients"))
    with model_endpoint(imperfect) as endpoint:
        model = {"SCRIPTED_BASE_URL": endpoint.base_url(), "SCRIPTED_API_KEY": KEY}
        options = ["-T", f"sop={refunds}", "--model", "openai-api/scripted/m", "--log-format", "json"]
        run(
            [*inspect, "eval", "sop_task.py", *options],
            sealed(tmp_path, PYTHONPATH=source, **model),
            cwd=tmp_path,
        )
        agent = ["--agent", "function_calling", "--model", "openai:m", "--base-url", endpoint.base_url()]
        grade = run(
            [*SOP_MCP, "run", refunds, *agent, "--run", "r", "--format", "json"],
            sealed(tmp_path, SOP_MCP_DB=db),
        )
    [log] = (json.loads(path.read_text()) for path in (tmp_path / "logs").glob("*.json"))
    assert log["status"] == "success", log.get("error")
    theirs = {sample["id"]: sample["scores"]["sop_grade"]["value"] for sample in log["samples"]}
    ours = sop_mcp.episodes("r")
    assert theirs == dict(zip(ours["task_id"], (ours["result"] == "right").astype(float), strict=True))
    accuracy = log["results"]["scores"][0]["metrics"]["accuracy"]["value"]
    assert accuracy == json.loads(grade)["macro"]["tsr"] == 4 / 6
