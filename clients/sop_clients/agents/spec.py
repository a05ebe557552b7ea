"""Turns the options that describe an agent into the agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from sop_clients.agents.base import Agent
from sop_clients.agents.baselines import TURNS, BaselineAgent
from sop_clients.agents.chat import MAX_TURNS, Chat, ChatAgent
from sop_clients.agents.coding.claude_code import ClaudeCode
from sop_clients.agents.coding.codex import Codex
from sop_clients.agents.coding.gemini import Gemini
from sop_clients.agents.coding.opencode import Opencode
from sop_clients.agents.command import CommandAgent
from sop_clients.agents.function import AgentFunction, FunctionAgent
from sop_clients.agents.scripted import SCRIPTS, ScriptedAgent
from sop_clients.errors import AgentSetupError
from sop_clients.llm.options import ModelOptions, is_http_url, split_name
from sop_mcp.errors import did_you_mean

CODING_CLIENTS = {client.name: client for client in (ClaudeCode, Codex, Gemini, Opencode)}

_NAMES = [*CODING_CLIENTS, *TURNS, *SCRIPTS]
_BASELINE, _CODING = f"--agent {', '.join(TURNS)}", f"--agent {', '.join(CODING_CLIENTS)}"
_CHAT, _COMMAND = "--agent-chat", "--agent-cmd"
_TAKERS = {
    "answer": [_COMMAND],
    "customer_model": [_CHAT],
    "model": [_BASELINE, _CODING, _CHAT],
    "max_turns": [_BASELINE, _CHAT],
    "temperature": [_BASELINE],
    "max_tokens": [_BASELINE],
    "base_url": [_BASELINE, _CHAT],
}
"""The kinds of agent that take each setting."""


@dataclass(frozen=True)
class AgentSpec:
    """An agent, as on the command line. When a run is resumed, what is None comes from its record."""

    agent: str | AgentFunction | Chat | Agent | None = None
    """What `--agent` takes; a function of the episode's URL, async or not; or one that chats."""
    model: str | None = None
    """`PROVIDER:NAME` for a baseline, or a name that a coding client takes."""
    command: str | None = field(default=None, repr=False)
    """In place of `agent`: a command line."""
    base_url: str | None = field(default=None, repr=False)
    max_turns: int | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    retries: int = ModelOptions.retries
    answer: str | None = None
    """`stdout` for a command that prints its decision; by default it calls `submit_decision` (`tool`)."""
    customer_model: str | None = None
    """`PROVIDER:NAME` of the listener, for a chat agent. `base_url` and `retries` are then its own."""

    def takes(self, setting: str) -> bool:
        kinds = {
            _COMMAND: self.command is not None,
            _CHAT: isinstance(self.agent, Chat),
            _BASELINE: self.agent in list(TURNS),
            _CODING: self.agent in list(CODING_CLIENTS),
        }
        return any(kinds[kind] for kind in _TAKERS.get(setting, ()))


def combine(agents: Sequence[AgentSpec], models: Sequence[str], settings: dict[str, Any]) -> list[AgentSpec]:
    """Each agent with each model and setting that it takes. What none takes goes to all, to be refused."""
    taken = {name for name in _TAKERS if any(agent.takes(name) for agent in agents)}
    specs = []
    for agent, model in product(agents, models or (None,)):
        given: dict[str, Any] = settings | {"model": model}
        own = {name: given[name] for name in given if agent.takes(name) or name not in taken}
        specs.append(replace(agent, **own))
    return list(dict.fromkeys(specs))


def with_record(spec: AgentSpec, record: Mapping[str, Any]) -> AgentSpec:
    """Fill in what a run recorded. Code to run and addresses to send keys to never come from a store."""
    if spec.command is not None:
        return replace(spec, answer=spec.answer or record.get("answer"))
    if isinstance(spec.agent, Chat):
        return replace(spec, max_turns=spec.max_turns or record.get("max_turns"))
    if spec.agent not in (None, record.get("agent")):
        return spec
    if record.get("agent") not in _NAMES:
        flag = "--agent" if "function" in record else _CHAT if "agent_chat" in record else _COMMAND
        raise AgentSetupError(f"This run's agent is not one that comes with sop-mcp. Give its {flag} again.")
    if record.get("base_url") and spec.base_url is None:
        raise AgentSetupError("This run was begun with --base-url, which is not recorded. Give it again.")
    recorded = ("agent", "model", "max_turns", "temperature", "max_tokens")
    missing: dict[str, Any] = {name: record.get(name) for name in recorded if getattr(spec, name) is None}
    return replace(spec, **missing)


def build_agent(spec: AgentSpec) -> Agent:
    if (spec.agent is None) == (spec.command is None):
        raise AgentSetupError(
            f"Name the agent with either --agent ({', '.join(_NAMES)} or module:function), --agent-cmd "
            "or --agent-chat."
        )
    agent = _agent(spec)
    for name, takers in _TAKERS.items():
        is_given = spec.answer == "stdout" if name == "answer" else getattr(spec, name) is not None
        if is_given and not spec.takes(name):
            flag = f"--{name.replace('_', '-')}"
            raise AgentSetupError(f"{flag} is only for {' and for '.join(takers)}. Leave it out.")
    return agent


def _agent(spec: AgentSpec) -> Agent:
    agent = spec.agent
    if spec.command is not None:
        return CommandAgent(spec.command, prints_answer=spec.answer == "stdout")
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, Chat):
        _check_chat(agent, spec.customer_model)
        return ChatAgent(agent, spec.model, spec.customer_model, _options(spec), spec.max_turns or MAX_TURNS)
    if callable(agent) or (isinstance(agent, str) and ":" in agent):
        return FunctionAgent(agent)
    if not isinstance(agent, str):
        raise AgentSetupError(f"An agent is a name or a function of the URL, not {type(agent).__name__}.")
    if agent in TURNS:
        if spec.model is None:
            raise AgentSetupError(f"--agent {agent} needs a model: add --model PROVIDER:NAME.")
        return BaselineAgent(agent, spec.model, spec.max_turns or TURNS[agent], _options(spec))
    if agent in CODING_CLIENTS:
        return CODING_CLIENTS[agent](spec.model)
    if agent in SCRIPTS:
        return ScriptedAgent(agent, SCRIPTS[agent])
    raise AgentSetupError(
        f"There is no agent {agent[:80]!r}.{did_you_mean(agent, _NAMES)} "
        f"--agent takes {', '.join(_NAMES)} or module:function."
    )


def _options(spec: AgentSpec) -> ModelOptions:
    return ModelOptions(
        base_url=spec.base_url, temperature=spec.temperature, max_tokens=spec.max_tokens, retries=spec.retries
    )


def _check_chat(chat: Chat, customer_model: str | None) -> None:
    if not (is_http_url(chat.function) if isinstance(chat.function, str) else callable(chat.function)):
        raise AgentSetupError(
            "A chat agent is a function, or an http(s) URL such as http://127.0.0.1:8080/v1."
        )
    if (customer_model is not None) == callable(chat.listener):
        raise AgentSetupError(
            "A chat agent needs one listener, to tell what its words ask: give either "
            "--customer-model PROVIDER:NAME or, in Python, Chat(agent, listener=function)."
        )
    if customer_model is not None:
        split_name(customer_model, "--customer-model")
