"""`rlcli report`: compares run folders, and writes tables, figures and a page."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlcli.config.catalog import built_in_catalog
from rlcli.config.experiment_file import read_experiment_file
from rlcli.config.saved import saved_experiment
from rlcli.envs.maze import Maze
from rlcli.envs.solver import Transitions, list_transitions
from rlcli.errors import InputError
from rlcli.jobs.load import GreedyPolicy, load
from rlcli.jobs.notebook import Folders, Results, paths_of
from rlcli.report import events
from rlcli.report.aggregate import Aggregate, aggregate_of
from rlcli.report.canvas import Chart
from rlcli.report.film import Frame, write_gif
from rlcli.report.formats import one_line
from rlcli.report.maze_figure import NO_MOVE, ValueMap, maze_chart
from rlcli.report.publish import publish
from rlcli.report.samples import Sample
from rlcli.report.sources import PAGE, Source, read_sources
from rlcli.report.tables import Table, tables_of
from rlcli.report.tasks import Comparison, sort_into_tasks
from rlcli.report.value_film import MOST_CELLS, landscape_of, value_frames
from rlcli.runner.solved import Standard
from rlcli.runner.watcher import Watcher
from rlcli.runs.reader import open_run
from rlcli.runs.tensors import WeightsFile
from rlcli.runs.writer import EVENTS, SNAPSHOTS, claim_folders, safe_name

FRAMES_A_SECOND = 6
SOLVER_EFFORT = 3_000_000_000
"""A few seconds."""


class Report(NamedTuple):
    page: Path
    tables: dict[Comparison, list[Table]]
    notes: list[str]
    aggregate: Aggregate | None

    @property
    def results(self) -> list[dict[str, Any]]:
        overall = self.aggregate.results() if self.aggregate else {}
        return [
            result | {"all_tasks": overall.get(sample), "report": str(self.page)}
            for task in self.tables
            for sample, result in zip(task.samples, task.results, strict=True)
        ]


def compare(
    dirs: Folders,
    *,
    out: str | Path | None = None,
    score: float | None = None,
    target: float | None = None,
    tensorboard: bool = False,
    trust: bool = False,
) -> Results:
    """Write a report, and return what `rlcli report --json` prints, as a list of dicts."""
    return Results(make_report(dirs, out, score, target, tensorboard, trust, Watcher()).results)


def make_report(
    dirs: Folders,
    out: str | Path | None,
    score: float | None,
    target: float | None,
    tensorboard: bool,
    trust: bool,
    watcher: Watcher,
) -> Report:
    events.wants_events(tensorboard)
    standard = _standard(score, target)
    sources = read_sources(paths_of(dirs))
    tasks = sort_into_tasks(sources, standard)
    tables = {task: tables_of(task) for task in tasks}

    (folder,) = claim_folders(out, "report", [{}])
    if tensorboard:
        named = (pair for task in tasks for pair in task.sources.items())
        for number, (source, name) in enumerate(named):
            destination = folder / EVENTS / f"{number}_{safe_name(name)}"
            events.write_events(source.folder, destination)
    notes: list[str] = []
    mazes = {task: _maze_charts(task, trust, notes) for task in tasks}
    for number, source in enumerate(each for each in sources if (each.folder / SNAPSHOTS).exists()):
        try:
            name = f"values_{number + 1}.gif" if number else "values.gif"
            write_gif(_value_frames(source, trust), folder / name, FRAMES_A_SECOND)
            notes.append(f"{name} shows the values of {one_line(source.folder.name)}.")
        except InputError as error:
            notes.append(f"No GIF of {one_line(source.folder.name)}: {one_line(error)}")
    aggregate = aggregate_of(tasks)
    publish(folder, tables, mazes, aggregate, notes, watcher)
    return Report(folder / PAGE, tables, notes, aggregate)


def _standard(score: float | None, target: float | None) -> Standard:
    """The same keys as `objective=steps_to_solve` has."""
    if score is not None and target is not None:
        raise InputError("--score and --target both say what counts as solved. Give one.")
    defaults = built_in_catalog().defaults({"objective": "steps_to_solve"})
    return Standard(
        defaults.keys["objective.score"].check("--score", score),
        defaults.keys["objective.target"].check("--target", target),
    )


def _value_frames(source: Source, trust: bool) -> Iterator[Frame]:
    experiment = saved_experiment(open_run(source.folder), trust)
    game, agent, file = experiment.game, experiment.agent, WeightsFile(source.folder / SNAPSHOTS)
    landscape, q_values = landscape_of(game), {}
    for step in sorted(int(name) for name in file.seeds() if name.isdecimal()):
        q = agent.q_functions(game, file.read(step, agent.weight_shapes(game)), "cpu")[0]
        q_values[step] = GreedyPolicy(game, 0, q, experiment.run.seed).q_values
    if not q_values:
        raise InputError(f"its {SNAPSHOTS} holds no policy.")
    return value_frames(landscape, q_values)


def _maze_charts(task: Comparison, trust: bool, notes: list[str]) -> Iterator[Chart]:
    exact: dict[float, ValueMap] = {}
    learned = []
    for sample in task.leaders:
        try:
            if (settings := _maze_settings(sample)) is None:
                continue
            policy = load(sample.source.folder, trust)
            maze, gamma = policy.game, settings["agent.gamma"]
            if not isinstance(maze, Maze):
                raise InputError("its game is not rlcli's maze.")
            layout, transitions = maze.plan.rows, _transitions(maze)
            if gamma not in exact:
                exact[gamma] = _exact(transitions, gamma, maze.horizon)
        except InputError as error:
            notes.append(f"No maze figure for {sample.name}: {one_line(error)}")
            continue
        scale = settings.get("agent.reward_scale", 1.0)
        learned.append(_learned(f"{sample.name}, seed {policy.seed}", policy, transitions, scale))
    if learned:
        yield maze_chart(task.title, layout, [*exact.values(), *learned])


def _maze_settings(sample: Sample) -> dict[str, Any] | None:
    """The config that `load` would read, if it is of a maze that the learner sees whole. To load
    an outside game would import the module that it names."""
    if not sample.has_policy or sample.source.settings["env"] != "maze":
        return None
    file = read_experiment_file(open_run(sample.source.folder).config_file)
    sees_all = file.values.get("env.observation") in ("index", "image")
    return file.values if file.choices.get("env") == ["maze"] and sees_all else None


def _transitions(maze: Maze) -> Transitions:
    small = len(maze.plan.symbols) <= MOST_CELLS
    if not (small and (transitions := list_transitions(maze, SOLVER_EFFORT))):
        raise InputError(f"it has more than {MOST_CELLS:,} cells.")
    return transitions


def _exact(transitions: Transitions, gamma: float, horizon: int) -> ValueMap:
    """What Q-learning tends to: it bootstraps past a time-out, so there is no time limit."""
    best = transitions.best(sys.maxsize if gamma < 1 else horizon, SOLVER_EFFORT, gamma)
    if best is None:
        raise InputError("its exact values would take too long to find.")
    return ValueMap(f"Exact, at γ = {gamma:g}", True, transitions.states["cell"], *best)


def _learned(title: str, policy: GreedyPolicy, transitions: Transitions, scale: float) -> ValueMap:
    states = policy.game.new_states(len(transitions.states))
    states[:] = transitions.states
    q = np.array([policy.q_values(policy.game.observation_of(state)) for state in states])
    moves = np.where(q.min(1) == q.max(1), NO_MOVE, q.argmax(1))
    return ValueMap(title, False, states["cell"], q.max(1) / scale, moves)
