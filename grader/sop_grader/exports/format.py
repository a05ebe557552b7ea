"""The lines of an export. Each is one JSON object that begins with its `type` and `format`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from sop_grader.metrics.outcomes import Setup
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import Decision
from sop_mcp.records import AnswerKey, Episode, Plan, Record, Step

FORMAT = 1

_Count = Annotated[int, Field(ge=0, le=10**9)]
_Time = Annotated[float, Field(ge=0, le=1e11)]


class PlanLine(Plan):
    created_at: _Time
    tasks: dict[str, str] = Field(min_length=1)


class ReferenceEntry(Record):
    decision: Decision | None = None
    steps: tuple[Step, ...] = ()


class KeyLine(AnswerKey):
    """Part of a plan's key, with what the reference program did on the same tasks."""

    run: str
    sop: str
    reference: dict[str, ReferenceEntry] = Field(default_factory=dict)


class EpisodeLine(Episode):
    type: Literal["episode"]
    format: Literal[1]
    started_at: _Time = 0.0
    ended_at: _Time | None = None


class ScoresLine(Setup):
    """Opens one SOP of a scores-only export."""

    active_at: _Time
    tasks: int = Field(ge=1)


class OutcomeLine(Record):
    """One task of a scores-only export."""

    run: str
    sop: str
    hash: str
    occurrence: _Count = 0
    attempted: _Count
    completed: _Count
    correct: _Count
    open: _Count = 0
    lost: _Count = 0


def line(kind: str, body: dict[str, Any]) -> str:
    return dumps({"type": kind, "format": FORMAT, **body}) + "\n"
