"""One choice of options with the user's values: builds checked experiments, cheaply and often."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rlcli.agents.agent import Agent
from rlcli.agents.frozen import Frozen
from rlcli.config.catalog import FORMULAS, SWEEP_SECTIONS, Defaults, dotted, take_section
from rlcli.config.composition import interpolate
from rlcli.config.formulas import calculate, is_formula
from rlcli.config.ranges import Choices, Interval, Range
from rlcli.config.written import checked_range, read_written
from rlcli.envs.game import Game
from rlcli.envs.sides import LEARN, SCRIPTED
from rlcli.errors import InputError
from rlcli.policies.policy import Policy
from rlcli.runner.evaluation import Evaluation
from rlcli.runner.experiment import Checkpoints, Experiment, Launcher, Run
from rlcli.schema import LARGEST_COUNT, Arguments, Settings, keys_of

_UNLIMITED = f"= min(episodes * max_steps, {LARGEST_COUNT})"
"""For a budget of episodes. An agent that also plays episodes that do not count raises it."""


class Variant:
    """Later layers win: the defaults, a config file's values and space, then what was typed."""

    def __init__(
        self,
        defaults: Defaults,
        label: dict[str, Any],
        saved: Mapping[str, Any],
        space: Mapping[str, Any],
        typed: Mapping[str, Any],
    ) -> None:
        self.defaults, self.label = defaults, label
        self.values = dict(defaults.values)
        self.pinned: set[str] = set()
        """The keys that the user gave one value."""
        self.ranges: dict[str, Range] = {}
        """The keys that the user gave several values."""
        self.space = {key: written for key, written in space.items() if key not in typed}
        """Ranges that only a sweep reads, still as written."""
        keys = defaults.keys
        given = {key: read_written(key, keys[key], value) for key, value in saved.items()}
        given |= typed
        for key, value in given.items():
            if isinstance(value, Choices | Interval):
                self.ranges[key] = checked_range(key, keys[key], value)
            else:
                self.values[key] = value
                self.pinned.add(key)
        for key, value in defaults.values.items():
            if isinstance(value, list) and key not in given and not keys[key].takes_list:
                self.ranges[key] = checked_range(key, keys[key], Choices(tuple(value)))
                self.values[key] = value[0]
        self.load_frozen: Callable[[str], Frozen] | None = None
        self._linked = [k for k, v in defaults.values.items() if "${" in str(v) and k not in given]
        """The keys whose defaults refer to other keys."""
        self._games: dict[str, Game] = {}

    def experiment(self, point: Mapping[str, Any], *, with_frozen: bool = True) -> Experiment:
        """The configuration with these keys set to these values."""
        values = self._values_at(point)
        game = self._game_of(values)
        names = _names_of(game)
        if values["episodes"] is not None and "limit" not in self.pinned | point.keys():
            values["limit"] = _UNLIMITED
        run = self._build("", Run, values, names)
        launcher = self._build("launcher", Launcher, values, names)
        names |= {"limit": run.limit, "episodes": run.episodes or 0, "cuda": run.device == "cuda"}
        names |= {"budget": run.episodes or run.limit, "seeds": run.seeds}
        agent = self._build("agent", Agent, values, names)
        agent.check(seen := agent.view_of(game))
        device = _real_device(run.device, agent, game, launcher)
        if run.episodes and values["limit"] == _UNLIMITED:
            run = replace(run, limit=min(agent.most_steps(run.episodes, game), LARGEST_COUNT))
        policy = self._build("policy", Policy, values, names)
        agent.check_policy(policy)
        evaluation = self._build("eval", Evaluation, values, names)
        checkpoints = self._build("checkpoint", Checkpoints, values, names)
        sections = {"env": game, "agent": agent, "policy": policy, "": run}
        sections |= {"eval": evaluation, "checkpoint": checkpoints, "launcher": launcher}
        config = self.config_of(sections)
        config[FORMULAS] = {
            key: value
            for key, value in values.items()
            if is_formula(value)
            and self.defaults.keys[key].kind is not str
            and key.partition(".")[0] not in SWEEP_SECTIONS
        }
        made = Experiment(
            seen, agent, policy, run, evaluation, checkpoints, launcher, device, config
        )
        _check_opponent(made)
        for side in (*game.sides, *made.test_game.sides):
            if side.is_frozen and with_frozen and self.load_frozen:
                made.frozen[side.role] = self.load_frozen(side.role)
                made.frozen[side.role].policies_for(seen, side)
        return made

    def game(self, point: Mapping[str, Any]) -> Game:
        return self._game_of(self._values_at(point))

    def _game_of(self, values: Mapping[str, Any]) -> Game:
        env = repr([(key, value) for key, value in values.items() if key.startswith("env.")])
        if env not in self._games:
            self._games[env] = self._build("env", Game, values, {})
        return self._games[env]

    def _values_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        values = self.values | dict(point)
        if linked := [key for key in self._linked if key not in point]:
            values |= interpolate(values, linked)
        return values

    def section(self, section: str, kind: Any, base: Experiment, **names: Any) -> Any:
        """The settings of a section that is not part of an experiment."""
        return self._build(section, kind, self._values_at({}), names_in(base) | names)

    def config_of(self, sections: Mapping[str, Settings]) -> dict[str, Any]:
        """Sections as `config.yaml` has them."""
        config: dict[str, Any] = {}
        for section, settings in sections.items():
            values = {
                name: getattr(settings, name)
                for name, key in keys_of(type(settings)).items()
                if not key.is_private
            }
            if section in self.defaults.names:
                values = {"name": self.defaults.names[section]} | values
            config |= {section: values} if section else values
        return config

    def grid_size(self) -> int:
        return math.prod(len(values) for values in self._axes())

    def grid_points(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self._axes()):
            yield dict(zip(self.ranges, values, strict=True))

    def _axes(self) -> Iterator[tuple[Any, ...]]:
        for key, values in self.ranges.items():
            if isinstance(values, Interval):
                raise InputError(f"{key}: an interval is for rlcli sweep. For a grid, write a,b,c.")
            yield values.values

    def _build(
        self, section: str, kind: Any, values: Mapping[str, Any], names: Mapping[str, Any]
    ) -> Any:
        settings = self.defaults.classes[section]
        if not issubclass(settings, kind):
            raise InputError(f"{section}._target_ must be a subclass of {kind.__qualname__}.")
        settled: dict[str, Any] = {}
        for name, key in keys_of(settings).items():
            full_name = dotted(section, name)
            value = values[full_name]
            if key.kind is Arguments and isinstance(value, Mapping):
                value = _nested(value, take_section(dict(values), full_name))
            if key.kind is not str and is_formula(value):
                value = calculate(
                    full_name, value, {**names, **settings.measure(settled), **settled}
                )
                whole = key.kind is int and isinstance(value, float) and math.isfinite(value)
                value = round(value) if whole else value
            settled[name] = key.check(full_name, value)
        return settings(**settled)


def _nested(tree: Any, by_path: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with these values at their dotted paths."""
    made = dict(tree) if isinstance(tree, Mapping) else {}
    for path, value in by_path.items():
        name, _, rest = path.partition(".")
        made[name] = _nested(made.get(name), {rest: value}) if rest else value
    return made


def names_in(experiment: Experiment) -> dict[str, Any]:
    """What a formula about a finished configuration can use."""
    own: dict[str, Any] = experiment.config["agent"] | experiment.config["policy"]
    return own | _names_of(experiment.game) | {"limit": experiment.run.limit}


def _names_of(game: Game) -> dict[str, Any]:
    return game.facts() | {"max_steps": game.horizon}


def _check_opponent(experiment: Experiment) -> None:
    if (role := experiment.evaluation.opponent) is None:
        return
    if role == LEARN or len(experiment.game.sides) < 2:
        raise InputError("eval.opponent is a fixed role, for a game with more than one side.")
    if role == SCRIPTED and not all(side.scripts for side in experiment.game.sides):
        raise InputError("eval.opponent=scripted: this game has no script. Use random or a run.")


def _real_device(asked: str, agent: Agent, game: Game, launcher: Launcher) -> str:
    if asked == "cpu" or (asked == "auto" and not agent.gains_from_gpu(game)):
        return "cpu"
    if launcher.is_remote:  # this machine's GPU, or lack of one, says nothing about a cluster
        has_gpu = asked == "cuda"
    else:
        from rlcli.backends.torch.arithmetic import gpu_fault

        if (fault := gpu_fault()) and asked == "cuda":
            raise InputError(f"device=cuda, but {fault}. Use device=cpu or device=auto.")
        has_gpu = not fault
    return "cuda" if has_gpu and agent.family == "network" else "cpu"
