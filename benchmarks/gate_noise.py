"""How often the gate of `compare` fails an agent that has not changed.

    python -m benchmarks.gate_noise [--draws 400] [--seed 0]

Each draw makes two runs of one noisy agent on 13 SOPs, and gives them to the real comparison. Each task has
a chance of its own to go right, and two tags: one of 4 kinds and one of 10 branches. A wrong attempt may do
harm. First harm, where only the new run did any, fails by design and is counted apart.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sop_grader.comparisons.comparing import Limits, compare
from sop_grader.grading import Graded
from sop_grader.metrics.models import Verdict
from sop_grader.metrics.outcomes import Setup, SopOutcomes, TaskOutcome
from sop_grader.metrics.rates import score_run, score_sop
from sop_mcp.records import Origin, PlanOptions

SOPS = 13
_EASE = (1.2, 0.2)
"""Of a beta distribution: TSR is 86%, and 14% of tasks flip between two runs."""
_WRONG = _EASE[1] / sum(_EASE)


class Setting(NamedTuple):
    tasks: int
    """In each SOP."""
    harm: float
    """The share of attempts that do harm."""
    margin: float
    trials: int = 1


SETTINGS = (
    Setting(100, 0, 0.05),
    Setting(100, 0.001, 0.05),
    Setting(100, 0.01, 0.05),
    Setting(100, 0.05, 0),
    Setting(30, 0.01, 0.05),
    Setting(30, 0.01, 0.05, trials=3),
)


def _run(name: str, eases: Sequence[Sequence[float]], setting: Setting, rng: random.Random) -> Graded:
    trials, outcomes = setting.trials, {}
    for number, chances in enumerate(eases):
        setup = Setup(
            run=name,
            sop=f"sop{number}",
            label="",
            version="",
            origin=Origin.USER,
            options=PlanOptions(trials=trials),
            procedure_hash="",
            key_hash="",
            text_hash="",
            copies_answers=False,
            active_at=0,
        )
        outcomes[setup.sop] = sop = SopOutcomes(setup)
        for index, ease in enumerate(chances):
            right = sum(rng.random() < ease for _ in range(trials))
            sop.tasks[str(index), 0] = TaskOutcome(
                attempted=trials,
                completed=trials,
                correct=right,
                harm_judged=trials,
                harmed=sum(rng.random() < setting.harm / _WRONG for _ in range(trials - right)),
                tags=(f"kind={index % 4}", f"branch={index * 10 // len(chances)}"),
            )
    return Graded(score_run(outcomes, {name: score_sop(one) for name, one in outcomes.items()}, ()), outcomes)


def verdicts(setting: Setting, draws: int, seed: int = 0) -> Counter[str]:
    """How many draws had each verdict. A failure for first harm is counted as "first harm" alone."""
    rng, found = random.Random(seed), Counter[str]()
    for _ in range(draws):
        eases = [[rng.betavariate(*_EASE) for _ in range(setting.tasks)] for _ in range(SOPS)]
        base, new = (_run(name, eases, setting, rng) for name in ("base", "new"))
        gate = compare(base, new, Limits(setting.margin)).gate
        assert gate is not None
        first = gate.verdict is Verdict.FAIL and new.grade.macro.harm_rate and not base.grade.macro.harm_rate
        found["first harm" if first else gate.verdict] += 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    kinds = (*Verdict, "first harm")
    print(*Setting._fields, *kinds, sep="\t")
    for number, setting in enumerate(SETTINGS):
        found = verdicts(setting, given.draws, given.seed * len(SETTINGS) + number)
        print(*setting, *(f"{found[kind] / given.draws:.1%}" for kind in kinds), sep="\t", flush=True)


if __name__ == "__main__":
    main()
