"""An agent that is any program, started once for each episode, without a shell."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sop_clients.agents.base import OUTAGE_STATUS, Agent, Assignment, Setup, reported_usage
from sop_clients.agents.baselines.final_answer import UnclearAnswerError
from sop_clients.agents.mcp_session import Session
from sop_clients.agents.printed_answer import read_printed_answer
from sop_clients.agents.process_group import Launcher, Output
from sop_clients.errors import AgentFailedError, AgentSetupError, DeclaredOutageError
from sop_clients.redaction import redact, redact_known
from sop_mcp._util.strict_json import content_hash, dumps
from sop_mcp.decision import DecisionField
from sop_mcp.records import SUBMIT_TOOL
from sop_servers.episodes.tool_list import opening_prompt

_PLACEHOLDER = re.compile(r"\{(url|config|prompt|task)\}")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c")
# A pair at the start of a network path, or a lone one that escapes no quote or space.
_PATH_BACKSLASHES = re.compile(r"""(?<![^\s"'=])\\\\(?=\w)|(?<!\\)\\(?![\\"' ])""")
_SECRET_NAME = re.compile(r"(key|token|secret|passw(or)?d|credentials?|token_bedrock)$", re.IGNORECASE)
"""Stored runs know their command by a hash without these secrets, so it cannot be widened."""
_LONGEST_USAGE = 65_536
_LONGEST_ANSWER = 1024 * 1024
_SHUTDOWN_SECONDS = 0.5


def split_command(command: str, *, windows: bool = sys.platform == "win32") -> list[str]:
    """As a POSIX shell would, but on Windows a path keeps its backslashes."""
    if not windows:
        return shlex.split(command)
    hidden = _PATH_BACKSLASHES.sub(lambda match: "\0" * len(match[0]), command)
    return [word.replace("\0", "\\") for word in shlex.split(hidden)]


class CommandAgent(Agent):
    def __init__(self, command: str, *, prints_answer: bool = False) -> None:
        """With `prints_answer`, the runner starts the task and submits for the program."""
        try:
            self._arguments = split_command(command)
        except ValueError as error:
            raise AgentSetupError(f"Cannot read --agent-cmd: {error}. Quote it as for a shell.") from error
        if not self._arguments:
            raise AgentSetupError("--agent-cmd is empty. Give a command, such as 'python agent.py {url}'.")
        self._prints_answer = prints_answer
        self._words = _words(self._arguments)
        self.secrets = _secrets_in(self._words)
        self.label = self._label()
        self.identity = {"command": self._hash()} | ({"answer": "stdout"} if prints_answer else {})

    def _label(self) -> str:
        """The program and its script. Other arguments may be secret."""
        program, *rest = self._arguments
        scripts = [word for word in rest[:3] if os.path.isfile(word)]  # noqa: PTH113 - it never raises
        label = redact(" ".join(Path(word).name for word in [program, *scripts[:1]]), 100, self.secrets)
        return label if label.isprintable() else "command"

    def _hash(self) -> str:
        """Without its secrets, so that a run can go on with a new key."""
        named = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)]
        words = (redact_known(word, [*named, *self.secrets]) for word in self._words)
        return content_hash([word.encode("utf-8", "replace").decode("utf-8") for word in words])

    async def open(self, setup: Setup) -> None:
        if shutil.which(self._arguments[0]) is None:
            raise self._unstartable("there is no such program, or it is not executable")
        self._launcher = Launcher(setup, self._words)

    def _unstartable(self, why: str) -> AgentSetupError:
        name, equals, _ = self._arguments[0].partition("=")
        program = redact(f"{name}=..." if equals else name, 200, self.secrets)
        return AgentSetupError(
            f"Cannot start {program!r} of --agent-cmd: {why}. It is run without a shell, "
            "so begin with a program on PATH or with a path."
        )

    async def work(self, assignment: Assignment) -> None:
        session, procedure = Session(assignment.url), assignment.plan.procedure
        with self._launcher.folder() as name:
            folder = Path(name)
            if not self._prints_answer:
                prompt = opening_prompt(procedure, pinned=True)
                await self._run(folder, assignment, url=assignment.url, prompt=prompt)
                return
            task = str(folder / "task.json")
            prompt = _prompt(task, procedure.fields)
            await session.run(partial(_write_task, Path(task), prompt))
            printed = await self._run(folder, assignment, url=assignment.tools_url, prompt=prompt, task=task)
        await session.run(partial(_submit, printed, procedure.fields))

    async def _run(self, folder: Path, assignment: Assignment, **given: str) -> str:
        """Run the program to a good end, and return the end of its stdout if the answer is there."""
        config, usage = folder / "mcp.json", folder / "usage.json"
        config.write_text(dumps({"mcpServers": {"sop": {"type": "http", "url": given["url"]}}}), "utf-8")
        given["config"] = str(config)
        arguments = [_PLACEHOLDER.sub(lambda m: given.get(m[1], m[0]), word) for word in self._arguments]
        environment = {f"SOP_MCP_{name.upper()}": given[name] for name in given}
        environment["SOP_MCP_USAGE"] = str(usage)
        output, printed = Output(), bytearray()

        def read_stdout(data: bytes) -> None:
            output.add(data)
            printed.extend(data)
            del printed[:-_LONGEST_ANSWER]

        readers = (read_stdout, output.add) if self._prints_answer else (output.add, None)
        try:
            status = await self._launcher.run(arguments, environment, *readers)
        except OSError as error:
            raise self._unstartable(error.strerror or type(error).__name__) from error
        finally:
            assignment.report = self._launcher.report(output=output.text(), **_read_usage(usage))
        if status == OUTAGE_STATUS:
            raise DeclaredOutageError(f"the command reported an outage (exit status {OUTAGE_STATUS})")
        await check_exit(status, "the command")
        return printed.decode("utf-8", "replace")


async def check_exit(status: int, program: str) -> None:
    if status == -signal.SIGTERM:
        # A shutdown signals every process. If the runner's signal is on its way, this is no failure.
        await asyncio.sleep(_SHUTDOWN_SECONDS)
    if status < 0:
        raise AgentFailedError(f"{program} was ended by signal {-status}")
    if status:
        raise AgentFailedError(f"{program} exited with status {status}")


def _write_task(path: Path, prompt: str, session: Session) -> None:
    """Start the task, and save its JSON with its pictures beside it, under the names that it gives them."""
    started = session.start()
    for image in started.images:
        path.with_name(image.name).write_bytes(image.data)
    task = started.value | {"instructions": prompt}  # the server's own would name a tool that is not served
    path.write_text(json.dumps(task), "ascii")  # so that it reads the same in any locale


def _prompt(task: str, fields: Sequence[DecisionField]) -> str:
    keys = ", ".join(field.name for field in fields)
    ending = f" End with your decision as one JSON object with the keys {keys}." if fields else ""
    return f"Carry out the procedure for the case in {task}, using the tools.{ending}"


def _submit(printed: str, fields: Sequence[DecisionField], session: Session) -> None:
    try:
        answers = read_printed_answer(printed, fields) if fields else {}
    except UnclearAnswerError as error:
        raise AgentFailedError(f"the command printed no clear decision. {error}") from error
    if (result := session.insist(SUBMIT_TOOL, answers)).is_error:
        raise AgentFailedError(f"the printed decision was refused: {result.value['error']}")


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
        if _SECRET_NAME.search(name) and (equals or name.startswith("-")):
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
