"""How outside observations reach the learners."""

import numpy as np
import pytest
from gymnasium import spaces

from rlcli.envs.outside.bins import bin_range
from rlcli.envs.outside.encoding import Encoder

EVEN = np.linspace(-1, 1, 1001)


def test_text_is_left_out_and_named():
    encoder = Encoder(spaces.Dict(mission=spaces.Text(9), x=spaces.Box(0, 1, (1,))))
    assert encoder.encode({"mission": "go", "x": [0.5]}).tolist() == [0.5]
    assert encoder.left_out == ["mission"]


def test_a_boolean_image_takes_a_byte_a_pixel():
    encoded = Encoder(spaces.Box(0, 1, (4, 4, 2), bool)).encode(np.ones((4, 4, 2), bool))
    assert (encoded.nbytes, encoded.sum()) == (32, 32)


@pytest.mark.parametrize("kind", [np.int64, np.float64])
def test_a_large_counter_keeps_its_last_digit(kind):
    encoder = Encoder(spaces.Tuple([spaces.Box(0, 2**40, (1,), kind), spaces.Discrete(2)]))
    assert encoder.encode(([10**9 + 1], 1)).tolist() == [10**9 + 1, 0, 1]


@pytest.mark.parametrize(
    ("values", "bounds", "expected"),
    [
        (EVEN, (-2, 3), (-2, 3)),
        (EVEN, (-1e6, 1e6), (-1.96, 1.96)),
        (EVEN, (-1, np.inf), (-1, 1.96)),
        (1e9 + EVEN, (-np.inf, np.inf), (1e9 - 1.96, 1e9 + 1.96)),
        (np.append(EVEN, [1e7, np.inf, np.nan]), (-1e9, 1e9), (-1.96, 1.96)),
        (0 * EVEN, (0, 100), (0, 100)),
        (0 * EVEN, (-np.inf, np.inf), (-1, 1)),
    ],
)
def test_bins_follow_the_data_unless_the_bounds_fit_it(values, bounds, expected):
    assert bin_range(values, *bounds) == pytest.approx(expected, abs=0.01)
