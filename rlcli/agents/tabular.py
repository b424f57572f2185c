"""Tabular Q-learning (Watkins 1989), and the keys of every algorithm that learns a table."""

from dataclasses import dataclass
from typing import Annotated, Any

from rlcli.agents.agent import Agent, Seed
from rlcli.backends.q_network import Weights
from rlcli.core.mapping import trainable_policies
from rlcli.core.table_learner import TableLearner
from rlcli.core.update_rule import Transition, Values, best, keys_record
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.kernels import Array, rule
from rlcli.schema import Key

MOST_ENTRIES = 100_000_000


@rule
def q_learning(keys: Any, step: Transition) -> Values:
    return step.reward + step.discount * best(step.next_target_q)


@dataclass(frozen=True)
class Tabular(Agent):
    """Q-learning with one table entry for each observation and action."""

    alpha: Annotated[float, Key("learning rate", above=0, most=1)]
    alpha_decay: Annotated[
        float, Key("share of alpha that is gone by the last step, linearly", least=0, most=1)
    ]
    gamma: Annotated[float, Key("discount", least=0, most=1)]
    initial_q: Annotated[float, Key("value of every entry at the start")]

    family, step_effort, target = "table", 10, q_learning
    textbook = Agent.textbook | {"initial_q": 0}

    def check(self, game: Game) -> None:
        if (entries := game.table_rows * game.actions) > MOST_ENTRIES:
            raise InputError(
                f"A table for this game would have {entries:,} entries, and the limit is "
                f"{MOST_ENTRIES:,}. Use a smaller game, or agent=dqn."
            )

    def policy_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        return {"q": (game.table_rows, game.actions)}

    def training_bytes(self, game: Game, limit: int) -> int:
        return 8 * game.table_rows * game.actions * len(trainable_policies(game))

    def learner(self, seed: Seed) -> TableLearner:
        rules = seed.policy.choose, type(self).target
        return TableLearner(seed.game, self.progress(seed), *rules, keys_record(self), seed.frozen)

    def q_function(self, game: Game, weights: Weights, device: str) -> Array:
        return weights["q"]
