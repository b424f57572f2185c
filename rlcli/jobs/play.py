"""`rlcli play`: one of the evaluation's episodes, a frame at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from rlcli.config.request import Overrides, user_path
from rlcli.core.mapping import lead_of
from rlcli.core.rollouts import Rollouts
from rlcli.envs.outside.outside import Outside
from rlcli.errors import InputError
from rlcli.jobs.evaluate import changed_runs
from rlcli.kernels import Stream, stream_key
from rlcli.report.film import Frame, write_gif
from rlcli.runner.evaluation import Episodes
from rlcli.runs.reader import open_run

USUAL_SPEED, FAST_SPEED = 6.0, 20.0
LONG_EPISODE = 1000
"""Games whose episodes can be longer than this are shown at the faster speed."""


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
        self._metadata: dict[str, Any] = {}
        if isinstance(game, Outside):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # pygame then needs no display
            self._game = game = game.in_python()
            self._metadata = game.host(1).connections[0].env.metadata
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

    def write_gif(self, path: Path, speed: float | None) -> str:
        """Gives the last frame's caption."""
        return write_gif(self.frames("rgb_array", "ansi"), user_path(path), speed or self.speed)
