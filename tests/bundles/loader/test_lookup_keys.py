"""An agent must be able to name a look-up's key, and to learn its value."""

import pytest

from tests.bundles.loader.support import Play, load


def test_a_look_up_by_a_spreadsheets_heading_has_an_argument_that_model_apis_accept(tmp_path):
    lookups = {"get_order": {"key": "Order ID", "columns": ["amount"]}}
    files = {"data.csv": "Order ID,amount,verdict\nA1,5,pay\nA2,900,hold\n"}
    bundle = load(tmp_path, files, lookups=lookups, arguments="enforce")
    assert list(bundle.procedure.tools[0].input_schema["properties"]) == ["Order_ID"]
    assert Play(bundle)("get_order", Order_ID="A1").result == {"amount": 5}


@pytest.mark.parametrize(
    ("inputs", "unusable"),
    [(["desk"], ["get_buyer", "get_order"]), (["buyer"], ["get_order"]), (["email"], [])],
)
def test_a_look_up_whose_key_no_agent_can_learn_is_a_warning(tmp_path, inputs, unusable):
    lookups = {
        "get_buyer": {"key": "buyer", "columns": ["age"]},
        "get_order": {"key": "order", "columns": ["buyer"]},
    }
    table = "order,desk,email,buyer,age,verdict\nA1,north,About A1,B7,30,pay\nA2,south,Hello,B8,40,hold\n"
    bundle = load(tmp_path, {"data.csv": table}, lookups=lookups, input_columns=inputs)
    assert [warning.place for warning in bundle.warnings] == [f"lookups.{name}" for name in unusable]


def test_a_key_is_found_by_its_value(tmp_path):
    files = {"data.csv": "day,amount,verdict\n6/7/2026,5,pay\n6/14/2026,6,hold\n"}
    play = Play(load(tmp_path, files, lookups={"get": {"key": "day", "columns": ["amount"]}}))
    assert [play("get", day=day).returned for day in ("2026-06-07", "2026-07-06")] == [True, False]
