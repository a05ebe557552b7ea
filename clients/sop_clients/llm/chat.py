"""One request to a model: retried while the provider is at fault, and classified if it still fails.

Whose fault it was decides a score, so the rules are these:

- Setup: the key, credit or name is refused; the address never answers; or a request is rejected before
  the model has written anything, so that the model cannot be the cause.
- Failure: the context overflows; the model refuses; or the endpoint rejects this conversation, or breaks
  on it every time, with its pictures and without them, while it answers a trivial one.
- Outage: all else.
"""

import asyncio
import random
import re
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_clients.llm.blame import PROBE, Cause, cause_of
from sop_clients.llm.local_servers import with_reasoning_apart
from sop_clients.llm.options import ModelOptions
from sop_clients.llm.pictures import map_pictures
from sop_clients.redaction import redact

_LONGEST_WAIT = 60.0
_RETRIES_BEFORE_CONTACT = 2
_BROKEN_STATUSES = (424, 500)  # 424 is Bedrock's ModelErrorException
_WRONG_ADDRESS = (301, 302, 307, 308, 405, 407, 410, 415, 501)
# pydantic-ai calls these endings errors, as it does a provider's own.
_BAD_OUTPUT = re.compile("malformed|tool_call|language", re.IGNORECASE)
_PROBE = [ModelRequest(parts=[UserPromptPart(PROBE)])]
_SETUP_FAULTS = {
    errors.ModelAuthenticationError: "The key was refused for {} Check the key and its access to the model.",
    errors.ModelQuotaExceededError: "The account's quota or credit is used up for {}",
    errors.ModelNotFoundError: "The provider does not know {} Check --model and --base-url.",
}

# Stop sequences only save tokens here: callers cut the reply themselves.
warnings.filterwarnings("ignore", ".*stop_sequences", errors.UnsupportedSettingWarning)


class _TransientError(Exception):
    """A try that another might better."""

    def __init__(self, cause: Exception, *, outage: bool = False) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.retry_after: float | None = getattr(cause, "retry_after", None)
        self.unreachable = isinstance(cause, errors.ModelConnectionError) and cause.phase == "connect"
        if outage or isinstance(cause, errors.ModelEmptyResponseError) or getattr(cause, "in_stream", False):
            self.broke = False
        elif isinstance(cause, errors.ModelHTTPError):
            self.broke = cause.status_code in _BROKEN_STATUSES
        else:
            self.broke = not isinstance(cause, errors.ModelConnectionError | errors.ModelRequestTimeout)


class _RejectedError(Exception):
    """A request that holds the model's output was rejected, for no reason that is known."""


@dataclass(repr=False)
class ChatModel:
    """An open model. Any number of tasks on one event loop may share it."""

    name: str
    _model: Model
    _options: ModelOptions
    _settings: ModelSettings
    """What its provider needs with every request."""
    secrets: tuple[str, ...]
    """Beyond those in the environment."""
    hosted: bool
    """Whether requests go to the provider's own address, and so have its prices."""
    _takes_stop: bool = True
    _reached: bool = False

    async def request(
        self,
        messages: Sequence[ModelMessage],
        *,
        tools: Sequence[ToolDefinition] = (),
        stop: Sequence[str] = (),
        on_delay: Callable[[float], None] = lambda seconds: None,
        on_reply: Callable[[ModelResponse], None] = lambda reply: None,
    ) -> ModelResponse:
        """The model's reply, or AgentSetupError, AgentFailedError or OutageError.

        `stop` is dropped for a model that refuses it. `on_delay` is told the seconds that each failed try
        and the wait after it cost. `on_reply` is given every reply, even one that is refused or tried again.
        """
        failures: list[_TransientError] = []
        while True:
            began = time.monotonic()
            try:
                return await self._try(messages, tools, stop, on_reply)
            except _RejectedError as rejection:
                await self._rule_out_others(messages, tools, rejection)
                raise AgentFailedError(
                    f"The endpoint rejected the model's own conversation with {self._about(rejection)}"
                ) from None
            except _TransientError as failure:
                failures.append(failure)
            last = failures[-1]
            self._reached |= not last.unreachable
            if not self._reached and len(failures) > min(_RETRIES_BEFORE_CONTACT, self._options.retries):
                raise AgentSetupError(f"Cannot reach {self._about(last)} Check --base-url and the network.")
            if len(failures) > self._options.retries:
                on_delay(time.monotonic() - began)
                break
            wait = self._options.backoff * 2 ** (len(failures) - 1) * random.uniform(0.75, 1.25)
            wait = min(wait if last.retry_after is None else last.retry_after, _LONGEST_WAIT)
            on_delay(time.monotonic() - began + wait)
            await asyncio.sleep(wait)
        if all(failure.broke for failure in failures):
            await self._rule_out_others(messages, tools, last)
            try:
                return await self._try(messages, tools, stop, on_reply)
            except (_TransientError, _RejectedError) as failure:
                if isinstance(failure, _RejectedError) or failure.broke:
                    raise AgentFailedError(
                        f"The endpoint is up, but breaks on this conversation with {self._about(failure)}"
                    ) from None
        raise OutageError(f"No answer after {len(failures)} tries from {self._about(last)}")

    async def _rule_out_others(
        self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition], error: Exception
    ) -> None:
        """Raise OutageError unless the model's own part of the conversation can be the cause."""
        if not await self._answers(_PROBE, tools):
            raise OutageError(f"Even a trivial request fails with {self._about(error)}") from None
        if (plain := _without_pictures(messages)) != messages and await self._answers(plain, tools):
            raise self._pictures_refused(error) from None

    async def _answers(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> bool:
        """A probe has the same tools and settings: what breaks on those is not the model's failure."""
        try:
            return not _ended_in_error(await self._send(messages, tools, self._settings))
        except Exception:  # noqa: BLE001 - whatever went wrong, it is no answer
            return False

    async def _try(
        self,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition],
        stop: Sequence[str],
        on_reply: Callable[[ModelResponse], None],
    ) -> ModelResponse:
        settings: ModelSettings = self._settings.copy()
        if stop and self._takes_stop:
            settings["stop_sequences"] = list(stop)
        try:
            response = await self._send(messages, tools, settings)
        except Exception as error:  # noqa: BLE001 - given a malformed reply, providers' libraries raise anything
            verdict = self._classify(error, messages)
            rejected = isinstance(verdict, AgentSetupError) and getattr(error, "status_code", 0) in (400, 422)
            if not (rejected and "stop_sequences" in settings):
                raise verdict from None
            response = await self._try(messages, tools, (), on_reply)
            self._takes_stop = False
            return response
        self._reached = True
        on_reply(response)
        if response.finish_reason == "content_filter":
            raise AgentFailedError(f"{self.name} refused, or its reply was filtered.")
        if _ended_in_error(response):
            raise _TransientError(ValueError("the reply ended in an error"), outage=True)
        return with_reasoning_apart(response)

    async def _send(
        self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition], settings: ModelSettings
    ) -> ModelResponse:
        offered = ModelRequestParameters(function_tools=list(tools))
        return await model_request(
            self._model, messages, model_settings=settings, model_request_parameters=offered, instrument=False
        )

    def _classify(self, error: Exception, messages: Sequence[ModelMessage]) -> Exception:
        about = self._about(error)
        replies = [message for message in messages if isinstance(message, ModelResponse)]
        calls = [f"{call.tool_name} {call.args}" for reply in replies for call in reply.tool_calls]
        # Any other error may quote a malformed reply, or our own request.
        cause = cause_of(
            getattr(error, "status_code", None),
            f"{error.body or error.message}" if isinstance(error, errors.ModelAPIError) else "",
            written="\n".join([*calls, *(reply.text or "" for reply in replies)]),
            pictures=_without_pictures(messages) != messages,
        )
        if isinstance(error, errors.ModelContextWindowExceededError) or cause is Cause.OVERFLOW:
            return AgentFailedError(f"The conversation overflowed the context of {about}")
        if isinstance(error, errors.ContentFilterError) or cause is Cause.REFUSAL:
            return AgentFailedError(f"A refusal from {about}")
        for kind, message in _SETUP_FAULTS.items():
            if isinstance(error, kind):
                return AgentSetupError(message.format(about))
        if cause is Cause.ACCOUNT:
            return AgentSetupError(f"The account was refused for {about} Check its key, credit and limits.")
        if cause is Cause.OUTAGE:
            return _TransientError(error, outage=True)
        if cause is Cause.PICTURES and replies:
            return self._pictures_refused(error)
        # botocore refuses some requests before it sends them, and pydantic-ai lets its errors through.
        unsent = type(error).__name__ if type(error).__module__ == "botocore.exceptions" else None
        rejected = isinstance(error, errors.ModelRequestRejectedError) or unsent == "ParamValidationError"
        if unsent not in (None, "ParamValidationError", "IncompleteReadError"):
            return AgentSetupError(f"Cannot send a request to {about} Check your AWS settings and login.")
        if rejected and replies:
            return _RejectedError(error)
        if rejected or isinstance(error, errors.UserError):
            return AgentSetupError(f"The first request was rejected by {about} Check the model's options.")
        if isinstance(error, errors.ModelHTTPError) and error.status_code in _WRONG_ADDRESS:
            return AgentSetupError(f"No model API is at the address of {about} Check --base-url.")
        return _TransientError(error)

    def _pictures_refused(self, error: Exception) -> OutageError:
        return OutageError(f"The pictures were not taken by {self._about(error)}")

    def _about(self, error: Exception) -> str:
        return f"{self.name}: {' '.join(redact(str(error), 600, self.secrets).split()).rstrip('.')}."


def _ended_in_error(response: ModelResponse) -> bool:
    """Whether the provider broke off the reply."""
    reason = (response.provider_details or {}).get("finish_reason", "")
    return response.finish_reason == "error" and not _BAD_OUTPUT.search(str(reason))


def _without_pictures(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    return map_pictures(messages, lambda picture: "(a picture)")
