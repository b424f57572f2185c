import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import experiment

from rlcli.kernels import Stream, stream_key, uniform
from rlcli.policies.boltzmann import choose_boltzmann
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.schedules import scheduled

EVEN_DRAWS = (np.arange(20_000) + 0.5) / 20_000


def shares(choose, q, level, draws=EVEN_DRAWS):
    actions = [choose(list(map(float, q)), level, float(draw)) for draw in draws]
    return np.bincount(actions, minlength=len(q)) / len(draws)


def stream(seed, count):
    with np.errstate(over="ignore"):
        key = stream_key(seed, Stream.TRAINING)
        return np.array([uniform(key, counter) for counter in range(count)])


def test_the_generator_is_splitmix64():
    with np.errstate(over="ignore"):
        assert uniform(np.uint64(0), 1) == (0xE220A8397B1DCDAF >> 11) / 2**53


def test_neighbouring_seeds_give_unrelated_streams():
    first, second = stream(0, 10_000), stream(1, 10_000)
    assert not set(first) & set(second)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_greedy_breaks_ties_evenly():
    counts = shares(choose_greedy, [1, 0, 1], 0.0, stream(0, 10_000)) * 10_000
    assert counts[1] == 0
    assert counts[[0, 2]] == pytest.approx([5000, 5000], abs=200)


@pytest.mark.parametrize(
    ("epsilon", "expected"),
    [(0, [0, 0.5, 0, 0.5]), (0.2, [0.05, 0.45, 0.05, 0.45]), (1, [0.25] * 4)],
)
def test_epsilon_greedy_explores_among_all_actions(epsilon, expected):
    assert shares(choose_epsilon_greedy, [0, 2, 1, 2], epsilon) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("temperature", "expected"),
    [(1, [0.7311, 0.2689]), (0, [1, 0]), (1e-12, [1, 0]), (1e12, [0.5, 0.5])],
)
def test_boltzmann_on_large_values(temperature, expected):
    assert shares(choose_boltzmann, [1000, 999], temperature) == pytest.approx(expected, abs=1e-4)


def test_boltzmann_is_a_softmax_over_many_actions():
    q = np.array([0.3, -1, 2, 0, -900, 2, 1.5, 0.1, -0.5])
    softmax = np.exp(q / 0.8) / np.exp(q / 0.8).sum()
    assert shares(choose_boltzmann, q, 0.8) == pytest.approx(softmax, abs=1e-3)


@given(
    st.sampled_from([choose_greedy, choose_epsilon_greedy, choose_boltzmann]),
    st.lists(st.floats(), min_size=1, max_size=9),
    st.floats(0, 1),
    st.floats(0, 1, exclude_max=True),
)
def test_any_values_give_a_legal_action(choose, q, level, draw):
    assert 0 <= choose(q, level, draw) < len(q)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("policy.schedule=constant", [0.01, 0.01, 0.01, 0.01]),
        ("policy.schedule=linear", [1, 0.505, 0.01, 0.01]),
        ("policy.schedule=exponential", [1, 0.1, 0.01, 0.01]),
        ("policy.unit=episode", [1, 0.9505, 0.901, 0.01]),
    ],
)
def test_schedules_end_at_epsilon(overrides, expected):
    schedule = experiment(
        f"policy.epsilon=0.01 policy.duration=100 {overrides}"
    ).policy.exploration()
    levels = [scheduled(schedule, steps, steps // 10) for steps in (0, 50, 100, 5000)]
    assert levels == pytest.approx(expected)


def test_the_logarithmic_temperature_falls_to_its_floor():
    policy = experiment(
        "policy=boltzmann policy.schedule=logarithmic policy.temperature=0.1"
    ).policy
    levels = [scheduled(policy.exploration(), steps, 0) for steps in (0, 1000, 10**9)]
    assert levels == pytest.approx([1 / math.log(1.1), 1 / math.log(2.1), 0.1])
