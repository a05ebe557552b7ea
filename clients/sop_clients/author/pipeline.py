"""Takes a job as far as it can go. The stages' files are the truth; job.json holds only hashes of them.

A stage passes when its file is valid, its text is the one approved, and the earlier stages are the ones
that it was written from. Code is run only after its own stage has passed.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sop_clients.author import checks
from sop_clients.author.build_bundle import assemble, check, disagreements
from sop_clients.author.job_setup import open_job, take_in, upgrade
from sop_clients.author.options import Approvals, Request, Result, Reviewer
from sop_clients.author.parsing import InvalidStageError
from sop_clients.author.questions import read_questions
from sop_clients.author.sources import read_sources
from sop_clients.author.stages import STAGES, Stage, Work
from sop_clients.author.workspace import WORKBOOK, Progress, Workspace, alone_in, text_hash
from sop_clients.author.writers import write_stage
from sop_clients.llm.options import split_name
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError, did_you_mean

_STALE_EDIT = "It has your edits, and an earlier stage has changed since. Check that it still fits."
_FINISHED_EARLIER = (
    "An earlier version finished this job, so its bundle is only checked, and no stage is read. To have "
    "rules written for it, add --redo rules. To make it anew from its SOP, add --redo schema."
)


def author(folder: Path, request: Request, approvals: Approvals, reviewer: Reviewer) -> Result:
    """Start or resume the job in `folder`, until it needs an answer or an approval, or has been checked."""
    for name in (name for name in (*request.redo, *approvals.stages) if name not in STAGES):
        raise SopError(f"{name!r} is not a stage.{did_you_mean(name, STAGES)} They are {', '.join(STAGES)}.")
    if request.model is not None:
        split_name(request.model)
    try:
        space = Workspace(folder, reviewer.tell)
        rules_only, sources = open_job(space, request), read_sources(request, space.warn)
        with alone_in(folder):
            space = Workspace(folder, reviewer.tell)  # another command may have changed it before the lock
            space.job.rules_only = rules_only
            if space.job.format == 1 and space.job.bundle and not request.redo:
                space.warn(_FINISHED_EARLIER)
                return check(space)
            if space.job.format == 1:
                upgrade(space, request)
            return _Run(space, take_in(space, request, sources), request, approvals, reviewer).result()
    except OSError as error:
        raise SopError(
            f"Cannot use {error.filename or folder}: {error.strerror}. The finished stages are kept; "
            "put that right and run the command again."
        ) from error


@dataclass
class _Run:
    space: Workspace
    work: Work
    request: Request
    approvals: Approvals
    reviewer: Reviewer

    def result(self) -> Result:
        result = self._advance() or self._finish()
        questions = []
        with suppress(InvalidStageError):  # from the file, as their stage may not have passed
            questions = read_questions(self.space.read(STAGES["sop"].file) or "")
        standing = {
            "stages": {name: self._standing(stage) for name, stage in STAGES.items()},
            "open_questions": [question for question, answer in questions if not answer],
            "answered_questions": [question for question, answer in questions if answer],
        }
        return result.model_copy(update=standing)

    def _advance(self) -> Result | None:
        """None once every stage has passed."""
        for stage in STAGES.values():
            if self._needed(stage):
                if stop := self._settle(stage):
                    return stop
            elif stage.name == "draft" and not self.work.bundle:
                source = self.space.read(stage.file) or ""
                if checks.is_too_short(source):
                    raise SopError(f"{self._path(stage.file)} is missing or all but empty. Give --sop again.")
                self.work.texts[stage.name] = source
        return None

    def _finish(self) -> Result:
        as_written = assemble(self.work, self.space)
        found = list(disagreements(self.work)) if as_written and not self.work.bundle else []
        return Result(status="done", disagreements=found) if found else check(self.space)

    def _needed(self, stage: Stage) -> bool:
        if self.work.bundle:
            return stage.name == "rules"
        if stage.name == "tools":
            return "schema" in self.work.texts and bool(self.work.schema.coded)
        return stage.name != "draft" or self.space.job.source is None

    def _path(self, name: str) -> str:
        return str(self.space.folder / name)

    def _basis(self, stage: Stage) -> str:
        work, space = self.work, self.space
        texts = [work.texts.get(name) or space.read(STAGES[name].file) for name in stage.rests_on]
        if texts:
            texts += [*work.documents, *work.documents.values(), space.read(WORKBOOK), work.own_rules]
            texts += work.names
        return content_hash([work.title, work.context, stage.name == "cases" and work.least_cases, texts])

    def _standing(self, stage: Stage) -> str:
        if not self._needed(stage):
            return "not needed"
        text, progress = self.space.read(stage.file), self.space.job.stages.get(stage.name, Progress())
        if text is None:
            return "to do"
        if progress.basis not in (None, self._basis(stage)):
            return "stale"
        if progress.approved != text_hash(text):
            return "to review"
        return "approved" if progress.reviewed else "unreviewed"

    def _settle(self, stage: Stage) -> Result | None:
        """None once the stage has passed, else what it waits for."""
        space, basis = self.space, self._basis(stage)
        # Approval given in advance cannot be of a text that does not exist yet.
        named = stage.name in self.approvals.stages
        while True:
            text, progress = space.read(stage.file), space.progress(stage.name)
            problems = None if text is None else checks.problems(stage, self.work, text)
            stale = progress.basis not in (None, basis)
            keep = (self.approvals.keep or named) and problems is None
            if text is None or (stale and not keep and text_hash(text) == progress.written):
                if not write_stage(stage, self.work, space, self.request, basis, text):
                    brief, answer = self._path(stage.brief_file), self._path(stage.answer_file)
                    return Result(status="needs_answer", stage=stage.name, brief=brief, answer=answer)
                named = False
                continue
            if problems:
                since = ", now that an earlier stage has changed" if stale else ""
                raise SopError(
                    f"{self._path(stage.file)} is not valid{since}:\n{problems}\nIt was left as it is. "
                    f"Correct it, or have it written anew with --redo {stage.name}."
                )
            if progress.basis is None or keep:
                progress.basis = basis
            approved = self._approve(stage, text, basis, named)
            space.save()
            if space.read(stage.file) != text:  # edited while the question was open
                named = False
                continue
            if not approved:
                return Result(status="needs_approval", stage=stage.name, file=self._path(stage.file))
            self.work.texts[stage.name] = text
            space.remove(stage.brief_file)
            return None

    def _approve(self, stage: Stage, text: str, basis: str, named: bool) -> bool:
        progress, approvals, this = self.space.progress(stage.name), self.approvals, text_hash(text)
        if named and (progress.shown == this or not stage.is_code):
            reviewed = True
        elif progress.approved == this and progress.basis == basis:
            return True
        elif approvals.yes and not stage.is_code:
            reviewed = False
        else:
            if named:
                self.reviewer.tell("This code is not what was last shown, so --approve does not cover it.")
            shown = f"==== {self._path(stage.file)}: {stage.title} ====\n{text.rstrip()}\n==== end ===="
            self.reviewer.tell(shown if progress.basis == basis else f"{shown}\n{_STALE_EDIT}")
            progress.shown = this
            self.space.save()
            reviewed = not (stage.is_code and approvals.trust_code)
            question = "Run this code on your machine?" if stage.is_code else f"Approve {stage.title}?"
            if reviewed and not self.reviewer.approves(question):
                return False
        progress.approved, progress.reviewed, progress.basis = this, reviewed, basis
        return True
