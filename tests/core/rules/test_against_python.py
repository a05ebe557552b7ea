"""The evaluator beside Python's own, on random expressions that both accept."""

import ast
import math
import random
from fractions import Fraction

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record
from tests.core.rules.support import scope_of

NAMES = {"n": 7, "m": -3, "word": "kiwi", "listed": [4, 1, 9, 4]}
GRAMMAR = {
    "N": "n; m; 0; 1; 2; 5; 0.1; 2.75; (N + N); (N - N); (N * N); (N / N); (N // N); (N % N); (N ** I); "
    "(-N); (N if B else N); abs(N); floor(N); ceil(N); min(N, N); max(L); min(L, default=N); sum(L); "
    "len(L); len(T); L[I]; (N or N); (N and N); {'a': N, 'b': N}[K]; {x: x * 2 for x in L}[N]; "
    "sum(x > N for x in L)",
    "I": "0; 1; 2; -1; -2; len(listed)",
    "K": "'a'; 'b'",
    "B": "True; False; (N < N); (N <= N); (N == N); (N != N); (N > N); (m <= len(word) < N); (not B); "
    "(not L); (B and B); (B or B); (N in L); (N not in L); (T == T); (T < T); (T in T); (L == L); (L < L); "
    "any(x > N for x in L); all(x != N for x in L if x > N); any([B, B]); all(L); (K in {'a': N})",
    "L": "listed; []; [N]; [N, N, N]; (L + L); (L * I); L[I:]; L[:I]; L[::-1]; [x + N for x in L]; "
    "[x for x in L if x % 2 == I]; [x * y for x in L for y in L if x < y]",
    "T": "word; 'a'; 'fig'; ''; (T + T); (T * I); T[I:]; (T if B else T); max(T, T); "
    "f'{word:>2}x{len(listed):03d}y'",
}


def expression(rng, kind, depth):
    forms = GRAMMAR[kind].split("; ")
    symbols = [one for one in forms if depth or not any(name in GRAMMAR for name in _names(one))]
    tree = ast.parse(rng.choice(symbols), mode="eval")

    class Expand(ast.NodeTransformer):
        def visit_Name(self, node):
            return expression(rng, node.id, depth - 1) if node.id in GRAMMAR else node

    return Expand().visit(tree).body


def _names(source):
    return [node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]


class _Exact(ast.NodeTransformer):
    """Python's division and decimal points give binary floats, where those of rules are exact."""

    def visit_Constant(self, node):
        return ast.parse(f"Fraction('{node.value}')").body[0].value if isinstance(node.value, float) else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Div | ast.Pow):
            node.left = ast.Call(ast.Name("Fraction"), [node.left], [])
        return node


def in_python(source):
    exact = ast.unparse(_Exact().visit(ast.parse(source)))
    return eval(exact, NAMES | {"Fraction": Fraction, "floor": math.floor, "ceil": math.ceil})


def test_an_expression_has_the_value_that_python_gives_it():
    rng, compared = random.Random(24), 0
    for _ in range(1500):
        source = ast.unparse(expression(rng, rng.choice("NBLT"), rng.randint(1, 4)))
        try:
            expected = in_python(source)
        except (ArithmeticError, LookupError, ValueError):
            continue
        try:
            found = scope_of(f"it = {source}", **NAMES).value("it", {})
        except UnknownError as error:
            assert "blank" in str(error), source  # an empty text is one
            continue
        assert not isinstance(found, Record) and found == expected, source
        compared += 1
    assert compared > 1000
