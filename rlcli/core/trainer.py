"""What the network learner needs of a backend, for one policy."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from rlcli.backends.architecture import Architecture
from rlcli.backends.q_network import Weights
from rlcli.core.replay import ReplayBuffer
from rlcli.core.sampler import Sampler
from rlcli.core.update_rule import Target
from rlcli.kernels import Array

SAVED_SETS = ("weights", "target", "mean", "square")
"""The copies of a network's parameters that a checkpoint holds. The last two are Adam's."""


class Training(NamedTuple):
    """How networks learn, whatever their backend."""

    architecture: Architecture
    target: Target
    keys: Array
    """The record that the rule reads."""
    is_huber: bool
    gradient_clip: float
    """On the norm of the mean loss's gradient; infinite for none."""


class Acting(NamedTuple):
    """Indexed [view × environment, ...]."""

    rows: Array
    """Of the replay buffer's frames: what each of a policy's players sees now."""
    q: Array


class Trainer(Protocol):
    is_compiled: bool
    """Whether its functions are kernels."""

    @property
    def own(self) -> Any:
        """What its functions take: it has a `network`, `sampler`, `minibatch` and `acting`."""

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        """act(own.network, frames, *own.acting) fills in the Q-values. A gradient step is
        prepare(own, buffer, progress, learning rate), then aim(own.minibatch, keys), which applies
        the rule, then finish(own, progress, learning rate), which gives the loss.
        update_target(own.network, share) moves the target network that far."""

    @property
    def arithmetic(self) -> Callable[[], AbstractContextManager[Any]]:
        """The libraries' settings under which it trains."""

    def tensors(self, which: str) -> Weights:
        """A copy of one of `SAVED_SETS`."""

    def load(self, which: str, tensors: Weights) -> None: ...


MakeTrainer = Callable[[Training, ReplayBuffer, Sampler, Acting, Array, int], Trainer]
"""The last two arguments are room for a recurrent state, and the key for the first weights."""
