"""A run folder's own config, and its policy as another run's opponent."""

from pathlib import Path

from rlcli.agents.frozen import Frozen
from rlcli.config.catalog import FORMULAS
from rlcli.config.request import Request
from rlcli.envs.sides import RANDOM
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.runs.reader import SavedRun, open_run


def saved_request(
    run: SavedRun,
    overrides: list[str],
    trust: bool,
    config_dir: str | Path | None = None,
    *,
    formulas: bool = True,
) -> Request:
    """A run's own config under these overrides."""
    recorded = run.summary.get("config_dir")
    if run.summary.get("own_code") and not (trust or config_dir):
        raise InputError(
            f"{run.folder} needs code from --config-dir {recorded}. If you trust that code, "
            "pass --trust (in Python, trust=True)."
        )
    needed = recorded if trust and run.summary.get("own_code") else None
    return Request(
        ["launcher=local", *overrides],
        run.config_file,
        config_dir or needed,
        trust,
        formulas=formulas,
    )


def saved_experiment(
    run: SavedRun, trust: bool, config_dir: str | Path | None = None
) -> Experiment:
    """As it was trained, but on the CPU. The policies that it played against are not loaded."""
    (variant,) = saved_request(run, ["device=cpu"], trust, config_dir).variants
    return variant.experiment({}, with_frozen=False)


def load_frozen(folder: str, trust: bool, config_dir: Path | None) -> Frozen:
    """The first seed of a run that did not fail."""
    run = open_run(folder)
    experiment = saved_experiment(run, trust, config_dir)
    seed = run.usable_seed(experiment.kept_seeds, None)
    weights = run.weights(seed, experiment.agent.weight_shapes(experiment.game))
    # A copy holds one seed, and none of the policies that this one played against.
    config = {name: part for name, part in experiment.config.items() if name != FORMULAS}
    config["env"] |= {side.key: RANDOM for side in experiment.game.sides if side.is_frozen}
    config["eval"] |= {"opponent": None}
    config |= {"seed": seed, "seeds": 1}
    summary = {name: run.summary.get(name) for name in ("config_dir", "own_code")}
    return Frozen(experiment.agent, experiment.game, seed, weights, config, summary)
