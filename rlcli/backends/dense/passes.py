"""A dense network's forward and backward passes, on the inputs that are loaded."""

import numpy as np

from rlcli.backends.architecture import NORM_EPSILON
from rlcli.backends.dense.layout import GRADIENT, Network
from rlcli.backends.dense.products import Matrix, multiply, transpose
from rlcli.backends.dense.vectors import (
    LANES,
    at_least,
    load,
    multiply_add,
    store,
    total,
    where_positive,
)
from rlcli.kernels import Array, Record, routine, rule


@routine
def forward(network: Network, which: int) -> None:
    """Under one set of parameters."""
    memory, head, last = network.memory, network.head[0], len(network.layers) - 1
    base, count = which * head.set_size, head.count
    for number in range(last + 1):
        layer, is_normalised = network.layers[number], head.layer_norm and number < last
        floor = -np.inf if is_normalised or number == last else 0.0
        if number == 0 and head.is_sparse:
            _look_up(network, layer, base, floor)
        else:
            given, made = Matrix(layer.given, layer.input_stride), _rows(layer, layer.made)
            weight, shape = _rows(layer, base + layer.weight), (count, layer.inputs, layer.width)
            multiply(memory, made, given, weight, base + layer.bias, floor, shape)
        if is_normalised:
            _normalise(memory, layer, base, count, head.zeros)


@routine
def read_outputs(network: Network, q: Array) -> None:
    """Each loaded sample's, after a forward pass. A narrower `q` gets each action's mean."""
    memory, head, layer = network.memory, network.head[0], network.layers[-1]
    values, atoms = head.values, head.values // q.shape[1]
    for sample in range(len(q)):
        at, level = layer.made + network.places[sample] * layer.stride, 0.0
        if head.dueling:  # the last output is the state's value (Wang et al. 2016)
            level = memory[at + values] - _mean(memory, at, values)
        if atoms == 1:
            for output in range(values):
                q[sample, output] = memory[np.uint64(at + output)] + level
        else:
            for action in range(q.shape[1]):
                q[sample, action] = _mean(memory, at + action * atoms, atoms) + level


@rule
def _mean(memory: Array, start: int, count: int) -> float:
    summed = 0.0
    for at in range(start, start + count):
        summed += memory[np.uint64(at)]
    return summed / count


@routine
def backward(network: Network, actions: Array, slopes: Array) -> None:
    """After a forward pass on the weights: the gradient of Σ slope × output. `slopes` is indexed
    [sample, atom], for the outputs of that sample's action."""
    memory, head, layer = network.memory, network.head[0], network.layers[-1]
    base, count, zero = GRADIENT * head.set_size, head.count, load(network.memory, head.zeros)
    for at in range(0, count * layer.stride, LANES):
        store(memory, layer.slopes + at, zero)
    for sample in range(len(slopes)):
        at = layer.slopes + network.places[sample] * layer.stride
        for atom in range(slopes.shape[1]):
            memory[at + actions[sample] * slopes.shape[1] + atom] += slopes[sample, atom]
        if head.dueling:
            memory[at + head.values] += slopes[sample, 0]
            for output in range(head.values):
                memory[np.uint64(at + output)] -= slopes[sample, 0] / head.values

    for number in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[number]
        own, given = _rows(layer, layer.slopes), Matrix(layer.given, layer.input_stride)
        for column in range(0, layer.width, LANES):
            summed = zero
            for row in range(count):
                summed = summed + load(memory, layer.slopes + row * layer.stride + column)
            store(memory, base + layer.bias + column, summed)
        if number == 0 and head.is_sparse:
            _add_to_rows(network, layer, base)
        else:
            out, shape = _rows(layer, base + layer.weight), (layer.inputs, count, layer.width)
            flipped = Matrix(head.transposed, head.sample_stride)
            transpose(memory, flipped, given, count, layer.inputs)
            multiply(memory, out, flipped, own, head.zeros, -np.inf, shape)
        if number:
            below = network.layers[number - 1]
            flipped, out = _rows(below, head.transposed), _rows(below, below.slopes)
            transpose(memory, flipped, _rows(layer, layer.weight), below.width, layer.outputs)
            shape = count, layer.outputs, below.width
            multiply(memory, out, own, flipped, head.zeros, -np.inf, shape)
            for at in range(0, count * below.stride, LANES):
                slope = load(memory, below.slopes + at)
                store(
                    memory, below.slopes + at, where_positive(load(memory, below.made + at), slope)
                )
            if head.layer_norm:
                _through_normalisation(memory, below, base, count, head.zeros)


@rule
def _rows(layer: Record, start: int) -> Matrix:
    """With a column for each of a layer's outputs."""
    return Matrix(start, layer.stride)


@rule
def _look_up(network: Network, layer: Record, base: int, floor: float) -> None:
    memory, stride, weights = network.memory, layer.stride, base + layer.weight
    for row in range(network.head[0].count):
        first, end = network.ends[row], network.ends[row + 1]
        for column in range(0, layer.width, LANES):
            summed = load(memory, base + layer.bias + column)
            for at in range(first, end):
                entry = network.entries[np.uint64(at)]
                weight = load(memory, weights + entry.input * stride + column)
                summed = multiply_add(entry.value, weight, summed)
            store(memory, layer.made + row * stride + column, at_least(summed, floor))


@rule
def _add_to_rows(network: Network, layer: Record, base: int) -> None:
    """The first layer's gradient is zero beforehand, because Adam's step clears it."""
    memory, stride, width = network.memory, layer.stride, layer.width
    for row in range(network.head[0].count):
        slopes = layer.slopes + row * stride
        for at in range(network.ends[row], network.ends[row + 1]):
            entry = network.entries[np.uint64(at)]
            place, value = base + layer.weight + entry.input * stride, entry.value
            for column in range(0, width, LANES):
                slope, before = load(memory, slopes + column), load(memory, place + column)
                store(memory, place + column, multiply_add(value, slope, before))


@rule
def _normalise(memory: Array, layer: Record, base: int, count: int, zeros: int) -> None:
    """Layer normalisation (Ba, Kiros and Hinton 2016), and then ReLU. The rows' spreads come in a
    pass of their own, in which the processor can work on several at once."""
    width, stride, share = layer.width, layer.stride, np.float32(1 / layer.outputs)
    made, normalised, ones, zero = layer.made, layer.normalised, layer.ones, load(memory, zeros)
    for row in range(count):
        summed = squares = zero
        for column in range(0, width, LANES):
            summed = summed + load(memory, made + row * stride + column)
        mean = total(summed) * share
        for column in range(0, width, LANES):
            at = row * stride + column
            centred = (load(memory, made + at) - mean) * load(memory, ones + column)
            squares = multiply_add(centred, centred, squares)
            store(memory, normalised + at, centred)
        variance = total(squares) * share + np.float32(NORM_EPSILON)
        memory[np.uint64(layer.spreads + row)] = np.float32(1) / np.sqrt(variance)
    for column in range(0, width, LANES):
        gain, shift = (
            load(memory, base + layer.gain + column),
            load(memory, base + layer.shift + column),
        )
        for row in range(count):
            at = row * stride + column
            normal = load(memory, normalised + at) * memory[np.uint64(layer.spreads + row)]
            store(memory, normalised + at, normal)
            store(memory, made + at, at_least(multiply_add(normal, gain, shift), zero))


@rule
def _through_normalisation(memory: Array, layer: Record, base: int, count: int, zeros: int) -> None:
    width, stride, share = layer.width, layer.stride, np.float32(1 / layer.outputs)
    slopes, normalised, ones, zero = layer.slopes, layer.normalised, layer.ones, load(memory, zeros)
    for column in range(0, width, LANES):
        gain, by_gain, by_shift = load(memory, layer.gain + column), zero, zero
        for at in range(column, count * stride, stride):
            slope = load(memory, slopes + at)
            by_gain = multiply_add(slope, load(memory, normalised + at), by_gain)
            by_shift = by_shift + slope
            store(memory, slopes + at, slope * gain)
        store(memory, base + layer.gain + column, by_gain)
        store(memory, base + layer.shift + column, by_shift)
    for row in range(count):
        summed = along = zero
        for at in range(row * stride, row * stride + width, LANES):
            slope = load(memory, slopes + at)
            summed, along = (
                summed + slope,
                multiply_add(slope, load(memory, normalised + at), along),
            )
        mean, lean = total(summed) * share, total(along) * share
        spread = memory[np.uint64(layer.spreads + row)]
        for column in range(0, width, LANES):
            at = row * stride + column
            slope = load(memory, slopes + at) - multiply_add(
                load(memory, normalised + at), lean, mean
            )
            store(memory, slopes + at, slope * spread * load(memory, ones + column))
