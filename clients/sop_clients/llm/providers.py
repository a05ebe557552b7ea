"""Builds each provider's client. Only the one that is used is imported, and none retries by itself."""

import os
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2
from pydantic_ai.models import Model

from sop_clients.errors import AgentSetupError
from sop_clients.llm.chat import ChatModel
from sop_clients.llm.local_servers import MendingClient
from sop_clients.llm.options import ModelOptions
from sop_mcp._util.network import is_loopback

_CONNECT_SECONDS, _REPLY_SECONDS = 10.0, 600.0
_CONNECTIONS = 1000
_UNLISTED_CLAUDE_TOKENS = 8192
"""For a model whose maximum is not known. Bedrock's own default is half of this."""
_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openai": ("OPENAI_API_KEY",),
}
_BASE_URLS = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "openai": "OPENAI_BASE_URL",
}


def connect(provider: str, name: str, options: ModelOptions, stack: AsyncExitStack) -> ChatModel:
    """The stack closes the client."""
    given = {"temperature": options.temperature, "max_tokens": options.max_tokens}
    settings: Any = {name: value for name, value in given.items() if value is not None}
    if provider == "bedrock":
        return _bedrock(name, options, settings, stack)
    base_url = options.base_url or os.environ.get(_BASE_URLS[provider]) or None
    key = next(filter(None, (os.environ.get(variable, "").strip() for variable in _KEYS[provider])), "")
    if not (key or base_url):
        raise AgentSetupError(f"{provider}:{name} needs a key: set {_KEYS[provider][0]}.")
    if not (key.isascii() and key.isprintable()):
        raise AgentSetupError(f"{_KEYS[provider][0]} has characters that no key has. Set it again.")
    key = key or "none"  # a local server wants no key, but the provider's library does
    http = MendingClient(
        timeout=httpx2.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=_CONNECTIONS),
        trust_env=not _is_loopback(base_url),
    )
    stack.push_async_callback(http.aclose)
    settings["max_retries"] = 0
    model: Model
    takes_stop = True
    if provider == "openai":
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        openai = OpenAIProvider(base_url, api_key=key, http_client=http)
        model = OpenAIChatModel(name, provider=openai)
        # Other servers all have Chat Completions, on which OpenAI's current models take no tools.
        if base_url is None or model.profile.get("openai_chat_function_tools_require_reasoning_off"):
            model = OpenAIResponsesModel(name, provider=openai)
            settings["openai_store"] = False
            takes_stop = False
    elif provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(base_url=base_url, api_key=key, http_client=http)
        model = AnthropicModel(name, provider=anthropic)
    else:
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        model = GoogleModel(name, provider=GoogleProvider(base_url=base_url, api_key=key, http_client=http))
    password = unquote(urlsplit(base_url or "").password or "")
    hosted = base_url is None
    return ChatModel(f"{provider}:{name}", model, options, settings, (password,), hosted, takes_stop)


def _bedrock(name: str, options: ModelOptions, settings: Any, stack: AsyncExitStack) -> ChatModel:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_REPLY_SECONDS,
        max_pool_connections=_CONNECTIONS,
        retries={"total_max_attempts": 1},
        proxies={} if _is_loopback(options.base_url) else None,
    )
    secrets: tuple[str, ...] = ()
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        if not session.region_name:
            raise AgentSetupError(f"bedrock:{name} needs a region: set AWS_REGION.")
        if not os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):
            credentials = session.get_credentials()
            if credentials is None:
                raise AgentSetupError(
                    f"bedrock:{name} needs AWS credentials: set AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, or "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            secrets = tuple(filter(None, credentials.get_frozen_credentials()[:3]))
        client = session.client("bedrock-runtime", config=config, endpoint_url=options.base_url)
    except (BotoCoreError, ValueError) as error:
        # The error's own text can quote what a credential command printed.
        raise AgentSetupError(
            f"Cannot set up bedrock:{name} ({type(error).__name__}). Check your AWS profile and region."
        ) from None
    stack.callback(client.close)
    model = BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=client))
    if "anthropic" in name and not model.profile.get("anthropic_max_output_tokens"):
        settings.setdefault("max_tokens", _UNLISTED_CLAUDE_TOKENS)
    return ChatModel(f"bedrock:{name}", model, options, settings, secrets, options.base_url is None)


def _is_loopback(url: str | None) -> bool:
    return is_loopback(urlsplit(url or "").hostname or "")
