"""The parsers of what agents, models and coding clients send."""

import json
from contextlib import contextmanager, suppress
from decimal import Decimal

from sop_bundles.files.sheets.number_formats import show_number
from sop_bundles.files.words import spaced
from sop_clients.agents.baselines.conflicting_answers import find_hedge
from sop_clients.agents.baselines.final_answer import UnclearAnswerError, read_final_answer
from sop_clients.agents.baselines.react import read_step
from sop_clients.agents.printed_answer import read_printed_answer
from sop_clients.env import Env
from sop_clients.redaction import redact
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError, read_decision
from sop_mcp.mentions import Text, parts, read_mentions
from sop_mcp.notation import ANY
from tests.fuzz.bundle_files import DECLARED, DESK, SCHEMA, TYPED, bundle
from tests.fuzz.parser import Parser, as_files, json_of, text_of, write_files

EVERY_FIELD = [
    DecisionField(name="a", column="a", kind=kind, labels=("a", "N/A"), is_list=is_list, optional=is_list)
    for kind in FieldKind
    for is_list in (False, True)
]
FIELDS = [
    DecisionField(name="verdict", column="Verdict", kind=FieldKind.LABEL, labels=("hold", "pay")),
    DecisionField(name="fee", column="fee", kind=FieldKind.NUMBER, optional=True, is_list=True),
]
REPLIES = (
    '<think>hold?</think>So. <final_output>```json\n{"verdict": "pay", "fee": [4.5]}\n```</final_output>',
    "<final_decision><verdict>pay</verdict>\n<fee>4; 5</fee></final_decision>",
    "log {\"a\": \"}\"}\n{'verdict': pay, 'fee': null, 'rationale': 'It is \\'small\\'.'}\n",
    'Thought: so.\n**Action:** `submit_decision`\nAction Input: ```json\n{"verdict": "pay"}\n```\n'
    "Observation: key=sk-abcdefghijklmnopqrstuv postgresql://me:pw@host/db\n"
    "Final Answer: <verdict>pay</verdict>",
)
EMAILS = (
    ("PO-101; 84.50; 2026-06-12; !rejected", "We refunded $84.50 for po 101 on the 12th of June, 2026."),
    (
        "1,200; -5; A+; 判定; 15%; 3",
        "EUR1.200,00 or 1 200, -€5, grade A+ (判定), 15% and three, June 3-5, 06/12/26",
    ),
)
CALLS = (
    ["refund", {"order_id": "A-1", "amount": "10.50"}],
    ["email", {"to": "z@example.com", "refund_id": "R-008", "body": "A-1: $10.50, on 2 January"}],
    ["change_order", {"order_id": "A-2", "placed": "2026-03-04", "tags": ["a"], "paid": "true", "note": ""}],
    ["add_order", {"order_id": "A-3", "customer": "Ann"}],
    ["drop_refund", {"refund_id": "R-007"}],
    ["find_orders", {"query": "zoe o'neil", "page": 1}],
    ["list_refunds", {"order_id": "A-1", "page": 2}],
    ["refunded", {"order_id": "A-1"}],
    ["search_documents", {"query": "refund limits", "page": 1}],
    ["read_document", {"name": "sop", "page": 1}],
    ["ask_buyer", {"topic": "why", "item": "a-1"}],
    ["submit_decision", {"outcome": "refund", "rationale": "It broke."}],
)
TYPED_CALLS = (
    ["get_order", {"order": "A1", "count": "3", "kinds": '[1, "a"]', "either": {"a": "2026-01-02"}}],
    ["submit_decision", {"verdict": "pay", "fee": "4.00", "flags": "b, a", "day": "2026-07-11T00:00"}],
)


def values_read(files, _folder):
    text = text_of(files["value"])
    read = False
    for line in text.split("\n")[:20]:
        assert ANY.equal(line, line) and '"' not in spaced(line)
    for number in (0, -1412.5, 0.15, 1e300, 10**20):
        shown = show_number(number, text).number
        assert shown is None or shown * Decimal(number) >= 0
    for field in EVERY_FIELD:
        for answer in (text, json_of(files["value"])):
            with suppress(InvalidDecisionError):
                value, read = field.read(answer), True
                assert field.equal(answer, value) and field.equal(json.loads(json.dumps(value)), value)
    return read


def mentions_read(files, _folder):
    listed, text = text_of(files["listed"]), Text(text_of(files["text"])[:2000])
    assert all(text.tokens.issuperset(part.tokens) for part in parts(listed) if text.mentions(part))
    assert all(Text(part.written).mentions(part) for part in parts(listed[:2000]))
    for decimal in (None, ".", ","):
        try:
            stored = read_mentions(listed[:2000], decimal)
        except ValueError as error:
            assert str(error).endswith(".")  # a sentence for the author
        else:
            assert len(parts(stored)) >= len(parts(listed[:2000]))
    return not text.faults(listed)


def reply_read(files, _folder):
    text, names = text_of(files["reply"]), [field.name for field in FIELDS]
    step, answers = read_step(text, ["get_order"]), []
    assert text.startswith(step.text) and redact(text, 100).encode() is not None
    find_hedge(FIELDS, step.submissions, text)
    for read in (lambda: read_final_answer(text, names) or {}, lambda: read_printed_answer(text, FIELDS)):
        with suppress(UnclearAnswerError, InvalidDecisionError):
            answers.append(read_decision(FIELDS, {k: v for k, v in read().items() if k in names}))
    return bool(answers or step.arguments)


@contextmanager
def environments(folder):
    desk, typed = as_files(DESK), as_files(bundle(TYPED, DECLARED, **{"toolspecs.json": [SCHEMA]}))
    with Env(write_files(folder / "desk", desk)) as one, Env(write_files(folder / "typed", typed)) as other:
        yield {"desk.json": one, "typed.json": other}


def calls_answered(files, envs):
    ((name, data),) = files.items()
    env, calls, errors = envs[name], json_of(data), []
    env.reset(min(env.task_ids))
    for call in calls[:40] if isinstance(calls, list) else ():
        match call:
            case [str(tool), dict(arguments)]:
                errors.append(env.step(tool, arguments).is_error)
    assert env.give_up().reward in (0, 1) and dumps(env.episode.model_dump(mode="json")).encode()
    assert not [event.error for event in env.episode.calls if event.failure]
    return bool(errors) and not any(errors)


_BASELINES, _BUNDLES = "clients/sop_clients/agents/baselines", "bundles/sop_bundles"
_VALUES = (
    *(
        "1,412.50",
        '["a", 1e3, true]',
        "a; N/A\n",
        "2026-07-11 00:00:00",
        "11 July 2026\n07/25/26",
        "($5)\n-$3",
    ),
    '[$€-407]#,##0.00,"k"_);[Red](0%);0.0E+00',
)
PARSERS = {
    "values": Parser(
        values_read,
        lambda: [{"value": value} for value in _VALUES],
        f"sop_mcp/values.py sop_mcp/spellings.py sop_mcp/notation.py "
        f"{_BUNDLES}/files/sheets/number_formats.py",
    ),
    "mentions": Parser(
        mentions_read,
        lambda: [{"listed": listed, "text": text} for listed, text in EMAILS],
        "sop_mcp/mentions.py sop_mcp/prose.py",
    ),
    "replies": Parser(
        reply_read,
        lambda: [{"reply": reply} for reply in REPLIES],
        f"{_BASELINES}/final_answer.py {_BASELINES}/react.py",
    ),
    "arguments": Parser(
        calls_answered,
        lambda: [{"desk.json": list(CALLS)}, {"typed.json": list(TYPED_CALLS)}],
        "tests/fuzz/bundle_files.py tests/bundles/tables/support.py",
        setup=environments,
    ),
}
