"""Reads an export, in little memory. Nothing in the file is trusted, least of all a path."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from sop_grader.exports.format import (
    FORMATS,
    EpisodeLine,
    KeyLine,
    OutcomeLine,
    PictureLine,
    PlanLine,
    ScoresLine,
)
from sop_grader.key.key import Key
from sop_grader.key.step_matching import RulePool
from sop_grader.metrics.log_grade import scores_add_up
from sop_grader.metrics.models import RunGrade
from sop_grader.metrics.outcomes import Setup, SopOutcomes, TaskOutcome
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import same_decision
from sop_mcp.errors import NotFoundError, SopError, did_you_mean
from sop_mcp.identity import fingerprint
from sop_mcp.records import Episode, Origin, Plan, PlanOptions, Status

_OPENING = re.compile(rb'\{"type": ?"([a-z]+)", ?"format": ?[1-%d],' % FORMATS[-1])
_BOM = b"\xef\xbb\xbf"
Slots = set[tuple[int, str, int]]
"""Attempts, each as the identity of its plan, its task and its trial."""

_PLACE = ("run", "sop", "hash", "occurrence")
_MOST = {"trials": 1000, "cases": 1_000_000, "distractors": 200, "noise": 200}
_OF_LOGS = " For an agent's own logs, give `grade --traces` or `import` the option --sop."
_MOST_ATTEMPTS = 10_000_000
_LONGEST_LINE = 512 * 2**20
_MOST_TOKENS = 2**63
_Model = TypeVar("_Model", bound=BaseModel)


class TraceFileError(SopError):
    """A file is not an export, or is damaged."""


class TraceFile:
    """An open export. Making one reads all but the episodes, which `episodes` streams."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self.plans: dict[tuple[str, str], Plan] = {}
        self.keys: dict[tuple[str, str], Key] = {}
        self.scores: dict[tuple[str, str], SopOutcomes] = {}
        self.pictures: dict[tuple[str, str], tuple[int, int]] = {}
        """By run and digest, the number of the line and where it begins."""
        self.log_scores: dict[str, RunGrade] = {}
        self.notes: list[str] = []
        self._stream = stream
        self._pools: dict[tuple[str, str], RulePool] = {}
        self._listed: dict[tuple[str, str], int] = {}
        self._episode_lines: set[int] = set()
        self._read_headers()

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys([*(run for run, _ in (*self.plans, *self.scores)), *self.log_scores]))

    def choose_run(self, run: str | None) -> str:
        runs = self.runs
        if run is None and len(runs) > 1:
            raise SopError(
                f"{self.name} holds several runs: {', '.join(runs)}. Name one, or export it alone."
            )
        if run is not None and run not in runs:
            raise NotFoundError(
                f"{self.name} has no run {run!r}.{did_you_mean(run, runs)} It holds: {runs[0]}"
            )
        return run or runs[0]

    def _damage(self, number: int, what: str) -> TraceFileError:
        remedy = "Export the run again with `sop-mcp export`." + ("" if self.runs else _OF_LOGS)
        return TraceFileError(f"{self.name}, line {number}: {what}. {remedy}")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        self._stream.seek(0)
        if self._stream.read(len(_BOM)) != _BOM:
            self._stream.seek(0)
        for number, text in enumerate(iter(partial(self._stream.readline, _LONGEST_LINE + 1), b""), 1):
            if len(text) > _LONGEST_LINE:
                raise self._damage(number, f"this line is over the limit of {_LONGEST_LINE >> 20} MiB")
            yield number, text

    def _parse(self, model: type[_Model], number: int, text: bytes) -> _Model:
        try:
            return model.model_validate_json(text)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            place = ".".join(str(step)[:60] for step in first["loc"])
            what = f"{place}: {first['msg']}" if place else "this is not valid JSON"
            raise self._damage(number, what) from error

    def _kind(self, number: int, text: bytes) -> Any:
        """The type of a line, which is parsed only if its opening does not say; None to pass over it."""
        whole = text.endswith(b"\n")
        if whole and (opening := _OPENING.match(text)):
            return opening[1].decode()
        if not text.strip():
            return None
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            if not whole and number > 1:
                self.notes.append(f"{self.name}, line {number}: the last line is cut short and was left out.")
                return None
            raise self._damage(number, "this is not valid JSON, so not a line of an export") from error
        if not isinstance(record, dict) or "format" not in record or not isinstance(record.get("type"), str):
            raise self._damage(number, 'a line of an export is an object with "type" and "format"')
        if record["format"] not in FORMATS:
            raise TraceFileError(
                f"{self.name}, line {number}: format {str(record['format'])[:20]} is unknown; this sop-mcp "
                f"reads formats up to {FORMATS[-1]}. Upgrade sop-mcp."
            )
        return record["type"]

    def _read_headers(self) -> None:
        readers = {
            "plan": self._plan,
            "key": self._key,
            "scores": self._scores,
            "outcome": self._outcome,
            "picture": self._picture,
        }
        for number, text in self._lines():
            kind = self._kind(number, text)
            if kind == "episode":
                self._episode_lines.add(number)
            elif kind == "log_scores":
                grade = self._parse(RunGrade, number, text)
                if not scores_add_up(grade):
                    raise self._damage(number, "these counts do not add up")
                self.log_scores[grade.run] = grade
            elif kind in readers:
                readers[kind](number, text)
            elif kind is not None:
                raise self._damage(number, f"the type {kind[:40]!r} is unknown")
        if not self.runs:
            raise TraceFileError(
                f"{self.name} holds no plan, so it is no export. Make one with `sop-mcp export`."
            )
        for place, listed in self._listed.items():
            if len(self.scores[place].tasks) != listed:
                raise TraceFileError(
                    f"{self.name} lists {len(self.scores[place].tasks)} of the {listed} tasks of {place[1]}. "
                    "Scores that are cut short cannot be judged; export the run again."
                )
        # A key that was cut short is no key. The run then has no episodes either.
        self.keys = {at: key for at, key in self.keys.items() if len(key.tasks) == len(self.plans[at].tasks)}
        for key in self.keys.values():
            if key.reference.keys() != key.tasks.keys():
                key.reference = {}

    def _check_options(self, number: int, options: PlanOptions) -> None:
        for name, most in _MOST.items():
            if (getattr(options, name) or 0) > most:
                raise self._damage(number, f"options.{name} is over {most}")

    def _check_numbers(self, number: int, record: BaseModel) -> None:
        try:
            dumps(record.model_dump())
        except ValueError as error:
            raise self._damage(number, "a number is NaN or too large for JSON") from error

    def _plan(self, number: int, text: bytes) -> None:
        read = self._parse(PlanLine, number, text)
        self._check_options(number, read.options)
        self._check_numbers(number, read)
        if read.planned > _MOST_ATTEMPTS:
            raise self._damage(number, f"the plan has more than {_MOST_ATTEMPTS:,} attempts")
        # Grading makes a built-in procedure's tasks again, which must take no longer than they took then.
        made = min(read.options.cases or 0, read.options.max_tasks or _MOST["cases"])
        if read.origin is Origin.BUILTIN and made > len(read.tasks):
            raise self._damage(number, f"the plan's options give {made:,} tasks, and it lists fewer")
        if not read.procedure.fields and read.format == 1:
            raise self._damage(number, "the procedure has no decision field")
        figures = tuple(one.model_copy(update={"content": b""}) for one in read.figures)
        given: dict[str, Any] = {name: getattr(read, name) for name in Plan.model_fields}
        given.update(bundle_path=None, figures=figures)
        plan = Plan.model_construct(**given)
        known = self.plans.setdefault((plan.run, plan.sop), plan)
        if known is not plan and fingerprint(known) != fingerprint(plan):
            raise self._damage(number, f"an earlier line has another plan for {plan.sop} in this run")

    def _key(self, number: int, text: bytes) -> None:
        read = self._parse(KeyLine, number, text)
        plan = self.plans.get((read.run, read.sop))
        if plan is None or not read.reference.keys() <= read.tasks.keys() <= plan.tasks.keys():
            raise self._damage(number, "this key is for tasks that no earlier line plans")
        if read.tables or any(task.changes for task in read.tasks.values()):
            self._check_numbers(number, read)
        fields = plan.procedure.fields
        for values in {repr(task.labels): task.labels for task in read.tasks.values()}.values():
            if values.keys() != {f.name for f in fields} or not same_decision(fields, values, values):
                raise self._damage(number, "a label is no value of the plan's decision fields")
        for task in read.tasks.values():
            if task.changes is None and not fields and not read.rule_rows:
                raise self._damage(number, "a task has neither a decision field nor expected changes")
            for change in task.changes or ():
                ruled = {*change.any_value, *change.mentions, *change.alternatives, *change.loose}
                if not ruled <= set(change.after or ()):
                    raise self._damage(number, "an expected change has a rule for a column that it lacks")
        key = self.keys.setdefault((read.run, read.sop), Key())
        pool = self._pools.setdefault((read.run, read.sop), RulePool(plan.procedure.tools))
        key.add(read, read.reference, pool)

    def _picture(self, number: int, text: bytes) -> None:
        read = self._parse(PictureLine, number, text)
        if read.run not in self.runs or hashlib.sha256(read.content).hexdigest() != read.digest:
            raise self._damage(number, "this picture is of no planned run, or is not the one that it names")
        self.pictures[read.run, read.digest] = number, self._stream.tell() - len(text)

    def picture(self, run: str, digest: str) -> PictureLine:
        number, start = self.pictures[run, digest]
        self._stream.seek(start)
        return self._parse(PictureLine, number, self._stream.readline())

    def _scores(self, number: int, text: bytes) -> None:
        read = self._parse(ScoresLine, number, text)
        self._check_options(number, read.options)
        setup = Setup(**read.model_dump(exclude={"tasks"}))
        if self.scores.setdefault((read.run, read.sop), SopOutcomes(setup)).setup != setup:
            raise self._damage(number, f"an earlier line has other scores for {read.sop} in this run")
        self._listed[read.run, read.sop] = read.tasks

    def _outcome(self, number: int, text: bytes) -> None:
        read = self._parse(OutcomeLine, number, text)
        sop = self.scores.get((read.run, read.sop))
        if sop is None:
            raise self._damage(number, "this outcome is of an SOP that no earlier line opens")
        if not read.adds_up(sop.setup.options.trials):
            raise self._damage(number, "these counts do not add up")
        if sop.setup.text_hash is None:
            read = read.without_harm()
        task = TaskOutcome(**{name: value for name, value in read if name not in _PLACE})
        if sop.tasks.setdefault((read.hash, read.occurrence), task) != task:
            raise self._damage(number, "an earlier line has another outcome for this task")

    def episodes(self, kept: Callable[[Episode], bool] | None = None) -> Iterator[Episode]:
        """Every episode once. Of two records of one episode, the one that has got further counts.

        `kept` picks those to be stored or shown. They get checks that are too slow to make on all.
        """
        taken: Slots = set()
        for number, episode in self._episodes():
            if fault := episode_fault(episode, self.plans.get((episode.run, episode.sop)), taken):
                raise self._damage(number, fault)
            if kept is None:
                yield episode
            elif kept(episode):
                self._check_numbers(number, episode)
                yield episode

    def _episodes(self) -> Iterator[tuple[int, Episode]]:
        ended: dict[str, int] = {}
        still_open: dict[str, tuple[int, int, bytes]] = {}
        for number, text in self._lines():
            if number not in self._episode_lines:
                continue
            episode = self._parse(EpisodeLine, number, text)
            if episode.status is Status.OPEN:
                events = len(episode.calls) + len(episode.submissions)
                still_open[episode.id] = max(still_open.get(episode.id, (-1, 0, b"")), (events, number, text))
                continue
            answers = episode.decision.items() if episode.decision else ()
            ending = hash((episode.run, episode.sop, episode.task_id, episode.status, repr(sorted(answers))))
            if episode.id not in ended:
                ended[episode.id] = ending
                yield number, episode
            elif ended[episode.id] != ending:
                raise self._damage(number, f"an earlier line has another ending of {episode.id[:40]!r}")
        for episode_id, (_, number, text) in still_open.items():
            if episode_id not in ended:
                yield number, self._parse(EpisodeLine, number, text)


def episode_fault(episode: Episode, plan: Plan | None, taken: Slots) -> str | None:
    """Why no run can have recorded this episode, if so. Its attempt is added to those `taken`."""
    if plan is None or episode.task_id not in plan.tasks or not 0 <= episode.trial < plan.options.trials:
        return "this episode is at no attempt that its run plans"
    if (episode.status is Status.SUBMITTED) != (episode.decision is not None):
        return "a submitted episode has a decision, and no other has one"
    agent = episode.agent
    if agent and max(abs(agent.input_tokens or 0), abs(agent.output_tokens or 0)) > _MOST_TOKENS:
        return "a count of tokens is out of range"
    places = sorted([event.seq for event in (*episode.calls, *episode.submissions)])
    if places != list(range(len(places))):
        return "a call's seq is out of place, or a call is missing"
    if episode.status is not Status.LOST:
        slot = id(plan), episode.task_id, episode.trial
        if slot in taken:
            return f"another episode has this trial of task {episode.task_id[:40]!r}"
        taken.add(slot)
    return None


@contextmanager
def open_traces(path: str | Path) -> Iterator[TraceFile]:
    """Open an export, which may also be a pipe."""
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = stack.enter_context(Path(path).open("rb", buffering=1 << 20))
            if not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            traces = TraceFile(stream, Path(path).name)
        except OSError as error:
            raise TraceFileError(
                f"Cannot read {path}: {error.strerror}. Name an exported file.{_OF_LOGS}"
            ) from error
        yield traces
