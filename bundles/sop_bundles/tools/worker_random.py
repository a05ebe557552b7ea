"""Makes the randomness of a user's tools a function of the episode. For worker processes only."""

import contextlib
import importlib
import random
import sys
import uuid
from collections.abc import Iterator
from typing import Any


def seed_entropy_sources(code: str) -> None:
    """Have what normally draws on the system's entropy draw on `random`, so that a replay repeats it."""
    seed = random.Random.seed

    def seed_from_episode(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, random.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed_from_episode  # type: ignore[method-assign]
    uuid.uuid4 = lambda: uuid.UUID(int=random.getrandbits(128), version=4)
    if "numpy" in code:
        with contextlib.suppress(ImportError):
            generators: Any = importlib.import_module("numpy.random")
            default_rng = generators.default_rng
            generators.default_rng = lambda seed=None: default_rng(
                random.getrandbits(128) if seed is None else seed
            )


class Randomness:
    """One episode's state of the global generators of `random` and numpy."""

    def __init__(self, seed: str) -> None:
        self._seed = int(seed, 16)
        self._state = random.Random(self._seed).getstate()
        self._numpy_state: Any = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        random.setstate(self._state)
        if numpy := sys.modules.get("numpy.random"):
            if self._numpy_state is None:
                numpy.seed(self._seed % 2**32)
            else:
                numpy.set_state(self._numpy_state)
        try:
            yield
        finally:
            self._state = random.getstate()
            if numpy:
                self._numpy_state = numpy.get_state()
