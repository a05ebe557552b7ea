"""Statistics for two runs. On the same tasks, a difference is one task's new rate minus its old one.

Each SOP is a stratum, given as how many of its tasks have each difference.
"""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import TypeVar

from sop_grader.metrics.intervals import Interval, Z

Differences = Mapping[float, int]
_Test = TypeVar("_Test")

_Z_POWER = NormalDist().inv_cdf(0.8)
_MOST_EXACT = 100_000
_DRAWS = 20_000
_MOST_GROWTH = 1e6


def mean_difference(strata: Sequence[Differences]) -> float:
    return fmean(math.fsum(d * n for d, n in one.items()) / sum(one.values()) for one in strata)


def _estimate(strata: Sequence[Differences], growth: float = 1.0) -> tuple[float, float]:
    """Centre and standard error.

    The SOPs share one pseudo-task of +1 and one of -1, by the weight that a task has in each: the smaller
    an SOP, the more it can hide.
    """
    sizes, centres, variance = [sum(one.values()) for one in strata], [], 0.0
    weights = sum(1 / tasks for tasks in sizes)
    for one, tasks in zip(strata, sizes, strict=True):
        pseudo = 2 / tasks / weights
        size = growth * tasks + pseudo
        centre = growth * math.fsum(d * n for d, n in one.items()) / size
        squares = (growth * math.fsum(d * d * n for d, n in one.items()) + pseudo) / size
        centres.append(centre)
        variance += (squares - centre * centre) / size
    return fmean(centres), math.sqrt(variance) / len(strata)


def difference_interval(strata: Sequence[Differences]) -> Interval:
    """A 95% interval for the mean over SOPs. For one SOP and one trial it is Bonett and Price's (2012)."""
    centre, error = _estimate(strata)
    return max(-1.0, centre - Z * error), min(1.0, centre + Z * error)


def widest_interval(worst: Sequence[Differences], best: Sequence[Differences]) -> Interval:
    """Takes in the intervals of the worst case and of the best."""
    lows, highs = zip(difference_interval(worst), difference_interval(best), strict=True)
    return min(lows), max(highs)


def tasks_to_settle(strata: Sequence[Differences], margin: float) -> int | None:
    """How many tasks like these would clear the margin, one way or the other, four times in five."""

    def clears(growth: float) -> bool:
        centre, error = _estimate(strata, growth)
        return abs(centre + margin) >= (Z + _Z_POWER) * error

    low, high = 1.0, _MOST_GROWTH
    if not clears(high):
        return None
    while high / low > 1.001:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if clears(middle) else (middle, high)
    tasks = math.ceil(high * sum(sum(one.values()) for one in strata))
    step = int(10 ** max(0, len(str(tasks)) - 2))
    return math.ceil(tasks / step) * step


def _binomial(n: int, k: int) -> float:
    return math.exp(math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2))


def mcnemar(fixed: int, broken: int) -> float:
    """The two-sided mid-p value of McNemar's test (Fagerland, Lydersen and Laake 2013)."""
    n, least = fixed + broken, min(fixed, broken)
    tail = 2 * math.fsum(_binomial(n, k) for k in range(least + 1)) - _binomial(n, least)
    if fixed == broken:
        tail = 1 - _binomial(n, least) / 2 if n else 1.0
    return min(1.0, tail)


def sign_flip(strata: Sequence[Differences]) -> float:
    """The two-sided p value from flipping each task's sign: exact where feasible, else from seeded draws."""
    sizes: Counter[float] = Counter()
    observed = 0.0
    for one in strata:
        tasks = sum(one.values())
        for difference, n in one.items():
            if difference and n:
                size = round(abs(difference) / tasks, 15)
                sizes[size] += n
                observed += math.copysign(size, difference) * n
    reach = abs(observed) - 1e-12
    if math.prod(n + 1 for n in sizes.values()) <= _MOST_EXACT:
        sums = [(0.0, 1.0)]
        for size, n in sizes.items():
            moves = [(size * (2 * k - n), _binomial(n, k)) for k in range(n + 1)]
            sums = [(total + move, p * q) for total, p in sums for move, q in moves]
        return min(1.0, math.fsum(p for total, p in sums if abs(total) >= reach))
    flips, groups = random.Random(0).getrandbits, sorted(sizes.items())
    hits = sum(
        abs(sum(s * (2 * flips(n).bit_count() - n) for s, n in groups)) >= reach for _ in range(_DRAWS)
    )
    return (hits + 1) / (_DRAWS + 1)


def fisher(one: int, other: int, size: int, other_size: int, *, one_sided: bool = False) -> float:
    """Fisher's exact test: the chance of a split that is no likelier, or else that gives `one` as many."""
    both = one + other
    weights = {
        k: -sum(math.lgamma(n + 1) for n in (k, size - k, both - k, other_size - both + k))
        for k in range(max(0, both - other_size), min(size, both) + 1)
    }
    most = max(weights.values())
    as_far = [w for k, w in weights.items() if (k >= one if one_sided else w <= weights[one] + 1e-7)]
    return sum(math.exp(w - most) for w in as_far) / sum(math.exp(w - most) for w in weights.values())


def holm(p_values: Mapping[_Test, float]) -> dict[_Test, float]:
    """P values corrected for their number (Holm 1979)."""
    corrected, floor = {}, 0.0
    for rank, test in enumerate(sorted(p_values, key=p_values.__getitem__)):
        corrected[test] = floor = max(floor, min(1.0, p_values[test] * (len(p_values) - rank)))
    return corrected
