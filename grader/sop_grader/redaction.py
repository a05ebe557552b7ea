"""Takes secrets out of what is exported or shown. Agents echo their handles and addresses freely."""

import re
from typing import Any

from sop_mcp._util.strict_json import dumps
from sop_mcp.records import Episode
from sop_mcp.store.episodes import HANDLE_PATTERN

_HANDLE = re.compile(HANDLE_PATTERN)
_CREDENTIAL = re.compile(
    r"(?<=://)([^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)"
    r"|((?:\bBearer|(?i:authorization[\"']?: *[\"']?bearer)) +)[\w.~+/=-]{8,}"
    r"|((?:[?&]token|[?&]password|TOKEN|PASSWORD|SECRET|_KEY)=)[^\s&\"']+"
    r"|((?i:api[_-]?key)[\"']? ?[:=] ?[\"']?)[\w.~+/=-]{8,}"
)
_AGENT_SIDE = ("reason", "rationale", "agent")


def without_handles(text: str) -> str:
    return _HANDLE.sub("ep_[hidden]", text)


def hide_credentials(text: str, mark: str = "[hidden]") -> str:
    """Replace what has the shape of a credential: a URL's password, a bearer token, a named key."""
    return _CREDENTIAL.sub(lambda match: f"{match[1] or match[2] or match[3] or match[4]}{mark}", text)


def _without_credentials(value: Any) -> Any:
    if isinstance(value, str):
        return hide_credentials(value)
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {name: _without_credentials(item) for name, item in value.items()}
    return value


def public_json(episode: Episode, **opening: Any) -> str:
    """The episode as JSON: no handle anywhere, and no bearer token or URL's password in the agent's text.

    Credentials are not looked for in the task and its calls, whose values decide the scores.
    """
    body = episode.model_dump(mode="json", exclude_defaults=True, include=set(Episode.model_fields))
    body = {**opening, **body, "decision": episode.decision, "calls": body.get("calls", [])}
    for call, event in zip(body["calls"], episode.calls, strict=True):
        call.setdefault("result" if event.returned else "error", None)
    for event in body.get("submissions", ()):
        event["arguments"] = _without_credentials(event["arguments"])
    for name in _AGENT_SIDE:
        if name in body:
            body[name] = _without_credentials(body[name])
    return without_handles(dumps(body))


def public_episode(episode: Episode) -> Episode:
    return Episode.model_validate_json(public_json(episode))
