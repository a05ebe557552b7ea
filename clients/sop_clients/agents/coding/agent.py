"""A coding client as an agent: headless, in an empty folder, with the user's sign-in and only our tools."""

import asyncio
import json
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle
from sop_clients.agents.base import (
    AgentFailedError,
    AgentSetupError,
    Assignment,
    OutageError,
    Work,
    reported_usage,
)
from sop_clients.agents.coding.claude_code import ClaudeCode
from sop_clients.agents.coding.client import CodingClient, Log
from sop_clients.agents.coding.codex import Codex
from sop_clients.agents.coding.gemini import Gemini
from sop_clients.agents.coding.opencode import Opencode
from sop_clients.agents.command import agent_environment, check_exit
from sop_clients.agents.process_group import Launcher, Output
from sop_clients.agents.transcript import Transcript
from sop_clients.redaction import Redactor
from sop_mcp.records import AgentReport

CODING_CLIENTS: dict[str, type[CodingClient]] = {
    client.name: client for client in (ClaudeCode, Codex, Gemini, Opencode)
}

_PREPARING_SECONDS = 120
_REFUSED = (401, 402, 403)
_BUSY = (408, 409, 429)
# Clients give these failures no status, and no other mark than their words.
_OUTAGE = re.compile(
    r"stream disconnected|error sending request|high demand|at capacity|overloaded|(rate|usage) limit|"
    r"connection (error|failed|refused|reset)|(cannot|unable to) connect|fetch failed|timed out",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CodingAgent:
    name: str
    model: str | None
    """As the client itself names it; None is the client's own choice."""

    @property
    def label(self) -> str:
        return f"{self.name} {self.model or ''}".strip()[:200]

    @property
    def identity(self) -> dict[str, Any]:
        return {"agent": self.name, "model": self.model}

    @asynccontextmanager
    async def open(self, bundles: Sequence[Bundle]) -> AsyncIterator[Work]:
        client = CODING_CLIENTS[self.name]()
        if (program := shutil.which(client.program)) is None:
            raise AgentSetupError(
                f"--agent {self.name} needs the program `{client.program}` on PATH. "
                f"Install it with: npm install -g {client.package}"
            )
        with Launcher() as launcher, launcher.folder() as folder:
            driver = _Driver(client, str(Path(program).absolute()), self.model, launcher)
            await client.prepare(partial(driver.ask, Path(folder)), Path(folder))
            yield launcher.recording(driver.work)


@dataclass
class _Driver:
    client: CodingClient
    program: str
    model: str | None
    launcher: Launcher
    redact: Redactor = field(default_factory=Redactor)

    async def ask(self, folder: Path, arguments: Sequence[str]) -> Any:
        printed, errors = bytearray(), Output()
        try:
            async with asyncio.timeout(_PREPARING_SECONDS):
                command, environment = [self.program, *arguments], _environment(folder)
                await self.launcher.run(command, environment, printed.extend, errors.add, cwd=folder)
            return json.loads(printed)
        except (OSError, ValueError) as error:
            why = self._last_words(errors.text(self.redact)) or type(error).__name__
            raise self._unusable(f"it would not list its own settings ({why})") from error

    async def work(self, assignment: Assignment) -> None:
        log, output, unread = Log(transcript=Transcript(self.redact, "")), Output(), bytearray()
        log.transcript.add("user", assignment.prompt)

        def read_events(data: bytes) -> None:
            unread.extend(data)
            if b"\n" not in data:
                return
            *lines, unread[:] = unread.split(b"\n")
            for line in lines:
                if not self.client.read_line(line, log):
                    output.add(bytes(line) + b"\n")
            assignment.extend(log.waited)
            log.waited = 0

        with self.launcher.folder() as name:
            prompt, workspace = Path(name, "prompt.txt"), Path(name, "workspace")
            prompt.write_text(assignment.prompt, "utf-8")
            workspace.mkdir()
            launch = self.client.launch(assignment.url, Path(name), workspace)
            command = [self.program, *launch.arguments, *([f"--model={self.model}"] if self.model else [])]
            environment = _environment(workspace) | dict(launch.environment)
            try:
                status = await self.launcher.run(
                    command, environment, read_events, output.add, stdin=prompt, cwd=workspace
                )
            except OSError as error:
                raise self._unusable(error.strerror or type(error).__name__) from error
            finally:
                assignment.report = self._report(log, output)
        if status or log.error:
            await self._blame(status, log, output.text(self.redact))

    def _report(self, log: Log, output: Output) -> AgentReport:
        """A client counts 0 for what it does not know, such as the price of a local model."""
        usage = reported_usage({name: value for name, value in log.usage.items() if value})
        said = log.error or log.transcript.last_words
        text = f"{output.text(self.redact)}\n{self.redact(said, 2000)}".strip()
        return AgentReport(output=text or None, messages=log.transcript.messages, **usage)

    async def _blame(self, status: int, log: Log, stderr: str) -> None:
        """Nothing is the model's failure until the model has said something."""
        name = self.client.name
        self.client.read_stderr(stderr, log)
        why = self._last_words(self.redact(log.error or stderr)) or f"exit status {status}"
        if log.status in _REFUSED:
            raise AgentSetupError(f"The sign-in of {name} was refused: {why}. {self.client.sign_in}")
        busy = log.status in _BUSY or log.status >= 500 if log.status else _OUTAGE.search(log.error or "")
        if busy:
            raise OutageError(f"{name} met a rate limit or an outage: {why}")
        if status < 0:
            await check_exit(status, name)
        if not log.transcript.has_reply:
            raise self._unusable(why)
        raise AgentFailedError(f"{name} stopped: {why}")

    def _unusable(self, why: str) -> AgentSetupError:
        client = self.client
        return AgentSetupError(
            f"{client.name} cannot work as it is set up: {why}. See that `{client.program}` works by itself, "
            f"is up to date and knows the --model. If you are not signed in: {client.sign_in}"
        )

    @staticmethod
    def _last_words(text: str) -> str:
        return " ".join(text.split())[-400:].rstrip(".")


def _environment(folder: Path) -> dict[str, str]:
    return agent_environment() | {"PWD": str(folder)}  # opencode trusts it over its real folder
