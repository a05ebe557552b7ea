"""A coding client as an agent: headless, in an empty folder, with the user's sign-in and only our tools."""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle
from sop_bundles.files.pictures import NAME as PICTURE_NAME
from sop_clients.agents.base import AgentFailedError, AgentSetupError, Assignment, OutageError, Work
from sop_clients.agents.coding.claude_code import ClaudeCode
from sop_clients.agents.coding.client import CodingClient, Log
from sop_clients.agents.coding.codex import Codex
from sop_clients.agents.coding.gemini import Gemini
from sop_clients.agents.coding.opencode import Opencode
from sop_clients.agents.command import agent_environment, check_exit
from sop_clients.agents.process_group import Launcher, Output
from sop_clients.agents.provider_wait import ProviderWait
from sop_clients.llm.blame import PROBE, Cause, cause_of
from sop_clients.redaction import redact
from sop_mcp.records import AgentReport

CODING_CLIENTS: dict[str, type[CodingClient]] = {
    client.name: client for client in (ClaudeCode, Codex, Gemini, Opencode)
}

_PREPARING_SECONDS = 120
_NOT_FOUND = 404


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

    async def ask(self, folder: Path, arguments: Sequence[str]) -> Any:
        printed, errors = bytearray(), Output()
        try:
            async with asyncio.timeout(_PREPARING_SECONDS):
                command, environment = [self.program, *arguments], _environment(folder)
                await self.launcher.run(command, environment, printed.extend, errors.add, cwd=folder)
            return json.loads(printed)
        except (OSError, ValueError) as error:
            why = self._last_words(errors.text()) or type(error).__name__
            raise self._unusable(f"it would not list its own settings ({why})") from error

    async def work(self, assignment: Assignment) -> None:
        log, output = Log(wait=ProviderWait(assignment)), Output()
        try:
            async with log.wait.watched():
                status = await self._run(assignment.prompt, assignment.url, log, output)
                if status or log.error:
                    await self._blame(status, log, output.text(), assignment)
        finally:
            assignment.report = self._report(log, output)

    async def _run(self, prompt: str, url: str | None, log: Log, output: Output) -> int:
        log.transcript.add("user", prompt)
        client = self.client
        events = _Lines(lambda line: client.read_line(line, log), output)
        errors = _Lines(lambda line: client.read_stderr(line.decode("utf-8", "replace"), log), output)
        with self.launcher.folder() as name:
            given, workspace = Path(name, "prompt.txt"), Path(name, "workspace")
            given.write_text(prompt, "utf-8")
            workspace.mkdir()
            launch = client.launch(url, Path(name), workspace)
            command = [self.program, *launch.arguments, *([f"--model={self.model}"] if self.model else [])]
            environment = _environment(workspace) | dict(launch.environment)
            try:
                status = await self.launcher.run(
                    command, environment, events.add, errors.add, stdin=given, cwd=workspace
                )
            except OSError as error:
                raise self._unusable(error.strerror or type(error).__name__) from error
            finally:
                events.close()
                errors.close()
            client.read_ending(log, environment)
        return status

    def _report(self, log: Log, output: Output) -> AgentReport:
        said = log.error or log.transcript.last_words
        text = f"{output.text()}\n{redact(said, 2000)}".strip()
        return AgentReport(output=text or None, messages=log.transcript.messages, **log.whole_usage())

    async def _blame(self, status: int, log: Log, stderr: str, assignment: Assignment) -> None:
        """Nothing is the model's failure until the model has said something."""
        name = self.client.name
        why = self._last_words(redact(log.error or stderr)) or f"exit status {status}"
        if status < 0 and not log.error:
            await check_exit(status, name)
        results = (message["content"] for message in log.transcript.messages if message["role"] == "tool")
        pictures, written = any(map(PICTURE_NAME.search, results)), log.written
        cause = cause_of(log.status, log.error or why, written=written, pictures=pictures)
        from_provider = bool(log.error and not log.halted and log.error not in written)
        if cause is Cause.ACCOUNT and log.status != _NOT_FOUND:
            raise AgentSetupError(
                f"The sign-in of {name} was refused, or its credit is used up: {why}. {self.client.sign_in}"
            )
        if cause is Cause.PICTURES:
            raise OutageError(f"the provider of {name} did not take the pictures: {why}")
        # Before any reply, an error that nothing explains is likelier to be a mistake in the setup.
        unexplained = cause is Cause.UNKNOWN and (
            (log.status or 0) >= 500 or (from_provider and log.has_reply)
        )
        if cause is Cause.OUTAGE or unexplained:
            raise OutageError(f"{name} met a rate limit or an outage: {why}")
        if cause is Cause.ACCOUNT or not (log.has_reply or cause is Cause.REFUSAL):
            raise self._unusable(why)
        if cause is Cause.REJECTION and from_provider:
            log.wait.fail()  # the probe takes none of the episode's time
            probe = Log(wait=ProviderWait(replace(assignment)))
            await self._run(PROBE, None, probe, Output())
            if not probe.has_reply:
                raise OutageError(f"even a trivial request of {name} fails: {why}")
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


@dataclass
class _Lines:
    """Splits what a program prints into lines, and keeps those that `read` does not take."""

    read: Callable[[bytearray], bool]
    kept: Output
    _unread: bytearray = field(default_factory=bytearray)

    def add(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if not self.read(line):
                    self.kept.add(bytes(line) + b"\n")

    def close(self) -> None:
        if self._unread:
            self.add(b"\n")


def _environment(folder: Path) -> dict[str, str]:
    return agent_environment() | {"PWD": str(folder)}  # opencode trusts it over its real folder
