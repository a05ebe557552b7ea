"""Parses a cell as one of Python's expressions, and says what to write where it is not one."""

import ast
import keyword
import re
import threading
import warnings

from sop_mcp.rule_errors import RuleError

MAX_CELL = 4000
MAX_DEPTH = 40

_TEXT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_STRAIGHT_OR_CURLY = re.compile(
    _TEXT.pattern + r"|[\u201c-\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\xab ?([^\xbb]*?) ?\xbb"
    r"|[\u2018-\u201a]((?:[^\u2018\u2019]|\b\u2019\b)*)[\u2018\u2019]"
)
_SIGNS = str.maketrans(
    {"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u00d7": "*", "\u2212": "-", "\u2013": "-"}
)
_MISREAD = (
    (r"#", 'has a # outside quotes. Put text in quotes, as in "#ops".'),
    (
        r"(?<![\w.,])[0-9]{1,2},[0-9]{3}\b|[0-9],000\b",
        "has a comma within digits. Write 1500 for 1,500, or put a space after a comma between two numbers.",
    ),
    (r"[0-9]%(?![\w(])", "has a percent sign. Write 5% as 0.05."),
    (r"\b[0-9]{4}-[0-9]{2}-[0-9]{2}\b", 'has a date without quotes. Write it as date("2026-01-31").'),
)
"""What Python would take to mean something else."""
_REMEDIES = (
    (r"""["']""", "Close each text's quotes."),
    (r"[$€£¥]", "Write an amount without its currency."),
    (r"<>", "Write != for unequal."),
    (r"\b(AND|OR|NOT|IN|IF|And|Or|Not)\b|&&|\|\|", "Write and, or, not, in and if as words in lower case."),
    (rf"[(,.] ?({'|'.join(keyword.kwlist)}) ?=|\.({'|'.join(keyword.kwlist)})\b", "Write from_ for from."),
    (r"^[^(]*(?<![=!<>])=(?!=)", "Write == to compare."),
)
_parsing = threading.Lock()


def plain(cell: str) -> str:
    """On one line, with the quotes and signs that word processors put in as Python has them."""
    if len(cell) > MAX_CELL:
        raise RuleError(f"has over {MAX_CELL:,} characters. Give parts of it names in rows of their own.")
    pieces, at = [], 0
    cell = re.sub(r"\s", " ", cell)
    for match in _STRAIGHT_OR_CURLY.finditer(cell):
        pieces.append(cell[at : match.start()].translate(_SIGNS))
        pieces.append(repr(match[match.lastindex]) if match.lastindex else match[0])
        at = match.end()
    return "".join([*pieces, cell[at:].translate(_SIGNS)]).strip()


def without_texts(source: str) -> str:
    """Of the same length, with `~` in place of each character of a quoted text."""
    return _TEXT.sub(lambda match: "~" * len(match[0]), source)


def outline(source: str) -> str:
    """As `without_texts`, and also in place of all that is within brackets."""
    kept, depth = [], 0
    for character in without_texts(source):
        depth -= character in ")]}"
        if depth < 0:
            break
        kept.append("~" if depth else character)
        depth += character in "([{"
    if depth:
        raise RuleError("has brackets or quotes that do not pair up. Close each one that is opened.")
    return "".join(kept)


def parse(source: str) -> ast.expr:
    """The tree of a `plain` expression."""
    bare = without_texts(source)
    for pattern, message in _MISREAD:
        if re.search(pattern, bare):
            raise RuleError(message)
    if "," in outline(source):
        raise RuleError("has a comma outside brackets. Join conditions with and, and write 0.5 for a half.")
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):  # Python remarks on a text such as "\d"
            tree = ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        remedies = (remedy for pattern, remedy in _REMEDIES if re.search(pattern, bare))
        remedy = next(remedies, 'Write it as in: order.total > 200 and tier == "gold".')
        raise RuleError(f"cannot be read. {remedy}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    raise RuleError(f"is nested over {MAX_DEPTH} deep. Give parts of it names in rows of their own.")


def conjuncts(node: ast.expr) -> list[ast.expr]:
    """The conditions that must all hold for this one to."""
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in conjuncts(value)]
    return [node]


def names_in(node: ast.AST) -> list[str]:
    return [one.id for one in ast.walk(node) if isinstance(one, ast.Name)]
