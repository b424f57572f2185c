"""What a finished search shows: which trials are best, which keys mattered, and whether the winner
was held back by its ranges."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rlcli.config.ranges import Interval
from rlcli.schema import Key
from rlcli.search.minimise import Trial
from rlcli.search.space import Space

if TYPE_CHECKING:
    from rlcli.search.optimizers.cost_model import CostModel

TRIALS_PER_KEY = 6
"""With fewer, a model cannot tell the keys apart."""
LEAST_EXPLAINED = 0.4
"""Of the costs' variance. Below this, the model may have fitted only noise."""
EDGE = 0.03
"""A value this near an end, as a share of its range, lies at the edge."""
REDUNDANCY, SPREAD_LEADERS = 0.3, 64
"""Among so many leaders, a trial just like a better one ranks this many deviations lower. Racing
near copies of one setting would decide nothing."""
_SAMPLES = 512


class Findings:
    def __init__(self, space: Space, trials: Sequence[Trial]) -> None:
        self._space, self._trials = space, trials
        self._positions = np.array([trial.position for trial in trials])

    def _model(self, **prior: float) -> "CostModel":
        from rlcli.search.optimizers.cost_model import CostModel, one_thread  # slow to import

        model = CostModel(len(self._space.ranges), **prior)
        with one_thread():
            model.fit(self._positions, np.array([trial.cost for trial in self._trials]))
        return model

    def ranking(self, by_model: bool) -> list[Trial]:
        """The complete trials, best first."""
        complete = [trial for trial in self._trials if trial.status == "complete"]
        if not by_model:
            return sorted(complete, key=lambda trial: trial.cost)
        model, positions = self._model(), np.array([trial.position for trial in complete])
        costs, overlap, leaders = _expected(model, positions), np.zeros(len(complete)), []
        for _ in complete[:SPREAD_LEADERS]:
            leaders.append(at := int((costs + REDUNDANCY * overlap).argmin()))
            costs[at] = np.inf
            overlap = np.maximum(overlap, model.likeness(positions, positions[at]))
        rest = np.argsort(costs, kind="stable")[: len(complete) - len(leaders)]
        return [complete[at] for at in (*leaders, *rest)]

    def importance(self) -> dict[str, float] | None:
        """Each key's share of the total effects on the model (Sobol's, by Jansen's estimator),
        largest first. Nothing if the trials are too few, or differ by little but noise."""
        keys, costs = list(self._space.ranges), {trial.cost for trial in self._trials}
        if len(keys) < 2 or len(self._trials) < TRIALS_PER_KEY * len(keys) or len(costs) < 2:
            return None
        model = self._model(bowl=0)  # which would lend every key some effect
        if model.noise > 1 - LEAST_EXPLAINED:
            return None
        first, second = np.random.default_rng(0).random((2, _SAMPLES, len(keys)))
        base = _expected(model, first)
        effects = np.array(
            [
                np.square(_expected(model, np.where(own, second, first)) - base).mean()
                for own in np.eye(len(keys), dtype=bool)
            ]
        )
        return {keys[at]: float(effects[at] / effects.sum()) for at in np.argsort(-effects)}

    def edges(self, winner: Trial, keys: Mapping[str, Key]) -> dict[str, str]:
        """The keys whose best value lies at the `lower` or `upper` end of an interval that could
        be wider."""
        found = {}
        for key, value in winner.point.items():
            if not isinstance(values := self._space.ranges[key], Interval):
                continue
            if value <= values.at(EDGE) and values.low != keys[key].least:
                found[key] = "lower"
            elif value >= values.at(1 - EDGE) and values.high != keys[key].most:
                found[key] = "upper"
        return found


def _expected(model: "CostModel", positions: np.ndarray) -> np.ndarray:
    from rlcli.search.optimizers.cost_model import one_thread

    with one_thread():
        return model.predict(positions)[0]
