"""A coding client as an agent: headless, in an empty folder, with the user's sign-in and only our tools."""

import asyncio
import json
import shutil
import sys
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from sop_bundles.files.pictures import NAME as PICTURE_NAME
from sop_clients.agents.base import Agent, Assignment, Setup
from sop_clients.agents.clock import Clock
from sop_clients.agents.coding.log import Log
from sop_clients.agents.command import check_exit
from sop_clients.agents.process_group import Launcher, Output
from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_clients.llm.blame import PROBE, Cause, cause_of
from sop_clients.redaction import redact
from sop_servers.episodes.tool_list import opening_prompt, served_tools

SERVER = "sop"
"""Our server's name in a client."""

Launch = tuple[list[str], dict[str, str]]
"""The program's arguments and variables. It reads the prompt on stdin, and prints one JSON event a line."""

_PREPARING_SECONDS = 120
_NOT_FOUND = 404


class CodingAgent(Agent):
    """Each client is a subclass. Nothing that one writes lies outside the folders that it is given."""

    name: str
    program: str
    package: str
    """On npm."""
    sign_in: str
    """What a user does about a refused key."""

    def __init__(self, model: str | None) -> None:
        """`model` is as the client itself names it; None is the client's own choice."""
        self._model = model
        self.label = f"{self.name} {model or ''}".strip()[:200]
        self.identity = {"agent": self.name, "model": model}

    async def prepare(self, folder: Path) -> None:
        """Find out, once, what `launch` needs to know of this installation."""

    @abstractmethod
    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        """Leave the model only the tools at `url`, if any. It runs in `workspace`; `folder` is for files."""

    @abstractmethod
    def read(self, event: dict[str, Any], log: Log) -> None: ...

    def read_stderr(self, line: str, log: Log) -> bool:
        """For a client whose events do not say enough. True for a line that is not worth keeping."""
        return False

    def read_ending(self, log: Log) -> None:
        """The same, once the program has exited."""

    async def open(self, setup: Setup) -> None:
        if (program := shutil.which(self.program)) is None:
            raise AgentSetupError(
                f"--agent {self.name} needs the program `{self.program}` on PATH. "
                f"Install it with: npm install -g {self.package}"
            )
        self._path, self._launcher = str(Path(program).absolute()), Launcher(setup)
        await self.prepare(Path(setup.stack.enter_context(self._launcher.folder())))

    async def ask(self, folder: Path, *arguments: str) -> Any:
        """The JSON that the program prints."""
        printed, errors = bytearray(), Output()
        try:
            async with asyncio.timeout(_PREPARING_SECONDS):
                await self._launcher.run([self._path, *arguments], {}, printed.extend, errors.add, cwd=folder)
            return json.loads(printed)
        except (OSError, ValueError) as error:
            why = _last_words(errors.text()) or type(error).__name__
            raise self._unusable(f"it would not list its own settings ({why})") from error

    async def work(self, assignment: Assignment) -> None:
        log, output = Log(clock=assignment.clock), Output()
        log.clock.await_start()
        try:
            prompt = opening_prompt(assignment.plan.procedure, pinned=True)
            status = await self._run(prompt, assignment.url, log, output)
            if status or log.error:
                await self._blame(status, log, output.text())
        finally:
            text = f"{output.text()}\n{redact(log.last_words, 2000)}".strip()
            messages, usage = log.transcript.messages, log.whole_usage()
            assignment.report = self._launcher.report(output=text or None, messages=messages, **usage)
            self._check_tools(log, assignment)

    async def _run(self, prompt: str, url: str | None, log: Log, output: Output) -> int:
        log.transcript.add("user", prompt)
        events = _Lines(lambda line: self.read_line(line, log), output)
        errors = _Lines(lambda line: self.read_stderr(line.decode("utf-8", "replace"), log), output)
        with self._launcher.folder() as name:
            given, workspace = Path(name, "prompt.txt"), Path(name, "workspace")
            given.write_text(prompt, "utf-8")
            workspace.mkdir()
            arguments, variables = self.launch(url, Path(name), workspace)
            command = [self._path, *arguments, *([f"--model={self._model}"] if self._model else [])]
            try:
                status = await self._launcher.run(
                    command, variables, events.add, errors.add, stdin=given, cwd=workspace
                )
            except OSError as error:
                raise self._unusable(error.strerror or type(error).__name__) from error
            finally:
                events.close()
                errors.close()
        self.read_ending(log)
        return status

    def read_line(self, line: bytes | bytearray, log: Log) -> bool:
        """False for a line that is no event, or one of a form that is not known."""
        try:
            self.read(json.loads(line), log)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return False
        return True

    def _check_tools(self, log: Log, assignment: Assignment) -> None:
        """Without all its tools the model could only guess, so even a decision does not stand."""
        served = served_tools(assignment.plan.procedure, pinned=True)
        if log.denied or (log.offered is not None and log.offered < len(served)):
            why = f"{self.name} kept tools of the SOP from its model"
            assignment.lose(why, repeats=sys.maxsize, since=0)
            raise AgentSetupError(
                f"{why}. See that its settings and policies allow the MCP server {SERVER!r} and all its "
                "tools without asking, and send no request for 127.0.0.1 to a proxy."
            )

    async def _blame(self, status: int, log: Log, stderr: str) -> None:
        """Nothing is the model's failure until the model has said something."""
        name, why = self.name, _last_words(redact(log.error or stderr)) or f"exit status {status}"
        if status < 0 and not log.error:
            await check_exit(status, name)
        results = (message["content"] for message in log.transcript.of("tool"))
        pictures, written = any(map(PICTURE_NAME.search, results)), log.written
        cause = cause_of(log.status, log.error or why, written=written, pictures=pictures)
        from_provider = bool(log.error and not log.halted and log.error not in written)
        if cause is Cause.ACCOUNT and log.status != _NOT_FOUND:
            raise AgentSetupError(
                f"The sign-in of {name} was refused, or its credit is used up: {why}. {self.sign_in}"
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
            log.clock.await_retry()  # the probe takes none of the episode's time
            probe = Log(clock=Clock(log.clock.timeout))
            await self._run(PROBE, None, probe, Output())
            if not probe.has_reply:
                raise OutageError(f"even a trivial request of {name} fails: {why}")
        raise AgentFailedError(f"{name} stopped: {why}")

    def _unusable(self, why: str) -> AgentSetupError:
        return AgentSetupError(
            f"{self.name} cannot work as it is set up: {why}. See that `{self.program}` works by itself, "
            f"is up to date and knows the --model. If you are not signed in: {self.sign_in}"
        )


def _last_words(text: str) -> str:
    return " ".join(text.split())[-400:].rstrip(".")


def free_name(servers: Collection[str]) -> str:
    """For our server. The settings of a user's server of the same name would be merged into ours."""
    return next(name for n in count() if (name := SERVER + "2" * n) not in servers)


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
