"""An agent that only chats. The runner carries the turns, records them as `say`, and ends the episode."""

import asyncio
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from sop_bundles.key.key import KeyedBundle
from sop_clients.agents.base import EPISODE_HEADER, Agent, Assignment, Setup, reported_usage
from sop_clients.agents.clock import Clock
from sop_clients.agents.function import call_function, check_signature, exempt_from_proxy, name_of, users_code
from sop_clients.agents.listener import Listener, heard, model_listener
from sop_clients.agents.mcp_session import Session
from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_clients.llm import ModelOptions, open_model
from sop_mcp._util.strict_json import content_hash, dumps
from sop_mcp.conversation import MESSAGE, OTHER_TOPIC, SAY_TOOL
from sop_mcp.records import SUBMIT_TOOL, AgentReport
from sop_mcp.rules.names import name_form

MAX_TURNS = 30

_LEAST_PATIENCE = 10.0
_COUNTS = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
"""With an endpoint's names for them."""

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Chat:
    """An agent that chats with a bundle's customer, for `evaluate`.

    Args:
        function: Takes the messages so far, each with `role` and `content`, and returns the agent's words.
            It may be async. A parameter `headers` is given what to send with the turn's tool calls. In
            place of a function, the URL of an OpenAI-style chat endpoint.
        listener: In place of `customer_model`, a function of the agent's words and the customer's topics
            that returns `{"asks": [TOPIC, ...], "confirm": bool}`.
    """

    function: Callable[..., Any] | str = field(repr=False)
    listener: Listener | None = None


class ChatAgent(Agent):
    def __init__(
        self, chat: Chat, model: str | None, customer_model: str | None, options: ModelOptions, max_turns: int
    ) -> None:
        """`model` is what the endpoint is asked for, and `options` are those of the customer's model."""
        self._chat, self._model, self._max_turns = chat, model, max_turns
        self._customer_model, self._options = customer_model or "", options
        self._turns: set[asyncio.Future[Any]] = set()
        if callable(chat.function):
            self.label = name = name_of(chat.function)
        else:
            address = urlsplit(chat.function)
            self.label = f"chat {address.netloc.rpartition('@')[2]} {model or ''}".strip()
            name = content_hash([self.label, address.path])
        listener = name_of(chat.listener) if chat.listener else customer_model
        self.identity = {"agent_chat": name, "customer_model": listener, "max_turns": max_turns}

    async def open(self, setup: Setup) -> None:
        setup.stack.enter_context(exempt_from_proxy())
        if self._chat.listener:
            self._listener = self._chat.listener
        else:
            model = await setup.stack.enter_async_context(open_model(self._customer_model, self._options))
            self._listener, self.secrets = model_listener(model), model.secrets
        if callable(self._chat.function):
            check_signature(_with_headers(self._chat.function, {}), self.label, "messages")
        else:
            from sop_clients.agents.chat_endpoint import ChatEndpoint  # httpx is slow to import

            self._endpoint = ChatEndpoint(self._chat.function, self._model)
            self.secrets = [*self.secrets, *self._endpoint.secrets]
            await setup.stack.enter_async_context(self._endpoint.client)
        setup.stack.push_async_callback(self._end_turns)

    async def _end_turns(self) -> None:
        for turn in self._turns:
            turn.cancel()
        await asyncio.gather(*self._turns, return_exceptions=True)

    async def work(self, assignment: Assignment) -> None:
        session, untold = Session(assignment.url), _untold(assignment.bundle)
        topics = list(dict.fromkeys([*assignment.bundle.key.metadata.topics, OTHER_TOPIC]))
        task = (await session.run(Session.start)).value
        facts = {name: one for name, one in task["input"].items() if name not in untold}
        messages = [{"role": "system", "content": dumps(facts)}] if facts else []
        messages.append({"role": "user", "content": task["input"][MESSAGE]})
        usages = []
        for _ in range(self._max_turns):
            text, usage = await self._turn(assignment, messages)
            usages.append(usage if isinstance(usage, dict) else {})
            assignment.report = _report(usages)
            if not isinstance(text, str) or not text.strip():
                raise AgentFailedError(f"it gave {text!r:.100} in place of words for the customer")
            said = {"text": text, **await self._listen(text, topics, assignment.clock)}
            result = await session.run(partial(Session.insist, tool=SAY_TOOL, arguments=said))
            if result.is_error:  # most often the episode has ended, and keeps its own reason
                raise AgentFailedError(f"its words were refused: {result.value['error']}")
            if result.value["done"]:
                await session.run(partial(Session.insist, tool=SUBMIT_TOOL, arguments={}))
                return
            messages.append({"role": "assistant", "content": text})
            messages.append({"role": "user", "content": result.value["reply"]})
        raise AgentFailedError(f"the conversation had not ended after {self._max_turns} turns")

    def _turn(self, assignment: Assignment, messages: Messages) -> asyncio.Future[tuple[Any, Any]]:
        """It outlives its episode, so that the runner knows for how long late calls may come."""
        assignment.turn = turn = asyncio.create_task(self._reply(assignment, [dict(one) for one in messages]))
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)
        turn.add_done_callback(lambda done: done.cancelled() or done.exception())
        return asyncio.shield(turn)

    async def _reply(self, assignment: Assignment, messages: Messages) -> tuple[Any, Any]:
        """The agent's words, and any count of tokens."""
        headers = {EPISODE_HEADER: assignment.handle}
        if isinstance(self._chat.function, str):
            assignment.clock.begin_wait()
            reply = await self._endpoint.reply(messages, headers)
            assignment.clock.end_wait()
            return reply
        with users_code(assignment):
            text = await call_function(_with_headers(self._chat.function, headers), messages)
        if not isinstance(text, str | None):
            raise AgentSetupError(f"A Chat's function must return text, not {type(text).__name__}.")
        return text, None

    async def _listen(self, text: str, topics: list[str], clock: Clock) -> dict[str, Any]:
        """The listener's time is not the agent's."""
        began, patience = time.monotonic(), max(clock.timeout, _LEAST_PATIENCE)
        clock.excuse(2 * patience)
        try:
            async with asyncio.timeout(patience):
                answer = await call_function(self._listener, text, list(topics))
        except AgentSetupError:
            raise
        except (Exception, SystemExit) as error:
            raise OutageError(f"the listener failed: {type(error).__name__}: {error}") from error
        finally:
            clock.excuse(time.monotonic() - began - 2 * patience)
        return heard(answer, topics)


def _with_headers(function: Any, headers: dict[str, str]) -> Any:
    takes_them = "headers" in inspect.signature(function).parameters
    return partial(function, headers=headers) if takes_them else function


def _report(usages: list[dict[str, Any]]) -> AgentReport:
    """A count is known only if every turn has it."""
    turns = [reported_usage({ours: one.get(theirs) for ours, theirs in _COUNTS.items()}) for one in usages]
    known = [name for name in _COUNTS if all(name in turn for turn in turns)]
    counts: dict[str, Any] = {name: sum(turn[name] for turn in turns) for name in known}
    return AgentReport(turns=len(turns), **counts)


def _untold(bundle: KeyedBundle) -> set[str]:
    """The inputs that make no system message. The task's id is one, unless a tool or a rule names it."""
    id_column, rules = bundle.key.metadata.task_id_column, bundle.key.answers.rules
    named = [name for tool in bundle.procedure.tools for name in tool.input_schema.get("properties", ())]
    named += [name for rule in (rules.book.rules if rules else ()) for name in chain(*rule.reads.values())]
    return {MESSAGE} if name_form(id_column) in map(name_form, named) else {MESSAGE, id_column}
