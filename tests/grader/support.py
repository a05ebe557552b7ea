"""Scripted agents that play episodes into a real store, through the path that the server's calls take."""

import json
import time

from click.testing import CliRunner

from sop_bundles.bundle import Attempt, ToolError
from sop_bundles.catalog import load_bundles
from sop_bundles.planning import plan_run
from sop_bundles.tools.call import call_tool
from sop_mcp.cli import main
from sop_mcp.decision import read_decision
from sop_mcp.records import SUBMIT_TOOL, Event, Outcome, PlanOptions
from sop_mcp.store import open_store

LOST, DROPPED, OPEN, FAILED = "lost", "dropped", "open", "failed"
"""What an agent may return in place of a decision."""

HAZMAT = "hazmat_classification"


class Player:
    """What a scripted agent is given for one episode. Unlike a real one, it can read the labels."""

    def __init__(self, store, bundle, episode):
        self.store, self.bundle, self.episode = store, bundle, episode
        self.task = bundle.tasks_by_id[episode.task_id]
        self.input = self.task.input
        self.labels = bundle.key(self.task).labels

    @property
    def number(self):
        return int(self.task.id.lstrip("C"))

    def call(self, tool, /, **arguments):
        attempt = Attempt(self.episode.id, self.task, self.episode.trial, tuple(self.episode.events))
        event = call_tool(self.bundle, attempt, tool, arguments)
        assert self.store.append(self.episode, event)
        return event

    def insist(self, tool, /, **arguments):
        while (event := self.call(tool, **arguments)).outcome is Outcome.FAULT:
            pass
        if not event.returned:
            raise ToolError(event.error)
        return event.result

    def note(self, tool, outcome, /, error=None, **arguments):
        """Record an event that only the server would make."""
        event = Event(
            seq=len(self.episode.events), tool=tool, arguments=arguments, outcome=outcome, error=error
        )
        assert self.store.append(self.episode, event)

    def submit(self, answers, rationale=None):
        decision = read_decision(self.bundle.procedure.fields, answers)
        event = Event(
            seq=len(self.episode.events), tool=SUBMIT_TOOL, arguments=answers, outcome="ok", at=time.time()
        )
        assert self.store.submit(self.episode, event, decision, rationale)


def follow(player):
    """The bundle's reference program."""
    return dict(player.bundle.key.reference(player.input, player.insist))


def peek(player):
    """Right, without a single call."""
    return player.labels


def record(db, run, agent, *sops, label="", episodes=None, roots=(), **options):
    """Plan a run and play up to `episodes` of each SOP. An agent that returns None has ended its episode."""
    bundles = load_bundles([str(sop) for sop in sops], roots, PlanOptions(**options))
    with open_store(db) as store:
        for bundle, plan in zip(bundles, plan_run(store, bundles, run, label), strict=True):
            played = 0
            while played != episodes and (episode := store.start_episode(plan, bundle.tasks_by_id)):
                played += 1
                ending = agent(player := Player(store, bundle, episode))
                if ending in (LOST, DROPPED):
                    store.lose(episode.id, "provider outage", by_agent=ending == DROPPED)
                elif ending == FAILED:
                    store.fail(episode.id, "ran out of turns")
                elif ending not in (OPEN, None):
                    player.submit(ending)
            bundle.close()


def first_try(agent, ending, then):
    """An agent whose first try at each task does what `agent` does and ends so, and whose next is `then`."""
    tried = set()

    def play(player):
        if player.task.id in tried:
            return then(player)
        tried.add(player.task.id)
        agent(player)
        return ending

    return play


def sop(*arguments, expect=0):
    """Run a command in this process, which is much faster than `tests.support.cli`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (expect if isinstance(expect, tuple) else (expect,)), result.output
    return result


def as_json(*arguments, expect=0):
    return json.loads(sop(*arguments, "--format", "json", expect=expect).stdout)


VERDICTS = ("approve", "approve", "reject", "approve", "escalate", "reject", "approve", "reject")

PROCESS = {
    "required": [
        {"tool": "get_claim", "arguments": {"claim": "claim"}},
        {"tool": "get_policy", "arguments": {"policy": "policy"}},
    ],
    "order": [["get_claim", "get_policy"]],
    "forbidden": [{"tool": "pay", "unless": {"verdict": "approve"}}],
}

REFERENCE = """
def solve(task_input, call):
    claim = call("get_claim", claim=task_input["claim"])
    return {"verdict": call("get_policy", policy=claim["policy"])["rule"].split()[-1]}
"""


def write_claims(folder, verdicts=VERDICTS, *, process=PROCESS, reference=None, rules=None, **metadata):
    """A small bundle. The policy's text gives the verdict, unless `rules` says otherwise."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sop.txt").write_text("Read the claim, then its policy, and do as that says.", encoding="utf-8")
    rows = [
        f"C{n},{700 + n},always {rule},note {n},{'odd' if n % 2 else 'even'},{verdict}"
        for n, (verdict, rule) in enumerate(zip(verdicts, rules or verdicts, strict=True))
    ]
    table = "\n".join(["claim,policy,rule,history,parity,verdict", *rows])
    (folder / "test_set.csv").write_text(table, encoding="utf-8")
    metadata = {
        "input_columns": ["claim"],
        "output_columns": ["verdict"],
        "tag_columns": ["parity"],
        "arguments": "enforce",
        "column_types": {"policy": "integer"},
        "decision": {"verdict": {"type": "label", "labels": ["approve", "escalate", "reject"]}},
        "lookups": {
            "get_claim": {"key": "claim", "columns": ["policy"]},
            "get_policy": {"key": "policy", "columns": ["rule"]},
            "get_history": {"key": "claim", "columns": ["history"]},
            "get_weather": {"key": "claim", "columns": ["history"]},
            "pay": {"key": "claim", "columns": ["history"]},
        },
        "distractors": ["get_weather"],
        **({"process": process} if process else {}),
        **metadata,
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    if reference:
        (folder / "reference.py").write_text(reference, encoding="utf-8")
    return folder


def look_up(player):
    """Both required steps of the claims bundle."""
    claim = player.insist("get_claim", claim=player.input["claim"])
    player.insist("get_policy", policy=claim["policy"])


def wrong(player):
    return {"verdict": "reject" if player.labels["verdict"] == "approve" else "approve"}


def wrong_on(*numbers):
    """An agent for the claims bundle that does every step, and decides wrongly on these tasks."""

    def agent(player):
        look_up(player)
        return wrong(player) if player.number in numbers else player.labels

    return agent


def write_refunds(folder, orders=6, **metadata):
    """A bundle with tables and no decision. Each order but the last is due a refund and an email."""
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    files = {
        "sop.txt": ["Refund the order's price if it is broken, and email its customer the amount."],
        "test_set.csv": ["claim,order_id", *(f"C{n},O{n}" for n in range(orders))],
        "tables/orders.csv": [
            "order_id,price,broken,email",
            *(f"O{n},{10 + n},{n < orders - 1},c{n}@example.com" for n in range(orders)),
        ],
        "expected_actions.csv": [
            "claim,tool,order_id,amount,to,body",
            *(f"C{n},refund,O{n},{10 + n},," for n in range(orders - 1)),
            *(f"C{n},email,,,c{n}@example.com,{10 + n}" for n in range(orders - 1)),
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    metadata = {
        "id_column": "claim",
        "input_columns": ["claim", "order_id"],
        "output_columns": [],
        "tables": {
            "orders": {"key": "order_id"},
            "refunds": {"key": "refund_id", "columns": {"order_id": "text", "amount": "number"}},
            "emails": {"columns": {"to": "text", "body": "text"}, "free_text": ["body"]},
        },
        "table_tools": {
            "get_order": {"get": "orders"},
            "list_refunds": {"list": "refunds", "by": ["order_id"]},
            "refund": {"insert": "refunds"},
            "email": {"insert": "emails"},
        },
        **metadata,
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    (folder / "reference.py").write_text(REFUNDS_REFERENCE, encoding="utf-8")
    return folder


REFUNDS_REFERENCE = """
def solve(task_input, call):
    order = call("get_order", order_id=task_input["order_id"])
    if order["broken"]:
        call("refund", order_id=order["order_id"], amount=order["price"])
        call("email", to=order["email"], body=f"We have refunded {order['price']}.")
    return {}
"""


def pays_twice(player):
    """For the refunds bundle: all that is right, and then one refund more."""
    follow(player)
    player.insist("refund", order_id=player.input["order_id"], amount=10 + player.number)
    return {}
