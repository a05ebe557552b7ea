"""Loads a bundle: reads its folder, gathers its tools, then builds. One BundleError reports every fault."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sop_bundles.bundle import CallTool, Reference
from sop_bundles.customer import lines
from sop_bundles.discovery import BundleSource, source_at
from sop_bundles.files.problems import Problems
from sop_bundles.key.key import BundleKey, KeyedBundle
from sop_bundles.key.reference import excusing_broken_tools
from sop_bundles.loader.build import build
from sop_bundles.loader.read import read_folder
from sop_bundles.loader.tools import gather_tools
from sop_bundles.tools.user_code import builtin_reference
from sop_bundles.tools.worker_reference import WorkerReference
from sop_mcp.conversation import MESSAGE
from sop_mcp.errors import BundleError, unusable_path
from sop_mcp.records import Origin, PlanOptions
from sop_mcp.rules.forms import GUARDS, Form

DEFAULT_OPTIONS = PlanOptions()


def load_bundle(
    source: BundleSource | Path, options: PlanOptions = DEFAULT_OPTIONS, *, tool_timeout: float = 30.0
) -> KeyedBundle:
    """Read and check a bundle. A user's `tools.py` is not run until a tool is called."""
    source = source if isinstance(source, BundleSource) else source_at(Path(source))
    problems = Problems(source.path)
    try:
        if not source.path.is_dir():
            raise BundleError(f"{source.path} is not a folder. Give the folder that holds the SOP.")
        folder, overlay = read_folder(source, options, tool_timeout, problems)
        tools = gather_tools(folder, overlay, tool_timeout, problems)
        program = source.path / "reference.py"
        own = partial(builtin_reference, program) if source.builtin else WorkerReference(program)
        reference = overlay.reference if overlay else own if program.is_file() else None
        key = build(folder, tools, reference, problems)
    except OSError as error:  # even asking whether a file is there can fail
        raise BundleError(unusable_path(error)) from error
    if key.answers.rules and (options.cases or 0) > len(key.plain.tasks) and not folder.generated:
        from sop_bundles.cases.making import with_made_cases  # kept out of a plain server's start

        key = with_made_cases(key, problems)
    if folder.metadata.conversation or options.chat:
        key = _for_conversation(key)
    if options.distractors is None and not (options.faults or options.noise or options.write_timeouts):
        bundle = key.joined(key.plain)
    else:
        from sop_bundles.loader.ablate import ablate  # kept out of a plain server's start

        bundle = ablate(key, problems)
    if key.reference and bundle.origin is Origin.USER and tools.coded:
        bundle = excusing_broken_tools(bundle)

    def close() -> None:
        bundle.close()
        if isinstance(reference, WorkerReference):
            reference.close()

    return replace(bundle, warnings=tuple(problems.warnings), close=close)


def _for_conversation(key: BundleKey) -> BundleKey:
    """Each task's input gains the customer's first line. An agent that only chats gives no decision."""
    bundle, talk, rules = key.plain, key.metadata.conversation, key.answers.rules
    if talk is None:
        raise BundleError(
            f'{bundle.name} has no customer for a chat agent to talk to. Add "conversation" to its '
            "metadata.json, or test the agent with --agent or --agent-cmd."
        )
    tasks = [replace(one, input={**one.input, MESSAGE: lines(talk, one.row)[0]}) for one in bundle.tasks]
    columns = tuple(field.column for field in bundle.procedure.fields)
    if not (bundle.options.chat and columns):
        return replace(key, plain=replace(bundle, tasks=tasks))
    if not (key.answers.changes or (rules and rules.book.of(Form.MUST, *GUARDS))):
        bundle.close()
        raise BundleError(
            f"A chat agent gives no decision, and {bundle.name} grades only that ({', '.join(columns)}). "
            "Add rules or expected actions for what the agent must do or say."
        )
    procedure = bundle.procedure.model_copy(update={"fields": (), "ungraded": columns})
    reference = key.reference and partial(_deciding_nothing, key.reference)
    return replace(key, plain=replace(bundle, tasks=tasks, procedure=procedure), reference=reference)


def _deciding_nothing(program: Reference, task_input: Mapping[str, Any], call: CallTool) -> Mapping[str, Any]:
    program(task_input, call)
    return {}
