"""The two baseline agents of the SOP-Bench paper, as ordinary MCP clients with prompts of our own."""

from sop_clients.agents.base import Agent, Assignment, Setup
from sop_clients.agents.mcp_session import Session
from sop_clients.llm import ModelOptions, open_model

TURNS = {"function_calling": 10, "react": 15}
"""The baselines, with the paper's limits on turns."""


class BaselineAgent(Agent):
    def __init__(self, name: str, model: str, max_turns: int, options: ModelOptions) -> None:
        self._name, self._model_name, self._max_turns, self._options = name, model, max_turns, options
        self.label = f"{name} {model}"[:200]
        self.identity = {
            "agent": name,
            "model": model,
            "base_url": options.base_url is not None,  # a server may move, and its URL may be secret
            "max_turns": max_turns,
            "temperature": options.temperature,
            "max_tokens": options.max_tokens,
        }

    async def open(self, setup: Setup) -> None:
        self._model = await setup.stack.enter_async_context(open_model(self._model_name, self._options))
        self.secrets = self._model.secrets
        # These need the agents extra, which open_model has just found.
        from sop_clients.agents.baselines import conversation, function_calling, react

        self._conversation = conversation.Conversation
        self._solve = react.solve if self._name == "react" else function_calling.solve

    async def work(self, assignment: Assignment) -> None:
        session = Session(assignment.url)
        task = await session.run(Session.start)
        talk = self._conversation(self._model, assignment, session, task, self._max_turns)
        try:
            await self._solve(talk)
        finally:
            assignment.report = talk.report()
