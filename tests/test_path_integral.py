import numpy as np
import pytest

from rlcli.search.optimizers.path_integral import Slices, coupling
from rlcli.search.optimizers.qmc import decode


def energy(spins):
    return -spins[:, 0] * spins[:, 1] - 0.5 * spins[:, 0]


@pytest.mark.parametrize(
    ("count", "j_perp", "pair", "first"),
    [(4, 2.813658, 0.547767, 0.385220), (8, 8.338524, 0.530542, 0.379969)],
)
def test_the_sampler_gives_the_known_spin_averages(count, j_perp, pair, first):
    # Γ = T = 1, so the slices are sampled at PT = P.
    assert coupling(1.0, count) == pytest.approx(j_perp, abs=1e-6)
    generator = np.random.default_rng(0)
    path, seen = Slices(np.ones((count, 2), int), generator), []
    for step in range(90_000):
        flips = np.arange(2) == generator.integers(2, size=(count // 2, 1))
        move = path.global_move(flips[0]) if step % 3 == 2 else path.local_move(step % 3, flips)
        path.judge(move, energy(move.spins) - energy(path.spins[move.slices]), 1.0, count)
        seen.append(path.spins.copy())
    spins = np.array(seen)
    assert (spins[..., 0] * spins[..., 1]).mean() == pytest.approx(pair, abs=0.02)
    assert spins[..., 0].mean() == pytest.approx(first, abs=0.02)


def test_neighbouring_values_differ_in_one_spin():
    spins = np.array(list(np.ndindex(2, 2, 2, 2))) * 2 - 1
    values = decode(spins, 4)[:, 0]
    assert sorted(values) == pytest.approx(np.linspace(0, 1, 16))
    assert np.count_nonzero(np.diff(spins[values.argsort()], axis=0), axis=1).tolist() == [1] * 15
