"""Each validator accepts the valid answer, and names what is wrong with a near miss."""

import json
import re

import pytest

from sop_clients.author.prompts import brief
from sop_clients.author.stage_order import STAGES, Work
from sop_clients.author.stages.parsing import unwrap
from sop_clients.author.stages.sop import diff, read_refinement
from tests.clients.author.support import ANSWERS, CASES, QUESTION, REFINED, SOURCE, work

NEAR_MISSES = [
    ("draft", SOURCE, "Be careful.", "too short"),
    ("schema", "}\n", "", "not valid JSON"),
    ("schema", '"maximum": 900', '"maximum": NaN', "NaN"),
    ("schema", '"maximum": 900', '"maximum": 900, "maximum": 9', "'maximum' is used 2 times"),
    ("schema", '"maximum": 900, ', "", "needs a minimum and a maximum"),
    ("schema", '"name": "bike_id"', '"name": "kind"', "facts #1, name: 'kind' is reserved"),
    ("schema", '"name": "bike_id"', '"name": "../x"', "lower_snake_case"),
    ("schema", '"name": "bike_id"', '"name": "decision"', "'decision' is used 2 times"),
    ("schema", '"release"]', '"Charge"]', "'charge' is used 2 times"),
    ("schema", '["inspected"', '["inspcted"', "Did you mean 'inspected'"),
    ("schema", '"value": 50', '"value": 950', "outside the range"),
    ("sop", "## Questions", "## Queries", "must end with a section"),
    ("sop", "A1:", "", "malformed"),
    ("sop", "A1:", "A1: Yes.", "only the author may"),
    ("sop", "or more", "or more within 3 days", "number 3 is not in the author's text"),
    ("sop", "50 euros", "a lot of euros", "number 50 is gone"),
    ("sop", "is release", "is made", "never says when decision is 'release'"),
    ("cases", '"quote": 0}', '"quote": -1}', "cases #6, data, quote: -1 is outside"),
    ("cases", '"quote": 0}', '"quote": true}', "not of type number"),
    ("cases", '"quote": 0}', '"quote": null}', "not nullable"),
    ("cases", ', "quote": 0}', "}", "quote is missing"),
    ("cases", '"R-4"', '" R-4"', "padded"),
    ("cases", '"quote": 50}', '"quote": 51}', "No boundary case has quote = 50"),
    ("cases", '["cheap"]', '["costly"]', "No case takes the branch cheap"),
    ("cases", '"release"', '"refer"', "No case has decision = 'release'"),
    ("cases", '"release"', '"keep"', "not one of refer"),
    ("cases", '"failure"', '"ordinary"', 'kind "failure"'),
    ("cases", json.dumps(CASES["cases"][1]), json.dumps(CASES["cases"][0]), "same data as #1"),
    ("cases", json.dumps(CASES["cases"][1]) + ", ", "", "needs at least 6"),
    ("apis", '["inspected"]', '["quote"]', "No tool reveals the fact inspected"),
    ("apis", '["inspected"]', '["inspected", "decision"]', "'decision' is not a fact"),
    ("apis", '"depends_on": []', '"depends_on": ["get_quote"]', "circle"),
    ("apis", '["get_rental"]', "[]", "get_inspection takes bike_id, but does not depend"),
    ("apis", '"name": "rental_id"', '"name": "rental"', "a lookup takes one argument"),
    ("apis", "Returns quote.", "", "needs its behaviour"),
    ("toolspecs", '"get_quote"', '"get_price"', "get_quote has no specification"),
    ("toolspecs", "Returns quote.", "Returns a price.", "must name, from its result: quote"),
    ("toolspecs", '["rental_id"]', "[]", "must both be exactly: rental_id"),
    ("toolspecs", '"string"', '"integer"', 'needs "type": "string"'),
    ("toolspecs", '"string"', '"text"', "inputSchema: at "),
    ("toolspecs", '"string"', '"string", "pattern": "^X"', "refuses a value that a case has"),
    ("tools", "calls, ", "", "def get_quote(task, calls, bike_id)"),
    ("tools", 'task["quote"]', 'task.get("decision")', "must not read decision"),
    ("tools", 'task["quote"]', 'task["qoute"]', "Did you mean 'quote'"),
    ("tools", "import ToolError", "import loading", "import only"),
    ("tools", "from sop", "# coding: utf-7\nfrom sop", "declares a coding"),
    ("reference", "def solve", "import os\ndef solve", "Line 1: import only"),
    ("reference", "bike = ", "bike = open('data.csv') and ", "do not use open"),
    ("reference", "bike = ", "bike = date.today() and ", "clock"),
    ("reference", "call):", "call)", "not valid Python"),
    ("reference", "def solve", "def main", "def solve(task_input, call)"),
    ("reference", '"get_quote"', '"get_qoute"', "is not a tool"),
    ("reference", "rental_id=", "rental=", "takes these keyword arguments: rental_id"),
]


@pytest.mark.parametrize(("stage", "old", "new", "message"), NEAR_MISSES, ids=lambda value: value[:20])
def test_a_near_miss_is_named(stage, old, new, message):
    assert work().problems(STAGES[stage], ANSWERS[stage], fresh=True) is None
    assert message in work().problems(STAGES[stage], ANSWERS[stage].replace(old, new), fresh=True)


def test_the_author_may_add_a_figure_and_a_writer_may_renumber():
    assert work().problems(STAGES["sop"], REFINED.replace("50 euros", "75 euros")) is None
    renumbered = REFINED.replace("4. Otherwise", "7.1 Otherwise, after steps 5 and 6,").replace("50", "50.00")
    assert work().problems(STAGES["sop"], renumbered, fresh=True) is None


@pytest.mark.parametrize("word", ["`volume_m3`", "tier_7", "CO2", "v1.5"])
def test_digits_in_a_word_are_not_a_figure(word):
    added = REFINED.replace("Submit it", f"Submit {word}")
    assert work().problems(STAGES["sop"], added, fresh=True) is None
    assert work(draft=f"{SOURCE}See {word}.").problems(STAGES["sop"], REFINED, fresh=True) is None


@pytest.mark.parametrize("figure", ["3 days", "3kg", "$3", "USD3", "_3_", "3m2", "最多3天"])
def test_a_new_figure_is_refused_with_its_place_even_if_a_word_has_its_digits(figure):
    added = REFINED.replace("Submit it", f"Submit {figure}")
    problems = work(draft=f"{SOURCE}See volume_m3.").problems(STAGES["sop"], added, fresh=True)
    assert "number 3 is not in the author's text (line 4: " in problems and f"Submit {figure}" in problems
    assert problems.count("The number") == 1


def test_a_dropped_figure_is_shown_in_the_authors_text():
    problems = work().problems(STAGES["sop"], REFINED.replace("50 euros", "dear"), fresh=True)
    assert "in the author's text, line 5: " in problems and "If it is 50 euros" in problems


def test_answers_are_served_apart_from_their_questions_and_prevail():
    text = REFINED.replace("A1:", "A1: Yes,\nalways.\nQ2: Who pays?\nA2:")
    added = read_refinement(text, work().schema).served.partition("## Clarifications")[2]
    lead, *entries = added.strip().split("\n\n")
    assert "prevails" in lead
    assert entries == [f"**Question:** {QUESTION}", "**Answer:** Yes, always."]


def test_a_format_is_allowed_and_not_enforced_as_the_brief_says():
    dated = ANSWERS["toolspecs"].replace('"string"', '"string", "format": "date"')
    assert work().problems(STAGES["toolspecs"], dated, fresh=True) is None


def test_an_open_question_is_not_served_and_rewrapping_is_no_change():
    refinement = read_refinement(REFINED.replace("Submit it and stop.", "Stop\n   here."), work().schema)
    assert "tax" not in refinement.served and refinement.open_questions
    assert diff(SOURCE, refinement).strip() == ""


def test_a_fence_is_taken_off_an_answer_but_not_out_of_prose():
    assert unwrap("```markdown\n# A\n```\n", prose=True) == "# A\n"
    assert unwrap("# A\n```\nb\n```\n", prose=True) == "# A\n```\nb\n```\n"


def test_the_example_in_the_first_brief_is_valid():
    example = re.search(r"```json\n(.*?)```", brief(STAGES["schema"], work()), re.DOTALL)[1]
    assert Work("", "", 2).problems(STAGES["schema"], example) is None
