"""`--distractors`: the needed tools and an exact number of others, in a seeded order."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from sop_bundles.ablations._shared import digest, shuffled
from sop_bundles.ablations.distractor_tools import decoys
from sop_bundles.ablations.fake_values import filler
from sop_bundles.bundle import Arguments, Attempt, Bundle, Tool, ToolResult
from sop_bundles.documents.library import READ_TOOL
from sop_mcp.errors import BundleError


def with_distractors(bundle: Bundle, count: int, called: Collection[str]) -> Bundle:
    """`called` are the declared distractors that are needed after all."""
    seed = bundle.options.seed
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
    decoy_names = {decoy.spec.name for decoy in added}
    real = bundle.wrapped(partial(_without_calls_to, decoy_names)).tools
    tools = {name: tool for name, tool in real.items() if name not in own[count:]}
    tools |= {one.spec.name: Tool(one.spec, partial(_fill, one.spec.name, one.fields, seed)) for one in added}
    order = shuffled(tools, seed, "places")
    bundle = replace(bundle, distractors=tuple(name for name in order if name in own or name in decoy_names))
    return bundle.with_tools({name: tools[name] for name in order})


def _fill(name: str, fields: Sequence[str], seed: int, attempt: Attempt, arguments: Arguments) -> ToolResult:
    """From the call alone, so that the result cannot depend on anything hidden in the task."""
    return ToolResult(filler(fields, digest([seed, name, dict(arguments)])))


def _without_calls_to(
    names: Collection[str], tool: Tool, attempt: Attempt, arguments: Arguments
) -> ToolResult:
    history = [event for event in attempt.history if event.tool not in names]
    return tool.run(replace(attempt, history=history), arguments)
