"""One conformance suite for every optimizer, then what is particular to each."""

import math
from dataclasses import replace

import numpy as np
import pytest

from rlcli import RunError
from rlcli.config.catalog import built_in_catalog
from rlcli.config.ranges import Choices, Interval
from rlcli.config.request import Request
from rlcli.search.minimise import minimise
from rlcli.search.optimizers import asa, qmc
from rlcli.search.optimizers.cost_model import CostModel, scores
from rlcli.search.optimizers.optimizer import Cube, Search
from rlcli.search.space import Space
from rlcli.search.study import Study

ANNEALERS = ["sa", "asa", "qmc"]
GUIDED = [f"{name} on a model" for name in ANNEALERS]
every_optimizer = pytest.mark.parametrize(
    "name", [*built_in_catalog().options("optimizer"), *GUIDED]
)
every_annealer = pytest.mark.parametrize("name", ANNEALERS)
CUBE = Space({axis: Interval(0, 1) for axis in "xyz"})


def settings_of(name, trials=200, **changes):
    if name in ANNEALERS + GUIDED:
        name = f"{name.split()[0]} optimizer.model={name in GUIDED} optimizer.cycles=5"
        name += " optimizer.batch=8" * ("True" in name)
    study = Study(Request(f"optimizer={name} policy=greedy sweep.trials={trials}").variants[0])
    return replace(study.optimizer, **changes)


def searched(name, cost, trials=120, seed=0, space=CUBE, **changes):
    def run(batch):
        batches.append(len(batch))
        for trial in batch:
            trial.cost = cost(*trial.point.values())

    batches = []
    search = settings_of(name, trials, **changes).start(
        space.cube(trials), np.random.default_rng(seed)
    )
    return list(minimise(search, space, run, trials)), batches


def path(*arguments, **options):
    return [trial.point for trial in searched(*arguments, **options)[0]]


def bowl(x, y, z):
    return 9 * (x - 0.3) ** 2 + 3 * (y - 0.8) ** 2 + (z - 0.6) ** 2


@every_optimizer
def test_it_spends_its_budget_in_batches_on_distinct_points(name):
    trials, batches = searched(name, bowl, trials=125)
    assert [trial.number for trial in trials] == list(range(125))
    assert len({tuple(trial.point.values()) for trial in trials}) == 125
    assert np.mean(batches) > 2
    assert min(trial.cost for trial in trials) < 0.15


@every_optimizer
def test_its_path_follows_from_its_seed(name):
    assert (
        path(name, bowl, 40, seed=1) == path(name, bowl, 40, seed=1) != path(name, bowl, 40, seed=2)
    )


@every_optimizer
@pytest.mark.parametrize("trials", [1, 3])
def test_a_budget_smaller_than_a_batch(name, trials):
    assert len(path(name, bowl, trials)) == (min(trials, 2) if name == "grid" else trials)


@every_optimizer
@pytest.mark.parametrize("cost", [math.inf, 0.0])
def test_it_goes_on_when_all_trials_fail_or_tie(name, cost):
    assert len(path(name, lambda *_: cost, 64)) == 64


@every_optimizer
def test_it_finds_its_way_past_failures(name):
    trials, _ = searched(name, lambda x, y, z: math.inf if x > 0.45 else bowl(x, y, z))
    assert min(trial.cost for trial in trials) < 0.3


@every_optimizer
def test_it_searches_choices_and_whole_numbers(name):
    space = Space({"kind": Choices(("a", "b", "c")), "count": Interval(1, 8, integer=True)})
    trials, _ = searched(name, lambda kind, count: (kind != "c") + abs(count - 6), 40, space=space)
    assert len(trials) <= 24
    assert min(trial.cost for trial in trials) == 0


@every_annealer
@pytest.mark.parametrize("factor", [1e-9, 1000])
def test_the_costs_units_change_no_annealers_path(name, factor):
    assert path(name, lambda *point: factor * bowl(*point)) == path(name, bowl)


@pytest.mark.parametrize("name", [*ANNEALERS, "tpe", "cmaes"])
def test_it_follows_the_cost_and_not_its_negative(name):
    def late_mean(sign):
        runs = (searched(name, lambda *p: sign * bowl(*p), seed=seed)[0][-30:] for seed in range(3))
        return np.mean([bowl(*trial.point.values()) for trials in runs for trial in trials])

    at_random = 9 * (1 / 12 + 0.2**2) + 3 * (1 / 12 + 0.3**2) + 1 / 12 + 0.1**2
    assert late_mean(1) < at_random / 2
    assert late_mean(-1) > at_random * 1.5


@every_annealer
def test_a_rejected_move_is_undone(name):
    search = settings_of(name).start(Cube((None,) * 3, 200), np.random.default_rng(0))

    def position():
        return (search._path.spins if name == "qmc" else search.current).copy()

    search.tell(np.zeros(len(search.ask(0))))
    start = position()
    for _ in range(20):
        notes = search.tell(np.full(len(search.ask(0.5)), math.inf))
        assert not any(note["accepted"] for note in notes)
    assert np.array_equal(position(), start)


@pytest.mark.parametrize("name", GUIDED)
def test_a_model_finds_the_bowl_through_noise_where_annealing_alone_does_not(name):
    def late_cost(name, seed):
        noise = np.random.default_rng(seed)
        points = path(name, lambda *point: bowl(*point) + noise.normal(0, 0.1), 56, seed)
        return np.median([bowl(*point.values()) for point in points[-8:]])

    guided, alone = (sum(late_cost(each, s) for s in range(3)) for each in (name, name.split()[0]))
    assert guided < 0.7 * alone


@pytest.mark.parametrize("name", GUIDED)
def test_the_costs_units_change_no_path_on_a_model(name):
    assert path(name, lambda *point: 1000 * bowl(*point) + 7, 32) == path(name, bowl, 32)


def test_a_batch_on_a_model_is_spread_out(monkeypatch):
    def spacing(seed):
        settings = settings_of("qmc on a model", 80)
        search = settings.start(CUBE.cube(80), np.random.default_rng(seed))
        search.tell(np.array([bowl(*point) for point in search.ask(0)]))
        batch = search.ask(0.2)
        return np.sort(np.linalg.norm(batch[:, None] - batch, axis=2))[:, 1].mean()

    spread = sum(map(spacing, range(3)))
    monkeypatch.setattr(CostModel, "covariance", lambda _, points: lambda _: np.zeros(len(points)))
    assert spread > 2 * sum(map(spacing, range(3)))


def test_the_walls_are_reached_where_the_cost_leads_there_and_not_for_noise():
    def at_walls(cost):
        points = [list(point.values()) for point in path("sa on a model", cost, 80)]
        return (abs(np.array(points[-32:]) - 0.5) > 0.45).mean(0)

    noise = np.random.default_rng(0)
    assert at_walls(lambda *_: noise.normal()).mean() < 0.15
    assert at_walls(lambda x, y, z: x + 0.05 * noise.normal())[0] > 0.5


def test_a_long_search_needs_few_models():
    _, batches = searched("sa on a model", bowl, 600)
    assert batches[-2] > 30


def test_scores_by_hand():
    # The standard normal's quantiles at 1/8, 4/8 for the tie of ranks 2 and 3, and 7/8.
    expected = np.array([0, -1.1503, 1.1503, 0]) / (1.1503 / math.sqrt(2))
    assert scores(np.array([2003, 1, math.inf, 2003])) == pytest.approx(expected)
    uneven = scores(np.array([5.0, 1, 2, 3, 4]))
    assert uneven[0] / uneven[4] == pytest.approx(1.28155 / 0.52440, 1e-4)


def test_the_model_learns_from_more_trials_than_it_has_points():
    generator = np.random.default_rng(0)
    points, line = generator.random((2000, 2)), np.linspace([0, 0.5], [1, 0.5], 21)
    model = CostModel(2)
    model.fit(points, 4 * (points[:, 0] - 0.3) ** 2 + generator.standard_normal(2000))
    mean, variance = model.predict(line)
    assert line[mean.argmin(), 0] == pytest.approx(0.3, abs=0.11)
    assert variance[10] < 0.01
    assert [model.covariance(line)(at)[at] for at in range(21)] == pytest.approx(variance)


def test_spins_decode_to_the_points_that_they_encode():
    points = np.random.default_rng(0).random((50, 3))
    assert qmc.decode(qmc.encode(points, 7), 7) == pytest.approx(points, abs=0.5 / 127)


def test_simulated_annealing_cools_between_its_two_probabilities():
    settings = settings_of("sa", init_prob=0.7, final_prob=0.001)
    temperatures = [settings.temperature(progress) for progress in (0, 0.5, 1)]
    assert temperatures == pytest.approx([2.80367, math.sqrt(2.80367 * 0.144765), 0.144765], 1e-5)


def test_a_rise_of_mean_size_is_accepted_with_the_stated_probability():
    settings = settings_of("sa", batch=4000, init_prob=0.7)
    search = settings.start(Cube((None,), 200), np.random.default_rng(0))
    search.tell(np.zeros(len(search.ask(0))))
    notes = search.tell(np.full(len(search.ask(0)), 123.0))
    assert np.mean([note["accepted"] for note in notes]) == pytest.approx(0.7, abs=0.025)


def test_ingbers_steps_by_hand():
    steps = asa.steps(np.array([0, 0.25, 0.5, 0.75, 1]), np.array(1 / 99))
    assert steps == pytest.approx([-1, -9 / 99, 0, 9 / 99, 1])


def test_reannealing_by_hand():
    temperatures = asa.reannealed(np.full(4, 0.1), np.array([8.0, 2.0, 0.1, 0.0]))
    assert temperatures == pytest.approx([0.1, 0.4, 1, 0.1])


def test_sensitivities_come_through_noise():
    generator = np.random.default_rng(0)
    points = generator.random((200, 3))
    costs = points @ [10, -3, 0] + 0.3 * generator.standard_normal(200)
    assert asa.sensitivities(points, costs) == pytest.approx([10, 3, 0], abs=0.35)


def test_the_adaptive_annealer_stays_hot_where_the_cost_is_flat():
    def late_spread(**changes):
        runs = [
            path("asa", lambda x, y, z: (x - 0.4) ** 2, 200, seed, **changes) for seed in range(4)
        ]
        points = np.array([[list(point.values()) for point in run[-32:]] for run in runs])
        return np.median(abs(np.diff(points, axis=1)), axis=(0, 1))

    sensitive, flat, _ = late_spread()
    assert flat > 2 * sensitive
    assert flat > 2 * late_spread(reanneals=0)[1]


@pytest.mark.parametrize(("floor", "reheated"), [(0.5, True), (1e-6, False)])
def test_reheating_needs_its_period_and_its_floor(floor, reheated):
    settings = settings_of("asa", reanneals=0, reheats=1, reheat_below=floor)
    search, seen = settings.start(Cube((None, None), 200), np.random.default_rng(0)), []
    for progress in (0, 0.25, 0.45, 0.55):
        search.tell(np.zeros(len(search.ask(progress))))
        seen.append(search.temperatures[0])
    assert seen[1] == pytest.approx(settings.last_temperature**0.5)
    assert seen[2] < seen[1]
    assert (seen[3] == 1) == reheated


def test_qmc_reaches_every_choice_of_a_long_list():
    space = Space({"only": Choices(tuple(range(100)))})
    assert len(path("qmc", lambda _: 0, 100, space=space, bits=2)) == 100


def test_a_grid_covers_choices_and_the_ends_of_intervals():
    space = Space({"kind": Interval(1, 2, integer=True), "x": Interval(0, 1)})
    points = {tuple(point.values()) for point in path("grid", lambda *_: 0, 7, space=space)}
    assert points == {(kind, x) for kind in (1, 2) for x in (0, 0.5, 1)}


def test_an_optimizer_that_leaves_the_cube_is_an_error():
    class Stray(Search):
        def ask(self, progress):
            return np.array([[0.5, 0.5, 1.5]])

    with pytest.raises(RunError, match="unit cube"):
        list(minimise(Stray(), CUBE, lambda _: None, 5))
