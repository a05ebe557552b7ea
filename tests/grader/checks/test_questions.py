"""Questions that a task did not call for are counted, and cost nothing."""

import pytest

from tests.grader.support import PROCESS, REFERENCE, as_json, look_up, record, write_claims

PEOPLE = {"clerk": {"history": "history", "rule": "rule"}}
ASKED = {"tool": "ask_clerk", "when": {"parity": "odd"}}
REQUIRED = PROCESS | {"required": [*PROCESS["required"], ASKED]}
ASKING = REFERENCE.replace("    claim =", '    call("ask_clerk", topic="history")\n    claim =')


def asks(*topics):
    def agent(player):
        look_up(player)
        for topic in topics:
            player.insist("ask_clerk", topic=topic)
        return player.labels

    return agent


@pytest.mark.parametrize(
    ("bundle", "topics", "needless"),
    [
        ({"process": REQUIRED}, ["history"], 4),
        ({"process": REQUIRED}, ["history", "history"], 12),
        ({"process": None, "reference": ASKING}, ["history"], 0),
        ({"process": None, "reference": ASKING}, ["rule", "history"], 8),
        ({"process": PROCESS, "reference": ASKING}, ["history"], 0),
        ({"process": None}, ["history"], None),
    ],
)
def test_a_question_is_needless_unless_a_rule_or_the_reference_asks_it(
    db, tmp_path, bundle, topics, needless
):
    record(db, "r", asks(*topics), write_claims(tmp_path / "claims", people=PEOPLE, **bundle))
    grade = as_json("grade")["sops"]["claims"]
    assert grade["process"]["needless_questions"] == needless
    assert grade["compliant_tsr"] == (None if needless is None else 1)
