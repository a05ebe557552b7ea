"""Takes the reference agent through every task under a folder, as `sop-mcp run all --agent reference` does.

    python -m benchmarks.full_run SOP-BENCH-FOLDER [--max-workers 4]

Prints the wall time, the server's share of the CPU time, and memory as episodes go by. Needs Linux.
Exits with 1 unless every task was attempted and each SOP scored what its reference program does in process.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import click

from sop_clients.runner import AgentSpec, RunOptions, run_agents
from sop_mcp.store import Store, open_store

RUN = "full"
SAMPLE_SECONDS = 0.25
TICKS = os.sysconf("SC_CLK_TCK")


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def thread_seconds(thread: threading.Thread) -> float:
    fields = Path(f"/proc/self/task/{thread.native_id}/stat").read_bytes().rpartition(b")")[2].split()
    return (int(fields[11]) + int(fields[12])) / TICKS


@dataclass
class Watch:
    """Samples this process, in which the server, the runner and the agent all work."""

    store: Store
    done: threading.Event = field(default_factory=threading.Event)
    memory: list[tuple[int, float]] = field(default_factory=list)
    """Episodes started, and megabytes resident."""
    server_seconds: float = 0.0

    def sample(self) -> None:
        planned: dict[str, int] = {}
        while not self.done.wait(SAMPLE_SECONDS):
            planned = planned or {plan.sop: plan.planned for plan in self.store.find_plans(RUN)}
            if started := sum(count - self.store.remaining(RUN, sop) for sop, count in planned.items()):
                self.memory.append((started, resident_megabytes()))
            for thread in threading.enumerate():
                if thread.name == "sop-mcp server":
                    with suppress(OSError):  # it has just ended
                        self.server_seconds = thread_seconds(thread)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--max-workers", default=RunOptions.max_workers)
def main(folder: Path, max_workers: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, open_store(Path(scratch, "store.db")) as store:
        watch = Watch(store)
        sampler = threading.Thread(target=watch.sample, daemon=True)
        options = RunOptions(run=RUN, bundles=[folder], max_workers=max_workers)
        began, cpu_before = time.monotonic(), time.process_time()
        sampler.start()
        run_agents(store, ["all"], [AgentSpec("reference")], options)
        wall, cpu = time.monotonic() - began, time.process_time() - cpu_before
        watch.done.set()
        sampler.join()

        from sop_grader.grading import grade_run  # only now, as in the command

        grade = grade_run(store, RUN)
    calls = sum(sop.cost.calls for sop in grade.sops.values() if sop.cost)
    print(f"{grade.attempted} of {grade.planned} tasks of {len(grade.sops)} SOPs, {calls} tool calls")
    print(f"{grade.completed} completed, {grade.correct} correct, {grade.lost} lost")
    print(f"Wall time {wall:.1f} s, at a load average of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"CPU time {cpu:.1f} s, of which the server's thread took {watch.server_seconds / cpu:.0%}")
    for tenth in range(1, 11):
        reached = [sample for sample in watch.memory if sample[0] <= grade.planned * tenth / 10]
        if reached:
            print(f"{reached[-1][0]:>7} episodes {reached[-1][1]:>6.1f} MB")
    differing = [name for name, sop in grade.sops.items() if sop.tsr != sop.reference_tsr]
    if grade.partial or differing:
        sys.exit(f"The run is partial, or these differ from their reference in process: {differing}")


if __name__ == "__main__":
    main()
