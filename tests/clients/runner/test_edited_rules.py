"""A run goes on only under the rules that it began with."""

import pytest

from sop_clients.runner import AgentSpec
from sop_mcp.errors import PlanConflictError
from tests.bundles.rules.support import RULES, write
from tests.clients.running import run_one


def resumed_with(folder, rules):
    run_one(write(folder), AgentSpec("majority"), tasks=3, run="r")
    return run_one(write(folder, rules), AgentSpec("majority"), tasks=3, run="r", resume=True)


@pytest.mark.parametrize(
    "last", [[], [("4.2", "", "args.body == mentions(order.total)", "never send_email")]]
)
def test_a_run_does_not_resume_after_a_guard_was_edited(tmp_path, last):
    with pytest.raises(PlanConflictError, match="desk with other rules"):
        resumed_with(tmp_path / "desk", [*RULES[:-1], *last])


def test_a_run_resumes_after_a_quote_was_corrected(tmp_path):
    requoted = ("4.2", "Never send a card", *RULES[-1][2:])
    assert len(resumed_with(tmp_path / "desk", [*RULES[:-1], requoted])) == 3
