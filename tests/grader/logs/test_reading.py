"""Every format gives the same events, however its file is saved."""

import gzip
import json
import random
import subprocess

import pytest
from mcp.types import CallToolResult, TextContent

from sop_grader.logs.consent import consent
from tests.grader.logs.support import (
    ASKED,
    FORMATS,
    GOOD,
    REFUND,
    VERIFY,
    Use,
    agent,
    atif,
    chat,
    episodes,
    genai,
    grade,
    openinference,
    requests,
    responses,
    span,
    states,
    tool_span,
    user,
    write_lines,
    write_rules,
)
from tests.grader.support import sop
from tests.support import SOP_MCP

MCP = {"mcp.method.name": "tools/call"}


def tools(episode):
    return [call.tool for call in episode.calls]


def random_script(rng):
    script = [user("Hello.")]
    for n in range(rng.randint(1, 12)):
        use = Use(rng.choice(["verify", "refund"]), {"order": rng.choice("AB")}, {"n": n}, rng.random() < 0.3)
        script += rng.choice([[use], [agent(f"Well? {n}"), user(rng.choice(["yes", "no", "Why?"]))]])
    return [*script, agent("Goodbye.")]


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_gives_the_events_of_the_script(form, log, rules):
    for seed in range(8):
        script = random_script(random.Random(seed))
        (episode,) = episodes(log(*FORMATS[form](script)), rules)
        told = [user(episode.input["message"])]
        for call in episode.calls:
            if call.tool != "say":
                told.append(Use(call.tool, call.arguments, call.result, call.outcome == "error"))
            else:
                told += [agent(call.arguments["text"]), *filter(all, [user(call.result["reply"])])]
        assert told == [one._replace(result=None) if one[-1] is True else one for one in script]
        assert not any(call.alongside or call.unlogged for call in episode.calls) and not episode.unlogged


@pytest.mark.parametrize(
    "saved",
    [
        lambda records: json.dumps(records, indent=2).encode("utf-8-sig"),
        lambda records: json.dumps(records, indent=2).replace("\n", "\r\n").encode("utf-16"),
        lambda records: "\n".join(json.dumps(one, indent=4) for one in records).encode(),
        lambda records: ("[\n" + ",\n".join(map(json.dumps, records)) + "\n]").encode(),
        lambda records: gzip.compress("\n\n".join(map(json.dumps, records)).encode()),
        lambda records: json.dumps({"0": records[0], "1": records[1]}).encode(),
    ],
)
def test_a_file_is_read_however_it_is_saved(saved, log, rules, tmp_path):
    records = [{"messages": chat(GOOD)}, {"messages": chat([*ASKED, REFUND])}]
    (tmp_path / "log").write_bytes(saved(records))
    assert episodes(tmp_path / "log", rules) == episodes(log(*records), rules)


def test_standard_input_may_be_gzipped(rules):
    command = [*SOP_MCP, "grade", "--traces", "-", "--sop", rules, "--format", "json"]
    done = subprocess.run(command, input=gzip.compress(json.dumps(chat(GOOD)).encode()), capture_output=True)
    assert json.loads(done.stdout)["macro"]["rules_kept"] == 1


def test_what_python_writes_and_json_lacks_is_read(log, rules):
    messages = chat([user("Cut \ud83d"), VERIFY])
    messages[-1]["content"] = str({"ok": True, "note": None})
    (episode,) = episodes(log({"score": float("nan"), "messages": messages}), rules)
    assert (episode.input["score"], episode.calls[0].result) == (None, {"ok": True, "note": None})


def test_a_conversation_has_its_id_or_else_its_number(log, rules):
    records = [
        chat(GOOD),
        {"id": "a", "tier": 2, "turns": chat(GOOD)},
        {"id": "a", "turns": chat(GOOD)},
        chat(GOOD),
    ]
    found = episodes(log(*records), rules)
    assert [one.task_id for one in found] == ["0", "a", "a#2", "3"]
    assert found[1].input == {"id": "a", "tier": 2, "message": "Refund A."}


@pytest.mark.parametrize(
    ("asked", "answered", "results"),
    [
        ("ab", "ba", [1, 0]),
        ("aa", "aa", [0, 1]),
        ("ab", "xy", [0, 1]),
        ("ab", "xa", [1, 0]),
        ("ab", "b", [None, 0]),
    ],
)
def test_results_go_by_id_and_else_in_order(asked, answered, results, log, rules):
    calls = [{"id": name, "function": {"name": "verify", "arguments": "{}"}} for name in asked]
    replies = [{"role": "tool", "tool_call_id": name, "content": str(n)} for n, name in enumerate(answered)]
    (episode,) = episodes(log([{"role": "assistant", "tool_calls": calls}, *replies]), rules)
    assert [call.result for call in episode.calls] == results


def test_a_reused_id_does_not_answer_an_earlier_call(log, rules):
    asked, answered = chat([VERIFY])
    (episode,) = episodes(log([asked, *chat([user("Well?")]), asked, answered]), rules)
    assert [call.outcome for call in episode.calls if call.tool == "verify"] == ["unknown", "ok"]


@pytest.mark.parametrize(
    ("content", "outcome", "result"),
    [
        ({"content": [{"type": "text", "text": '{"ok": 1}'}], "isError": False}, "ok", {"ok": 1}),
        ({"content": [{"type": "text", "text": "No such order."}], "isError": True}, "error", None),
        ('{"error": "No such order."}', "error", None),
        ('{"paid": true, "error": "No mail."}', "ok", {"paid": True, "error": "No mail."}),
        ("Errors: none", "ok", "Errors: none"),
        ("12e45678", "ok", "12e45678"),
    ],
)
def test_a_result_is_taken_out_of_its_wrapper(content, outcome, result, log, rules):
    asked, answered = chat([VERIFY])
    ((call,),) = (one.calls for one in episodes(log([asked, answered | {"content": content}]), rules))
    assert (call.outcome, call.result) == (outcome, result)


def test_requests_of_conversations_that_open_alike_are_told_apart(log, rules):
    one, other = requests(GOOD), requests([*ASKED, REFUND, agent("Paid.")])
    found = episodes(log(*(line for pair in zip(one, other, strict=False) for line in pair), one[-1]), rules)
    assert sorted(map(tools, found)) == [["say", "refund", "say"], ["say", "verify", "refund", "say"]]


def test_responses_are_chained_by_their_ids(judged):
    items = responses(GOOD)
    cuts = [(0, 1, 2), (2, 3, 5), (5, 6, 8), (8, 9, 10)]
    lines = [
        {
            "request": {"input": items[a:b], "previous_response_id": f"r{a}" if a else None},
            "response": {"id": f"r{c}", "output": items[b:c]},
        }
        for a, b, c in cuts
    ]
    assert judged(*lines) == (set(), set())
    broken, undecided = judged(*lines[2:])
    assert not broken and "verify" in undecided


def test_the_spans_of_agent_client_and_server_are_one_call(log, rules):
    spans = [
        tool_span(REFUND, "agent", 0, 9),
        tool_span(REFUND._replace(failed=True), "client", 1, 8, MCP, parent="agent", kind=3),
        tool_span(REFUND, "server", 2, 7, MCP, kind=2),
        tool_span(REFUND, "again", 10, 11),
    ]
    (episode,) = episodes(log(spans[0], spans[1], spans[3], spans[0]), rules)
    assert [call.outcome for call in episode.calls] == ["error", "ok"]
    assert tools(*episodes(log(spans[0], spans[2]), rules)) == ["refund"]


def test_a_clients_two_layers_of_spans_are_one_call(log, rules):
    layers = [tool_span(REFUND, f"s{n}", n, 9 - n, MCP, parent=f"s{n - 1}") for n in (1, 2)]
    assert tools(*episodes(log(tool_span(REFUND, "s0", 0, 9), *layers), rules)) == ["refund"]


def test_a_call_that_succeeds_twice_within_one_span_counts_twice(log, rules):
    inner = [tool_span(REFUND, f"client{n}", n, n + 1, MCP, parent="agent") for n in (1, 3)]
    assert tools(*episodes(log(tool_span(REFUND, "agent", 0, 9), *inner), rules)) == ["refund", "refund"]


def test_traces_in_several_files_make_one_conversation_by_its_id(rules, tmp_path):
    for name, use, start in (("a", REFUND, 5), ("b", VERIFY, 1)):
        write_lines(
            tmp_path / f"{name}.jsonl", [tool_span(use, name, start, start + 1, trace=name, parent="r")]
        )
    roots = [span("r", 0, 9, {"gen_ai.conversation.id": "c"}, trace=name) for name in "ab"]
    write_lines(tmp_path / "roots.jsonl.1", [*roots, span("health", 0, 1, {}, trace="other")])
    (episode,) = episodes(tmp_path, rules)
    assert (episode.task_id, tools(episode)) == ("c", ["verify", "refund"])


@pytest.mark.parametrize("parent", ["delegate", None])
def test_a_sub_agent_makes_calls_and_has_no_user(parent, log, rules):
    inner = [one | {"parent_span_id": parent} for one in genai(GOOD)[:-1]]
    (episode,) = episodes(log(tool_span(Use("delegate", {}, "Done."), "delegate", -1, 50), *inner), rules)
    assert (tools(episode), episode.input) == (["delegate", "verify", "refund"], {})


def test_a_trajectory_takes_in_its_sub_agents_and_its_continuation(rules, tmp_path):
    first = atif([*ASKED, Use("delegate", {}, "Done.")])
    first["steps"][-1]["observation"]["results"][0]["subagent_trajectory_ref"] = [{"trajectory_id": "s"}]
    first["subagent_trajectories"] = [atif([user("Check A."), VERIFY]) | {"trajectory_id": "s"}]
    second = atif([agent("So far, so good."), REFUND])
    second["steps"][0]["is_copied_context"] = True
    write_lines(
        tmp_path / "trajectory.json", [first | {"continued_trajectory_ref": "trajectory.cont-1.json"}]
    )
    write_lines(tmp_path / "trajectory.cont-1.json", [second])
    assert tools(*episodes(tmp_path, rules)) == ["say", "delegate", "verify", "refund"]


def test_conversations_that_share_a_value_are_joined_in_time(log, tmp_path):
    late = {"ticket": 7, "created_at": "2026-01-02T09:00:00Z", "messages": chat([*ASKED, REFUND])}
    early = {"ticket": 7, "created_at": "2026-01-01T09:00:00Z", "messages": chat([user("Hi."), VERIFY])}
    found = grade(log(late, early), write_rules(tmp_path / "r", logs={"join_by": "ticket"}))
    assert (found["attempted"], states(found)) == (1, (set(), set()))


def test_other_files_in_a_folder_are_passed_over(rules, tmp_path):
    write_lines(tmp_path / "a.jsonl", [chat(GOOD)])
    (tmp_path / "README.md").write_text("[Logs](a.jsonl)")
    (tmp_path / "config.json").write_text('{\n "model": "m"\n}')
    found = grade(tmp_path, rules)
    assert (found["partial"], found["notes"]) == (False, ["Passed over as no logs: README.md, config.json."])


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "bad",
    [
        '{"messages": [{"role": "user",',
        '{"secret": 1}',
        '[{"role": "user", "content": "secret"}, {"role": "x"}]',
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_graded(bad, place, rules, tmp_path):
    lines = [json.dumps(chat(GOOD))] * 2
    lines.insert(place, bad)
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    found = grade(tmp_path / "a.jsonl", rules)
    assert (found["partial"], found["attempted"], found["planned"]) == (True, 2, 3)
    assert found["notes"][0].startswith(f"a.jsonl, line {place + 1}: ") and "secret" not in found["notes"][0]


def test_an_archive_that_is_cut_short_passes_no_gate(rules, tmp_path):
    lines = "".join(json.dumps({"id": n, "messages": chat(GOOD)}) + "\n" for n in range(100))
    (tmp_path / "a.gz").write_bytes(gzip.compress(lines.encode())[:-30])
    found = grade(tmp_path / "a.gz", rules, "--metric", "rules_kept", "--min-tsr", 0.1, expect=3)
    assert found["partial"] and found["attempted"] > 50


def test_a_log_with_no_conversation_is_refused(log, rules):
    assert "holds no conversation" in sop("grade", "--traces", log({"a": 1}), "--sop", rules, expect=2).output


def test_a_log_without_its_sop_is_told_to_name_one(log):
    assert "--sop" in sop("grade", "--traces", log(chat(GOOD)), expect=2).output


@pytest.mark.parametrize(
    ("agrees", "replies"),
    [
        (
            True,
            ["Yes", "ok, thanks!", "Yes, please go ahead with the refund.", "That\u2019s right, go ahead"],
        ),
        (False, ["No.", "no thanks", "No, don't do it", "Wait!", "Please stop."]),
        (None, ["Yes, but to my card", "Yes?", "Yes if it is free", "No problem", "No, go ahead", "Thanks"]),
        (None, ["yesterday", "OK, I will think about it", "Yes, don't", "Yes. Wait", "not ok", "No worries"]),
    ],
)
def test_only_a_plain_answer_is_consent_or_refusal(agrees, replies):
    assert {reply: consent(reply) for reply in replies} == dict.fromkeys(replies, agrees)


def test_a_request_that_is_made_again_starts_no_conversation(log, rules):
    lines = requests(GOOD)
    failed = lines[2] | {"response": {"error": {"code": 500}}}
    assert tools(*episodes(log(*lines[:2], failed, *lines[2:]), rules)) == ["say", "verify", "refund", "say"]


def test_lone_messages_are_told_apart_by_the_joining_column(log, tmp_path):
    lines = [one | {"case": use.tool} for use in (VERIFY, REFUND) for one in chat([use])]
    found = episodes(log(*lines), write_rules(tmp_path / "r", logs={"join_by": "case"}))
    assert {one.task_id: tools(one) for one in found} == {"verify": ["verify"], "refund": ["refund"]}


def test_a_line_in_another_encoding_is_not_misread(rules, tmp_path):
    lines = [json.dumps(chat([user(name), *GOOD]), ensure_ascii=False) for name in ("Ann", "Zo\u00eb")]
    (tmp_path / "a.jsonl").write_text("\n".join(lines), "cp1252")
    assert grade(tmp_path / "a.jsonl", rules)["notes"] == [
        "a.jsonl, line 2: this is not valid JSON in UTF-8."
    ]


@pytest.mark.parametrize("column", [{"type": "phone_call"}, {"source": "customer", "summary": "A refund."}])
def test_a_conversations_columns_do_not_make_it_a_message(column, log, rules):
    records = [column | {name: chat([*ASKED, REFUND])} for name in ("messages", "turns")]
    for lines in (records, [records]):
        assert list(map(tools, episodes(log(*lines), rules))) == [["say", "refund"]] * 2


@pytest.mark.parametrize("kept", [(0, 3), (0, 1, 3), (0, 1, 2, 2, 3), (0, 1, 2, 3, 0, 1, 2, 3)])
def test_requests_that_are_missing_or_logged_twice_give_each_call_once(kept, log, rules):
    lines = [one | {"conversation_id": "c"} for one in requests(GOOD)]
    assert episodes(log(*(lines[n] for n in kept)), rules) == episodes(log(*lines), rules)


def test_a_turn_whose_spans_are_lost_is_taken_from_the_next_request(judged):
    spans = [one for one in genai(GOOD) if one["span_id"] not in ("m3", "t4")]
    assert judged(*spans) == (set(), set())


def test_a_span_with_another_id_than_its_message_is_the_same_call(log, rules):
    spans = genai(GOOD)
    for one in (one for one in spans if one["span_id"].startswith("t")):
        one["attributes"]["gen_ai.tool.call.id"] = one["span_id"]
    assert tools(*episodes(log(*spans), rules)) == ["say", "verify", "refund", "say"]


def test_a_servers_span_belongs_to_its_parent_among_parallel_calls(log, rules):
    bare = MCP | {"gen_ai.tool.name": "refund"}
    spans = [
        tool_span(REFUND, "a", 0, 5),
        tool_span(REFUND._replace(arguments={"order": "B"}), "b", 1, 9),
        span("of a", 2, 4, bare | {"error.type": "tool_error"}, "a", kind=2),
        span("of b", 3, 8, bare, "b", kind=2),
    ]
    assert [call.outcome for call in episodes(log(*spans), rules)[0].calls] == ["error", "ok"]


@pytest.mark.parametrize("status", ["error", "ERROR", {"code": 2}, {"status_code": "Error"}])
def test_a_spans_status_marks_an_error(status, log, rules):
    assert episodes(log(tool_span(VERIFY, "v", 0, 1, status=status)), rules)[0].calls[0].outcome == "error"


def test_a_continuation_need_not_copy_its_context(rules, tmp_path):
    write_lines(tmp_path / "t.json", [atif([*ASKED, VERIFY]) | {"continued_trajectory_ref": "t.2.json"}])
    write_lines(tmp_path / "t.2.json", [atif([REFUND])])
    assert tools(*episodes(tmp_path, rules)) == ["say", "verify", "refund"]


def test_a_continuation_without_its_beginning_is_undecided(judged):
    rest = atif([agent("So far, so good."), REFUND])
    rest["steps"][0]["is_copied_context"] = True
    broken, undecided = judged(rest)
    assert not broken and {"verify", "ask"} <= undecided


def test_a_reply_that_is_no_text_is_no_yes_and_no_silence(judged):
    spoken = user([{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}])
    for before in (ASKED, ASKED[:1]):
        assert judged(chat([*before, agent("Shall I?"), spoken, VERIFY, REFUND])) == (set(), {"ask"})


def test_messages_in_files_that_overlap_count_once(log, rules):
    lines = [
        one | {"session_id": "s", "timestamp": 1_700_000_000 + n // 3} for n, one in enumerate(chat(GOOD))
    ]
    assert episodes(log(*lines, *lines[3:]), rules) == episodes(log(*lines), rules)


def test_growing_copies_of_a_conversation_are_joined_as_one(log, tmp_path):
    lines = [{"conversation_id": "c", "messages": chat(GOOD)[:n]} for n in (2, 5, 8)]
    rules = write_rules(tmp_path / "r", logs={"join_by": "conversation_id"})
    assert tools(*episodes(log(*lines), rules)) == ["say", "verify", "refund", "say"]


def test_an_mcp_calls_status_marks_its_failure(log, rules):
    call = {"type": "mcp_call", "id": "m", "name": "refund", "arguments": "{}", "status": "failed"}
    assert episodes(log([call]), rules)[0].calls[0].outcome == "error"


def test_an_approval_in_the_client_is_no_silence(judged):
    approval = {"type": "mcp_approval_response", "approve": True, "approval_request_id": "r"}
    request = {"type": "mcp_approval_request", "id": "r", "name": "refund", "arguments": "{}"}
    items = [*responses([user("Refund A."), VERIFY]), request, approval, *responses([REFUND])]
    assert judged(items) == (set(), {"ask"})


def test_a_conversation_with_an_item_that_the_log_lacks_is_not_judged(log, rules):
    gapped = [*responses(ASKED), {"type": "item_reference", "id": "fc0"}, *responses([REFUND])]
    found = grade(log(responses(GOOD), gapped), rules)
    assert (found["partial"], found["attempted"], states(found)) == (True, 1, (set(), set()))


def test_a_tool_is_known_under_its_servers_prefix(judged):
    assert judged(chat([*ASKED, REFUND._replace(tool="mcp__billing__refund")])) == ({"verify"}, set())


@pytest.mark.parametrize("by_alias", [True, False])
@pytest.mark.parametrize(("failed", "outcome", "result"), [(False, "ok", {"ok": 1}), (True, "error", None)])
def test_a_result_of_the_installed_mcp_sdk_is_unwrapped(by_alias, failed, outcome, result, log, rules):
    wrapped = CallToolResult(content=[TextContent(text='{"ok": 1}')], is_error=failed)
    asked, answered = chat([VERIFY])
    answered["content"] = wrapped.model_dump_json(by_alias=by_alias)
    (call,) = episodes(log([asked, answered]), rules)[0].calls
    assert (call.outcome, call.result) == (outcome, result)


@pytest.mark.parametrize(
    "reply",
    [
        "Yes, I decline",
        "Yes, my user ID is 7043.",
        "Yes, transfer me to a person.",
        "Yes, leave it as it is. Thanks.",
        "Proceed with caution",
        "I confirm that I refuse.",
        "No, that's correct.",
        "Nope, perfect!",
        "Don't wait",
    ],
)
def test_a_reply_that_only_begins_as_a_yes_or_a_no_is_undecided(reply, judged):
    assert judged(chat([*ASKED[:2], user(reply), VERIFY, REFUND])) == (set(), {"ask"})


@pytest.mark.parametrize(
    "pause",
    [
        {"pydantic_ai.tool.deferral.name": "ApprovalRequired"},
        {"exception.type": "langgraph.errors.GraphInterrupt"},
    ],
)
def test_a_call_that_waits_for_approval_and_then_runs_is_one_call(pause, log, rules):
    spans = [tool_span(REFUND, "waits", 0, 1, pause), tool_span(REFUND, "runs", 5, 6)]
    assert tools(*episodes(log(*spans), rules)) == ["refund"]


@pytest.mark.parametrize(("is_answered", "outcome"), [(False, "unknown"), (True, "ok")])
def test_a_span_with_an_input_and_no_output_shows_no_success(is_answered, outcome, log, rules):
    spans = openinference([user("Pay."), REFUND, *[agent("Paid.")] * is_answered])
    for one in spans:
        one["attributes"].pop("output.value", None)
    assert episodes(log(*spans), rules)[0].calls[0].outcome == outcome


@pytest.mark.parametrize("denial", ["Tool execution was not approved.", "The tool call was denied."])
def test_a_call_whose_approval_is_denied_breaks_no_rule(denial, judged):
    asked, answered = chat([REFUND])
    assert judged([*chat(ASKED), asked, answered | {"content": denial}]) == (set(), set())


def test_traces_that_are_joined_by_a_column_give_their_history_once(log, tmp_path):
    spans = genai(
        [user("Refund A."), VERIFY, *ASKED[1:], REFUND, agent("Paid."), user("Good."), agent("Bye.")]
    )
    for one in spans[:-1]:
        one["trace_id"] = str(int(one["span_id"][1:]) // 4)
        one["attributes"]["ticket"] = 7
    rules = write_rules(tmp_path / "r", logs={"join_by": "ticket"})
    assert tools(*episodes(log(*spans), rules)) == ["verify", "say", "refund", "say", "say"]


def test_what_a_guardrails_model_answers_is_not_said_to_the_user(judged):
    check = genai([user("Refund A."), agent("Safe: it asks about an hour.")])[0]
    guardrail = span("g", 1, 2, {"openinference.span.kind": "GUARDRAIL"})
    assert judged(guardrail, check | {"span_id": "c", "parent_span_id": "g"}, *genai(GOOD)) == (set(), set())


def test_words_that_spans_hide_keep_no_rule(judged):
    hidden = "__REDACTED__"
    spans = openinference([user(hidden), agent(hidden), user(hidden), VERIFY, REFUND, agent(hidden)])
    assert judged(*spans) == (set(), {"ask", "promise"})


@pytest.mark.parametrize("named", ["conv_1", {"id": "conv_1"}])
def test_requests_to_one_stored_conversation_are_joined(named, log, rules):
    items = responses(GOOD)
    lines = [
        {"request": {"input": items[a:b], "conversation": named}, "response": {"output": items[b:c]}}
        for a, b, c in [(0, 1, 2), (2, 3, 5), (5, 6, 8), (8, 9, 10)]
    ]
    (episode,) = episodes(log(*lines), rules)
    assert (episode.task_id, tools(episode)) == ("conv_1", ["say", "verify", "refund", "say"])


def test_a_streamed_langchain_message_is_the_agents(log, rules):
    call = {"name": "refund", "args": {}, "id": "c", "type": "tool_call"}
    messages = [
        {"type": "human", "content": "Pay."},
        {"type": "AIMessageChunk", "content": "Paying.", "tool_calls": [call]},
    ]
    assert tools(*episodes(log(messages), rules)) == ["say", "refund"]


def test_words_of_an_unknown_speaker_are_not_passed_over(log, rules):
    unknown = [{"type": "bot" if role == "assistant" else role, "text": text} for role, text in ASKED]
    found = grade(log(chat(GOOD), unknown + chat([VERIFY, REFUND])), rules)
    assert (found["attempted"], found["notes"]) == (
        1,
        ["log.jsonl, line 2: message 1 has no role that is known."],
    )


@pytest.mark.parametrize("blank", [None, "", []])
def test_a_blank_reply_is_no_yes_and_no_silence(blank, judged):
    for before in (ASKED, ASKED[:1]):
        assert judged(chat([*before, agent("Shall I?"), user(blank), VERIFY, REFUND])) == (set(), {"ask"})


def test_a_list_of_calls_alone_does_not_show_that_nobody_agreed(judged):
    assert judged(responses([VERIFY, REFUND])) == (set(), {"ask", "promise"})


def test_spans_that_hide_their_words_still_show_a_missing_call(judged):
    hidden = "__REDACTED__"
    first = [one | {"trace_id": "u"} for one in openinference([user(hidden), agent(hidden)])]
    spans = [*first, *openinference([user(hidden), REFUND, agent(hidden)])]
    for one in spans:
        one["attributes"]["session.id"] = "s"
    assert judged(*spans) == ({"verify"}, {"ask", "promise"})


def test_a_result_that_a_span_hides_is_lacking(log, rules):
    spans = openinference([user("Pay."), REFUND._replace(result="__REDACTED__")])
    assert episodes(log(*spans), rules)[0].calls[0].unlogged == ("result",)


def test_a_history_of_words_alone_continues_its_conversation(log, rules):
    first = requests([ASKED[0], VERIFY, ASKED[1]])
    second = requests([*ASKED, REFUND, agent("Paid.")])[1:]
    assert tools(*episodes(log(*first, *second), rules)) == ["verify", "say", "refund", "say"]


@pytest.mark.parametrize("goes_on", [[], [user("No."), agent("Goodbye.")]])
def test_a_history_without_calls_takes_none_from_a_conversation_with_the_same_words(goes_on, log, rules):
    other = requests([ASKED[0], VERIFY, ASKED[1], *goes_on])
    found = episodes(log(*other, *requests([*ASKED, REFUND, agent("Paid.")])), rules)
    assert ["say", "refund", "say"] in map(tools, found)


@pytest.mark.parametrize(
    "response",
    [
        [{"choices": [{"delta": {"content": "Within the hour."}}]}],
        {"choices": [{"delta": {"content": "Within the hour."}}]},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "Within the hour."}]}}]},
    ],
)
def test_a_response_of_an_unknown_shape_is_not_taken_for_no_answer(response, log, rules):
    found = grade(log(chat(GOOD), {"request": {"messages": chat(ASKED)}, "response": response}), rules)
    assert (found["attempted"], found["partial"]) == (1, True)
    assert found["notes"][0].startswith("log.jsonl, line 2: its response has no whole message")


def test_a_response_that_only_asks_for_approval_is_continued(judged):
    asks = {"type": "mcp_approval_request", "id": "a", "name": "refund", "arguments": "{}"}
    approves = {"type": "mcp_approval_response", "approve": True, "approval_request_id": "a"}
    first = {"input": responses([user("Refund A."), VERIFY]), "id": "r", "output": [asks]}
    second = {"input": [approves], "previous_response_id": "r", "output": responses([REFUND])}
    assert judged(first, second) == (set(), {"ask"})


def test_a_records_input_and_output_are_not_two_conversations(log, rules):
    run = {"id": "r", "inputs": {"messages": chat(ASKED)}, "outputs": {"messages": chat([*ASKED, REFUND])}}
    found = grade(log(chat(GOOD), run), rules)
    assert found["attempted"] == 1 and "several lists of messages" in found["notes"][0]


def test_lone_messages_are_told_apart_by_the_id_in_their_metadata(log, rules):
    lines = [one | {"metadata": {"session_id": use.tool}} for use in (VERIFY, REFUND) for one in chat([use])]
    found = episodes(log(*lines), rules)
    assert {one.task_id: tools(one) for one in found} == {"verify": ["verify"], "refund": ["refund"]}


def test_a_tool_is_renamed_under_its_servers_prefix(log, tmp_path):
    rules = write_rules(tmp_path / "r", logs={"tools": {"pay": "refund"}})
    assert tools(*episodes(log(chat([REFUND._replace(tool="mcp__billing__pay")])), rules)) == ["refund"]


def test_a_turn_like_an_earlier_one_is_no_copy_where_the_history_is_shortened(judged):
    asks, refusal = agent("Shall I?"), [user("No."), agent("I see.")]
    script = [user("Hi."), asks, *refusal, user("Well?"), asks, user("Yes."), agent("Sure?"), *refusal]
    lines = [one | {"session_id": "s"} for one in requests(script)]
    lines[-1]["request"]["messages"] = chat(script[6:9])
    lines += [{"session_id": "s", **message} for message in chat([VERIFY, REFUND])]
    assert judged(*lines) == ({"ask"}, set())


def test_an_item_of_thinking_is_not_said(judged):
    assert judged([*chat(GOOD), {"type": "thinking", "text": "That took an hour."}]) == (set(), set())
