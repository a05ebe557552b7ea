"""Applies to a loaded bundle the ablations that its options ask for."""

from dataclasses import replace

from sop_bundles.ablations.distractors import with_distractors
from sop_bundles.ablations.faults import with_faults
from sop_bundles.ablations.noise import with_noise
from sop_bundles.ablations.write_timeouts import with_write_timeouts
from sop_bundles.files.problems import Problems
from sop_bundles.key.key import BundleKey, KeyedBundle
from sop_bundles.key.reference import run_reference
from sop_mcp.records import Origin


def ablate(key: BundleKey, problems: Problems) -> KeyedBundle:
    """Each wraps the one before, so that distractors fail and carry noise just as needed tools do."""
    bundle, reference, options = key.plain, key.reference, key.plain.options
    if options.distractors is not None or options.noise:
        # Annotations would tell the needed tools apart, and noise would break an output schema.
        specs = [spec.model_copy(update={"listed": {}}) for spec in bundle.procedure.tools]
        bundle = bundle.with_tools({one.name: replace(bundle.tools[one.name], spec=one) for one in specs})
    if options.write_timeouts and key.tables:
        bundle = with_write_timeouts(bundle, key.tables)
    elif options.write_timeouts:
        message = "changes nothing, as there are no tables."
        problems.warn("idle_option", "--write-timeouts", message, "Leave it out.")
    if options.distractors is not None:
        bundle = with_distractors(bundle, options.distractors, _called_distractors(key, problems))
    if options.faults:
        bundle = with_faults(bundle)
    if options.noise:
        bundle, reference = with_noise(bundle, reference)
    return replace(key, reference=reference).joined(bundle)


def _called_distractors(key: BundleKey, problems: Problems) -> set[str]:
    """Declared distractors that the reference program calls. Tests hold our own lists to this."""
    bundle, called = key.joined(key.plain), set[str]()
    if bundle.origin is not Origin.USER or not bundle.distractors or key.reference is None:
        return called
    for task in bundle.tasks:
        for event in run_reference(bundle, task).events:
            if event.tool in bundle.distractors and event.tool not in called:
                called.add(event.tool)
                message = (
                    f"lists {event.tool} under distractors, but the reference program calls it "
                    f"on task {task.id}, so it is served as a needed tool."
                )
                problems.warn("needed_distractor", "metadata.json", message, "Take it off that list.")
    return called
