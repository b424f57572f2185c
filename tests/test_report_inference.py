import itertools

import numpy as np
import pytest
from scipy import stats
from support import experiment, random_returns

import rlcli
from rlcli.report.inference import contrast, interquartile_mean, rate_interval
from rlcli.runner.intervals import estimate

SEEDS = (3, 5, 10, 30)


def holds(bounds, truth):
    return bounds[0] <= truth <= bounds[1]


@pytest.mark.parametrize("seeds", SEEDS)
def test_with_two_peaks_the_mean_and_the_solve_rate_are_covered_at_every_failure_rate(seeds):
    counts, rates = np.arange(seeds + 1), np.linspace(0, 1, 2001)[:, None]
    means = [estimate([1.0] * each + [0.0] * (seeds - each), (0, 1)).interval for each in counts]
    for intervals in (means, [rate_interval(each, seeds) for each in counts]):
        low, high = np.transpose(intervals)
        inside = (low <= rates) & (rates <= high)
        assert (stats.binom.pmf(counts, seeds, rates) * inside).sum(1).min() >= 0.9


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("shape", [stats.beta(20, 20), stats.beta(4, 0.2)], ids=["bell", "skewed"])
def test_the_mean_and_the_median_are_covered(shape, seeds):
    found = [estimate(each, (0, 1)) for each in shape.rvs((100, seeds), random_state=0).tolist()]
    mean, median = shape.mean(), shape.median()
    assert np.mean([holds(each.interval, mean) for each in found]) >= 0.9
    if seeds < 6:
        assert not any(each.median_interval for each in found)
    else:
        assert np.mean([holds(each.median_interval, median) for each in found]) >= 0.9


@pytest.mark.parametrize("values", [[0.2, 0.9], [0.9] * 20, [0.1, 0.5, 0.55, 0.6, 0.6, 1.0]])
def test_the_saddlepoint_agrees_with_gaffkes_definition(values):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(values) + 1), 100_000)
    expected = (
        np.quantile(weights @ [*values, 0], 0.025),
        np.quantile(weights @ [*values, 1], 0.975),
    )
    assert estimate(values, (0, 1)).interval == pytest.approx(expected, abs=0.004)


def test_the_optimum_bounds_the_mean_but_not_a_seed():
    assert estimate([0.4, 0.55], (0, 1), optimal=0.5).interval[1] == 0.5
    assert estimate([0.5, 0.6], (0, 1), optimal=0.5).interval[1] == pytest.approx(0.55)


def test_without_true_limits_there_is_only_a_standard_error():
    for limits in (None, (0, 2)):
        found = estimate([1.0, None, 3.0], limits)
        assert (found.mean, found.standard_error, found.interval) == pytest.approx((2, 1, None))


def test_the_medians_interval_by_hand():
    assert estimate(range(1, 7)).median_interval == (1, 6)
    assert estimate(range(1, 21)).median_interval == (6, 15)


def test_seeds_that_agree_leave_room_for_a_failure_that_did_not_come_up(cli):
    (result,) = rlcli.train("env.layout=four_by_three env.max_steps=50 seeds=10 limit=5000")
    assert result["returns"] == pytest.approx([0.84] * 10)
    worst, rare = -1 - 49 * 0.04, 1 - 0.025 ** (1 / 10)
    assert result["return_ci"] == pytest.approx([0.84 + rare * (worst - 0.84), 0.84], abs=0.01)


def test_an_environment_without_limits_shows_a_standard_error(cli):
    arguments = "env=gym", "env.id=Blackjack-v1", "seeds=2", "limit=50", "eval.episodes=2"
    done = cli("train", *arguments, "eval.every=0", "workers=1", "--out", "run")
    assert ("standard error " in done.out, "95%" in done.out) == (True, False)
    assert rlcli.evaluate("run")[0]["return_ci"] is None


@pytest.mark.parametrize(
    "overrides",
    [
        "env.layout=four_by_three env.max_steps=6",
        "env=blob env.size=3 env.max_steps=3 env.step_reward=2",
        "env=blob env.size=3 env.max_steps=3",
        "env=pong env.points=2 env.rho=-1",
        "env=pong env.points=2 env.rho=0.5",
    ],
)
def test_random_play_reaches_the_limits_of_a_return_and_never_passes_them(overrides):
    game = experiment(overrides).game
    returns = random_returns(game, 20_000)
    least, most = np.transpose(game.return_limits)
    assert returns.min(0) == pytest.approx(least)
    assert (returns.max(0) <= most + 1e-9).all()
    if "rho=-1" not in overrides:  # partners who never miss do not come by chance
        assert returns.max(0) == pytest.approx(most)


def test_each_team_has_limits_of_its_own():
    game = experiment("env=pursuit env.evaders=2 env.pursuers=1 env.max_steps=30").game
    returns = random_returns(game, 2000)
    least, most = np.transpose(game.return_limits)
    assert ((least - 1e-9 <= returns) & (returns <= most + 1e-9)).all()
    assert returns[:, 2].max() > most[0]


@pytest.mark.parametrize(("solved", "seeds"), [(3, 6), (17, 20), (500, 1000)])
def test_the_rate_interval_is_wilsons(solved, seeds):
    expected = stats.binomtest(solved, seeds).proportion_ci(method="wilson")
    assert rate_interval(solved, seeds) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [1, 3, 4, 7, 20])
def test_the_interquartile_mean_trims_a_quarter_from_each_end(seeds):
    values = np.random.default_rng(0).exponential(size=seeds).tolist()
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))


def test_a_difference_is_tested_by_ranks_with_bonferronis_correction():
    first, second = [1.0, 2.0, 4.0, 5.5], [5.0, 9.0, 6.0, 12.0, 7.0, 7.5]
    expected = stats.mannwhitneyu(first, second, method="asymptotic")
    found = contrast(first, second, comparisons=3)
    assert (found.difference, found.win_rate) == pytest.approx((3.125 - 7.75, 1 / 24))
    assert (found.interval, found.p_value) == (None, pytest.approx(3 * expected.pvalue))
    assert contrast([1.0], [0.0, 0.1], 1).p_value is None
    assert contrast([0.1 + 0.2] * 9, [0.3] * 9, 1).p_value == 1


@pytest.mark.parametrize("sizes", [(3, 3), (5, 5), (10, 10), (3, 30)])
def test_two_peaked_runs_are_seldom_wrongly_told_apart(sizes):
    counts = list(itertools.product(*(range(size + 1) for size in sizes)))
    found = [
        contrast(
            *([1.0] * k + [0.0] * (n - k) for k, n in zip(each, sizes, strict=True)), 1, (0, 1)
        )
        for each in counts
    ]
    for first, second in itertools.product((0.5, 0.9, 0.98), repeat=2):
        chances = stats.binom.pmf(counts, sizes, (first, second)).prod(1)
        assert chances @ [holds(each.interval, first - second) for each in found] >= 0.95
        if first == second:
            assert chances @ [each.p_value <= 0.05 for each in found] <= 0.05
