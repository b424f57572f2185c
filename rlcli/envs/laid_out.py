"""What the games that are played in a maze share: the keys that choose its layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from numba.extending import overload

from rlcli.envs.game import Game
from rlcli.envs.layout import BUILT_IN, Layout, embed_layout, find_layout, generate_layout
from rlcli.envs.maze_file import LONGEST_SIDE
from rlcli.kernels import Array
from rlcli.schema import Key


def paint(scenery: Array, out: Array) -> None:
    """A rule that copies an image. As plain Python the loop below would be slow, and in a kernel
    an assignment of whole arrays would allocate."""
    np.copyto(out, scenery.reshape(out.shape))


def _paint_in_a_kernel(scenery: Array, out: Array) -> None:
    for position in range(scenery.size):
        out.flat[position] = scenery.flat[position]


overload(paint, inline="always", strict=False)(lambda scenery, out: _paint_in_a_kernel)


def size_key(most: int) -> Key:
    return Key("side of a generated maze, walls included; odd", least=5, most=most)


@dataclass(frozen=True)
class LaidOut(Game):
    layout: Annotated[
        str | None,
        Key(f"a maze file, or {', '.join(BUILT_IN)}; null generates one", load=embed_layout),
    ]
    size: Annotated[int, size_key(LONGEST_SIDE)]
    layout_seed: Annotated[int, Key("which maze is generated", least=0)]

    generator_keys: ClassVar[tuple[str, ...]] = ("size", "layout_seed")
    """The keys that `generate_layout` is given."""

    @classmethod
    def plan_for(cls, values: Mapping[str, Any]) -> Layout:
        if values["layout"]:
            return find_layout(values["layout"])
        return generate_layout(*(values[name] for name in cls.generator_keys))

    @cached_property
    def plan(self) -> Layout:
        return self.plan_for(vars(self))

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        if not earlier.keys() >= {"layout", *cls.generator_keys}:
            return {}
        plan = cls.plan_for(earlier)
        return {"cells": len(plan.symbols), "route": plan.route}

    def idle_keys(self) -> dict[str, str]:
        idle = self.generator_keys if self.layout else ()
        return dict.fromkeys(idle, "it is for generated mazes, and env.layout is set")
