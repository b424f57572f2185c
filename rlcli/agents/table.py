"""The keys of every algorithm that learns a table, and what they all give to the runner."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from rlcli.agents.agent import Agent, Seed
from rlcli.backends.q_network import QNetwork, Weights
from rlcli.core.mapping import QFunction, trainable_policies
from rlcli.core.table import Method
from rlcli.core.table_learner import Plan, TableLearner, arrays_in, size_of
from rlcli.core.tiles import tile_count, tiled_values, tiling_of
from rlcli.core.update_rule import keys_record
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.policies.greedy import Greedy
from rlcli.policies.policy import Policy
from rlcli.policies.ucb import Ucb, confidence_bonus
from rlcli.schema import Key

MOST_ENTRIES = 100_000_000
MOST_ROWS_LISTED = 10_000
"""Up to so many, tiles are added up once for every row, and evaluation is then compiled."""


@dataclass(frozen=True)
class TableAgent(Agent):
    alpha: Annotated[float, Key("learning rate", above=0, most=1)]
    alpha_decay: Annotated[
        float, Key("share of alpha that is gone by the last step, linearly", least=0, most=1)
    ]
    gamma: Annotated[float, Key("discount", least=0, most=1)]
    initial_q: Annotated[float, Key("value of every entry at the start")]
    sample_average: Annotated[bool, Key("an entry's nth update has the rate 1/n, and not alpha")]
    tilings: Annotated[
        int, Key("displaced copies of the grid of env.bins, whose values add up", least=1, most=256)
    ]

    family, step_effort = "table", 10
    textbook = Agent.textbook | {"initial_q": 0}
    plans: ClassVar[bool] = False
    """Whether it keeps a model, which needs states that it can tell apart."""

    @abstractmethod
    def method(self, policy: Policy) -> Method: ...

    def view_of(self, game: Game) -> Game:
        if self.tilings == 1:
            return game
        if self.plans:
            raise InputError("A model needs a plain table, so agent.tilings must be 1 to plan.")
        if not any(game.binned):
            raise InputError("agent.tilings is for continuous observations, cut by env.bins.")
        cut: Any = game
        return replace(cut, bins=tuple(self.tilings * count for count in cut.bins))  # type: ignore[no-any-return]

    def check(self, game: Game) -> None:
        if (entries := tile_count(game, self.tilings) * game.actions) > MOST_ENTRIES:
            raise InputError(
                f"A table for this game would have {entries:,} entries, and the limit is "
                f"{MOST_ENTRIES:,}. Use a smaller game, or agent=dqn."
            )
        if game.table_rows >= 2**62:
            raise InputError("This observation has too many parts for so many agent.tilings.")

    def check_policy(self, policy: Policy) -> None:
        self.method(policy)

    def policy_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        return {"q": (tile_count(game, self.tilings), game.actions)}

    def training_bytes(self, game: Game, limit: int) -> int:
        size = size_of(game, self.tilings)
        memory = arrays_in(self.method(Greedy()).memory(size))  # zeros, which take no room yet
        tables = 8 * size.tiles * size.actions * (1 + self.sample_average)
        return (tables + sum(part.nbytes for _, part in memory)) * len(trainable_policies(game))

    def learner(self, seed: Seed) -> TableLearner:
        bonus = confidence_bonus if isinstance(seed.policy, Ucb) else None
        plan = Plan(self.method(seed.policy), keys_record(self), seed.policy.choose, bonus)
        return TableLearner(seed.game, self.progress(seed), plan, seed.frozen)

    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        q, tiling = weights["q"], tiling_of(game, self.tilings)
        if self.tilings == 1:
            return q
        if game.table_rows <= MOST_ROWS_LISTED:
            return tiled_values(tiling, q, game.every_observation())
        return QNetwork(lambda seen, state: (tiled_values(tiling, q, seen), state), 0, 1, 0)
