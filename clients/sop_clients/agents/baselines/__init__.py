"""The two baseline agents of the SOP-Bench paper, as ordinary MCP clients with prompts of our own."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import Bundle
from sop_clients.agents.base import AgentFailedError, AgentSetupError, Assignment, OutageError, Work
from sop_clients.agents.mcp_session import Session
from sop_clients.agents.provider_wait import ProviderWait
from sop_clients.llm import ModelFailureError, ModelOptions, ModelOutageError, ModelSetupError, open_model
from sop_clients.redaction import run_secrets

TURNS = {"function_calling": 10, "react": 15}
"""The baselines, with the paper's limits on turns."""


@dataclass(frozen=True)
class BaselineAgent:
    name: str
    model: str
    max_turns: int
    options: ModelOptions

    @property
    def label(self) -> str:
        return f"{self.name} {self.model}"[:200]

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "agent": self.name,
            "model": self.model,
            "base_url": self.options.base_url is not None,  # a server may move, and its URL may be secret
            "max_turns": self.max_turns,
            "temperature": self.options.temperature,
            "max_tokens": self.options.max_tokens,
        }

    @asynccontextmanager
    async def open(self, bundles: Sequence[Bundle]) -> AsyncIterator[Work]:
        async with open_model(self.model, self.options) as model:
            # These need the agents extra, which open_model has just found.
            from sop_clients.agents.baselines import function_calling, react
            from sop_clients.agents.baselines.conversation import Conversation

            solve = react.solve if self.name == "react" else function_calling.solve

            fields = {bundle.name: bundle.procedure.fields for bundle in bundles}

            async def work(assignment: Assignment) -> None:
                run_secrets.get().given.update(model.secrets)
                session = Session(assignment.url)
                task, tools = await session.run(lambda own: (own.start(), own.tools()))
                turns = max(self.max_turns, assignment.turns)
                wait = ProviderWait(assignment)
                talk = Conversation(model, session, task, tools, fields[assignment.sop], turns, wait)
                try:
                    async with wait.watched():
                        await solve(talk)
                except ModelSetupError as error:
                    raise AgentSetupError(str(error)) from error
                except ModelOutageError as error:
                    raise OutageError(str(error)) from error
                except ModelFailureError as error:
                    raise AgentFailedError(str(error)) from error
                finally:
                    assignment.report = talk.report()

            yield work
