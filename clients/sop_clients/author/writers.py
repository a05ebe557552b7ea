"""How a stage gets written: by a model's endpoint, or through a brief and an answer file."""

import asyncio

from sop_bundles.files.pictures import NAME, as_png, picture_format
from sop_clients.author import checks
from sop_clients.author.options import Request
from sop_clients.author.parsing import unwrap
from sop_clients.author.prompts import brief, repair_brief
from sop_clients.author.stages import Stage, Work
from sop_clients.author.workspace import Progress, Workspace, text_hash
from sop_clients.llm import open_model
from sop_mcp.errors import SopError
from sop_mcp.values import clean_text

_CUT_OFF = "- The reply was cut off at the limit on its length (--max-tokens). Be more compact."
# The loader's words where rules and typed answers differ. A model that was shown those would fit its rules.
_DISPUTE = "Correct whichever is wrong"


def write_stage(
    stage: Stage, work: Work, space: Workspace, request: Request, basis: str, before: str | None
) -> bool:
    """Whether the stage has a new text, in place of `before`. If not, its brief is waiting."""
    if (answer := _from_answer_file(stage, work, space, basis)) is not None:
        text, by = answer, space.job.answered_by
    elif request.model is not None:
        space.tell(f"Asking {request.model} for {stage.title}.")
        text, by = asyncio.run(_from_model(stage, work, space, request, request.model)), request.model
    else:
        closing = (
            f"\n## Where the answer goes\n\nSave it as {stage.answer_file}, in the folder of this brief. "
            "If you cannot write there, reply with it.\n"
        )
        space.write(stage.brief_file, brief(stage, work) + closing)
        space.progress(stage.name).briefed = basis
        space.save()
        return False
    if space.read(stage.file) != before:
        spare = space.set_aside(stage.file, text)
        space.tell(f"{space.folder / stage.file} was edited just now. The new answer is in {spare}.")
        return True
    # In this order, an interruption leaves a stage to do, never one that looks like the user's edit.
    space.shelve(stage.file)
    space.job.stages[stage.name] = Progress(by=by, written=text_hash(text), basis=basis, briefed=basis)
    space.save()
    space.write(stage.file, text)
    if answer is not None:
        space.remove(stage.answer_file)
    space.remove(stage.brief_file)
    space.tell(f"Accepted the answer for {stage.title}. It is now {space.folder / stage.file}.")
    return True


def _content(stage: Stage, answer: str) -> str:
    return unwrap(clean_text(answer).lstrip("\ufeff"), prose=stage.file.endswith(".md")).lstrip("\ufeff")


def _from_answer_file(stage: Stage, work: Work, space: Workspace, basis: str) -> str | None:
    """A valid text for the stage; None if there is no answer to the present brief."""
    answer = space.read(stage.answer_file)
    if answer is None:
        return None
    if space.progress(stage.name).briefed not in (None, basis):
        moved = space.shelve(stage.answer_file)
        space.tell(
            f"The brief for {stage.title} has changed since it was answered. The answer is now {moved}."
        )
        return None
    text = _content(stage, answer)
    if problems := checks.problems(stage, work, text, fresh=True):
        raise SopError(
            f"{space.folder / stage.answer_file} is not valid:\n{problems}\n"
            "Correct it and run the command again. The finished stages are kept."
        )
    return text


async def _from_model(stage: Stage, work: Work, space: Workspace, request: Request, name: str) -> str:
    """A valid text for the stage, or SopError."""
    prompt = original = brief(stage, work)
    async with open_model(name, request.model_options) as model:
        from pydantic_ai.messages import BinaryContent, ModelRequest, UserPromptPart  # the extra is there

        pictures: list[str | BinaryContent] = []
        for file in sorted(work.pictures.keys() & NAME.findall(original)):
            sent = as_png(work.pictures[file]) if file.endswith(".gif") else work.pictures[file]
            pictures += [file, BinaryContent(sent, media_type=f"image/{picture_format(sent)}")]
        for left in range(max(request.repairs, 0), -1, -1):
            # Each request stands alone, so nothing of one stage reaches the next but through its brief.
            content = [prompt, *pictures] if pictures else prompt
            reply = await model.request([ModelRequest(parts=[UserPromptPart(content)])])
            text = _content(stage, reply.text or "")
            cut_off = reply.finish_reason == "length"
            problems = _CUT_OFF if cut_off else checks.problems(stage, work, text, fresh=True)
            if problems is None:
                return text
            if _DISPUTE in problems or not left:
                break
            space.tell(f"Sending it back, as it is not valid:\n{problems}")
            prompt = repair_brief(original, text, problems)
    kept = space.set_aside(f"refused-{stage.file}", text)
    if problems and _DISPUTE in problems:
        raise SopError(
            f"The rules that {name} wrote differ from your typed answers:\n{problems}\nCorrect "
            f"those answers or {kept}, and save that file as {space.folder / stage.answer_file}."
        )
    raise SopError(
        f"{name} gave no valid answer for {stage.title} in {request.repairs + 1} tries. "
        f"In the last one:\n{problems}\nThe finished stages are kept. Run the command again, perhaps with "
        f"another --model; or correct {kept} and save it as {space.folder / stage.answer_file}."
    )
