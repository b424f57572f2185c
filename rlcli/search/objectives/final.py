"""Objectives that judge the final greedy policy."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from rlcli.core.mapping import as_table, lead_of
from rlcli.errors import InputError, RunError, nearest_spelling
from rlcli.runner.entries import Outcome, Wanted
from rlcli.runner.evaluation import Score, statistic_names
from rlcli.runner.experiment import Experiment
from rlcli.runner.solved import regret_scale
from rlcli.runner.summary import limits_of
from rlcli.schema import Key
from rlcli.search.objectives.objective import Baseline, Objective, score_of


@dataclass(frozen=True)
class Regret(Objective):
    """The logarithm of the mean regret, floored at the noise, plus a price on `limit`."""

    price: Annotated[float, Key("cost of doubling limit; 0.05 equals 5% more regret", least=0)]
    resolution: Annotated[
        float, Key("least regret that counts, as a share of its scale", above=0, most=1)
    ]

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> Score:
        return outcome.final

    def cost(self, experiment: Experiment, measures: Sequence[Score], baseline: Baseline) -> float:
        optimal, random, _ = baseline.yardstick
        limits = limits_of(experiment.test_game, lead_of(experiment.test_game))
        best = limits[1] if limits and optimal is None else optimal
        # The mean comes before the logarithm, so that good seeds cannot hide one that is lost.
        mean = statistics.fmean(score.mean for score in measures)
        price = self.price * math.log2(experiment.run.limit / baseline.limit)
        threshold = getattr(experiment.test_game, "reward_threshold", None) or 0
        if best is None and random < 0 < threshold:  # returns cross 0, which is nothing special
            return price + math.asinh((threshold - mean) / (0.1 * threshold))
        if best is None:  # nothing to fall short of: the logarithm of the gain on random play
            gain = math.asinh((mean - random) / (abs(random) or 1.0))
            # Where random play is ruinous every policy gains alike, so what it still loses counts.
            return (
                price - gain + (math.log(max(mean / random, self.resolution)) if random < 0 else 0)
            )
        regret = best - mean
        noise = statistics.median(score.noise for score in measures)
        # At a best return of 0, or one that random play earns, that scale is 0.
        scales = regret_scale(best, random), abs(best - random), 1.0
        floor = self.resolution * next(scale for scale in scales if scale > 1e-9)
        return math.log(max(regret, noise, floor)) + price

    def normalised_cost(
        self, experiment: Experiment, measures: Sequence[Score], baseline: Baseline
    ) -> float:
        """1 less the normalised score. Halving `limit` is still worth a share of that regret."""
        score = score_of(statistics.fmean(each.mean for each in measures), experiment, baseline)
        price = self.price * math.log2(experiment.run.limit / baseline.limit)
        return 1 - score + max(1 - score, self.resolution) * math.expm1(price)


@dataclass(frozen=True)
class FinalReturn(Objective):
    """Minus the mean return of the final policy."""

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        return -outcome.final.mean

    def normalised_cost(
        self, experiment: Experiment, measures: Sequence[float], baseline: Baseline
    ) -> float:
        return -score_of(-self.cost(experiment, measures, baseline), experiment, baseline)


@dataclass(frozen=True)
class Statistic(Objective):
    """One of the game's own statistics, such as its goal rate."""

    stat: Annotated[str, Key("a name from the stats that rlcli train --json prints")]
    maximise: Annotated[bool, Key("whether more is better")]

    def check(self, experiment: Experiment, baseline: Baseline) -> None:
        if self.stat not in (names := statistic_names(experiment.game)):
            raise InputError(
                f"objective.stat must be one of {', '.join(names)}, not {self.stat}."
                + nearest_spelling(self.stat, names)
            )

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        return outcome.final.stats[self.stat] * (-1 if self.maximise else 1)


@dataclass(frozen=True)
class StepsPerQ(Objective):
    """pyqlearning's steps / ΣQ. It rewards a large gamma, not good play."""

    needs = Wanted.WEIGHTS

    def check(self, experiment: Experiment, baseline: Baseline) -> None:
        agent, game = experiment.agent, experiment.game
        if agent.family == "network" and (game.observation_space.shape or agent.has_memory(game)):
            raise InputError(
                "objective=steps_per_q adds up a table of Q-values, so it needs agent=tabular "
                "or a game whose observation is an index."
            )

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        game = experiment.game
        q = experiment.agent.q_functions(game, outcome.weights or {}, "cpu")[lead_of(game)]
        if (total := float(as_table(game, q).sum())) <= 0:
            raise RunError("ΣQ is not positive, so steps / ΣQ would favour more steps")
        return outcome.steps / total
