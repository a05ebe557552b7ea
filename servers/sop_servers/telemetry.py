"""Structured logs and trace attributes. Neither ever holds a handle, a token or a decision."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from opentelemetry import trace

from sop_mcp.store.episodes import HANDLE_PATTERN, LiveEpisode

_log = logging.getLogger("sop_servers")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return re.sub(HANDLE_PATTERN, "[handle]", json.dumps(entry))


def log_to_stderr(level: str) -> None:
    """One JSON object a line: ours from `level` up, and libraries' warnings."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    handler.setLevel(level.upper())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    _log.setLevel(level.upper())


def _describe(episode: LiveEpisode) -> dict[str, str | int]:
    return {
        "run": episode.run,
        "sop": episode.sop,
        "task_id": episode.task_id,
        "trial": episode.trial,
        "episode": episode.id,
    }


def log_episode(message: str, episode: LiveEpisode) -> None:
    _log.info(message, extra={"fields": _describe(episode)})


def tracing_is_on() -> bool:
    """Whether the process has an OpenTelemetry provider. Without one, spans only cost time."""
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def trace_episode(episode: LiveEpisode) -> None:
    """Name the episode on the SDK's span for this request."""
    span = trace.get_current_span()
    if span.is_recording():
        span.set_attributes({f"sop.{key}": value for key, value in _describe(episode).items()})
