"""An agent that is any program, started once for each episode, without a shell."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle
from sop_clients.agents.base import (
    OUTAGE_STATUS,
    AgentFailedError,
    AgentSetupError,
    Assignment,
    OutageError,
    Work,
    proxy_exemption,
    reported_usage,
)
from sop_clients.agents.process_group import Output, run_program
from sop_clients.redaction import Redactor, names_a_secret
from sop_mcp._util.strict_json import content_hash, dumps
from sop_mcp.records import AgentReport

# They lead to the answers, or to other agents' episodes.
_WITHHELD = ("SOP_MCP_DB", "SOP_MCP_BUNDLES", "SOP_MCP_GRADER_TOKEN", "SOP_MCP_TOKEN")
_PLACEHOLDER = re.compile(r"\{(url|config|prompt)\}")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c")
_LONGEST_USAGE = 65_536
_SHUTDOWN_SECONDS = 0.5


class CommandAgent:
    def __init__(self, command: str) -> None:
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise AgentSetupError(f"Cannot read --agent-cmd: {error}. Quote it as for a shell.") from error
        if not self._arguments:
            raise AgentSetupError("--agent-cmd is empty. Give a command, such as 'python agent.py {url}'.")
        self._words = _words(self._arguments)
        self._redact = Redactor(_secrets_in(self._words))

    @property
    def label(self) -> str:
        """The program and its script. Other arguments may be secret."""
        program, *rest = self._arguments
        scripts = [word for word in rest[:3] if os.path.isfile(word)]  # noqa: PTH113 - it never raises
        label = self._redact(" ".join(Path(word).name for word in [program, *scripts[:1]]), 100)
        return label if label.isprintable() else "command"

    @property
    def identity(self) -> dict[str, Any]:
        # Without its secrets, so that a run can go on with a new key.
        return {"command": content_hash([self._redact(word) for word in self._words])}

    @asynccontextmanager
    async def open(self, bundles: Sequence[Bundle]) -> AsyncIterator[Work]:
        if shutil.which(self._arguments[0]) is None:
            raise self._unstartable("there is no such program, or it is not executable")
        yield self._work

    def _unstartable(self, why: str) -> AgentSetupError:
        program = self._arguments[0]
        program = self._redact(program.partition("=")[0] + "=..." if "=" in program else program, 200)
        return AgentSetupError(
            f"Cannot start {program!r} of --agent-cmd: {why}. It is run without a shell, "
            "so begin with a program on PATH or with a path."
        )

    async def _work(self, assignment: Assignment) -> None:
        output = Output()
        with tempfile.TemporaryDirectory(prefix="sop-mcp-", ignore_cleanup_errors=True) as folder:
            config, usage = Path(folder, "mcp.json"), Path(folder, "usage.json")
            entry = {"type": "http", "url": assignment.url}
            config.write_text(dumps({"mcpServers": {"sop": entry}}), encoding="utf-8")
            given = {"url": assignment.url, "config": str(config), "prompt": assignment.prompt}
            arguments = [_PLACEHOLDER.sub(lambda match: given[match[1]], word) for word in self._arguments]
            environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
            environment |= {f"SOP_MCP_{name.upper()}": value for name, value in given.items()}
            environment |= {"SOP_MCP_USAGE": str(usage), **proxy_exemption()}
            try:
                status = await run_program(arguments, environment, output)
            except OSError as error:
                raise self._unstartable(error.strerror or type(error).__name__) from error
            finally:
                assignment.report = AgentReport(output=output.text(self._redact), **_read_usage(usage))
        if status == OUTAGE_STATUS:
            raise OutageError(f"the command reported an outage (exit status {OUTAGE_STATUS})")
        if status == -signal.SIGTERM:
            # A shutdown signals every process. If the runner's signal is on its way, this is no failure.
            await asyncio.sleep(_SHUTDOWN_SECONDS)
        if status < 0:
            raise AgentFailedError(f"the command was ended by signal {-status}")
        if status:
            raise AgentFailedError(f"the command exited with status {status}")


def _words(arguments: Sequence[str]) -> list[str]:
    """The arguments, with the script of `sh -c SCRIPT` taken apart, so that a key in it is a word."""
    words = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if not _SCRIPT_FLAG.fullmatch(before):
            words.append(word)
            continue
        script = shlex.shlex(word, posix=True, punctuation_chars=True)
        script.whitespace_split, script.commenters = True, ""
        try:
            words += list(script)
        except ValueError:  # not a shell's language
            words += word.split()
    return words


def _secrets_in(arguments: Sequence[str]) -> list[str]:
    """The values in `--api-key VALUE`, `--token=VALUE`, `MY_KEY=VALUE` and `Bearer VALUE`."""
    secrets = []
    for word, following in zip(arguments, [*arguments[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if names_a_secret(name) and (equals or name.startswith("-")):
            secrets.append(value if equals else following)
        secrets += re.findall(r"Bearer (\S+)", word)
    return secrets


def _read_usage(path: Path) -> dict[str, Any]:
    try:
        if path.is_file() and path.stat().st_size <= _LONGEST_USAGE:
            return reported_usage(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError):
        pass  # token counts are an extra, and never decide an episode
    return {}
