"""The SOP as the report: where its quotes are marked, and what each mark claims."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from sop_bundles.catalog import load_bundles, shipped_sources
from sop_grader.comparisons.comparing import Limits, compare
from sop_grader.grading import assess_stored
from sop_grader.reports.document import Document
from sop_grader.reports.html import comparison_page
from sop_grader.reports.links import Links
from sop_grader.reports.marked_sop import Marked, standings
from sop_mcp.records import PlanOptions
from sop_mcp.rules.quotes import Source
from sop_mcp.store import open_store
from tests.bundles.rules.support import RULES
from tests.grader.desk import UNJUDGED, clerk, write_desk
from tests.grader.logs import support as logs
from tests.grader.support import FAILED, as_json, record, sop


def marks(markdown, *quotes):
    document = Document(markdown)
    parts = document.parts({n: document.find(quote) for n, quote in enumerate(quotes)})
    return [(str(part.html), part.quotes) for part in parts if part.quotes]


def test_overlapping_quotes_share_the_words_that_both_have():
    found = marks("Pay the **full** sum today", "pay the full", "full sum")
    assert found == [("Pay the ", (0,)), ("full", (0, 1)), (" sum", (1,))]


def test_a_quote_runs_over_cells_and_around_struck_words():
    found = marks("| A | B |\n|---|---|\n| Digger | ~~$60~~ $75 |", "Digger $75")
    assert [words.strip() for words, _ in found] == ["Digger", "$75"]


def test_a_number_is_not_marked_inside_a_longer_one():
    document = Document("Wait 130 days. Then wait 30 days.")
    assert document.excerpt(document.find("30 days")).before == "Wait 130 days. Then wait "


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open, self.seen = [], set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.seen |= {tag, *dict(attrs)}
        self.open += [tag] * (tag != "hr")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


OURS = "p ol ul li value em strong s sup sub span code pre blockquote hr div class data-look title"
OURS += " table thead tbody tr th td h3 h4 h5 h6"
PIECES = st.sampled_from(
    [
        *(
            "pay ",
            "30 ",
            "Straße ",
            "e\u0301té ",
            "\ufb01ne ",
            "返金",
            "$5.50",
            ". ",
            "\n",
            "\n\n",
            "\n1. ",
            "\n# ",
        ),
        *("**", "~~", "`", "\n```\n", "\n> ", "|", "\n|-|-|\n", "<s>", "</s>", "<br>", "<sup>", "</span>"),
        *('<span class="red">', "<script>x</script>", "<img src=x onerror=y>", "[a](javascript:x)", "&lt;b"),
        *(
            "[a](http://e.test)",
            "![<b>](http://e.test/x.png)",
            "<http://e.test>",
            '<span class="a" onclick="x">',
        ),
    ]
)


@given(st.lists(PIECES, max_size=25).map("".join), st.data())
def test_any_text_gives_only_our_own_tags_and_each_quote_that_loads_has_a_place(markdown, data):
    document, source = Document(markdown), Source(markdown)
    quote = data.draw(st.sampled_from([*source.passages, "pay"]))
    span = document.find(quote)
    assert span or not source.has(quote)
    tags = Tags("".join(part.html for part in document.parts({0: span} if span else {})))
    assert tags.seen <= set(OURS.split()) and not tags.open


def states(db):
    with open_store(db) as store:
        graded = assess_stored(store, "r")
    return {
        rule: (one.state, one.episodes) for rule, one in standings(graded, graded.graders["desk"]).items()
    }


def test_each_rule_has_its_true_state(db, tmp_path):
    rules = [*RULES, UNJUDGED, ("6", "Never send a card's number", "", "")]
    record(db, "r", clerk(silent=[1]), write_desk(tmp_path / "desk", rules, tasks=4))
    found = states(db)
    assert [found[rule] for rule in ("3.2", "5", "4.1", "2.1", "6")] == [
        *(("broken", 1), ("undecided", 1), ("kept", 3), ("never", 0), ("untested", 0))
    ]


def test_an_agent_that_never_decides_keeps_no_rule(db, tmp_path):
    record(db, "r", lambda player: FAILED, write_desk(tmp_path / "desk"))
    assert "kept" not in {state for state, _ in states(db).values()}


def test_a_rule_that_only_the_tool_upheld_is_not_kept(db, tmp_path):
    def hasty(player):
        player.note("issue_refund", "error", error="No.", order_id=player.input["order_id"], amount=1)
        return clerk()(player)

    record(db, "r", hasty, write_desk(tmp_path / "desk"))
    assert states(db)["4.1"] == ("tried", 3)


def test_a_log_that_is_not_stored_marks_a_refused_call_in_another_document(tmp_path):
    rules = "rule,says,when,then\ncap,Pay at most 10,args.amount > 10,never refund\n"
    policy = logs.write_rules(tmp_path / "policy", rules, documents=["annex.md"])
    (policy / "annex.md").write_text("Pay at most 10.")
    refused = logs.Use("refund", {"amount": 50}, "Error: no", failed=True)
    log = logs.write_lines(tmp_path / "log.jsonl", [logs.chat([logs.user("Pay me."), refused])])
    html = sop("grade", "--traces", log, "--sop", policy, "--format", "html").stdout
    assert '<mark class="tried">Pay at most 10.</mark>' in html


def test_giving_up_does_not_count_as_keeping_a_rule_better(db, tmp_path):
    desk = write_desk(tmp_path / "desk")
    record(db, "base", clerk(limit=999), desk)
    record(db, "quits", lambda player: FAILED, desk)
    record(db, "mended", clerk(), desk)
    sop("export", "base", "--scores-only", "--output", baseline := tmp_path / "base.jsonl")
    for base, new, better in (("base", "quits", 0), ("base", "mended", 1), (baseline, "mended", 1)):
        assert {one["rule"]: one["better"] for one in as_json("compare", base, new)["rules"]}["2.2"] == better


@pytest.mark.parametrize("name", [source.name for source in shipped_sources()])
def test_every_quote_of_a_built_in_procedure_is_marked_on_its_page(name):
    [bundle] = load_bundles([name], options=PlanOptions(cases=1))
    bundle.close()
    page = Marked([("", bundle.procedure.text), *bundle.documents.items()], bundle.rule_rows)
    shown = {page.places[n] for text in page.texts for part in page.parts(text) for n in part.quotes}
    unmarked = [r.says for n, r in enumerate(bundle.rule_rows) if r.says and page.places.get(n) not in shown]
    assert shown and not unmarked


def report(db, folder, rules, agent):
    record(db, "r", agent, write_desk(folder, rules))
    return sop("grade", "r", "--format", "html").stdout


def test_a_passage_that_no_case_reached_does_not_look_kept_for_sharing_a_rule(db, tmp_path):
    rules = [("2" if name in ("2.1", "2.2") else name, *rest) for name, *rest in RULES]
    html = report(db, tmp_path / "desk", rules, clerk())
    assert '<mark class="shared">more than 30 days after delivery is denied.</mark>' in html
    assert not re.search("✓[^<]*rule 2[ <]", html)
    assert "✓ kept in 2 episodes · rule 3.1" in html


def test_a_wrong_amount_is_told_by_its_tool_with_no_tick_on_the_decision(db, tmp_path):
    html = report(db, tmp_path / "desk", RULES, clerk(overpays=[0]))
    assert "<b>wrong value.</b>" in html and "Harm means" in html
    assert re.findall('class="what">(.*?)<', html) == ["Called issue_refund", "Call issue_refund"]
    assert "✓\u00a0refund" not in html


@pytest.mark.parametrize(
    ("when", "words"),
    [
        (
            "args.amount >= 10 and args.amount != 3",
            "the call's amount is at least 10 and the call's amount is not 3",
        ),
        ("(1 > 2 or 3 < 4) and not 5 == 6", "(1 is over 2 or 3 is under 4) and not 5 == 6"),
        ("args.order_id == mentions(order_id)", "the call's order_id mentions order_id"),
    ],
)
def test_a_broken_never_gives_its_condition_in_words(db, tmp_path, when, words):
    html = report(db, tmp_path / "desk", [*RULES, ("5", "", when, "never issue_refund")], clerk())
    assert f'<dd class="text">{escape(words)}</dd>' in html


def test_words_that_were_never_said_are_not_blamed_on_some_other_turn(db):
    def greets(player):
        player.insist("say", text="Hello.")
        return {}

    record(db, "r", greets, "ferry_booking_desk", max_tasks=1)
    html = sop("grade", "r", "--format", "html").stdout
    assert "call say with asks" in html and "turn agent first-bad" not in html


def test_an_older_run_says_that_it_lacks_its_documents(db, tmp_path):
    desk = write_desk(tmp_path / "desk", files={"annex.md": "More words."})
    (desk / "metadata.json").write_text(
        '{"documents": ["annex.md"],' + (desk / "metadata.json").read_text()[1:]
    )
    record(db, "r", clerk(), desk)
    exported = sop("export", "r", "--with-key").stdout
    (old := tmp_path / "old.jsonl").write_text(re.sub(r'"documents": ?\{.*?\},', "", exported))
    assert "More words." in sop("grade", "r", "--format", "html").stdout
    assert "without the SOP's other documents" in sop("grade", "--traces", old, "--format", "html").stdout


def test_a_comparison_links_to_a_renamed_rule_by_each_runs_own_name(db, tmp_path):
    renamed = [(name and f"R{name}", *row) for name, *row in RULES]
    for run, rules in {"base": RULES, "new": renamed}.items():
        record(db, run, clerk(silent=[0]), write_desk(tmp_path / "desk", rules))
    with open_store(db) as store:
        base, new = assess_stored(store, "base"), assess_stored(store, "new")
        html = comparison_page(compare(base, new, Limits()), new, Links(), names=[])
    assert "run=base&amp;sop=desk&amp;broken=3.2" in html and "run=new&amp;sop=desk&amp;broken=R3.2" in html
