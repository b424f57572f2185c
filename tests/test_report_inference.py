import numpy as np
import pytest
from scipy import stats

from rlcli.report.inference import contrast, estimate, interquartile_mean, rate_interval


@pytest.mark.parametrize("seeds", [5, 20])
def test_the_interval_covers_a_normal_mean_95_times_in_100(seeds):
    samples = np.random.default_rng(seeds).normal(3, 2, (3000, seeds)).tolist()
    covered = [low <= 3 <= high for low, high in (estimate(each).interval for each in samples)]
    assert 0.93 <= np.mean(covered) <= 0.97


def test_with_two_peaks_the_solve_rate_keeps_the_coverage_that_the_mean_loses():
    by_rate = by_mean = 0.0
    for solved in range(6):
        chance = stats.binom.pmf(solved, 5, 0.9)
        low, high = rate_interval(solved, 5)
        by_rate += chance * (low <= 0.9 <= high)
        bounds = estimate([1.0] * solved + [0.0] * (5 - solved)).interval
        by_mean += chance * (bounds is not None and bounds[0] <= 0.9 <= bounds[1])
    assert by_mean < 0.42
    assert by_rate > 0.91


@pytest.mark.parametrize("values", [[0.3], [0.3] * 5, [0.1 + 0.2, 0.3], [None, 0.3]])
def test_one_seed_or_no_spread_gives_no_interval(values):
    assert estimate(values).mean == pytest.approx(0.3)
    assert estimate(values).interval is None


@pytest.mark.parametrize(("solved", "seeds"), [(0, 2), (5, 5), (18, 20), (1, 1000)])
def test_the_rate_interval_is_wilsons(solved, seeds):
    expected = stats.binomtest(solved, seeds).proportion_ci(method="wilson")
    assert rate_interval(solved, seeds) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [1, 3, 4, 7, 20])
def test_the_interquartile_mean_trims_a_quarter_from_each_end(seeds):
    values = np.random.default_rng(0).exponential(size=seeds).tolist()
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))


def test_a_difference_is_welchs_with_bonferronis_correction():
    first, second = [1.0, 2.0, 4.0, 4.5], [5.0, 9.0, 6.0, 12.0, 7.0, 7.5]
    expected = stats.ttest_ind(first, second, equal_var=False)
    difference, bounds, chance = contrast(first, second, comparisons=3)
    assert difference == pytest.approx(2.875 - 7.75)
    assert bounds == pytest.approx(tuple(expected.confidence_interval(1 - 0.05 / 3)))
    assert chance == pytest.approx(3 * expected.pvalue)


def test_seeds_that_all_agree_do_not_make_a_difference_certain():
    assert contrast([1.0] * 3, [0.0] * 3, 1) == (1, None, pytest.approx(2 / 20))
    assert contrast([1.0] * 3, [1.0] * 3, 1) == (0, None, 1)
    assert contrast([1.0], [0.0, 0.1], 1)[1:] == (None, None)
