"""Measures the built-in procedures, and prints a row for each.

    python -m benchmarks.builtin_suite [NAME...] [--seeds 20] [--cases 500]

Exits with 1 if a procedure misses one of the suite's promises.

\b
- Reference: fresh tasks on which reference.py has every field right and obeys the process rules.
- Over MCP: default tasks that it gets right as a client of `sop-mcp serve`, over stdio.
- Constant: the share of the default tasks that have the most common decision. The limit is 40%.
- Tree gain: points by which the best of three decision trees beats a constant answer, from the inputs
  alone, on the choice and boolean fields. It learns 5,000 tasks and is tested on 2,000. The limit is 15.
- Mutants caught: single changes to reference.py that fail a default task. Each number is nudged both ways,
  each comparison flipped, each condition negated and forced, each operand of `and` and `or` dropped, and
  and/or, min/max and any/all swapped. Strings, indexes and `default=` values are left alone.
- Load / start-up: loading the default tasks, as a share of the stdio server's time to its list of tools.
"""

import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

import anyio
import click

from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.bundles.builtin.guessing import constant_rate, decisions, input_tree_gain
from tests.bundles.builtin.mutation import survivors
from tests.bundles.builtin.suite import BUILTIN, NAMES, fault
from tests.bundles.builtin.wire import recorded_right, solve_over_mcp
from tests.servers.support import stdio_client

COLUMNS = [
    "Procedure",
    "Words",
    "Tools",
    "Reference",
    "Over MCP",
    "Constant",
    "Tree gain",
    "Mutants caught",
    "Load / start-up",
]


def fresh(name: str, seed: int = 0, cases: int | None = None) -> KeyedBundle:
    return load_bundle(BUILTIN / name, PlanOptions(seed=seed, cases=cases))


def reference_faults(name: str, seeds: int, cases: int) -> list[str]:
    bundles = (fresh(name, seed, cases) for seed in range(1, seeds + 1))
    return [found for b in bundles for task in b.tasks if (found := fault(b, task, run_reference(b, task)))]


def load_seconds(name: str) -> float:
    """Reading the folder and generating its default tasks: the median of five."""
    return statistics.median(timeit.repeat(lambda: fresh(name), number=1, repeat=5))


async def over_mcp(bundle: KeyedBundle, db: str) -> tuple[int, float]:
    """The default tasks solved over stdio, and the seconds from starting the server to its list of tools."""
    started = time.perf_counter()
    async with stdio_client(bundle.name, "--run", "suite", "--db", db, "--log-level", "warning") as client:
        await client.list_tools()
        startup = time.perf_counter() - started
        await solve_over_mcp(client, bundle.key.reference, len(bundle.tasks))
    with open_store(db) as store:
        return recorded_right(store, "suite", bundle), startup


def measure(name: str, seeds: int, cases: int) -> tuple[list[object], list[str]]:
    """A row of the table, and the promises missed."""
    bundle = fresh(name)
    faults = reference_faults(name, seeds, cases)
    with tempfile.TemporaryDirectory() as folder:
        right, startup = anyio.run(over_mcp, bundle, str(Path(folder) / "store.db"))
    loading = load_seconds(name)
    constant = constant_rate(decisions(bundle))
    gain = input_tree_gain(fresh(name, 1, 5000), fresh(name, 2, 2000))
    alive, tried = survivors(bundle, (BUILTIN / name / "reference.py").read_text(encoding="utf-8"))
    row: list[object] = [
        f"`{name}`",
        f"{len(bundle.procedure.text.split()):,}",
        len(bundle.procedure.tools),
        f"{seeds * cases - len(faults):,} / {seeds * cases:,}",
        f"{right} / {len(bundle.tasks)}",
        f"{constant:.1%}",
        f"{gain * 100:+.1f}",
        f"{tried - len(alive)} / {tried}",
        f"{loading / startup:.0%}",
    ]
    promises = {
        "the reference fails a task over MCP": right < len(bundle.tasks),
        "a constant answer gets more than 40%": constant > 0.40,
        "a tree gains more than 15 points": gain > 0.15,
    }
    return row, [*faults[:5], *alive, *(message for message, missed in promises.items() if missed)]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAME]...")
@click.option("--seeds", type=click.IntRange(1), default=20, show_default=True)
@click.option("--cases", type=click.IntRange(1), default=500, show_default=True, help="Tasks for each seed.")
def main(names: tuple[str, ...], seeds: int, cases: int) -> None:
    click.echo(f"| {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) - 1)}")
    failed = False
    for name in names or NAMES:
        row, missed = measure(name, seeds, cases)
        click.echo(f"| {' | '.join(map(str, row))} |")
        for message in missed:
            click.echo(f"{name}: {message}", err=True)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
