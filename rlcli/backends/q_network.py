"""A network that has stopped learning, as evaluation and `rlcli.load` read it."""

from collections.abc import Callable

import numpy as np

from rlcli.kernels import Array

Weights = dict[str, Array]
"""All that is needed in order to act."""

Predict = Callable[[Array, Array], tuple[Array, Array]]
"""From observations [batch, frame, ...] and a recurrent state, to Q-values and the next state."""


class QNetwork:
    """Its memory is the layers' recurrent state or else, for stacked frames, a flag and the
    earlier ones. An episode starts with a memory of zeros."""

    def __init__(self, predict: Predict, state_size: int, frames: int, frame_size: int) -> None:
        self._predict, self._frames = predict, frames
        self.memory_size = state_size if frames == 1 else 1 + frame_size * (frames - 1)

    def __call__(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        """Q-values for a batch, and its next memory."""
        stack, count = observations[:, None], len(observations)
        if self._frames == 1:
            return self._predict(stack, memory.astype(np.float32, copy=False))
        # At an episode's start, its first frame stands for those before it.
        stack, has_begun = stack.repeat(self._frames, 1), memory[:, 0] > 0
        flat = stack.reshape(count, self._frames, -1)
        flat[has_begun, :-1] = memory[has_begun, 1:].reshape(-1, *flat[0, 1:].shape)
        later = np.column_stack([np.ones(count), flat[:, 1:].reshape(count, -1)])
        return self._predict(stack, np.zeros((count, 0), np.float32))[0], later
