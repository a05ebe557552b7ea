"""What the two baselines share in one episode: the model, the tools, and the rules on turns.

A turn is a reply that does anything but conclude. When the turns are used up, the model may still conclude.
"""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from sop_clients.agents.base import Assignment
from sop_clients.agents.mcp_session import Result, Session
from sop_clients.agents.transcript import SHORTENED_TEXT, Transcript
from sop_clients.errors import AgentFailedError
from sop_clients.llm.chat import ChatModel
from sop_clients.llm.pictures import MOST_AT_FULL_SIZE, MOST_IN_MESSAGE, map_pictures, shrunk
from sop_clients.redaction import redact
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import START_TOOL, SUBMIT_TOOL, AgentReport
from sop_servers.episodes.tool_list import served_tools

HELD_BACK = (
    "Your decision was not submitted, because it came with calls whose results you had not read. "
    "Read them, then give your decision on its own."
)
_PROCEDURE = "\n\n<procedure>\n{}\n</procedure>"
_LAST_CHANCE = "You have no turns left. Give your decision now, with no other tool call."
_CUT_OFF = "Your reply was cut off at the token limit, so nothing in it was done. Write a shorter one."
_MORE_PICTURES = "(I will wait for the rest of the pictures.)"
_MOST_REFUSALS = 3
_MOST_CALLS = 50
"""Of one reply, in the transcript."""
_LONGEST_NAME = 128


class Conversation:
    def __init__(
        self, model: ChatModel, assignment: Assignment, session: Session, started: Result, max_turns: int
    ) -> None:
        task, procedure = started.value, assignment.plan.procedure
        self._sop: str = task.get("sop") or ""
        self.tools = [tool for tool in served_tools(procedure, pinned=True) if tool.name != START_TOOL]
        self.decision_fields = procedure.fields
        self.fields = [field.name for field in self.decision_fields]
        self.max_turns: int = max(max_turns, (assignment.plan.agent or {}).get("turns", 0))
        """A large task may need more than the usual limit."""
        self._transcript = Transcript()
        self.submitted = False
        self._turns = 0
        self._input = task["input"]
        self._images = started.images
        """Received, and not yet shown to the model."""
        self._model = model
        self._session = session
        self._clock = assignment.clock
        self._pictures_shown = 0
        self._replies: list[ModelResponse] = []
        self._history: list[ModelMessage] = []
        self._unsent: list[ModelRequestPart] = []
        self._refusals = 0
        self._truncated = False
        self._delayed = 0.0

    @property
    def answer_format(self) -> str:
        return "".join(f"<{name}>VALUE</{name}>" for name in self.fields) or "done"

    def begin(self, instructions: str) -> None:
        system = kept = instructions
        if self._sop:
            system += _PROCEDURE.format(self._sop)
            kept += _PROCEDURE.format("[the procedure's text, which the run's plan holds]")
        self._unsent.append(SystemPromptPart(system))
        self._transcript.add("system", kept)
        self.tell(f"Carry out the procedure for this case:\n{json.dumps(self._input, ensure_ascii=False)}")

    def tell(self, text: str) -> None:
        last = self._unsent[-1] if self._unsent else None
        if isinstance(last, UserPromptPart):  # some chat templates refuse two user messages in a row
            self._unsent[-1] = UserPromptPart(f"{last.content}\n\n{text}")
        else:
            self._unsent.append(UserPromptPart(text))
        self._transcript.add("user", text)

    def answer(self, call: ToolCallPart, result: Result) -> None:
        self._unsent.append(ToolReturnPart(call.tool_name, result.text, call.tool_call_id))
        self._transcript.add("tool", result.text, name=redact(call.tool_name, SHORTENED_TEXT))

    async def ask(self, *, tools: Sequence[ToolDefinition] = (), stop: Sequence[str] = ()) -> ModelResponse:
        """Send what was told and answered since the last reply, and get the next whole one."""
        while True:
            reply = await self._request(tools, stop)
            self._truncated = reply.finish_reason == "length"
            if self._truncated or not ((reply.text or "").strip() or reply.tool_calls):
                self.keep_only(reply.text or "")
            if not self._truncated:
                return reply
            self.use_turn()  # an argument may be missing, or the words that take a call back
            self.tell(_CUT_OFF)

    async def _request(self, tools: Sequence[ToolDefinition], stop: Sequence[str]) -> ModelResponse:
        if self._turns == self.max_turns:
            self.tell(_LAST_CHANCE)
        adds_pictures = bool(self._images)
        self._show_images()
        self._history.append(ModelRequest(parts=self._unsent))
        self._unsent = []
        if adds_pictures and self._pictures_shown > MOST_AT_FULL_SIZE:
            self._history = await asyncio.to_thread(map_pictures, self._history, shrunk)
        began, self._delayed = time.monotonic(), 0.0
        self._clock.begin_wait()
        reply = await self._model.request(
            self._history, tools=tools, stop=stop, on_delay=self._note_delay, on_reply=self._replies.append
        )
        self._clock.end_wait()
        self._record(reply, max(time.monotonic() - began - self._delayed, 0.0))
        self._history.append(reply)
        return reply

    def _record(self, reply: ModelResponse, seconds: float) -> None:
        thinking = {"reasoning": self._transcript.kept(reply.thinking)} if reply.thinking else {}
        self._transcript.add(
            "assistant",
            reply.text or "",
            input_tokens=reply.usage.input_tokens,
            output_tokens=reply.usage.output_tokens,
            seconds=round(seconds, 3),
            finish_reason=reply.finish_reason,
            **thinking,
        )
        for call in reply.tool_calls[:_MOST_CALLS]:
            written = call.args if isinstance(call.args, str) else call.args_as_json_str()
            self._transcript.add_call(call.tool_name, written)

    def _show_images(self) -> None:
        """In users' messages, since not every API takes a picture in a tool's result."""
        if not self._images:
            return
        last = self._unsent[-1]
        content: list[UserContent] = []
        if isinstance(last, UserPromptPart):
            content.append(str(last.content))
            self._unsent.pop()
        for index, image in enumerate(self._images):
            if index and index % MOST_IN_MESSAGE == 0:  # with no reply between them, messages are joined
                full = ModelRequest(parts=[*self._unsent, UserPromptPart(content)])
                self._history += [full, ModelResponse(parts=[TextPart(_MORE_PICTURES)])]
                self._unsent, content = [], []
            content += [f"{image.name}:", BinaryContent(image.data, media_type=image.media_type)]
        self._unsent.append(UserPromptPart(content))
        self._transcript.add("user", f"[pictures: {', '.join(image.name for image in self._images)}]")
        self._pictures_shown += len(self._images)
        self._images = []

    def report(self) -> AgentReport:
        """With the tokens of every reply, even a refused one; with none if any reply lacks its count."""
        used = [reply.usage for reply in self._replies]
        whole = bool(used) and all(usage.input_tokens for usage in used)
        counts: dict[str, Any] = {
            kind: sum(getattr(usage, kind) for usage in used) if whole else None
            for kind in ("input_tokens", "output_tokens")
        }
        counts["model"] = hosted = self._model.name if self._model.hosted else None
        if any(usage.cache_read_tokens or usage.cache_write_tokens for usage in used):
            # A grade prices the totals by the model's name, which is wrong for cached tokens.
            counts["model"] = None
            if whole and hosted:
                with suppress(LookupError, ValueError):
                    cost = float(sum(reply.cost().total_price for reply in self._replies))
                    counts |= {"cost_usd": cost, "model": hosted}
        messages = tuple(self._transcript.messages)
        seconds = round(sum(message.get("seconds", 0) for message in messages), 3)
        return AgentReport(model_seconds=seconds, turns=self._turns, messages=messages, **counts)

    def _note_delay(self, seconds: float) -> None:
        """Failed tries and the waits after them count neither as latency nor as the episode's time."""
        self._delayed += seconds
        self._clock.excuse(seconds)

    def keep_only(self, text: str) -> None:
        """Replace the last reply in what the model will see. The transcript keeps all of it."""
        self._history[-1] = ModelResponse(parts=[TextPart(text.strip() or "(nothing)")])

    def use_turn(self) -> None:
        """Count the last reply as a turn, before acting on it."""
        if self._turns == self.max_turns:
            cut = "; the last reply was cut off at the token limit" if self._truncated else ""
            raise AgentFailedError(f"no decision in {self.max_turns} turns{cut}")
        self._turns += 1

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        """Call one of the SOP's tools. Retrying is left to the model, since `--faults` tests just that."""
        if tool == START_TOOL:
            return Result.error("The task has been started already. Go on with the procedure.")
        if problem := _unsendable(tool, arguments):
            return Result.error(problem)
        result = await self._session.run(lambda own: own.call(tool[:_LONGEST_NAME], arguments))
        self._images += result.images
        return result

    async def submit(self, answers: Mapping[str, Any]) -> Result:
        if problem := _unsendable(SUBMIT_TOOL, answers):
            return self.refuse(problem)
        result = await self._session.run(lambda own: own.insist(SUBMIT_TOOL, answers))
        if result.is_error:
            return self.refuse(result.value["error"])
        self.submitted = True
        return result

    def refuse(self, why: str) -> Result:
        """Turn down a decision. That uses no turn, so it has a limit of its own."""
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            raise AgentFailedError(f"{self._refusals} invalid decisions; the last: {why}")
        return Result.error(why)


def _unsendable(tool: str, arguments: Mapping[str, Any]) -> str | None:
    try:
        dumps([tool, dict(arguments)]).encode()
    except (ValueError, RecursionError):  # the client would send NaN as null, which is a blank answer
        return "The arguments must be strict JSON, without NaN, infinities or broken characters."
    return None
