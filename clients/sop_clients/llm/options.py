"""How a model is named and set up."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sop_clients.errors import AgentSetupError
from sop_mcp.errors import did_you_mean

PROVIDERS = ("anthropic", "bedrock", "google", "openai")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    base_url: str | None = field(default=None, repr=False)
    """In place of the provider's own address. With `openai`, any compatible server."""
    temperature: float | None = None
    """None is the provider's default."""
    max_tokens: int | None = None
    """The longest reply. None is the provider's default, or the model's maximum for Anthropic's."""
    retries: int = 5
    """Further tries of a request after a rate limit or an outage."""
    backoff: float = 1.0
    """Seconds before the first retry. The wait doubles each time, unless the provider names one."""

    def __post_init__(self) -> None:
        if self.base_url is not None and not is_http_url(self.base_url):
            raise AgentSetupError("--base-url takes an http(s) URL, such as http://127.0.0.1:8080/v1.")


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and url.isprintable()
        )
    except ValueError:
        return False


def split_name(name: str, flag: str = "--model") -> tuple[str, str]:
    """The provider and the model in `PROVIDER:NAME`. A model's own name may have colons."""
    provider, _, model = name.partition(":")
    if provider not in PROVIDERS or not model.strip() or not model.isprintable():
        hint = "" if provider in PROVIDERS else did_you_mean(provider, PROVIDERS)
        raise AgentSetupError(
            f"{flag} takes PROVIDER:NAME, not {name[:80]!r}.{hint} The providers are "
            f"{', '.join(PROVIDERS)}; for any OpenAI-compatible server, use openai:NAME with --base-url."
        )
    return provider, model
