"""`rlcli play`: one of the evaluation's episodes, a frame at a time."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlcli.config.request import Overrides, user_path
from rlcli.core.mapping import lead_of
from rlcli.core.rollouts import Rollouts
from rlcli.envs.game import PLAYING
from rlcli.envs.outside.outside import Outside
from rlcli.envs.sides import HUMAN
from rlcli.errors import InputError
from rlcli.jobs.evaluate import changed_runs
from rlcli.kernels import Stream, stream_key
from rlcli.report.film import Frame, write_gif
from rlcli.runner.evaluation import Episodes
from rlcli.runs.reader import open_run

USUAL_SPEED, FAST_SPEED = 6.0, 20.0
LONG_EPISODE = 1000
"""Games whose episodes can be longer than this are shown at the faster speed."""


class Position(NamedTuple):
    """What a person is shown."""

    player: str
    drawing: str | None
    """The environment's own, if it can draw itself as text."""
    observation: Any
    actions: list[Any]
    legal: list[int]
    """Their places in `actions`; none once the game is over."""
    moves: list[tuple[str, Any]]
    """The others' since the person's last."""
    total: float


class Episode:
    def __init__(
        self,
        dir: str | Path,
        overrides: Overrides,
        seed: int | None,
        number: int,
        most_steps: int,
        best: bool,
        trust: bool,
        config_dir: str | Path | None,
    ) -> None:
        run = open_run(user_path(dir))
        (_, _, experiment), *others = changed_runs([run], overrides, trust, config_dir)
        if others:
            raise InputError("rlcli play shows one episode, so each key takes one value.")
        game, seed = experiment.test_game, run.usable_seed(experiment.kept_seeds, seed)
        game = game.for_seed(seed)
        weights = run.weights(seed, experiment.agent.weight_shapes(game), best=best)
        self._q_functions, self._number, self._most_steps = (
            experiment.q_functions(weights),
            number,
            most_steps,
        )
        self._key, self._game = stream_key(seed, Stream.EVALUATION), game
        sides = (side for side in game.sides for _ in side.players)
        self.people = [player for player, side in enumerate(sides) if side.role == HUMAN]
        self._metadata: dict[str, Any] = {}
        if isinstance(game, Outside):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # pygame then needs no display
            self._game = game = replace(game.in_python(), processes=False)
            self._metadata = game.survey.metadata
        usual = FAST_SPEED if game.horizon > LONG_EPISODE else USUAL_SPEED
        self.speed = float(self._metadata.get("render_fps") or usual)
        """In steps a second."""

    def frames(self, *preferred: str) -> Iterator[Frame]:
        """An outside environment draws itself, in the first of these modes that it has."""
        game = self._game
        if isinstance(game, Outside):
            modes = [mode for mode in preferred if mode in self._metadata.get("render_modes", ())]
            if not modes:
                raise InputError(f"{game.id} cannot draw itself as {' or '.join(preferred)}.")
            copies: Any = Episodes(game, self._q_functions, self._key).open(1, modes[0])
        else:
            copies = game.open(1)
        rollouts = Rollouts(
            game, self._q_functions, copies, self._key, range(self._number, self._number + 1)
        )
        goes_on, state = True, copies.states[0]
        while True:
            steps, total = int(rollouts.steps[0]), rollouts.returns[0, lead_of(game)]
            is_cut = goes_on and steps >= self._most_steps
            ending = "(cut short)" if is_cut else ""
            parts = f"step {steps:,}", f"return {total:z.5g}", game.caption(state), ending
            with redirect_stdout(sys.stderr):
                is_outside = isinstance(game, Outside)
                picture = copies.connections[0].env.render() if is_outside else game.picture(state)
            yield Frame(picture, "   ".join(filter(None, parts)))
            if is_cut or not goes_on:
                return
            goes_on = rollouts.advance(1)

    def against_people(self, choose: Callable[[Position], int]) -> list[Position]:
        """Play to the end, and give each person's last position."""
        game: Any = self._game
        mode = "ansi" if "ansi" in self._metadata.get("render_modes", ()) else None
        copies: Any = Episodes(game, self._q_functions, self._key).open(1, mode)
        numbers = range(self._number, self._number + 1)
        rollouts = Rollouts(game, self._q_functions, copies, self._key, numbers)
        (connection,), moves = copies.connections, list[tuple[str, Any]]()
        port, names = connection.port, game.player_names

        def position(player: int, goes_on: bool) -> Position:
            actions = game.survey.actions[player]
            legal = port.masks[player] if game.is_masked else actions.every()
            with redirect_stdout(sys.stderr):
                shown = connection.env.render() if mode else None, connection.shown_to(player)
            choices, total = np.flatnonzero(legal & goes_on).tolist(), rollouts.returns[0, player]
            return Position(names[player], *shown, actions.listed, choices, list(moves), total)

        goes_on = True
        while goes_on:
            movers = np.flatnonzero(port.standings == PLAYING).tolist()
            for player in (each for each in movers if each in self.people):
                port.actions[player] = choose(position(player, True))
                moves.clear()
            goes_on = rollouts.advance(1)
            others = (each for each in movers if each not in self.people)
            moves += [(names[each], game.action_for(port.actions[each], each)) for each in others]
        return [position(player, False) for player in self.people]

    def write_gif(self, path: Path, speed: float | None) -> str:
        """Gives the last frame's caption."""
        if self.people:
            raise InputError("A game against a human is played in the terminal: leave out --gif.")
        return write_gif(self.frames("rgb_array", "ansi"), user_path(path), speed or self.speed)
