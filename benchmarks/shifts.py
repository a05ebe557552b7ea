"""Measures the shifts, and prints a column for each.

    python -m benchmarks.shifts [NAME...]

Exits with 1 if the reference fails a task, a mutant survives, or making or grading outgrows n log n.

- Reference: tasks in which reference.py makes every expected change and no other, over three seeds.
- Mutants caught: changes to reference.py, as in builtin_suite.py, that fail one of 32 tasks under nine
  handbooks. The code that the references share, which reads amendments, mail and pictures, is not mutated.
- All routine: an agent that does the ordinary thing to every item and checks nothing.
- Another seed's handbook: the reference on the default tasks, given the documents of seed 1, 2 or 3.
- Making, Grading: ratios of CPU time. They vary threefold between runs, so take the median of several.
"""

import gc
import math
import sys
import time

import click

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import PlanOptions
from tests.bundles.shifts.agents import all_routine, following, idle
from tests.bundles.shifts.mutation import survivors
from tests.bundles.shifts.suite import NAMES, SOURCES, fault, load

SEEDS = (1, 2, 3)
TASKS_BY_SIZE = {1: 20, 12: 20, 100: 3, 1000: 1}
SMALL, LARGE = 100, 1000
N_LOG_N = LARGE * math.log(LARGE) / (SMALL * math.log(SMALL))


def right(bundles, program=None):
    """Tasks that a program gets right, and tasks in all."""
    results = [fault(bundle, task, program) is None for bundle in bundles for task in bundle.tasks]
    return sum(results), len(results)


def cpu_seconds(name, size):
    """For one task: making it with its answer key, and comparing its changes. Each is the best of three."""
    making, grading = [], []
    for _ in range(3):
        gc.collect()  # else a full collection may fall into one size and not the other
        started = time.process_time()
        bundle = load_bundle(SOURCES[name], PlanOptions(seed=1, size=size, cases=1))
        bundle.key(bundle.tasks[0])
        making.append(time.process_time() - started)
    events = run_reference(bundle, bundle.tasks[0]).events
    key = bundle.key(bundle.tasks[0])
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        compare_changes(bundle.tables, key.changes, events)
        grading.append(time.process_time() - started)
    return min(making), min(grading)


def measure(name):
    """A shift's figures by column, and whether they keep the promises."""
    scores = {
        f"Reference, size {size:,}": right(load(name, seed, size, count) for seed in SEEDS)
        for size, count in TASKS_BY_SIZE.items()
    }
    alive, tried = survivors(name)
    scores["Mutants caught"] = tried - len(alive), tried
    kept = all(got == of for got, of in scores.values())
    others = [right([load(name)], following(load(name, seed, cases=1))) for seed in SEEDS]
    scores["Doing nothing"] = right([load(name)], idle)
    scores["All routine"] = right([load(name)], all_routine(name))
    scores["Another seed's handbook"] = tuple(map(sum, zip(*others, strict=True)))
    figures = {column: f"{got} / {of}" for column, (got, of) in scores.items()}
    for step, small, large in zip(
        ("Making", "Grading"), cpu_seconds(name, SMALL), cpu_seconds(name, LARGE), strict=True
    ):
        figures[f"{step}, size {LARGE:,} over {SMALL}"] = f"{large / small:.1f} ({large:.2f} s)"
        kept = kept and large / small <= N_LOG_N
    return figures, kept


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(names):
    results = {name: measure(name) for name in names or NAMES}
    click.echo("| | " + " | ".join(f"`{name}`" for name in results) + " |\n|---|" + "--:|" * len(results))
    for column in next(iter(results.values()))[0]:
        click.echo(f"| {column} | " + " | ".join(figures[column] for figures, _ in results.values()) + " |")
    click.echo(f"\nn log n would give a ratio of {N_LOG_N:.1f}.")
    sys.exit(not all(kept for _, kept in results.values()))


if __name__ == "__main__":
    main()
