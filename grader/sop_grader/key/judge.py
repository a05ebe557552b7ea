"""What marking needs of a procedure's tools and its rules, made ready once for all its episodes."""

from collections.abc import Sequence

from sop_grader.key.key import Key
from sop_mcp.errors import SopError
from sop_mcp.records import Event, Procedure
from sop_mcp.rules.guards import Guards
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.signatures import Signature, defaults

_MOST_KEPT = 64


class Judge:
    def __init__(self, procedure: Procedure, key: Key) -> None:
        tools = procedure.tools
        self._defaults = {tool.name: found for tool in tools if (found := defaults(tool.input_schema))}
        self.guards: Guards | None = None
        self._held = procedure, key.rule_rows
        """So that no other object gets the ids by which this is found."""
        if key.rule_rows:
            book = Rulebook(
                key.rule_rows, [*(field.column for field in procedure.fields), *procedure.ungraded]
            )
            for fault in book.faults:
                raise SopError(
                    f"The recorded rules of {procedure.name} cannot be read: in row {fault.row + 1}, "
                    f"{fault.column} {fault.message} Export the run again, or upgrade sop-mcp."
                )
            filled = key.argument_fields
            signatures = {one.name: Signature(one.input_schema, filled.get(one.name, {})) for one in tools}
            self.guards = Guards(book, signatures, key.tables) if book.guards or key.in_log else None

    def with_defaults(self, calls: Sequence[Event]) -> Sequence[Event]:
        """An argument that was left out is its schema's default."""
        if not self._defaults:
            return calls
        return [
            call.model_copy(update={"coerced": self._defaults[call.tool] | call.effective_arguments})
            if call.tool in self._defaults
            else call
            for call in calls
        ]


_judges: dict[tuple[int, int], Judge] = {}


def judge_of(procedure: Procedure, key: Key) -> Judge:
    ids = id(procedure), id(key.rule_rows)
    if (judge := _judges.get(ids)) is None:
        if len(_judges) >= _MOST_KEPT:
            _judges.clear()
        judge = _judges[ids] = Judge(procedure, key)
    return judge
