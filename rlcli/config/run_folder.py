"""What a request takes from a run folder: the code that it needs, and its policy as an opponent."""

from pathlib import Path

from rlcli.agents.frozen import Frozen
from rlcli.config.catalog import FORMULAS
from rlcli.envs.sides import RANDOM
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.runs import own
from rlcli.runs.reader import SavedRun


def config_dir_for(run: SavedRun, trust: bool, config_dir: str | Path | None) -> str | Path | None:
    """The given folder, or else the one that the run was trained with, if it is needed."""
    recorded = run.summary.get("config_dir")
    trust = trust or (bool(run.summary.get("own_code")) and own.claim(run.folder, str(recorded)))
    if run.summary.get("own_code") and not (trust or config_dir):
        raise InputError(
            f"{run.folder} needs code from --config-dir {recorded}. If you trust that code, "
            "pass --trust (in Python, trust=True)."
        )
    needed = recorded if trust and run.summary.get("own_code") else None
    return config_dir or needed


def frozen_policy(run: SavedRun, experiment: Experiment) -> Frozen:
    """The first seed of a run that did not fail."""
    seed = run.usable_seed(experiment.kept_seeds, None)
    weights = run.weights(seed, experiment.agent.weight_shapes(experiment.game))
    # A copy holds one seed, and none of the policies that this one played against.
    config = {name: part for name, part in experiment.config.items() if name != FORMULAS}
    config["env"] |= {side.key: RANDOM for side in experiment.game.sides if side.is_frozen}
    config["eval"] |= {"opponent": None}
    config |= {"seed": seed, "seeds": 1}
    summary = {name: run.summary.get(name) for name in ("config_dir", "own_code")}
    return Frozen(experiment.agent, experiment.game, seed, weights, config, summary)
