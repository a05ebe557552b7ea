"""A short SOP with a valid answer for each stage, and the means to take it through `author`."""

import json
import re

from sop_clients.author import Approvals, Request, author
from sop_clients.author.stage_order import STAGES, Work

SOURCE = """# Bicycle returns

1. Open the rental, then the inspection of its bicycle.
2. If there is no inspection, the decision is refer. Stop here.
3. Fetch the repair quote. If it is 50 euros or more, the decision is charge.
4. Otherwise the decision is release.
"""
SCHEMA = {
    "description": "Settle the deposit on a returned bicycle.",
    "inputs": [{"name": "rental_id", "type": "text", "description": "The rental."}],
    "facts": [
        {"name": "bike_id", "type": "text", "description": "The bicycle."},
        {"name": "inspected", "type": "boolean", "description": "Whether it was inspected."},
        {"name": "quote", "type": "number", "minimum": 0, "maximum": 900, "description": "In euros."},
    ],
    "outcomes": [
        {
            "name": "decision",
            "type": "text",
            "values": ["refer", "charge", "release"],
            "description": "What to do.",
        }
    ],
    "decision_points": [
        {
            "question": "What happens to the deposit?",
            "uses": ["inspected", "quote"],
            "limits": [{"field": "quote", "value": 50}],
            "branches": [
                {"id": "unseen", "when": "no inspection", "then": "refer", "failure": True},
                {"id": "costly", "when": "50 or more", "then": "charge"},
                {"id": "cheap", "when": "otherwise", "then": "release"},
            ],
        }
    ],
}
QUESTION = "Does the quote include tax?"
REFINED = SOURCE.replace("Stop here.", "Submit it and stop.")
REFINED += f"\n## Questions for the author\n\nQ1: {QUESTION}\nA1:\n"
_ROWS = [
    (False, 10, "unseen", "failure", "refer"),
    (False, 200, "unseen", "failure", "refer"),
    (True, 50, "costly", "boundary", "charge"),
    (True, 310.5, "costly", "ordinary", "charge"),
    (True, 49.99, "cheap", "boundary", "release"),
    (True, 0, "cheap", "ordinary", "release"),
]
CASES = {
    "cases": [
        {
            "data": {
                "rental_id": f"R-{n * 37 % 11}",
                "bike_id": f"B-{n * 5 % 7}",
                "inspected": seen,
                "quote": quote,
            },
            "branches": [branch],
            "kind": kind,
            "why": f"Reasoning {n}.",
            "outcome": {"decision": decision},
        }
        for n, (seen, quote, branch, kind, decision) in enumerate(_ROWS, 1)
    ]
}
_TOOLS = [
    ("get_rental", "rental_id", "bike_id", [], "lookup"),
    ("get_inspection", "bike_id", "inspected", ["get_rental"], "lookup"),
    ("get_quote", "bike_id", "quote", ["get_inspection"], "code"),
]
APIS = {
    "tools": [
        {
            "name": name,
            "purpose": f"Read {fact}.",
            "arguments": [{"name": key, "type": "text", "description": "The key."}],
            "reveals": [fact],
            "depends_on": after,
            "implementation": how,
            "behaviour": f"Returns {fact}.",
        }
        for name, key, fact, after, how in _TOOLS
    ]
}
SPECS = {
    "tools": [
        {
            "name": name,
            "description": f"Returns {fact}.",
            "inputSchema": {
                "type": "object",
                "properties": {key: {"type": "string", "description": "The key."}},
                "required": [key],
            },
        }
        for name, key, fact, _, _ in _TOOLS
    ]
}
TOOLS = """from sop_bundles import ToolError

def get_quote(task, calls, bike_id):
    if bike_id != task["bike_id"]:
        raise ToolError("There is no such bicycle.")
    return {"quote": task["quote"]}
"""
REFERENCE = """def solve(task_input, call):
    bike = call("get_rental", rental_id=task_input["rental_id"])["bike_id"]
    if not call("get_inspection", bike_id=bike)["inspected"]:
        return {"decision": "refer"}
    return {"decision": "charge" if call("get_quote", bike_id=bike)["quote"] >= 50 else "release"}
"""
ANSWERS = {
    "draft": SOURCE,
    "schema": json.dumps(SCHEMA) + "\n",
    "sop": REFINED,
    "cases": json.dumps(CASES) + "\n",
    "apis": json.dumps(APIS) + "\n",
    "toolspecs": json.dumps(SPECS) + "\n",
    "tools": TOOLS,
    "reference": REFERENCE,
}
UNATTENDED = Approvals(yes=True, trust_code=True)


def work(**texts):
    return Work("", "A rental shop.", 6, ANSWERS | texts)


def stage_of(request):
    """The stage that a request to the scripted endpoint asks for."""
    title = re.match(r"# Write (.*)", request.texts[0])[1]
    return next(name for name, stage in STAGES.items() if stage.title == title)


class Job:
    """A job in process, with this object as its user. `decide` answers the questions."""

    def __init__(self, root, decide=lambda question: False):
        self.folder, self.source = root / "bikes", root / "bikes.md"
        self.source.write_text(SOURCE, encoding="utf-8")
        self.told, self.approves = [], decide

    def tell(self, text):
        self.told.append(text)

    def path(self, stage):
        return self.folder / "authoring" / STAGES[stage].file

    def edit(self, stage, old, new):
        text = self.path(stage).read_text(encoding="utf-8")
        assert old in text
        self.path(stage).write_text(text.replace(old, new), encoding="utf-8")

    def answer(self, stage, text):
        self.path(stage).with_name(STAGES[stage].answer_file).write_text(text, encoding="utf-8")

    def run(self, approvals=None, **request):
        given = {"sop": self.source, "context": "A rental shop.", "cases": 6} | request
        return author(self.folder, Request(**given), approvals or Approvals(), self)

    def answer_until(self, stop=None, approvals=UNATTENDED, answers=None, **request):
        """Answer each brief, until that of `stop` or something else is needed."""
        while (result := self.run(approvals, **request)).status == "needs_answer" and result.stage != stop:
            self.answer(result.stage, (ANSWERS | (answers or {}))[result.stage])
        return result

    @property
    def metadata(self):
        return json.loads((self.folder / "metadata.json").read_text(encoding="utf-8"))
