"""A configuration and its outcomes as the files of a run folder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcli.agents.frozen import Frozen
from rlcli.backends.q_network import Weights
from rlcli.core.episode_log import COLUMNS, EVENT, MOST_ROWS, rows_of
from rlcli.runner.entries import Metrics, Outcome, Stamp
from rlcli.runner.evaluation import self_play_seats, statistic_names
from rlcli.runner.experiment import Experiment
from rlcli.runs import writer
from rlcli.runs.tensors import Shapes, writing_weights


def save_config(path: Path, experiment: Experiment, config: dict[str, Any]) -> None:
    """With a copy of each frozen policy, so that the folder needs no other."""
    places = {}
    for number, (source, frozen) in enumerate(experiment.frozen.items()):
        places[source] = f"{writer.FROZEN}/{number}"
        if not (path.parent / places[source] / writer.SUMMARY).exists():
            _save_frozen(path.parent / places[source], frozen)
    moved = {
        section: {key: places.get(str(value), value) for key, value in config[section].items()}
        for section in ("env", "eval")
    }
    writer.write_config(path, config | moved)


def _save_frozen(folder: Path, frozen: Frozen) -> None:
    """The least that opens as a run."""
    writer.write_config(folder / writer.CONFIG, frozen.config)
    shapes, seeds = frozen.agent.weight_shapes(frozen.game), range(frozen.seed, frozen.seed + 1)
    with writing_weights(folder / writer.CHECKPOINT, shapes, seeds) as add:
        add(frozen.seed, frozen.weights)
    writer.write_summary(folder, "train", frozen.summary)


def metrics_columns(experiment: Experiment) -> list[str]:
    game = experiment.test_game
    players = [f"eval_return_{name}" for name in game.player_names] if game.players > 1 else []
    columns = [*Metrics._fields[:-1], *statistic_names(game), *players]
    return columns + ["return_against_earlier"] * bool(self_play_seats(game))


def save_metrics(folder: Path, experiment: Experiment, outcomes: Iterable[Outcome]) -> None:
    """Times have a file of their own, so that `metrics.csv` repeats to the byte."""
    columns, times = metrics_columns(experiment), list[str]()

    def rows() -> Iterator[list[Any]]:
        for outcome in outcomes:
            stamped = (f"{outcome.seed},{n},{s:.6f},{t:.3f}\n" for n, s, t in outcome.stamps)
            times.append("".join(stamped))
            for row in outcome.metrics:
                yield [*row[:-1], *row.details, *[None] * len(columns)][: len(columns)]

    writer.write_table(folder / writer.METRICS, columns, rows())
    writer.write_text(folder / writer.TIMES, f"seed,{','.join(Stamp._fields)}\n" + "".join(times))


def save_training(
    folder: Path, experiment: Experiment, outcomes: Iterable[Outcome]
) -> list[Outcome]:
    """Write the curves and policies in one pass, and give the outcomes without them."""
    shapes, seeds = experiment.agent.weight_shapes(experiment.game), experiment.kept_seeds
    figures, has_best, columns = [], False, len(COLUMNS) if experiment.game.event else EVENT
    logged = {"episodes": (MOST_ROWS, columns)}
    with (
        writing_weights(folder / writer.CHECKPOINT, shapes, seeds) as add_last,
        writing_weights(folder / writer.BEST_WEIGHTS, shapes, seeds) as add_best,
        writing_weights(folder / writer.EPISODES, logged, experiment.seeds) as add_episodes,
    ):

        def passing() -> Iterator[Outcome]:
            nonlocal has_best
            for outcome in outcomes:
                if outcome.seed in seeds:
                    add_last(outcome.seed, outcome.weights or {})
                    add_best(outcome.seed, outcome.best_weights or {})
                    has_best |= bool(outcome.best_weights)
                if outcome.log and len(rows := rows_of(outcome.log["bytes"])):
                    add_episodes(outcome.seed, {"episodes": rows[:, :columns]})
                if outcome.snapshots:
                    _save_snapshots(folder / writer.SNAPSHOTS, shapes, outcome.snapshots)
                bare = {"weights": None, "best_weights": None, "snapshots": None, "log": None}
                figures.append(replace(outcome, metrics=[], stamps=[], **bare))  # type: ignore[arg-type]
                yield outcome

        save_metrics(folder, experiment, passing())
    if not has_best:
        writer.remove(folder / writer.BEST_WEIGHTS)
    return figures


def _save_snapshots(path: Path, shapes: Shapes, snapshots: Weights) -> None:
    """As a file of policies, with the step in place of the seed."""
    steps = sorted({int(name.partition("/")[0]) for name in snapshots})
    with writing_weights(path, shapes, range(steps[-1], steps[-1] + len(steps))) as add:
        for step in steps:
            add(step, {name: snapshots[f"{step}/{name}"] for name in shapes})
