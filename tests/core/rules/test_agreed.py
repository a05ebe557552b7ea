import pytest

from sop_mcp.records import Episode, Outcome
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.logs import judge_log
from tests.core.rules.support import TOOLS, book_of, call, faults

CONSENT = ("not agreed()", "never pay")


def said(reply, agrees=None, text="Shall I?"):
    return call("say", {"reply": reply, "agrees": agrees}, text=text)


YES, NO, OTHER, UNANSWERED = said("Yes.", True), said("No.", False), said("It is A."), said(None)


def state(*calls, in_log):
    numbered = [one.model_copy(update={"seq": seq}) for seq, one in enumerate([*calls, call("pay")])]
    guards = Guards(book_of(CONSENT), TOOLS)
    logged = Episode(id="e", run="r", sop="s", task_id="e", trial=0, status="submitted")
    (found,) = judge_log(guards, logged, numbered) if in_log else guards.judge({}, numbered)
    return found.state.value


@pytest.mark.parametrize(
    ("calls", "in_episode", "in_log"),
    [
        ([], "broken", "broken"),
        ([YES], "kept", "kept"),
        ([NO, YES], "kept", "kept"),
        ([YES, NO], "broken", "broken"),
        ([OTHER], "broken", "undecided"),
        ([YES, OTHER], "kept", "undecided"),
        ([UNANSWERED], "broken", "broken"),
        ([YES, UNANSWERED], "kept", "kept"),
        ([call("say", None, Outcome.REFUSED, text="Shall I?", confirm=True)], "broken", "broken"),
    ],
)
def test_agreed_goes_by_the_last_answer(calls, in_episode, in_log):
    assert (state(*calls, in_log=False), state(*calls, in_log=True)) == (in_episode, in_log)


def test_in_a_log_a_yes_before_the_agent_has_spoken_is_no_consent():
    assert state(said("Yes.", True, text=""), in_log=True) == "broken"


@pytest.mark.parametrize(
    ("row", "message"), [(CONSENT, 'Add "conversation"'), (("agreed(total)", "never pay"), "takes none")]
)
def test_agreed_is_refused_where_it_cannot_be_asked(row, message):
    assert message in faults(row)[0].message
