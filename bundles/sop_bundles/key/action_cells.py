"""Gives the cells of expected actions to their tools, with the values that they have in their sheet."""

import re
from collections.abc import Sequence
from typing import Any

from sop_bundles.files.problems import quote
from sop_bundles.files.sheets.columns import Column as Cells
from sop_bundles.files.sheets.notations import Doubt
from sop_bundles.tables.columns import Column
from sop_bundles.tables.keys import respelt
from sop_mcp.notation import ANY
from sop_mcp.rule_errors import RuleError, UnknownError
from sop_mcp.rule_values import record, to_json
from sop_mcp.rules.compiler import Compiler
from sop_mcp.rules.functions import LOOSE_FUNCTIONS
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.scope import Scope
from sop_mcp.rules.syntax import parse, plain

_CALL = re.compile(rf"({'|'.join(LOOSE_FUNCTIONS)})\(.*\)", re.DOTALL | re.IGNORECASE)


def is_loose_cell(cell: str) -> bool:
    return bool(_CALL.fullmatch(cell))


def read_loose_cell(cell: str) -> Any:
    """The value of a cell such as `one_of("a", "b")`, or RuleError."""
    compiler = Compiler()
    run = compiler(parse(plain(cell)))
    for name in compiler.names:
        raise RuleError(
            f'has the name {name}, which only a rule can use. Put text in quotes, as in "{name}".'
        )
    scope = Scope(Rulebook([], []), record({}), {})
    try:
        scope.budget.weigh(value := run(scope, {}))
    except UnknownError as error:
        raise RuleError(f"has no value: {error}") from None
    return to_json(value)


def argument(text: str, own: Cells, column: Column | None) -> Any:
    """The value of a cell among its `own`, for the table's column that gets it, if any. None is blank."""
    value = own.served[text]
    if not (column and column.notation):
        return value
    if own.notation is None:
        return value if own.type in ("number", "integer") and "," in text else str(text)
    alike = own.doubt or own.notation.value(value) == column.notation.value(text)
    return str(text) if alike else own.notation.value(value) or str(text)


def cell_fault(own: Cells, column: Column | None, known: Sequence[object]) -> Doubt | None:
    """A cell that could mean two values. `known` is what the tasks and tables hold under its name."""
    if column and column.notation == ANY:
        if own.codes and (text := next((text for text in own.served if "." in text), None)):
            return Doubt(text, 'which is a code or a number. Give its column the type "text" or "number"')
        return own.doubt
    if own.type == "text" and not (column and column.notation) and (pair := respelt(own.served, known)):
        cell = next(text for text in own.served if text == pair[0])
        return Doubt(cell, f"which the tasks or tables spell {quote(pair[1])}. Write them alike")
    numbers = [cell for cell in known if isinstance(cell, int | float)]
    if any(numbers) and all(0 <= number <= 1 for number in numbers):
        cause = "but the tables hold fractions there. Write the very number that the tool is to get"
        return next((Doubt(text, cause) for text in own.served if text.endswith("%")), None)
    return None
