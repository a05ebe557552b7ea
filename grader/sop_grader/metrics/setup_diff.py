"""What differs between two runs, apart from their scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from sop_grader.metrics.formatting import clipped, count
from sop_grader.metrics.outcomes import Setup, SopOutcomes
from sop_grader.metrics.pairing import Pairing

_LONGEST_VALUE = 200
_MOST_NAMED = 20


def _facts(setup: Setup) -> dict[str, Any]:
    options = {f"--{name.replace('_', '-')}": value for name, value in setup.chosen.items()}
    return {"Agent": setup.label, "sop-mcp version": setup.version, "Origin": setup.origin.value, **options}


def differences(
    base: Mapping[str, SopOutcomes], new: Mapping[str, SopOutcomes], pairings: Mapping[str, Pairing]
) -> Iterator[str]:
    for side, only in (("base", base.keys() - new.keys()), ("new", new.keys() - base.keys())):
        if only:
            yield f"Only in the {side} run, and not compared: {', '.join(sorted(only))}"
    found: dict[str, list[str]] = {}
    for sop, pairing in pairings.items():
        before, now = base[sop], new[sop]
        facts = _facts(before.setup), _facts(now.setup)
        lines = [
            f"{name}: {_shown(value)} -> {_shown(facts[1][name])}"
            for name, value in facts[0].items()
            if value != facts[1][name]
        ]
        was, used = before.setup.agent, now.setup.agent  # only `sop-mcp run` knows them
        if was and used and was != used:
            lines.append(f"Agent's settings: {_settings(was, used)} -> {_settings(used, was)}")
        if before.setup.procedure_hash != now.setup.procedure_hash:
            lines.append("The SOP's text, tools or decision fields differ")
        lines += pairing.text_edits[:_MOST_NAMED]
        if pairing.files_differ:
            lines.append("The bundle's code, tables, documents or data differ")
        if pairing.changed:
            lines.append(f"Changed in content or answer, and not compared: {_named(pairing)}")
        if pairing.unpaired:
            lines.append(f"Planned in one run only, and not compared: {count(pairing.unpaired, 'task')}")
        if pairing.key_edited or pairing.same_answers is False:
            lines.append("The labels differ, or the expected changes or rules")
        for line in lines:
            found.setdefault(line, []).append(sop)
    for line, sops in found.items():
        yield line if len(sops) == len(pairings) else f"{line} ({', '.join(sops)})"


def _named(pairing: Pairing) -> str:
    ids = sorted((one for pair in pairing.changed if (one := pair.task_id)), key=lambda one: (len(one), one))
    names = ", ".join(map(_shown, ids[:_MOST_NAMED])) + (", ..." if len(ids) > _MOST_NAMED else "")
    return count(len(pairing.changed), "task") + (f" ({names})" if ids else "")


def _settings(own: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    changed = [f"{name} {_shown(value)}" for name, value in own.items() if value != other.get(name)]
    return _shown(", ".join(changed))


def _shown(value: object) -> str:
    return "unset" if value is None or value == "" else clipped(str(value), _LONGEST_VALUE)
