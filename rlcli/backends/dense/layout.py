"""Where a dense network's numbers lie. They share one array, so that one compiled function serves
every width and depth."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlcli.backends.architecture import Architecture
from rlcli.backends.dense.vectors import LANES, NUMBER_TYPES, WIDE
from rlcli.backends.q_network import Weights
from rlcli.kernels import Array, records

SETS = WEIGHTS, TARGET, MEAN, SQUARE, GRADIENT = range(5)
"""The copies of the parameters, which lie one after the other. `MEAN` and `SQUARE` are Adam's."""

_SIZES = ("inputs", "outputs", "width", "stride", "input_stride")
_PARAMETERS = ("weight", "bias", "gain", "shift")
_WORK = ("given", "made", "slopes", "normalised", "spreads", "ones")
LAYER = np.dtype([(name, np.int64) for name in (*_SIZES, *_PARAMETERS, *_WORK)])
"""`width` is `outputs` padded to whole vectors. The parameters are places within a set, and the
rest are places in memory. Padding holds zeros throughout; `ones` has a 1 for each true output."""

_SHAPE = (
    "set_size",
    "values",
    "zeros",
    "transposed",
    "sample_stride",
    "scratch",
    "number_type",
    "centre",
    "height",
    "width",
    "depth",
)
HEAD = np.dtype(
    [(name, np.int64) for name in _SHAPE]
    + [
        (name, np.bool_)
        for name in ("dueling", "layer_norm", "is_one_hot", "is_index", "keeps_place", "is_sparse")
    ]
    + [("count", np.int64)],
    align=True,
)
"""`set_size` is that of a set of parameters, and `values` counts the outputs but for a dueling
network's last. The last two fields describe the inputs now loaded."""

ENTRY = np.dtype([("input", np.int32), ("value", np.float32)])


class Network(NamedTuple):
    memory: Array
    head: Array
    layers: Array
    first_inputs: Array
    """For each part of each frame of an observation, its input, or its first if it is one-hot."""
    offsets: Array
    scales: Array
    """For each part of an observation. Its input is (part − offset) × scale."""
    seen: Array
    """Room for one observation."""
    entries: Array
    """The loaded inputs that are not zero, a row after a row."""
    ends: Array
    """Where each row's entries begin, and the last one's end."""
    places: Array
    """For each loaded sample, its row. Equal indices share one."""
    place_of_index: Array


def _padded(count: int) -> int:
    return math.ceil(count / LANES) * LANES


def _stride(width: int) -> int:
    """Rows that are a large power of two apart would evict each other from the cache."""
    return _padded(width) + LANES * (_padded(width) % 128 == 0)


def new_network(
    architecture: Architecture, offsets: Array, scales: Array, samples: int, *, trains: bool
) -> Network:
    """With room for so many samples at once, and weights of zero."""
    inputs, rows, used = architecture.inputs, _padded(samples), 0

    def take(count: int) -> int:
        nonlocal used
        used += _padded(count)
        return used - _padded(count)

    sizes = (math.prod(inputs.shape), *architecture.hidden, architecture.outputs)
    layers, heads = records(len(sizes) - 1, LAYER), records(1, HEAD)
    head, norm = heads[0], architecture.layer_norm
    for layer, given, made in zip(layers, sizes, sizes[1:], strict=False):
        layer.inputs, layer.outputs, layer.width = given, made, _padded(made)
        layer.input_stride, layer.stride = _stride(given), _stride(made)
        layer.weight, layer.bias = take(_padded(given) * layer.stride), take(made)
        layer.gain, layer.shift = take(made * norm), take(made * norm)
    head.set_size, used = used, used * (len(SETS) if trains else 1)

    given = take(0 if inputs.is_one_hot else rows * layers[0].input_stride)
    for layer in layers:
        layer.given, layer.made, layer.ones = given, take(rows * layer.stride), take(layer.width)
        layer.normalised, layer.spreads = take(rows * layer.stride * norm), take(rows * norm)
        layer.slopes, given = take(rows * layer.stride * trains), layer.made
    head.zeros = take(max(sizes[1:]))
    head.sample_stride, taken = _stride(rows), layers[inputs.is_one_hot :]["input_stride"]
    widest = max(head.sample_stride, *layers["width"])
    head.transposed = take(trains * widest * max(taken, default=0))
    head.scratch = take(inputs.frame_size + WIDE)
    take(WIDE)  # which a product reads

    spare = np.zeros(used + LANES, np.float32)
    memory = spare[-spare.ctypes.data % 64 // 4 :][:used]  # whole vectors in whole cache lines
    for layer in layers:
        memory[layer.ones :][: layer.outputs] = 1
    head.dueling, head.layer_norm = architecture.dueling, norm
    head.values = architecture.outputs - architecture.dueling
    first_inputs, *loaded = _input_room(architecture, head, rows)
    return Network(memory, heads, layers, first_inputs, offsets, scales, *loaded)


def _input_room(architecture: Architecture, head: np.record, rows: int) -> tuple[Array, ...]:
    inputs, shape = architecture.inputs, architecture.inputs.bounds[0].shape
    head["is_one_hot"], head["centre"] = inputs.is_one_hot, -1
    stored = np.dtype(np.uint8 if inputs.space.dtype == bool else inputs.space.dtype)
    head["number_type"] = [*map(np.dtype, NUMBER_TYPES)].index(stored)
    head["is_index"] = inputs.is_one_hot and shape == (1,)
    if inputs.is_one_hot:
        first = inputs.first_inputs
    else:  # a centred image starts in the corner of its wider field
        first = np.arange(math.prod(inputs.shape)).reshape(inputs.shape)[*map(slice, shape)]
    if inputs.centre_on is not None:
        head["centre"] = inputs.centre_on % (shape[2] // inputs.frames)
        head["keeps_place"] = inputs.keeps_place
        head["height"], head["width"], head["depth"] = shape
    by_frame = first.reshape(-1, inputs.frames, shape[-1] // inputs.frames).swapaxes(0, 1)
    return (
        np.ascontiguousarray(by_frame.reshape(inputs.frames, -1), np.int32),
        np.zeros(inputs.frame_size),
        records(rows * first.size + 1, ENTRY),
        np.zeros(rows + 1, np.int64),
        np.zeros(rows, np.int64),
        np.zeros(inputs.shape[0] * head["is_index"], np.int32),
    )


def tensors(network: Network, which: int) -> Weights:
    """Views of one set of parameters, by the names in a checkpoint."""
    return dict(_views(network, network.memory[which * network.head[0].set_size :]))


def _views(network: Network, memory: Array) -> Iterator[tuple[str, Array]]:
    for number, layer in enumerate(network.layers):
        weight = memory[layer.weight :][: layer.inputs * layer.stride].reshape(layer.inputs, -1)
        yield f"dense{number}.weight", weight[:, : layer.outputs]
        yield f"dense{number}.bias", memory[layer.bias :][: layer.outputs]
        if network.head[0].layer_norm and number < len(network.layers) - 1:
            yield f"norm{number}.weight", memory[layer.gain :][: layer.outputs]
            yield f"norm{number}.bias", memory[layer.shift :][: layer.outputs]
