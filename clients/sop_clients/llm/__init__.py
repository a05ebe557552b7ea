"""Requests to language models, through pydantic-ai's model layer (the `agents` extra).

    async with open_model("openai:NAME") as model:
        response = await model.request([ModelRequest(parts=[UserPromptPart("Hello")])])

This module imports without the extra; `open_model` says how to install it.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from sop_clients.errors import AgentSetupError
from sop_clients.llm.options import ModelOptions, split_name

if TYPE_CHECKING:
    from sop_clients.llm.chat import ChatModel

__all__ = ["ModelOptions", "open_model"]


@asynccontextmanager
async def open_model(name: str, options: ModelOptions | None = None) -> AsyncIterator["ChatModel"]:
    """Open `PROVIDER:NAME`, or raise AgentSetupError. Nothing is sent until the first request."""
    provider, model_name = split_name(name)
    async with AsyncExitStack() as stack:
        try:
            from sop_clients.llm.providers import connect

            model = connect(provider, model_name, options or ModelOptions(), stack)
        except ImportError as error:
            raise AgentSetupError(
                "A model needs the agents extra. In the project's folder, run: pip install '.[agents]'"
            ) from error
        yield model
