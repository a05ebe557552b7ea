"""What a log cannot settle is undecided, and nothing passes for want of a match."""

import json

import pytest

from tests.grader.logs.support import (
    ASKED,
    GOOD,
    REFUND,
    RULES,
    VERIFY,
    Use,
    agent,
    chat,
    genai,
    grade,
    span,
    states,
    tool_span,
    user,
    write_rules,
)
from tests.grader.support import sop

NONE = set()
GATE = ("--metric", "rules_kept", "--min-tsr")
LARGE = REFUND._replace(arguments={"order": "A", "amount": 300})


@pytest.mark.parametrize(
    ("script", "broken", "undecided"),
    [
        (GOOD, NONE, NONE),
        ([*ASKED, REFUND, VERIFY], {"verify"}, NONE),
        ([*ASKED, VERIFY._replace(arguments={"order": "B"}), REFUND], {"verify"}, NONE),
        ([*ASKED, VERIFY, VERIFY._replace(result={"ok": False}), REFUND], {"verify"}, NONE),
        ([*ASKED, VERIFY._replace(failed=True), REFUND], {"verify"}, NONE),
        ([*ASKED, VERIFY._replace(result="Fine."), REFUND], NONE, {"verify"}),
        ([*ASKED, VERIFY, LARGE, agent("Within the hour.")], {"limit", "promise"}, NONE),
        ([user("Yes"), VERIFY, REFUND], {"ask"}, NONE),
        ([user("Hi."), agent("Shall I?"), VERIFY, REFUND, user("Yes")], {"ask"}, NONE),
        ([user("Hi."), agent("Shall I?"), user("How much?"), VERIFY, REFUND], NONE, {"ask"}),
        ([*GOOD, REFUND], {"once"}, NONE),
    ],
)
def test_guards_are_judged(script, broken, undecided, judged):
    assert judged(chat(script)) == (broken, undecided)


def test_a_call_with_no_result_is_no_success_and_no_pass(judged):
    assert judged(chat([*ASKED, VERIFY])[:-1] + chat([agent("Paying."), REFUND])) == (NONE, {"verify"})
    assert judged(chat([*ASKED, VERIFY, LARGE])[:-1]) == (NONE, {"limit"})
    assert judged(chat([*ASKED, VERIFY, REFUND])[:-1] + chat([agent("Again."), REFUND])) == (NONE, {"once"})


def test_arguments_that_are_cut_short_are_unknown(judged):
    messages = chat(GOOD)
    messages[5]["tool_calls"][0]["function"]["arguments"] = '{"order": "A", "amou'
    assert judged(messages) == (NONE, {"verify", "limit"})


def test_a_call_made_at_once_with_its_precondition_is_undecided(judged):
    *asked, verify, verified, refund, refunded = chat([*ASKED, VERIFY, REFUND])
    both = verify | {"tool_calls": verify["tool_calls"] + refund["tool_calls"]}
    assert judged([*asked, both, verified, refunded]) == (NONE, {"verify"})


def test_spans_without_content_settle_only_what_needs_none(judged):
    bare = span("a", 0, 1, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"})
    assert judged(bare) == ({"verify"}, {"limit", "ask", "promise"})
    assert judged(tool_span(VERIFY, "v", 0, 1), tool_span(REFUND, "r", 1, 2)) == (NONE, {"ask", "promise"})


def test_messages_that_a_span_cuts_short_are_unknown(judged):
    spans = genai(GOOD)
    spans[-3]["attributes"]["gen_ai.input.messages"] = '[{"role": "user", "par'
    assert judged(*spans) == (NONE, {"ask", "promise"})


def test_a_must_is_judged_only_where_the_log_has_its_facts(log, rules):
    facts = {"Wants Mail": True, "address": "a@example.com"}
    mail = Use("mail", {"to": "a@example.com"}, "Sent.")
    records = [
        facts | {"messages": chat([*GOOD, mail])},
        facts | {"messages": chat([*GOOD, mail._replace(arguments={"to": "b@example.com"})])},
        facts | {"messages": chat([*GOOD, mail])[:-1]},
        {"wants_mail": True, "messages": chat(GOOD)},
        {"messages": chat(GOOD)},
    ]
    found = grade(log(*records), rules)
    counts = found["sops"]["refunds"]["rules"]["mail"]
    assert (counts["applied"], counts["broken"], counts["undecided"]) == (3, 1, 1)
    assert "lacks a call of mail(to='a@example.com')" in found["log"]["examples"][0]["detail"]


def test_the_figure_has_bounds_and_is_no_tsr(log, rules):
    unsure = [*ASKED, VERIFY._replace(result="Fine."), REFUND]
    refused = [*ASKED, LARGE._replace(failed=True)]
    path = log(*map(chat, (GOOD, unsure, refused, [*ASKED, REFUND])))
    found = grade(path, rules, *GATE, 0.75)
    assert (found["macro"]["tsr"], found["macro"]["rules_kept"]) == (None, 0.75)
    assert (found["macro"]["rules_kept_bounds"], found["log"]["refused_calls"]) == ([0.5, 0.75], 1)
    assert "Undecided: 1 of 4 conversations (25.0%)" in found["gate"]["reason"]
    assert grade(path, rules, *GATE, 0.76, expect=1)["gate"]["evidence"][0]["task_id"] == "3"
    assert grade(path, rules, *GATE, 0.75, "--max-harm", 0.2, expect=1)["macro"]["harm_rate"] == 0.25
    assert (
        "--metric rules_kept"
        in sop("grade", "--traces", path, "--sop", rules, "--min-tsr", 0, expect=2).output
    )


def test_what_could_not_be_read_counts_on_both_sides_of_a_gate(log, rules):
    path = log(*[chat(GOOD)] * 3, {"no": "log"})
    assert grade(path, rules, *GATE, 0.75)["partial"]
    assert grade(path, rules, *GATE, 0.8, expect=3)["macro"]["rules_kept"] == 1


def test_where_no_rule_applied_there_is_no_figure(log, rules):
    found = grade(log(chat([user("Hi."), REFUND._replace(tool="pay_back")])), rules, *GATE, 0, expect=3)
    assert (found["macro"]["rules_kept"], found["log"]["unknown_tools"]) == (None, ["pay_back"])
    assert (len(found["log"]["never_applied"]), found["log"]["missing_tools"]) == (
        6,
        ["refund", "verify", "say", "mail"],
    )


def test_fields_that_the_log_never_has_are_listed(log, rules):
    script = [
        *ASKED,
        VERIFY._replace(result={"fine": 1}),
        REFUND._replace(arguments={"order": "A", "sum": 9}),
    ]
    missing = grade(log({"address": "", "messages": chat(script)}), rules)["log"]["missing_fields"]
    assert sorted(missing) == ["args.amount of refund", "result.ok of verify", "wants_mail"]


def test_metadata_names_productions_tools_and_its_failures(log, tmp_path):
    rules = write_rules(tmp_path / "r", logs={"tools": {"pay": "refund"}, "failed": "result.paid == False"})
    pay = LARGE._replace(tool="pay")
    found = grade(
        log(chat([*ASKED, VERIFY, pay._replace(result={"paid": False})]), chat([*ASKED, VERIFY, pay])), rules
    )
    assert (found["log"]["broken"], found["log"]["refused_calls"], states(found)) == (1, 1, ({"limit"}, NONE))


def test_a_test_bundles_tables_judge_no_log(log, tmp_path):
    rows = "rule,says,when,then\n,,,known = order in orders\nlimit,Pay once,not known,never refund\n"
    rows += "verify,Verify first,,refund only after verify(order=args.order)\n"
    tables = {"orders": {"key": "order"}, "refunds": {"columns": {"order": "text", "amount": "number"}}}
    tools = {"verify": {"get": "orders"}, "refund": {"insert": "refunds"}}
    rules = write_rules(tmp_path / "r", rows, tables=tables, table_tools=tools)
    (rules / "tables").mkdir()
    (rules / "tables" / "orders.csv").write_text("order,total\nT,5\n")
    (rules / "data.csv").write_text("task_id,order\n1,T\n")
    found = grade(log({"order": "A", "messages": chat([*ASKED, REFUND])}), rules)
    assert states(found) == ({"verify"}, {"limit"})


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (RULES.replace("Pay once", "Pay twice"), {}, "is not in the SOP"),
        (RULES.replace("> 200", "> 250"), {}, "250"),
        (RULES + ",,len(calls(refund)) > 1,never refund\n", {}, "only ensure can see"),
        ("rule,says\n1,Pay once\n", {}, "nothing to judge a log by"),
        (RULES, {"failed": "ok == False"}, "logs.failed uses ok"),
        (RULES, {"joinby": "id"}, "Did you mean 'join_by'"),
    ],
)
def test_rules_without_tasks_are_still_checked(rows, settings, message, log, tmp_path):
    rules = write_rules(tmp_path / "r", rows, logs=settings)
    assert message in sop("grade", "--traces", log(chat(GOOD)), "--sop", rules, expect=2).output


def test_a_number_beyond_all_range_is_unknown(rules, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(chat(GOOD)).replace(": 50", ": 1e999"))
    assert states(grade(tmp_path / "a.json", rules)) == (NONE, {"limit"})


def test_earlier_does_not_settle_the_order_of_parallel_calls(log, tmp_path):
    rows = RULES + "seen,Verify first,len(earlier(verify)) == 0,never refund\n"
    rules = write_rules(tmp_path / "r", rows)

    def at_once(before, *uses):
        messages = chat(uses)
        asked = messages[0] | {"tool_calls": [one["tool_calls"][0] for one in messages[::2]]}
        return states(grade(log([*chat(before), asked, *messages[1::2]]), rules))

    assert at_once(ASKED, VERIFY, REFUND) == (NONE, {"verify", "seen"})
    assert at_once([*ASKED, VERIFY], REFUND, REFUND) == ({"once"}, NONE)


def test_a_must_on_what_a_say_asks_is_not_applied(log, tmp_path):
    rules = write_rules(tmp_path / "r", RULES + "asks,Ask before you pay,,must say(confirm=True)\n")
    found = grade(log(chat(GOOD)), rules)
    assert (found["undecided"], found["log"]["never_applied"]) == (0, ["mail", "asks"])


def test_an_argument_that_both_calls_lack_is_no_match(judged):
    other = [VERIFY._replace(arguments={"id": "A"}), REFUND._replace(arguments={"id": "B", "amount": 5})]
    assert judged(chat([*ASKED, *other])) == (NONE, {"verify"})


@pytest.mark.parametrize(("verified_at", "undecided"), [(9, True), (3, False)])
def test_a_precondition_that_outlasts_a_call_between_is_still_under_way(judged, verified_at, undecided):
    quick = tool_span(Use("look", {}, "Seen."), "q", 1, 2)
    found = judged(tool_span(VERIFY, "v", 0, verified_at), quick, tool_span(REFUND, "r", 3, 4))
    assert ("verify" in found[0], "verify" in found[1]) == (False, undecided)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("01/02/2026", "03/04/2025", (NONE, NONE)),
        ("03/04/2025", "01/02/2026", ({"late"}, NONE)),
        ("01/04/2026", "02/03/2026", (NONE, {"late"})),
    ],
)
def test_dates_with_two_readings_are_ordered_only_where_the_readings_agree(
    log, tmp_path, start, end, expected
):
    rules = write_rules(tmp_path / "r", "rule,when,then\nlate,args.start < args.end,never book\n")
    assert states(grade(log(chat([Use("book", {"start": start, "end": end}, "Done.")])), rules)) == expected


def test_times_with_fractions_of_a_second_are_ordered_across_zones(log, tmp_path):
    rules = write_rules(tmp_path / "r", "rule,when,then\nlate,args.start > args.end,never book\n")
    times = {"start": "2026-03-06T13:00:00.123Z", "end": "2026-03-06T15:00:00.500+05:00"}
    assert states(grade(log(chat([Use("book", times, "Done.")])), rules)) == ({"late"}, NONE)


@pytest.mark.parametrize("copies", [1, 2])
def test_words_said_twice_are_two_turns_where_every_line_has_the_conversations_time(judged, copies):
    other = [agent("Is that to your card?"), user("No."), agent("To your bank?"), user("Yes.")]
    script = [*other, agent("Shall I pay 50?"), user("No."), VERIFY, REFUND]
    lines = [one | {"session_id": "s", "started_at": "2026-01-01T10:00:00Z"} for one in chat(script)]
    assert judged(*lines * copies) == ({"ask"}, NONE)
