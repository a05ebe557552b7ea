"""The CPU time of one episode of `sop-mcp run --agent reference`, for installations side by side.

    python -m benchmarks.runner OTHER/bin/sop-mcp .venv/bin/sop-mcp [--rounds 3]

It counts the whole command: agent, server, store and grading. A run of one task is taken off, as start-up.
"""

import resource
import statistics
import subprocess
import tempfile

import click

TASKS = 200


def cpu_seconds(program: str, tasks: int) -> float:
    command = [program, "run", "hazmat_classification", "--agent", "reference", "--max-tasks", str(tasks)]
    with tempfile.TemporaryDirectory() as folder:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*command, "--db", f"{folder}/store.db"], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@click.command()
@click.argument("programs", nargs=-1, required=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(programs: tuple[str, ...], rounds: int) -> None:
    measured = [
        [(cpu_seconds(program, TASKS) - cpu_seconds(program, 1)) / (TASKS - 1) for program in programs]
        for _ in range(rounds)
    ]
    medians = [statistics.median(own) for own in zip(*measured, strict=True)]
    for program, median in zip(programs, medians, strict=True):
        click.echo(f"{program}: {median * 1000:.1f} ms an episode, {median / medians[0]:.2f} of the first")


if __name__ == "__main__":
    main()
