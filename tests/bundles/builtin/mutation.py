"""Changes one threshold or branch of a reference program at a time, and looks for a task that notices.

There is no list of excused mutants. One that survives means that the generator lacks a case, or that the
reference has a condition that decides nothing.
"""

import ast
import itertools
import json
from decimal import Decimal

from sop_bundles import ToolError
from sop_bundles.bundle import Attempt
from sop_bundles.key.reference import Solution
from sop_bundles.tools.call import call_tool
from sop_mcp.decision import read_decision, same_decision
from tests.bundles.builtin.suite import fault

FLIPPED = {
    ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq,
    ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is,
}  # fmt: skip
OPPOSITE = {"min": "max", "max": "min", "any": "all", "all": "any"}
MOST_CALLS = 200
MOST_TURNS = 20_000
GUARD = "next(_turns)"
"""Runs at each turn of a loop, and ends a mutant that would never finish."""


def _nudged(text):
    """A number moved down and up by one in its last written place."""
    number = Decimal(text)
    step = Decimal(1).scaleb(number.as_tuple().exponent)
    return [str(number - step), str(number + step)]


def _changes(node, parent, field):
    """The expressions to try in place of this one."""
    if field in ("test", "ifs") and not isinstance(parent, ast.Assert) and not isinstance(node, ast.Constant):
        yield ast.UnaryOp(ast.Not(), node)
        for forced in (False,) if isinstance(parent, ast.While) else (False, True):
            # The condition still runs, since it may bind a name or call a tool.
            yield ast.Subscript(
                ast.Tuple([node, ast.Constant(forced)], ast.Load()), ast.Constant(1), ast.Load()
            )
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            yield from (ast.Constant(type(value)(text)) for text in _nudged(repr(value)))
        case ast.Call(func=ast.Name(id="Decimal" | "Fraction"), args=[ast.Constant(value=str() as value)]):
            yield from (ast.Call(node.func, [ast.Constant(text)], []) for text in _nudged(value))
        case ast.Call(func=ast.Name(id=name)) if name in OPPOSITE:
            yield ast.Call(ast.Name(OPPOSITE[name], ast.Load()), node.args, node.keywords)
        case ast.Compare(ops=ops):
            for place, op in enumerate(ops):
                flipped = [*ops[:place], FLIPPED[type(op)](), *ops[place + 1 :]]
                yield ast.Compare(node.left, flipped, node.comparators)
        case ast.BoolOp(op=op, values=values):
            yield ast.BoolOp(ast.Or() if isinstance(op, ast.And) else ast.And(), values)
            for place in range(len(values)):
                rest = values[:place] + values[place + 1 :]
                yield ast.BoolOp(op, rest) if len(rest) > 1 else rest[0]


def _is_plumbing(node, field):
    """An index such as [0] or [-1], or the `default=` of an empty min or max: no threshold."""
    if field == "ifs":
        return ast.unparse(node) == GUARD
    if isinstance(node, ast.keyword):
        return node.arg == "default"
    return field == "slice" and isinstance(node, ast.Constant | ast.UnaryOp)


def _places(parent):
    """Each node below, with its parent, its field, and the container and key by which to replace it."""
    for field, value in ast.iter_fields(parent):
        holder, keys = (value, range(len(value))) if isinstance(value, list) else (vars(parent), [field])
        for key in keys:
            node = holder[key]
            if isinstance(node, ast.AST) and not _is_plumbing(node, field):
                yield node, parent, field, holder, key
                yield from _places(node)


def _guard_loops(tree):
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.While | ast.For):
            node.body.insert(0, ast.parse(GUARD).body[0])
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, ast.parse(GUARD, mode="eval").body)


def mutants(source):
    """Each mutant's description and code. The first is the program unchanged."""
    tree = ast.parse(source)
    _guard_loops(tree)
    yield "unchanged", compile(tree, "reference.py", "exec")
    for node, parent, field, holder, key in list(_places(tree)):
        for change in _changes(node, parent, field):
            holder[key] = ast.fix_missing_locations(change)
            shown = (
                f"always {change.value.elts[1].value}" if _is_forced(change, node) else ast.unparse(change)
            )
            description = f"line {node.lineno}: {ast.unparse(node)}  ->  {shown}"
            yield description.replace(f" if {GUARD}", ""), compile(tree, "reference.py", "exec")
        holder[key] = node


def _is_forced(change, node):
    return isinstance(change, ast.Subscript) and node in getattr(change.value, "elts", ())


class Replayer:
    """Runs programs on one task. Tools depend only on the calls so far, so each sequence is run once."""

    def __init__(self, bundle, task):
        self.bundle, self.task = bundle, task
        self.input = json.dumps(dict(task.input))
        self.replies = {}
        self.verdicts = {}

    def _caller(self, events):
        replies = self.replies

        def call(tool, /, **arguments):
            nonlocal replies
            if len(events) == MOST_CALLS:
                raise RuntimeError("endless calls")
            key = tool, repr(arguments)
            if key not in replies:
                attempt = Attempt(f"mutant-{id(replies)}", self.task, history=tuple(events))
                event = call_tool(self.bundle, attempt, tool, arguments)
                replies[key] = event, json.dumps(event.result), {}
            event, result, replies = replies[key]
            events.append(event)
            if not event.returned:
                raise ToolError(event.error)
            return json.loads(result)

        return call

    def misdecides(self, solve):
        """Whether it misses the right decision, whatever its calls."""
        fields = self.bundle.procedure.fields
        try:
            decision = read_decision(fields, solve(json.loads(self.input), self._caller([])))
        except Exception:  # noqa: BLE001 (a mutant may break in any way)
            return True
        return not same_decision(fields, decision, self.bundle.key(self.task).labels)

    def fails(self, solve):
        events = []
        try:
            answers = solve(json.loads(self.input), self._caller(events))
            key = tuple(map(id, events)), repr(answers)
            decision = key in self.verdicts or read_decision(self.bundle.procedure.fields, answers)
        except Exception:  # noqa: BLE001 (a mutant may break in any way, and that fails the task)
            return True
        if key not in self.verdicts:
            solution = Solution(decision=decision, events=tuple(events), error=None)
            self.verdicts[key] = fault(self.bundle, self.task, solution) is not None
        return self.verdicts[key]


def survivors(bundle, source):
    """The mutants of `source` that get every task right, process included, and how many were tried."""
    replayers = [Replayer(bundle, task) for task in bundle.tasks]
    alive, tried = [], 0
    for description, code in mutants(source):
        tried += 1
        if not _caught(code, replayers):
            alive.append(description)
    assert alive[:1] == ["unchanged"], "the program fails a task before any change"
    return alive[1:], tried - 1


def _caught(code, replayers):
    module = {"__name__": __name__, "_turns": itertools.repeat(True, MOST_TURNS)}
    try:
        exec(code, module)
    except Exception:  # noqa: BLE001 (as above)
        return True
    for place, replayer in enumerate(replayers):
        module["_turns"] = itertools.repeat(True, MOST_TURNS)
        if replayer.fails(module["solve"]):
            replayers.insert(0, replayers.pop(place))  # the next mutant is near this one
            return True
    return False
