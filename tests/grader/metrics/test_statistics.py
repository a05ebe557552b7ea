"""The statistics, against known values, independent libraries and seeded simulations."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from sop_grader.gates.verdicts import within_margin
from sop_grader.metrics import paired
from sop_grader.metrics.intervals import Z, macro_interval, pass_k, wilson
from sop_grader.metrics.models import Verdict

DRAWS = 2000
SIZES = [112, 168, 156, 274, 186, 90, 30, 66, 200, 200, 200, 168, 150]
assert sum(SIZES) == 2000


def flips(fixed, broken, tasks):
    return {1.0: int(fixed), -1.0: int(broken), 0.0: int(tasks - fixed - broken)}


def test_wilson_gives_the_known_values():
    assert wilson(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=5e-5)
    assert wilson(1, 30) == (pytest.approx(0.8865, abs=5e-5), 1)
    assert wilson(0, 30) == (0, pytest.approx(0.1135, abs=5e-5))
    assert wilson(None, 0) is None
    assert macro_interval([(None, 0)]) is None


@given(st.integers(1, 3000), st.floats(0, 1))
def test_wilson_agrees_with_statsmodels(n, share):
    right = round(n * share)
    assert wilson(right / n, n) == pytest.approx(proportion_confint(right, n, method="wilson"), abs=1e-9)


def test_the_macro_interval_is_wilsons_at_the_effective_size():
    samples = [np.arange(n) < right for right, n in ((20, 30), (150, 200), (31, 66))]
    centre = np.mean([sample.mean() for sample in samples])
    size = centre * (1 - centre) / (sum(scipy.sem(sample) ** 2 for sample in samples) / 9)
    expected = proportion_confint(centre * size, size, method="wilson")
    assert macro_interval([(sample.mean(), len(sample)) for sample in samples]) == pytest.approx(expected)


def test_the_macro_interval_does_not_collapse_at_all_or_none():
    assert macro_interval([(1, 10), (1, 10), (1, 10)]) == pytest.approx(wilson(1, 30))
    assert macro_interval([(0, 10), (1, 10)]) == pytest.approx(wilson(0.5, 20))
    assert macro_interval([(0.7, 10), (None, 0)]) == wilson(0.7, 10)


@pytest.mark.parametrize(("right", "trials", "k"), [(3, 5, 2), (5, 5, 5), (0, 4, 1), (2, 6, 3), (4, 6, 3)])
def test_pass_k_is_the_share_of_subsets_that_are_all_right(right, trials, k):
    subsets = list(itertools.combinations(range(trials), k))
    assert pass_k(right, trials, k) == pytest.approx(sum(max(s) < right for s in subsets) / len(subsets))
    assert pass_k(right, trials, trials + 1) is None


def test_the_paired_figures_give_the_published_example():
    """Airway hyper-responsiveness in 21 children, the worked example for both methods."""
    assert paired.mcnemar(1, 7) == pytest.approx(0.0391, abs=5e-5)
    assert paired.difference_interval([flips(1, 7, 21)]) == pytest.approx((-0.508, -0.013), abs=5e-4)


@given(st.integers(0, 2000), st.integers(0, 2000))
def test_mcnemar_agrees_with_scipy(fixed, broken):
    n, gap = fixed + broken, abs(fixed - broken)
    chances, gaps = scipy.binom.pmf(np.arange(n + 1), n, 0.5), np.abs(2 * np.arange(n + 1) - n)
    expected = chances[gaps > gap].sum() + chances[gaps == gap].sum() / 2 if n else 1
    assert paired.mcnemar(fixed, broken) == pytest.approx(expected, abs=1e-9)


def test_the_sign_flip_test_agrees_with_scipy():
    small, large = [-1, -0.5, 0, 0.5, -1], [-1, 0, 0, 1 / 3, -2 / 3, -1 / 3, 0, -1]
    weighted = np.array([d / len(sop) for sop in (small, large) for d in sop])
    expected = scipy.permutation_test([weighted], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert paired.sign_flip([Counter(small), Counter(large)]) == pytest.approx(expected.pvalue)
    assert paired.sign_flip([{0.0: 9}]) == 1


def test_the_sign_flip_test_by_drawing_is_near_the_normal_limit_and_repeatable():
    strata = [flips(10, 14, size) for size in (60, 70, 80, 90, 100, 110)]
    spread = sum(24 / sum(one.values()) ** 2 for one in strata) ** 0.5
    expected = 2 * scipy.norm.sf(sum(4 / sum(one.values()) for one in strata) / spread)
    assert paired.sign_flip(strata) == pytest.approx(expected, abs=0.01)
    assert paired.sign_flip(strata) == paired.sign_flip(strata)


def test_holm_agrees_with_statsmodels():
    for p_values in ([0.01, 0.04, 0.03, 0.005], [0.5, 0.5, 1.0], [0.2], [0.0, 0.9, 0.02, 0.021]):
        expected = dict(enumerate(multipletests(p_values, method="holm")[1]))
        assert paired.holm(dict(enumerate(p_values))) == pytest.approx(expected)
    assert paired.holm({}) == {}


@pytest.mark.parametrize(
    ("sops", "trials"),
    [
        ([(30, 0.95)], 1),
        ([(66, 0.98)], 1),
        ([(200, 0.6)], 1),
        ([(30, 0.95)], 5),
        ([(66, 0.7)], 5),
        ([(10, 0.9), (10, 0.95), (10, 0.8)], 1),
        ([(5, 0.8), (200, 0.95), (200, 0.95)], 1),
        ([(30, 0.99), (30, 0.02), (200, 0.5)], 1),
        (list(zip(SIZES, np.linspace(0.25, 0.98, 13), strict=True)), 1),
        (list(zip(SIZES, np.linspace(0.25, 0.98, 13), strict=True)), 3),
    ],
)
def test_intervals_of_one_run_cover_at_least_93_percent(sops, trials):
    rng = np.random.default_rng(0)
    # Tasks differ widely in difficulty, so the trials of one task are far from independent.
    rates = [rng.binomial(trials, rng.beta(p / 2, (1 - p) / 2, (DRAWS, n))).mean(1) / trials for n, p in sops]
    truth, sizes = np.mean([p for _, p in sops]), [n for n, _ in sops]
    intervals = [macro_interval(list(zip(draw, sizes, strict=True))) for draw in np.transpose(rates).tolist()]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


def paired_draws(sizes, flipping, change):
    rng = np.random.default_rng(0)
    chances = [(flipping + change) / 2, (flipping - change) / 2, 1 - flipping]
    return [[flips(*rng.multinomial(n, chances)[:2], n) for n in sizes] for _ in range(DRAWS)]


@pytest.mark.parametrize("sizes", [[30], [200], [10] * 13, SIZES], ids=["30", "200", "13x10", "2000"])
@pytest.mark.parametrize(("flipping", "change"), [(0.15, 0), (0.15, -0.05), (0.04, -0.04), (0.5, -0.4)])
def test_intervals_of_a_difference_cover_at_least_93_percent(sizes, flipping, change):
    intervals = map(paired.difference_interval, paired_draws(sizes, flipping, change))
    assert np.mean([low <= change <= high for low, high in intervals]) >= 0.93


def test_intervals_of_a_difference_cover_with_several_trials():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(DRAWS):
        ease = rng.beta(0.7, 0.3, (2, 30))
        differences = (rng.binomial(3, ease * 0.9) - rng.binomial(3, ease)) / 3
        low, high = paired.difference_interval([Counter(sop) for sop in differences.tolist()])
        covered += low <= -0.07 <= high
    assert covered / DRAWS >= 0.93


def share(verdict, draws, margin):
    return np.mean([within_margin(paired.difference_interval(strata), margin) is verdict for strata in draws])


@pytest.mark.parametrize("sizes", [[30], [200], SIZES], ids=["30", "200", "2000"])
def test_the_gate_fails_an_unchanged_agent_at_most_5_percent_of_the_time_even_with_no_margin(sizes):
    assert share(Verdict.FAIL, paired_draws(sizes, 0.15, 0), 0) <= 0.05


@pytest.mark.parametrize("sizes", [[2000], [200] * 10, SIZES], ids=["one", "equal", "unequal"])
def test_a_margin_of_2_points_catches_a_5_point_drop_over_2000_tasks(sizes):
    assert share(Verdict.FAIL, paired_draws(sizes, 0.15, -0.05), 0.02) >= 0.8


def test_the_tasks_said_to_settle_a_gate_do_settle_it_four_times_in_five():
    needed = paired.tasks_to_settle([flips(15, 15, 200)], 0.05)
    assert needed == pytest.approx(((Z + 0.8416) / 0.05) ** 2 * 0.15, rel=0.05)
    assert share(Verdict.PASS, paired_draws([needed], 0.15, 0), 0.05) == pytest.approx(0.8, abs=0.04)
    assert paired.tasks_to_settle([flips(0, 10, 200)], 0.05) is None


@pytest.mark.parametrize("drop", [0.1, 0.3, 0.6])
def test_a_drop_in_one_tiny_sop_beside_large_steady_ones_is_covered(drop):
    broken = np.random.default_rng(0).binomial(5, drop, DRAWS)
    intervals = [paired.difference_interval([flips(0, n, 5), *[flips(0, 0, 200)] * 12]) for n in broken]
    assert np.mean([low <= -drop / 13 <= high for low, high in intervals]) >= 0.93
