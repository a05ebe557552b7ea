"""Ablations of a bundle: distractor tools, transient faults, writes that time out and irrelevant fields.

An ablation keeps the tasks, their hashes, the labels and `procedure_hash`, so that its runs pair with plain
ones. It keeps no state: a reply is a function of the seed, the task and the episode's history.
"""

from sop_bundles.ablations.distractors import with_distractors
from sop_bundles.ablations.faults import with_faults
from sop_bundles.ablations.noise import with_noise
from sop_bundles.bundle import Bundle

__all__ = ["apply_ablations"]


def apply_ablations(bundle: Bundle) -> Bundle:
    """The bundle with the ablations that its options ask for."""
    options = bundle.options
    # Each wraps the one before, so that distractors fail and carry noise just as needed tools do.
    if options.write_timeouts:
        from sop_bundles.ablations.write_timeouts import with_write_timeouts  # it imports the tables' code

        bundle = with_write_timeouts(bundle)
    if options.distractors is not None:
        bundle = with_distractors(bundle, options.distractors)
    if options.faults:
        bundle = with_faults(bundle)
    if options.noise:
        bundle = with_noise(bundle)
    return bundle
