"""Migrates what format 1 saved, when several seeds of a network trained as one block.

Policies and curves need nothing. A config has other keys, and a checkpoint is cut into its seeds.
"""

import itertools
import math
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from rlcli.core.mapping import trainable_policies
from rlcli.core.replay import STEP
from rlcli.core.table_loop import TURN
from rlcli.kernels import Array, records
from rlcli.runner.checkpointer import STATE, numbered, numbers_in, open_replay
from rlcli.runner.entries import Entry
from rlcli.runner.experiment import Experiment
from rlcli.runner.snapshots import Snapshot, SnapshotFile
from rlcli.runs.writer import CONFIG, remove

RETIRED = ("block_size", "compile")
ADDED = dict.fromkeys(
    ("layer_norm", "cuda_graph", "normalise_inputs", "normalise_rewards", "n_step_cut"), False
) | {"gradient_steps": 1, "trace_decay": 1.0, "anchor": None}
"""DQN's later keys, with the values under which it learns as it did."""
ADDED_TO_TABLES = ("sample_average", "tilings", "n_step", "trace_decay", "replacing_traces")
"""Q-learning's later keys. Under their defaults it learns as it did."""
_DQN_KEYS = (
    "name alpha alpha_decay gamma network hidden channels kernels strides padding memory sequence "
    "burn_in frames dueling one_hot centre contrast batch_size num_envs steps_per_update "
    "replay_size learning_starts target_every target_rate double n_step priority importance "
    "gradient_clip loss reward_scale reward_clip advantage advantage_clip exploring_starts "
    "exploring_steps block_size compile"
)
"""In their order then, on which a block's signature depends."""
_SWEEP_KEYS = ("trials", "seconds", "stop_early", "seeds", "race_seeds", "finalists", "test_seeds")
_ANNEALER_KEYS = {"optimizer.init_prob", "optimizer.first_field"}
_STEP = np.dtype([("reward", "f4"), ("action", "i2"), ("is_taken", "?"), ("terminated", "?")])

Observations = tuple[Array, Array]
"""Rows of a replay buffer, and their frames."""


def migrated_config(values: dict[str, Any]) -> dict[str, Any]:
    """From a config's dotted keys. Only one that rlcli saved has all of them."""
    if "sweep.joint" not in values and all(f"sweep.{name}" in values for name in _SWEEP_KEYS):
        values = values | {"sweep.joint": False}
        if "optimizer.scouts" in values and values.keys() & _ANNEALER_KEYS:
            values = {"optimizer.model": False} | values
    if not all(f"agent.{name}" in values for name in _DQN_KEYS.split()[1:]):
        return values
    retired = {f"{section}agent.{name}" for name in RETIRED for section in ("", "formulas.")}
    added = {f"agent.{name}": value for name, value in ADDED.items()}
    return {key: value for key, value in (added | values).items() if key not in retired}


def paths_in(folder: Path) -> list[Path]:
    """What format 1 has left under a `resume/`."""
    done = [numbered(folder, "done", number) for number in numbers_in(folder, "done")]
    return done + [folder / f"block{number}" for number in numbers_in(folder, "block", "")]


class Inherited(NamedTuple):
    position: int
    """Among the entries that were asked about."""
    is_done: bool
    snapshot: Snapshot
    observations: Observations


class _Block(NamedTuple):
    file: SnapshotFile
    saved: dict[str, Any]
    is_done: bool


class Format1:
    """The checkpoints of format 1 under a `resume/`."""

    def __init__(self, folder: Path) -> None:
        self._folder, paths = folder, paths_in(folder)
        way_out = "Remove it, and its seeds train again."
        self.done = [SnapshotFile(path, way_out) for path in paths if path.is_file()]
        latest = [
            SnapshotFile(numbered(path, STATE, serial), f"Remove {path} to train its seeds again.")
            for path in paths
            for serial in numbers_in(path, STATE)[-1:]
        ]
        # By signature and extension. A block's end takes the place of its last checkpoint.
        self._blocks: dict[int, dict[int, _Block]] = defaultdict(dict)
        for file in (*latest, *self.done):
            with file.reading():
                for saved in file.document["blocks"]:
                    block = _Block(file, saved, file not in latest)
                    self._blocks[saved["signature"]][saved["extension"]] = block
        configs = (*folder.parent.glob(CONFIG), *folder.parent.glob(f"*/{CONFIG}"))
        agents = (yaml.safe_load(path.read_bytes())["agent"] for path in configs)
        # A trial's size could follow from a formula, which gave at most 16.
        self._sizes = {*range(1, 17), *(int(agent.get("block_size", 1)) for agent in agents)}

    def remove(self) -> None:
        self.done, self._blocks = [], {}  # which closes the files
        for path in paths_in(self._folder):
            remove(path)

    def seeds(self, entries: Sequence[Entry], wanted: Container[int]) -> Iterator[Inherited]:
        """What was saved at the wanted positions, before an extension and then during it."""
        for positions, signature in _possible_blocks(entries, self._sizes):
            for _, block in sorted(self._blocks.pop(signature, {}).items())[-2:]:
                members = {number: at for number, at in enumerate(positions) if at in wanted}
                yield from self._cut(block, members, entries) if members else ()

    def _cut(
        self, block: _Block, members: dict[int, int], entries: Sequence[Entry]
    ) -> Iterator[Inherited]:
        file, saved, is_done = block
        with file.reading():
            folder, serials = self._folder / f"block{int(saved['block'])}", saved["replay"]
            if is_done and not all(numbered(folder, "replay", n).exists() for n in serials):
                return  # an extension had begun to write over them
            state, parts = file.tensors(saved["state"]), [open_replay(folder, n) for n in serials]
            stored = [(part.tensor("rows"), part.tensor("frames")) for part in parts]
        for member, at in members.items():
            with file.reading():
                own, observations = _share(state, stored, member, entries[at].experiment)
                outcome = file.outcome(saved["outcomes"][member], weights=True)
                snapshot = Snapshot(outcome, extension=int(saved["extension"]), state=own)
                snapshot.serial = int(saved["serial"])
            yield Inherited(at, is_done, snapshot, observations)


def _possible_blocks(entries: Sequence[Entry], sizes: set[int]) -> Iterator[tuple[list[int], int]]:
    """The positions in each block that format 1 could have made, with its signature."""
    experiments = {id(entry.experiment): entry.experiment for entry in entries}
    is_network = any(each.agent.family == "network" for each in experiments.values())
    for size, compiles in itertools.product(sizes if is_network else [1], (False, True)):
        checksums = {key: _checksum(each, size, compiles) for key, each in experiments.items()}
        marks = [(checksums[id(e.experiment)], e.seed, e.experiment.run.limit) for e in entries]
        for family in _families(entries):
            count = math.ceil(len(family) / size)
            cuts = (len(family) * part // count for part in range(count + 1))
            for block in (family[begin:end] for begin, end in itertools.pairwise(cuts)):
                yield block, hash(tuple(marks[at] for at in block))


def _families(entries: Sequence[Entry]) -> Iterator[list[int]]:
    """Positions that could share a block, the longest first."""
    families: dict[str, list[int]] = defaultdict(list)
    free = dict.fromkeys(("alpha", "alpha_decay", "gamma"))
    for _, group in itertools.groupby(range(len(entries)), lambda at: id(entries[at].experiment)):
        yield (seeds := list(group))  # a held-out test kept the winner apart from the defaults
        config = entries[seeds[0]].experiment.config
        families[repr((config["agent"] | free, config["policy"]["name"], config["env"]))] += seeds
    for family in families.values():
        yield sorted(family, key=lambda at: -entries[at].experiment.run.limit)


def _checksum(experiment: Experiment, block_size: int, compiles: bool) -> int:
    agent = experiment.config["agent"]
    if experiment.agent.family == "network":
        agent = dict.fromkeys(_DQN_KEYS.split()) | agent
        agent |= {"block_size": block_size, "compile": compiles}
        agent = {name: value for name, value in agent.items() if name not in ADDED}
    else:
        agent = {name: value for name, value in agent.items() if name not in ADDED_TO_TABLES}
    return zlib.crc32(repr((agent, experiment.config["policy"])).encode())


def _share(
    block: dict[str, Array], stored: list[Observations], member: int, experiment: Experiment
) -> tuple[dict[str, Array], Observations]:
    """One seed's part of a block's state and observations."""
    if "seated" not in block:  # a table was a block of its own
        state = {"progress" if name == "members" else name: part for name, part in block.items()}
        state["turns"] = records(experiment.game.players, TURN).view(np.uint8)
        return state, (np.zeros(0), np.zeros(0))
    game, seated, filled = experiment.game, block["seated"].tolist(), int(block["filled"][member])

    lanes = (name for name in block if name.startswith(("members", "states", "episodes", "memory")))
    state = {name: np.array_split(block[name], len(seated))[member] for name in lanes}
    state["progress"] = state.pop("members")

    steps = records((filled, game.players), STEP)
    steps[list(_STEP.names or ())] = block["steps"][member, :filled].view(_STEP)
    steps["is_played"] = steps["is_taken"].any(1, keepdims=True)
    state["replay/steps"] = steps.view(np.uint8)
    state["replay/masks"] = np.zeros((*steps.shape, 0), bool)
    state["replay/ages"] = block["ages"][member, :filled]
    state["replay/heads"] = block["heads"][member]

    for policy in trainable_policies(game):
        own = f"{policy.name}/"
        state |= {n: part[seated.index(member)] for n, part in block.items() if n.startswith(own)}
        tree = block[own + "priorities"][member]
        leaves = tree[len(tree) // 2 :][: filled * len(policy.players)]
        state[own + "priorities"] = np.concatenate([tree[:1], leaves])
        if experiment.value("agent.frames") > 1:  # they are now read from the replay buffer
            state[own + "memory"] = state[own + "memory"][..., :0]

    views = block["rows"].shape[2]
    first, frames = member * block["ages"].shape[1] * views, game.new_observations(filled * views)
    for rows, saved in stored:
        is_own = (rows >= first) & (rows < first + len(frames))
        frames[rows[is_own] - first] = saved[is_own]
    return state, (np.arange(len(frames)), frames)
