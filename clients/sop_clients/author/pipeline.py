"""Takes a job as far as it can go. The stages' files are the truth; job.json holds only hashes of them.

A stage passes when its file is valid, its text is the one approved, and the earlier stages are the ones
that it was written from. Code reaches the bundle, where it can run, only after every stage has passed.
"""

from pathlib import Path

from sop_clients.author.build_bundle import assemble, check
from sop_clients.author.job_setup import check_start, take_in
from sop_clients.author.options import Approvals, Request, Result, Reviewer
from sop_clients.author.sources import read_sources
from sop_clients.author.stage_order import STAGES, Stage, Work
from sop_clients.author.stages.parsing import InvalidStageError
from sop_clients.author.stages.sop import diff, split_refinement
from sop_clients.author.workspace import WORKBOOK, Progress, Workspace, alone_in, text_hash, write_file
from sop_clients.author.writers import from_answer_file, from_model, leave_brief
from sop_clients.llm.options import split_name
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError, did_you_mean

_DIFF_FILE = "2-sop.diff"


def author(folder: Path, request: Request, approvals: Approvals, reviewer: Reviewer) -> Result:
    """Start or resume the job in `folder`, until it needs an answer or an approval, or has been checked."""
    for name in (name for name in (*request.redo, *approvals.stages) if name not in STAGES):
        raise SopError(f"{name!r} is not a stage.{did_you_mean(name, STAGES)} They are {', '.join(STAGES)}.")
    if request.model is not None:
        split_name(request.model)

    def warn(text: str) -> None:
        reviewer.tell(f"Warning: {text}")

    try:
        check_start(folder, request)
        sources = read_sources(request, warn)
        with alone_in(folder):
            space = Workspace(folder)
            take_in(space, request, sources, warn)
            run = _Run(space, request, approvals, reviewer)
            result = run.advance()
            if result is None:
                assemble(run.work, space)
                audit, disagreements = check(run.work, folder, warn)
                result = Result(status="done", audit=audit, disagreements=disagreements)
            return result.model_copy(update={"stages": run.standing(), **_questions(space)})
    except OSError as error:
        raise SopError(
            f"Cannot use {error.filename or folder}: {error.strerror}. The finished stages are kept; "
            "put that right and run the command again."
        ) from error


def _questions(space: Workspace) -> dict[str, list[str]]:
    """From the file, so that they are known before the refined SOP has passed."""
    try:
        questions = split_refinement(space.read(STAGES["sop"].file) or "").questions
    except InvalidStageError:
        questions = ()
    return {
        "open_questions": [question for question, answer in questions if not answer],
        "answered_questions": [question for question, answer in questions if answer],
    }


class _Run:
    def __init__(self, space: Workspace, request: Request, approvals: Approvals, reviewer: Reviewer) -> None:
        self._space = space
        self._request = request
        self._approvals = approvals
        self._reviewer = reviewer
        job = space.job
        self.work = Work(job.title, job.context, job.cases, {}, space.documents(), space.read(WORKBOOK))

    def advance(self) -> Result | None:
        """None once every stage has passed."""
        for stage in STAGES.values():
            if self._needed(stage):
                if stop := self._settle(stage):
                    return stop
            elif stage.name == "draft":
                source = self._space.read(stage.file) or ""
                if self.work.problems(stage, source):
                    raise SopError(f"{self._path(stage.file)} is missing or all but empty. Give --sop again.")
                self.work.texts[stage.name] = source
        return None

    def _needed(self, stage: Stage) -> bool:
        for_facts = stage.name in ("apis", "toolspecs", "tools")
        if for_facts and "schema" in self.work.texts and not self.work.schema.facts:
            return False
        if stage.name == "tools" and "apis" in self.work.texts:
            return any(api.implementation == "code" for api in self.work.apis)
        return stage.name != "draft" or self._space.job.source is None

    def _path(self, name: str) -> str:
        return str(self._space.folder / name)

    def _basis(self, stage: Stage) -> str:
        work, earlier = self.work, [one for one in STAGES.values() if one.number < stage.number]
        texts = [work.texts.get(one.name) or self._space.read(one.file) for one in earlier]
        if earlier and (work.documents or work.workbook_text):
            texts += [*work.documents, *work.documents.values(), work.workbook_text]
        return content_hash([work.title, work.context, stage.name == "cases" and work.least_cases, texts])

    def standing(self) -> dict[str, str]:
        return {name: self._standing(stage) for name, stage in STAGES.items()}

    def _standing(self, stage: Stage) -> str:
        if not self._needed(stage):
            return "not needed"
        text, progress = self._space.read(stage.file), self._space.job.stages.get(stage.name, Progress())
        if text is None:
            return "to do"
        if progress.basis not in (None, self._basis(stage)):
            return "stale"
        if progress.approved != text_hash(text):
            return "to review"
        return "approved" if progress.reviewed else "unreviewed"

    def _settle(self, stage: Stage) -> Result | None:
        """None once the stage has passed, else what it waits for."""
        space, basis = self._space, self._basis(stage)
        # Approval given in advance cannot be of a text that does not exist yet.
        named = stage.name in self._approvals.stages
        while True:
            text, progress = space.read(stage.file), space.progress(stage.name)
            problems = None if text is None else self.work.problems(stage, text)
            stale = progress.basis not in (None, basis)
            keep = (self._approvals.keep or named) and problems is None
            if text is None or (stale and not keep and text_hash(text) == progress.written):
                if not self._write(stage, basis, text):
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

    def _write(self, stage: Stage, basis: str, before: str | None) -> bool:
        """Whether the stage has a new text. If not, its brief is waiting."""
        space, request = self._space, self._request
        text, by = from_answer_file(stage, self.work, space, basis, self._reviewer), space.job.answered_by
        answered = text is not None
        if text is None:
            if request.model is None:
                leave_brief(stage, self.work, space, basis)
                return False
            self._reviewer.tell(f"Asking {request.model} for {stage.title}.")
            text, by = from_model(stage, self.work, space, request, self._reviewer), request.model
        if space.read(stage.file) != before:
            spare = space.earlier(stage.file)
            write_file(spare, text)
            self._reviewer.tell(
                f"{self._path(stage.file)} was edited just now. The new answer is in {spare}."
            )
            return True
        # In this order, an interruption leaves a stage to do, never one that looks like the user's edit.
        space.shelve(stage.file)
        space.job.stages[stage.name] = Progress(by=by, written=text_hash(text), basis=basis, briefed=basis)
        space.save()
        space.write(stage.file, text)
        if answered:
            space.remove(stage.answer_file)
        space.remove(stage.brief_file)
        self._reviewer.tell(f"Accepted the answer for {stage.title}. It is now {self._path(stage.file)}.")
        return True

    def _approve(self, stage: Stage, text: str, basis: str, named: bool) -> bool:
        progress, approvals, this = self._space.progress(stage.name), self._approvals, text_hash(text)
        if stage.name == "sop":
            self._space.write(_DIFF_FILE, diff(self.work.source, split_refinement(text)))
        if named and (progress.shown == this or not stage.is_code):
            reviewed = True
        elif progress.approved == this and progress.basis == basis:
            return True
        elif approvals.yes and not stage.is_code:
            reviewed = False
        else:
            if named:
                self._reviewer.tell("This code is not what was last shown, so --approve does not cover it.")
            self._reviewer.tell(self._display(stage, text, stale=progress.basis != basis))
            progress.shown = this
            self._space.save()
            reviewed = not (stage.is_code and approvals.trust_code)
            question = "Run this code on your machine?" if stage.is_code else f"Approve {stage.title}?"
            if reviewed and not self._reviewer.approves(question):
                return False
        progress.approved, progress.reviewed, progress.basis = this, reviewed, basis
        return True

    def _display(self, stage: Stage, text: str, *, stale: bool) -> str:
        if stage.name == "sop":
            refinement = split_refinement(text)
            text = diff(self.work.source, refinement).strip() or "No change to the author's text."
            if refinement.open_questions:
                text += "\n\nQuestions for you. Answer in the file; no case will depend on one left open.\n"
                text += "\n".join(f"- {question}" for question in refinement.open_questions)
        note = (
            "\nIt has your edits, and an earlier stage has changed since. Check that it still fits." * stale
        )
        return f"==== {self._path(stage.file)}: {stage.title} ====\n{text.rstrip()}\n==== end ===={note}"
