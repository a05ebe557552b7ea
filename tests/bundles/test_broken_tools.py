"""A tool's failure is the agent's only where the reference program gets past it."""

from contextlib import closing

import pytest

from sop_bundles.audit import audit_bundle
from sop_bundles.bundle import Attempt
from sop_bundles.episode_rules import LocalEpisode
from sop_bundles.limits import Limits
from sop_mcp.records import Status
from tests.bundles.loader.support import load, spec

TOOLS = """
    def rate(task, calls, order):
        if task["order"] == "A2":
            raise KeyError("no rate")
        return {"rate": int(order[1:])}
"""
REFERENCE = """
    def solve(task_input, call):
        return {"verdict": "pay" if call("rate", order=task_input["order"])["rate"] % 2 else "hold"}
"""
CAREFUL = """
    def solve(task_input, call):
        try:
            call("rate", order=task_input["order"])
        except Exception:
            return {"verdict": "hold"}
"""


@pytest.fixture
def bundle(tmp_path, request):
    reference = getattr(request, "param", REFERENCE)
    specs = [spec("rate", order={"type": "string"})]
    loaded = load(tmp_path, {"toolspecs.json": specs, "tools.py": TOOLS, "reference.py": reference})
    yield loaded
    loaded.close()


def ending(bundle, task, order):
    episode = LocalEpisode(bundle, Attempt("e", bundle.tasks[task]), Limits())
    assert episode.call("rate", {"order": order}).reply.is_error
    return episode.ending


def test_a_tool_that_fails_for_the_reference_too_loses_the_episode(bundle):
    ended = ending(bundle, 1, "A2")
    assert ended.status is Status.LOST and "fails for the reference program too" in ended.reason


def test_a_bad_argument_that_breaks_a_tool_earns_no_second_try(bundle):
    assert ending(bundle, 0, "nonsense") is None


@pytest.mark.parametrize("bundle", [CAREFUL], indirect=True, ids=["careful"])
def test_a_failure_that_the_reference_works_around_is_part_of_the_task(bundle):
    assert ending(bundle, 1, "A2") is None


def test_check_reports_the_tool_and_not_the_lost_episode(bundle):
    said = " ".join(one.evidence for one in audit_bundle(bundle).findings)
    assert "no rate" in said and "reference program too" not in said


def test_an_import_that_fails_inside_a_tool_loses_the_episode(tmp_path):
    code = "def rate(task, calls, order):\n    import no_such_library"
    with closing(load(tmp_path, {"toolspecs.json": [spec("rate", order={})], "tools.py": code})) as loaded:
        assert ending(loaded, 0, "A1").status is Status.LOST
