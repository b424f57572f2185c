"""A configuration's outcomes as the figures that are reported."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from rlcli.core.mapping import lead_of
from rlcli.envs.game import Game
from rlcli.runner.entries import Outcome
from rlcli.runner.experiment import Experiment
from rlcli.runner.intervals import Bounds, estimate
from rlcli.runner.yardstick import Yardstick


def summarise(
    experiment: Experiment, outcomes: Sequence[Outcome], yardstick: Yardstick
) -> dict[str, Any]:
    """Means are over the seeds that did not fail. `failed` counts the others."""
    scores = [outcome.score for outcome in outcomes if outcome.score]
    game = experiment.test_game
    limits = limits_of(game, lead_of(game))
    returns = estimate((score.mean for score in scores), limits, yardstick.optimal)
    mean = returns.mean
    noise = math.hypot(*(score.noise for score in scores)) / len(scores) if scores else None
    stat_names = list(scores[0].stats) if scores else []
    failures = [{"seed": each.seed, "cause": each.failure} for each in outcomes if each.failure]
    return {
        **{group: experiment.config[group]["name"] for group in ("env", "agent", "policy")},
        "seeds": [outcome.seed for outcome in outcomes],
        "returns": [outcome.score.mean if outcome.score else None for outcome in outcomes],
        **returns.as_returns(),
        "train_returns": [None if each.failure else each.train_return for each in outcomes],
        "train_event": game.event,
        "return_limits": limits and list(limits),
        "reward_threshold": getattr(game, "reward_threshold", None),
        "evaluation_noise": noise,
        "evaluation_episodes": experiment.evaluation.episodes
        or round(sum(score.episodes for score in scores) / max(1, len(scores))),
        "optimal_return": yardstick.optimal,
        "random_return": yardstick.random,
        "random_return_exact": yardstick.random_is_exact,
        "random_return_noise": yardstick.random_noise,
        "regret": None if mean is None or yardstick.optimal is None else yardstick.optimal - mean,
        "score": None if mean is None else yardstick.score(mean),
        "failed": len(failures),
        "failures": failures,
        "steps": sum(outcome.steps for outcome in outcomes),
        "updates": sum(outcome.updates for outcome in outcomes),
        "train_seconds": _covered({period for each in outcomes for period in each.periods}),
        "device": experiment.device,
        "aids": experiment.agent.aids(),
        "stats": {
            name: statistics.fmean(score.stats[name] for score in scores) for name in stat_names
        },
        "seed_stats": {
            name: [each.score.stats[name] if each.score else None for each in outcomes]
            for name in stat_names
        },
        "agents": _agents(game, outcomes),
        "best_steps": [outcome.best_step for outcome in outcomes],
    }


def limits_of(game: Game, player: int) -> Bounds | None:
    return game.return_limits[player] if game.return_limits else None


def _agents(game: Game, outcomes: Sequence[Outcome]) -> dict[str, Any] | None:
    found: dict[str, Any] = {}
    for side in game.sides:
        for name in side.players:
            player = game.player_names.index(name)
            returns = [each.score and each.score.by_player[player] for each in outcomes]
            found[name] = {
                "role": "frozen" if side.is_frozen else side.role,
                "returns": returns,
                **estimate(returns, limits_of(game, player)).as_returns(),
            }
    return found if len(found) > 1 else None


def _covered(periods: set[tuple[float, float]]) -> float:
    """The time during which at least one of the periods was under way."""
    total, reached = 0.0, -math.inf
    for begin, end in sorted(periods):
        total += max(0.0, end - max(begin, reached))
        reached = max(reached, end)
    return total
