"""`--distractors`: the needed tools and an exact number of others, in a seeded order."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.ablations._shared import Wrapper, digest, shuffled
from sop_bundles.ablations.distractor_tools import decoys
from sop_bundles.ablations.fake_values import filler
from sop_bundles.bundle import Attempt, Bundle, Toolbox
from sop_bundles.documents.library import READ_TOOL
from sop_bundles.key.reference import run_reference
from sop_mcp.errors import BundleError
from sop_mcp.records import Origin


def with_distractors(bundle: Bundle, count: int) -> Bundle:
    seed, called = bundle.options.seed, _called_by_reference(bundle)
    own = shuffled(set(bundle.distractors) - set(called), seed, "own")
    needed = [tool for tool in bundle.procedure.tools if tool.name not in own]
    missing = max(count - len(own), 0)
    # Reading a long SOP in pages is not one of the procedure's tools, for others to resemble.
    models = [tool for tool in needed if tool.name != READ_TOOL]
    added = list(itertools.islice(decoys(bundle, models), missing)) if missing else []
    if len(added) < missing:
        raise BundleError(
            f"{bundle.name} can have at most {len(own) + len(added)} distractors. Ask for fewer."
        )
    specs = {tool.name: tool for tool in bundle.procedure.tools if tool.name not in own[count:]}
    specs |= {decoy.spec.name: decoy.spec for decoy in added}
    order = shuffled(specs, seed, "places")
    unneeded = specs.keys() - {tool.name for tool in needed}
    warnings = [
        f"metadata.json lists {tool} under distractors, but the reference program calls it on task {task}. "
        "It is served as a needed tool; take it off that list."
        for tool, task in called.items()
    ]
    return replace(
        bundle,
        procedure=bundle.procedure.model_copy(update={"tools": tuple(specs[name] for name in order)}),
        toolbox=_Distracting(bundle.toolbox, {decoy.spec.name: decoy.fields for decoy in added}, seed),
        distractors=tuple(name for name in order if name in unneeded),
        answer_tools=tuple(name for name in bundle.answer_tools if name in specs),
        warnings=(*bundle.warnings, *warnings),
    )


def _called_by_reference(bundle: Bundle) -> dict[str, str]:
    """Declared distractors that are needed after all, each with a task. Tests hold our own lists to this."""
    called: dict[str, str] = {}
    if bundle.origin is Origin.USER and bundle.distractors and bundle.reference is not None:
        for task in bundle.tasks:
            for event in run_reference(bundle, task).events:
                if event.tool in bundle.distractors:
                    called.setdefault(event.tool, task.id)
    return called


class _Distracting(Wrapper):
    def __init__(self, inner: Toolbox, fields: Mapping[str, Sequence[str]], seed: int) -> None:
        super().__init__(inner)
        self._fields = fields
        self._seed = seed

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        if tool in self._fields:
            # From the call alone, so that the result cannot depend on anything hidden in the task.
            return filler(self._fields[tool], digest([self._seed, tool, dict(arguments)]))
        history = [event for event in attempt.history if event.tool not in self._fields]
        return self._inner.run(replace(attempt, history=history), tool, arguments)
