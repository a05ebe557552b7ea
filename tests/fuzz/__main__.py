"""Fuzzes one parser with Atheris, which keeps the inputs that reach new code: `python -m tests.fuzz NAME`.

It goes on after a fault, and saves the smallest input of each kind of fault with its traceback.
A later run first tries those again, and all that earlier runs kept.
"""

import argparse
import importlib
import marshal
import os
import pkgutil
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import atheris

from tests.support import ROOT, TOOLS

PACKAGES = ["sop_mcp", "sop_bundles", "sop_servers", "sop_grader", "sop_clients"]
NO_PARSERS = ("__main__", ".builtin.", ".shifts.", ".sops.", ".windows_job", ".llm.")
SLOW_SECONDS = 5

with atheris.instrument_imports(include=PACKAGES, enable_loader_override=False):
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not any(part in module.name for part in NO_PARSERS):
                importlib.import_module(module.name)

from tests.fuzz.mutation import mutated  # noqa: E402 - the product is instrumented first
from tests.fuzz.parser import write_files  # noqa: E402
from tests.fuzz.parsers import PARSERS  # noqa: E402


class TooSlow(BaseException):
    """Not an Exception, which a reader might take for a damaged file."""


def interrupt(*_):
    raise TooSlow(f"over {SLOW_SECONDS} s of CPU time")


class Campaign:
    def __init__(self, name, seconds):
        self.name, self.parser, self.seconds = name, PARSERS[name], seconds
        self.folder = TOOLS / "fuzz" / name
        self.counts, self.faults = Counter(), {}
        self.accepted, self.sound = set(), list(map(marshal.dumps, self.parser.inputs))

    def run(self):
        corpus, faults = self.folder / "corpus", self.folder / "faults"
        write_files(corpus, {f"sample-{n}": one for n, one in enumerate(self.sound)})
        write_files(corpus, {path.parent.name: path.read_bytes() for path in faults.glob("*/input")})
        shutil.rmtree(faults, ignore_errors=True)
        signal.signal(signal.SIGVTALRM, interrupt)
        flags = ["-max_len=1000000", "-len_control=0", "-verbosity=0", f"-artifact_prefix={self.folder}/"]
        atheris.Setup([sys.argv[0], *flags, str(corpus)], self.try_input, custom_mutator=self.mutate)
        self.context = ExitStack()
        self.read = self.context.enter_context(self.parser.reading())
        self.start = time.process_time()
        atheris.Fuzz()

    def mutate(self, data, limit, seed):
        """Mostly from inputs that were accepted: left alone, libFuzzer soon tries little but broken ones."""
        rng = random.Random(seed)
        if hash(data) in self.accepted:
            self.accepted.remove(hash(data))
            self.sound.append(data)
        if len(data) <= 1 or rng.random() < 0.9:
            data = rng.choice(self.sound[: len(self.parser.inputs)] if rng.random() < 0.2 else self.sound)
        files = marshal.loads(data)
        if rng.random() < 0.9:
            files = mutated(self.parser, files, rng)
        else:
            name = rng.choice(self.parser.varied_names(files))
            files[name] = atheris.Mutate(files[name] or b" ", len(files[name]) + 100)
        return marshal.dumps(files)

    def try_input(self, data):
        if len(data) <= 1:
            return  # libFuzzer begins with an empty input
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
        try:
            outcome = "accepted" if self.read(marshal.loads(data)) else "refused"
        except (Exception, TooSlow) as error:  # noqa: BLE001 - these are what is looked for
            outcome = "faulty"
            self.keep(error, data)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        self.counts[outcome] += 1
        if outcome == "accepted":
            self.accepted.add(hash(data))
        if (spent := time.process_time() - self.start) >= self.seconds:
            print(f"{self.name}: {self.counts.total():,} inputs in {spent:.0f} s, {dict(self.counts)}")
            print("".join(f"  {self.folder / 'faults' / kind}\n" for kind in self.faults), end="", flush=True)
            self.context.close()
            os._exit(bool(self.faults))  # libFuzzer counts time by the clock, and never returns

    def keep(self, error, data):
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        ours = [f for f in frames if f.filename.startswith(str(ROOT)) and "site-packages" not in f.filename]
        last = ours[-2 if isinstance(error, TooSlow) else -1]
        kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if len(data) < self.faults.get(kind, len(data) + 1):
            self.faults[kind] = len(data)
            report = "".join(traceback.format_exception(error)).encode(errors="replace")
            files = {f"files/{name}": content for name, content in marshal.loads(data).items()}
            write_files(self.folder / "faults" / kind, files | {"input": data, "traceback.txt": report})


arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("name", choices=PARSERS)
arguments.add_argument("--seconds", type=float, default=600, help="of CPU time")
options = arguments.parse_args()
Campaign(options.name, options.seconds).run()
