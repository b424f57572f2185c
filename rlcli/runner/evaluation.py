"""Plays the unaltered task from its true start, greedily, for every kind of learner."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from rlcli.core.mapping import QFunctions, lead_of, trainable_policies
from rlcli.core.rollouts import Rollouts
from rlcli.envs.game import Copies, Game
from rlcli.envs.outside.habits import Habits
from rlcli.envs.outside.hosted import HostedCopies
from rlcli.envs.outside.outside import Outside
from rlcli.envs.sides import SCRIPTED, role_key
from rlcli.errors import SeedError
from rlcli.kernels import Array, Stream, stream_key
from rlcli.runner import stop_signal
from rlcli.schema import Key, Settings

OBSERVATION_BYTES = 2**25
"""A network's episodes are played in groups whose observations fit in this."""
MOST_OUTSIDE_COPIES, MOST_PROCESSES = 25, 4
MOST_COPIES = 100_000
FEWEST_EPISODES, ALIKE_EPISODES = 5, 20
"""So many are played whatever the budget; and so many alike show that there is no chance."""
PRECISION = 0.02
"""The standard error that is enough, as a share of the gap to random play."""
PILOT_STEPS = 500
"""Random play for this long gives that gap."""
WARM_UP_STEPS = 1_000
"""Played unscored, where an instance carries something from one episode to the next."""
_WARM_UP_EPISODE = 2**28
RESULTS = ("win_rate", "draw_rate", "loss_rate")
RIVAL_EPISODES, RIVAL_EPSILON = 100, 0.1
"""For each seat against an earlier self. Without some chance, all its games would be one."""


@dataclass(frozen=True)
class Evaluation(Settings):
    """How the greedy policy is scored."""

    episodes: Annotated[
        int | None,
        Key("episodes that score a final policy; null for as many as needed", least=1, most=10**7),
    ]
    steps: Annotated[
        int, Key("the budget for those, if eval.episodes is null", least=0, most=10**8)
    ]
    every: Annotated[
        int, Key("steps, or episodes, between rows of metrics.csv; 0 for the last only", least=0)
    ]
    curve_episodes: Annotated[
        int, Key("greedy episodes for each of those rows; 0 for none", least=0, most=10**7)
    ]
    stats_epsilon: Annotated[
        float, Key("ε in the episodes that give the game's statistics", least=0, most=1)
    ]
    opponent: Annotated[
        str | None, role_key("the other sides when the first learner is scored", SCRIPTED)
    ]


class Score(NamedTuple):
    """A policy's undiscounted return over many episodes."""

    mean: float
    """The first learning player's."""
    noise: float
    """The standard error of `mean`."""
    stats: dict[str, float]
    by_player: tuple[float, ...] = ()
    episodes: int = 0


class Played(NamedTuple):
    """One entry for each episode."""

    states: Array
    returns: Array
    """Indexed [episode, player]."""
    steps: Array
    traces: Array
    """Equal for episodes that showed the same observations."""
    figures: Array
    """Indexed [episode, number from an outside environment's `info`]."""


def evaluate(
    game: Game,
    q_functions: QFunctions,
    seed: int,
    episodes: int | None,
    stats_epsilon: float = 0.0,
    stream: Stream = Stream.EVALUATION,
    steps: int = 0,
) -> Score:
    """Without a number of `episodes`, it plays until the noise is small, within about `steps`.

    With `stats_epsilon`, the statistics come from a second set of episodes, played with it.
    """
    key = stream_key(seed, stream)

    def score_of(seat: int | None, share: int) -> Score:
        own = q_functions if seat is None else _facing(game, seat, q_functions, {})
        played = Episodes(game, own, key, seat=seat)
        played.add(math.ceil((episodes or FEWEST_EPISODES) / share))
        if episodes is None:
            played.go_on(steps // share, _rough_random_return(game))
        score = played.score()
        if stats_epsilon:
            played = Episodes(game, own, key, stats_epsilon, seat=seat)
            played.add(score.episodes)
            score = score._replace(stats=played.score().stats)
        return score

    return _from_each_seat(game, score_of)


def self_play_seats(game: Game) -> list[int]:
    """Those that learn by playing each other in turns. They win as much as they lose, however good
    they are, so each is scored while the others play at random."""
    seats = _learners(game) if isinstance(game, Outside) and game.is_contest else []
    return seats if len(seats) > 1 else []


def _learners(game: Game) -> list[int]:
    return sorted(player for policy in trainable_policies(game) for player in policy.players)


def _facing(game: Game, seat: int, own: QFunctions, rivals: QFunctions) -> QFunctions:
    """One learning seat keeps its policy, and the others get the rivals' or none."""
    others = set(_learners(game)) - {seat}
    kept = {player: q for player, q in own.items() if player not in others}
    return kept | {player: q for player, q in rivals.items() if player in others}


def _from_each_seat(game: Game, score_of: Callable[[int | None, int], Score]) -> Score:
    """`score_of` takes a seat, if they are scored apart, and the number of seats."""
    if not (seats := self_play_seats(game)):
        return score_of(None, 1)
    scores = {seat: score_of(seat, len(seats)) for seat in seats}
    every, first = scores.values(), scores[seats[0]]
    return Score(
        statistics.fmean(score.mean for score in every),
        math.hypot(*(score.noise for score in every)) / len(seats),
        {name: statistics.fmean(score.stats[name] for score in every) for name in first.stats},
        tuple(scores.get(player, first).by_player[player] for player in range(game.players)),
        sum(score.episodes for score in every),
    )


def against_earlier(game: Game, own: QFunctions, earlier: QFunctions, seed: int) -> Score:
    """Each seat of a game of self-play in turn, with an earlier policy in the others."""

    def score_of(seat: int | None, share: int) -> Score:
        q_functions, key = _facing(game, seat or 0, own, earlier), stream_key(seed, Stream.CURVE)
        played = Episodes(game, q_functions, key, RIVAL_EPSILON, seat=seat)
        played.add(RIVAL_EPISODES)
        return played.score()

    return _from_each_seat(game, score_of)


def random_score(game: Game, frozen: QFunctions, episodes: int, steps: int = 0) -> Score:
    """Every learning player acts at random, for at least `episodes` and about `steps`."""

    def score_of(seat: int | None, share: int) -> Score:
        key = stream_key(0, Stream.EVALUATION)
        played = Episodes(game, frozen, key, seat=seat, skips_faults=True)
        played.add(math.ceil(episodes / share))
        played.go_on(steps // share, None)
        return played.score()

    return _from_each_seat(game, score_of)


def baseline_score(
    game: Outside, frozen: QFunctions, seed: int, episodes: int | None, steps: int
) -> Score:
    """The user's own policy in the learners' place, in the episodes that score this seed."""

    def score_of(seat: int | None, share: int) -> Score:
        key, players = stream_key(seed, Stream.EVALUATION), _learners(game)
        make = partial(Episodes, game.in_python(), frozen, key, seat=seat, skips_faults=True)
        played = make(baseline_players=players if seat is None else [seat])
        played.add(math.ceil((episodes or FEWEST_EPISODES) / share))
        if episodes is None:
            played.go_on(steps // share, _rough_random_return(game))
        return played.score()

    return _from_each_seat(game, score_of)


@lru_cache(maxsize=64)
def _rough_random_return(game: Game) -> float:
    return random_score(game, {}, 1, PILOT_STEPS).mean


def statistic_names(game: Game) -> list[str]:
    names = [*game.statistics(game.new_states(1)), "episode_steps"]
    if isinstance(game, Outside):
        names += [*RESULTS * game.is_contest, *game.figure_names]
    return names


def as_scored(game: Game) -> Game:
    return game.as_scored() if isinstance(game, Outside) else game


class Episodes:
    """A policy's episodes so far. Learning players that have no Q-function here play at random."""

    def __init__(
        self,
        game: Game,
        q_functions: QFunctions,
        key: np.uint64,
        epsilon: float = 0.0,
        *,
        seat: int | None = None,
        skips_faults: bool = False,
        baseline_players: Sequence[int] = (),
    ) -> None:
        """`seat` is the player that is scored, if not the first that learns. With `skips_faults`,
        an episode that meets a NaN is left out, unless nearly all do."""
        self._lead = lead_of(game) if seat is None else seat
        self._baseline_players = tuple(baseline_players)
        self._game = game = as_scored(game)
        self._hosted = game if isinstance(game, Outside) and not game.is_compiled else None
        self._habits = self._hosted.habits if self._hosted else Habits(draws=True)
        self._together = 1 if self._hosted else MOST_COPIES
        if not all(isinstance(q, np.ndarray) for q in q_functions.values()):
            fit = max(1, OBSERVATION_BYTES // game.new_observations(game.players).nbytes)
            if self._hosted:
                fit = min(fit, MOST_PROCESSES if self._hosted.processes else MOST_OUTSIDE_COPIES)
            if not (self._habits.remembers or self._habits.is_alone):
                self._together = min(fit, MOST_COPIES)
        self._q_functions, self._key, self._epsilon = q_functions, key, epsilon
        self._skips_faults, self._faults, self._sound, self._begun = skips_faults, 0, 0, 0
        self._copies: Copies | None = None
        self._groups: list[Played] = []

    def open(self, count: int, render_mode: str | None = None) -> Copies:
        hosted, steps, number = self._hosted, 0, _WARM_UP_EPISODE
        self._copies = None  # so that their processes can serve again
        self._copies = copies = (
            hosted.host(count, render_mode, baseline_players=self._baseline_players)
            if hosted
            else self._game.open(count)
        )
        with _holding(copies):
            while self._habits.remembers and steps < WARM_UP_STEPS:
                played, number = self._play(copies, range(number, number + 1)), number + 1
                steps += int(played.steps[0]) if played else 1
        return copies

    def add(self, count: int) -> None:
        together = min(count, self._together)
        is_open = self._copies and len(self._copies.states) >= together
        copies = self._copies if self._copies and is_open else self.open(together)
        with _holding(copies):
            while count:
                numbers = range(self._begun, self._begun + min(count, together))
                self._begun = numbers.stop
                if played := self._play(copies, numbers):
                    self._groups.append(played)
                    count -= len(numbers)

    def go_on(self, budget: int, random_return: float | None) -> None:
        """Double the episodes while the noise is large and the budget of steps allows."""
        while True:
            played, score = self._whole(), self.score()
            count = score.episodes
            more = min(count, int(budget / played.steps.mean()) - count)
            is_alike = all((part == part[0]).all() for part in played[1:])
            if more <= 0 or (is_alike and count >= ALIKE_EPISODES and not self._habits.draws):
                return
            gap = 0.0 if random_return is None else abs(score.mean - random_return)
            # A rare failure may not have come yet, so one of twice the gap is allowed for.
            if math.hypot(score.noise, 2 * gap / count) < PRECISION * gap:
                return
            self.add(more)

    def score(self) -> Score:
        states, returns, steps, _, figures = self._whole()
        means = returns[0] + (returns - returns[0]).mean(0)  # exact when all episodes are alike
        lead, count = self._lead, len(steps)
        noise = math.sqrt(
            np.square(returns[:, lead] - means[lead]).sum() / max(1, count - 1) / count
        )
        stats = self._game.statistics(states) | {"episode_steps": float(steps.mean())}
        if self._hosted:
            if self._hosted.is_contest:
                margins = np.sign(returns[:, lead] - np.delete(returns, lead, 1).max(1))
                shares = (float((margins == margin).mean()) for margin in (1, 0, -1))
                stats |= zip(RESULTS, shares, strict=True)
            stats |= zip(self._hosted.figure_names, figures.mean(0).tolist(), strict=True)
        return Score(float(means[lead]), noise, stats, tuple(means.tolist()), count)

    def _whole(self) -> Played:
        if len(self._groups) > 1:
            self._groups = [Played(*map(np.concatenate, zip(*self._groups, strict=True)))]
        return self._groups[0]

    def _play(self, copies: Copies, numbers: range) -> Played | None:
        count = len(numbers)
        try:
            rollouts = Rollouts(
                self._game, self._q_functions, copies, self._key, numbers, self._epsilon
            )
            while rollouts.advance(self._game.steps_per_call):
                stop_signal.check()
        except SeedError:
            self._faults += 1
            if not self._skips_faults or self._faults > 100 * (1 + self._sound):
                raise
            return None
        stop_signal.check()
        self._sound += count
        traces, figures = rollouts.steps, np.zeros((count, 0))
        if isinstance(copies, HostedCopies):
            traces = copies.rules.progress["trace"][:count].copy()
            figures = copies.figures[:count].reshape(count, -1).copy()
        states = copies.states[:count].copy()
        return Played(states, rollouts.returns, rollouts.steps, traces, figures)


def _holding(copies: Copies) -> AbstractContextManager[Any]:
    return copies if isinstance(copies, HostedCopies) else nullcontext()


@lru_cache(maxsize=64)
def compile_evaluation(game: Game) -> None:
    """Play nothing, so that compilation is over before a clock starts."""
    game = as_scored(game)
    Rollouts(game, {}, game.open(0), np.uint64(0), range(0))
