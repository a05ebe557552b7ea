import json

import pytest

from sop_mcp.rule_values import from_json, from_key
from sop_mcp.rules.comparing import fits
from tests.core.rules.support import value


@pytest.mark.parametrize(
    ("loose", "accepted", "refused"),
    [
        ("blank", [None, "", " "], [0, "none"]),
        ("filled", [0, "a", False], [None, ""]),
        ("one_of('B-1', 2, blank)", ["b-1", "2.0", None], ["B-2", 3]),
        ("one_of(['a', 'b'])", ["b"], [["a", "b"]]),
        ("about(4.1, 0.005)", [4.103, "4.105", 4.095], [4.106, None, "four"]),
        ("about(due, 2)", ["2026-03-08", "4 March 2026"], ["2026-03-09", 2]),
        ("about('14:00', 15)", ["2:15 pm", "13:45"], ["14:16"]),
        ("about('2026-03-06 14:00', 15)", ["2026-03-06T14:15:00Z"], ["2026-03-07 14:00"]),
        ("at_least(total)", [250, "$300"], [249.99, None]),
        ("at_most(due)", ["2026-03-06"], ["2026-03-07", None]),
        ("exactly('pm_Ab3X')", ["pm_Ab3X"], ["pm_ab3x", "pm_Ab3X2"]),
        ("one_of(at_most(1), about(10, 1))", [0, 11], [5]),
        ("[about(1, 0.5), anything]", [[1.5, None], [1, "a"]], [[2, 1], [1]]),
        ("{'sku': filled, 'count': at_least(2)}", [{"sku": "a", "count": 2}], [{"count": 2}]),
        ("mentions('PO-1', total, due)", ["po-1: $250.00 by 6 March"], ["PO-12: 250 by 6 March", None]),
        ("mentions(one_of('password', 'credential'))", ["Your credential"], ["Your badge"]),
        ("mentions(about(4.1, 0.01))", ["It is 4.103%."], ["It is 4.2%."]),
        ("mentions(at_least(due))", ["We come on 9 March."], ["We come on 5 March 2026."]),
        ("mentions(exactly('pm_Ab3X'))", ["Use pm_Ab3X."], ["Use pm_ab3x."]),
        ("mentions(note)", [], ["blank", "None", ""]),
        (
            "mentions(together('PO-1', 5), together('PO-2', 7))",
            ["PO-1 is $5 and PO-2 is $7.", "5 for PO-1\n7 for PO-2", "PO-1: approx. 5. PO-2: 7."],
            ["PO-1 is $7 and PO-2 is $5.", "PO-1 and PO-2 came. They cost 5 and 7.", "PO-1\n5\nPO-2 7"],
        ),
    ],
)
def test_a_stored_loose_value_accepts_what_it_says(loose, accepted, refused):
    wanted = from_key(json.loads(json.dumps(value(loose))))
    assert [one for one in accepted + refused if fits(from_json(one), wanted)] == accepted


def test_an_agent_cannot_send_a_loose_value():
    assert not fits(from_json(value("anything")), 5)
