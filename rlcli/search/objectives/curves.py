"""Objectives that judge the learning curve: the greedy return at every `eval.every` steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from rlcli.errors import InputError
from rlcli.runner.entries import Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.solved import Standard, curve_noise, reaches, solved_from
from rlcli.schema import Key
from rlcli.search.objectives.objective import Baseline, Objective, score_of


@dataclass(frozen=True)
class _OfTheCurve(Objective):
    needs = Wanted.CURVE

    def check(self, experiment: Experiment, baseline: Baseline) -> None:
        if not (experiment.evaluation.every and experiment.evaluation.curve_episodes):
            raise InputError(
                "This objective reads the learning curve, so eval.every and eval.curve_episodes "
                "must be above 0."
            )


def _curve(outcome: Outcome) -> list[tuple[int, float]]:
    """Steps and returns. The last point has the final score, which is from more episodes."""
    rows = [(row.step, row.eval_return) for row in outcome.metrics if row.step < outcome.steps]
    known = [(step, value) for step, value in rows if value is not None]
    return [*known, (outcome.steps, outcome.final.mean)]


@dataclass(frozen=True)
class Area(_OfTheCurve):
    """Minus the area under the learning curve, as a mean return."""

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        # All trials are measured over the same steps: one that ends sooner holds its last return.
        # An untrained policy counts as a random one.
        area, step, value = 0.0, 0, baseline.yardstick.random
        for next_step, next_value in _curve(outcome):
            area += (next_step - step) * (value + next_value) / 2
            step, value = next_step, next_value
        return -(area + (baseline.longest - step) * value) / baseline.longest

    def normalised_cost(
        self, experiment: Experiment, measures: Sequence[float], baseline: Baseline
    ) -> float:
        return -score_of(-self.cost(experiment, measures, baseline), experiment, baseline)


@dataclass(frozen=True)
class StepsToSolve(_OfTheCurve):
    """The steps after which the return stays good enough; twice the longest limit if never."""

    score: Annotated[
        float | None,
        Key("good enough, from 0 for random to 1 for optimal; null as in reports", 0, most=1),
    ]
    target: Annotated[float | None, Key("a return that is good enough, in place of score")]

    def check(self, experiment: Experiment, baseline: Baseline) -> None:
        super().check(experiment, baseline)
        self._good_enough(experiment, baseline, 0.0)

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        final, settings = outcome.final, experiment.evaluation
        if not reaches(final.mean, bar := self._good_enough(experiment, baseline, final.noise)):
            return 2 * baseline.longest
        noise = curve_noise(final.noise, final.episodes, settings.curve_episodes)
        steps, values = zip(*_curve(outcome), strict=True)
        return int(steps[solved_from(values, bar, noise)])

    def normalised_cost(
        self, experiment: Experiment, measures: Sequence[float], baseline: Baseline
    ) -> float:
        return self.cost(experiment, measures, baseline) / baseline.longest

    def _good_enough(self, experiment: Experiment, baseline: Baseline, noise: float) -> float:
        known, threshold = baseline.yardstick, getattr(experiment.game, "reward_threshold", None)
        bar = Standard(self.score, self.target).bar(known.optimal, known.random, threshold, noise)
        if bar is None:
            raise InputError("This game's optimum is unknown, so give objective.target a return.")
        return bar.value
