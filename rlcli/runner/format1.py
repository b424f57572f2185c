"""Migrates what format 1 saved, when several seeds of a network trained as one block.

Policies and curves need nothing. A config has other keys, and a checkpoint is cut into its seeds.
"""

import itertools
import math
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rlcli.core.mapping import trainable_policies
from rlcli.core.progress import PROGRESS
from rlcli.core.replay import STEP
from rlcli.kernels import Array, records
from rlcli.runner.checkpointer import STATE, numbered, numbers_in, open_replay
from rlcli.runner.entries import Entry
from rlcli.runner.snapshots import Snapshot, SnapshotFile
from rlcli.runs.writer import CONFIG, remove

RETIRED = ("block_size", "compile")
ADDED = dict.fromkeys(
    ("layer_norm", "cuda_graph", "normalise_inputs", "normalise_rewards", "n_step_cut"), False
)
"""DQN's later keys, with the values under which it learns as it did."""
_MOVED = {"double": "target_rate", "advantage": "reward_clip", "advantage_clip": "advantage"}
"""Keys that stood after these others. A block's signature depends on their order."""
_STEP = np.dtype([("reward", "f4"), ("action", "i2"), ("is_taken", "?"), ("terminated", "?")])


def migrated_config(values: dict[str, Any]) -> dict[str, Any]:
    """From a saved config's dotted keys."""
    if "agent.block_size" not in values:
        return values
    retired = {f"{section}agent.{name}" for name in RETIRED for section in ("", "formulas.")}
    added = {f"agent.{name}": value for name, value in ADDED.items()}
    return {key: value for key, value in (added | values).items() if key not in retired}


class Format1:
    """The checkpoints of format 1 under a `resume/`. False if there are none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = [numbered(folder, "done", number) for number in numbers_in(folder, "done")]
        self._blocks = [folder / f"block{number}" for number in numbers_in(folder, "block", "")]

    def __bool__(self) -> bool:
        return bool(self._paths or self._blocks)

    def remove(self) -> None:
        vars(self).pop("done", None), vars(self).pop("_saved", None)  # which closes the files
        for path in (*self._paths, *self._blocks):
            remove(path)

    @cached_property
    def done(self) -> list[SnapshotFile]:
        return [SnapshotFile(path, "Remove it, and its seeds train again.") for path in self._paths]

    @cached_property
    def _saved(self) -> dict[int, dict[bool, tuple[SnapshotFile, dict[str, Any]]]]:
        """By signature and by whether it is done, a block's latest snapshot."""
        latest = [
            SnapshotFile(numbered(block, STATE, serial), f"Remove {block} to train it again.")
            for block in self._blocks
            for serial in numbers_in(block, STATE)[-1:]
        ]
        found: dict[int, Any] = defaultdict(dict)
        for file in (*self.done, *latest):
            with file.reading():
                for block in file.document["blocks"]:
                    found[block["signature"]][file not in latest] = file, block
        return found

    def snapshots(
        self, entries: Sequence[Entry], wanted: Container[int]
    ) -> Iterator[tuple[int, bool, Snapshot, tuple[Array, Array]]]:
        """For the wanted positions: whether it is done, its snapshot, and its observations."""
        for positions, signature in self._plan(entries):
            saved = self._saved.pop(signature, {})
            if len(saved) == 2 and saved[True][1]["extension"] >= saved[False][1]["extension"]:
                del saved[False]
            for is_done, (file, block) in saved.items():
                folder, parts = self._folder / f"block{block['block']}", block["replay"]
                if is_done and not all(numbered(folder, "replay", n).exists() for n in parts):
                    continue  # an extension had begun to write over them
                state = file.tensors(block["state"])
                replay = [open_replay(folder, serial) for serial in parts]
                stored = [(each.tensor("rows"), each.tensor("frames")) for each in replay]
                for member, at in enumerate(positions):
                    if at in wanted:
                        with file.reading():
                            own, frames = _own_state(state, stored, member, entries[at])
                            outcome = file.outcome(block["outcomes"][member], True)
                            snapshot = Snapshot(outcome, extension=block["extension"], state=own)
                            snapshot.serial = int(block["serial"])
                        yield at, is_done, snapshot, frames

    def _plan(self, entries: Sequence[Entry]) -> Iterator[tuple[list[int], int]]:
        """Each block that format 1 could have made of these entries, with its signature."""
        families = defaultdict(list)
        for at, entry in enumerate(entries):
            config, own = entry.experiment.config, dict.fromkeys(("alpha", "alpha_decay", "gamma"))
            kind = config["agent"] | own, config["policy"]["name"], config["env"]
            families[repr(kind)].append(at)
        for family in families.values():
            family.sort(key=lambda at: -entries[at].experiment.run.limit)
            is_network = entries[family[0]].experiment.agent.family == "network"
            # A held-out test kept the winner's seeds apart from the defaults'.
            apart = itertools.groupby(family, lambda at: id(entries[at].experiment))
            groups = [family, *(list(each) for _, each in apart)] if is_network else [family]
            for group, size in itertools.product(groups, self._sizes if is_network else [1]):
                count = math.ceil(len(group) / size)
                for part, compiles in itertools.product(range(count), (False, True)):
                    block = group[len(group) * part // count : len(group) * (part + 1) // count]
                    yield (
                        block,
                        hash(tuple(_signature(entries[at], size, compiles) for at in block)),
                    )

    @cached_property
    def _sizes(self) -> set[int]:
        root = self._folder.parent
        texts = (path.read_bytes() for path in (*root.glob(CONFIG), *root.glob(f"*/{CONFIG}")))
        return {int(yaml.safe_load(text)["agent"].get("block_size", 1)) for text in texts}


def _signature(entry: Entry, block_size: int, compiles: bool) -> tuple[int, int, int]:
    config = entry.experiment.config
    agent = config["agent"]
    if entry.experiment.agent.family == "network":
        names = [name for name in agent if name not in ADDED | _MOVED]
        for name, before in (
            _MOVED | {"block_size": "exploring_steps", "compile": "block_size"}
        ).items():
            names.insert(names.index(before) + 1, name)
        agent = {
            name: (agent | {"block_size": block_size, "compile": compiles})[name] for name in names
        }
    checksum = zlib.crc32(repr((agent, config["policy"])).encode())
    return checksum, entry.seed, entry.experiment.run.limit


def _own_state(
    block: dict[str, Array], stored: list[tuple[Array, Array]], member: int, entry: Entry
) -> tuple[dict[str, Array], tuple[Array, Array]]:
    """One seed's share of a block's state and observations."""
    if "seated" not in block:  # a table was a block of its own
        state = {"progress" if name == "members" else name: part for name, part in block.items()}
        return state, (np.zeros(0), np.zeros(0))
    game, count, filled = entry.experiment.game, len(block["seated"]), int(block["filled"][member])
    seat, views = block["seated"].tolist().index(member), block["rows"].shape[2]

    def share(name: str) -> Array:
        return np.array_split(block[name], count)[member]

    steps = records((filled, game.players), STEP)
    steps[list(_STEP.names or ())] = block["steps"][member, :filled].view(_STEP)
    state = {
        name: share(name) for name in block if name.startswith(("states", "episodes", "memory"))
    }
    state |= {"progress": block["members"].view(PROGRESS)[[member]].view(np.uint8)}
    state |= {
        "replay/steps": steps.view(np.uint8),
        "replay/masks": np.zeros((*steps.shape, 0), bool),
    }
    state |= {"replay/ages": block["ages"][member, :filled], "replay/heads": block["heads"][member]}
    for policy in trainable_policies(game):
        for name, part in block.items():
            if name.startswith(f"{policy.name}/"):
                state[name] = part[seat]
        tree, memory = block[f"{policy.name}/priorities"][member], state[f"{policy.name}/memory"]
        leaves = tree[len(tree) // 2 :][: filled * len(policy.players)]
        state[f"{policy.name}/priorities"] = np.concatenate([tree[:1], leaves])
        if entry.experiment.value("agent.frames") > 1:  # they are now read from the buffer
            state[f"{policy.name}/memory"] = memory[..., :0]
    first, frames = member * block["ages"].shape[1] * views, game.new_observations(filled * views)
    for rows, saved in stored:
        is_own = (rows >= first) & (rows < first + len(frames))
        frames[rows[is_own] - first] = saved[is_own]
    return state, (np.arange(len(frames)), frames)
