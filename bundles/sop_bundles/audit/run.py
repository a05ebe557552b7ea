"""Audits a bundle by running it. Nothing here knows any particular bundle."""

from dataclasses import replace

from sop_bundles.audit.checks import answer_key, contradictions, labels, leaks, repeats, schemas, tools
from sop_bundles.audit.findings import Audit, Severity
from sop_bundles.audit.probe import Survey
from sop_bundles.cases.coverage import coverage, unquoted
from sop_bundles.key.key import KeyedBundle
from sop_mcp._util.strict_json import content_hash

DEFAULT_MAX_TASKS = 1000
_CHECKS = (
    answer_key.find_idle_actions,
    answer_key.find_unmet_assumptions,
    answer_key.find_unsaid_arguments,
    leaks.find_leaks,
    tools.find_randomness,
    tools.find_tool_faults,
    contradictions.find_contradictions,
    schemas.find_broken_results,
    schemas.find_broken_columns,
    repeats.find_equal_cases,
    labels.find_unnamed_labels,
    labels.find_imbalance,
    labels.find_reference_mismatches,
    schemas.find_client_problems,
)
"""Each is a function from a `Survey` to `Flaw`s."""


def audit_bundle(bundle: KeyedBundle, *, max_tasks: int = DEFAULT_MAX_TASKS) -> Audit:
    """Audit a bundle that was loaded without ablations, running its code on a seeded sample of its tasks."""
    if max_tasks < 1:
        raise ValueError("max_tasks must be at least 1.")
    total = len(bundle.tasks)
    keys, findings = answer_key.read_keys(bundle)
    if not keys:
        return Audit(origin=bundle.origin, tasks=total, tasks_run=0, findings=tuple(findings), unexercised={})
    playable = [task for task in bundle.tasks if task.id in keys]
    bundle = replace(bundle, tasks=playable, tools=bundle.key.plain.tools)  # to see their faults as they are
    chosen = set(sorted(keys, key=lambda task: content_hash([bundle.options.seed, task]))[:max_tasks])
    survey = Survey(bundle, keys, [task for task in playable if task.id in chosen])
    for check in _CHECKS:
        findings += check(survey)
    return Audit(
        origin=bundle.origin,
        tasks=total,
        tasks_run=len(chosen),
        small_sample=survey.small_sample,
        do_nothing_tsr=labels.idle_answer(survey).right / len(keys) if survey.has_actions else None,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR)),
        warnings=bundle.warnings,
        unexercised=dict(tools.unexercised(survey)),
        unquoted=unquoted(bundle),
        **covered._asdict() if (covered := coverage(bundle)) else {},
    )
