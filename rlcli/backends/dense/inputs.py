"""Turns stored observations into a dense network's inputs. They are listed without their zeros, so
that one-hot inputs and mostly black images cost a few rows of the first layer each."""

import numpy as np

from rlcli.backends.dense.layout import Network
from rlcli.backends.dense.vectors import WIDE, load_wide, lowest_bit, nonzero_lanes, widen
from rlcli.kernels import Array, Record, routine, rule

DENSE_SHARE, FEW_INPUTS = 0.25, 8
"""With more inputs than these that are not zero, a whole product is quicker."""


@routine
def load_inputs(network: Network, frames: Array, rows: Array) -> None:
    """`rows` is indexed [sample, frame], and names rows of `frames`, which are bytes."""
    head, entries, count, used = network.head[0], network.entries, 0, 0
    memory, offsets, scales = network.memory, network.offsets, network.scales
    seen, last = network.seen, rows.shape[1] - 1
    depth = np.uint32(head.depth // rows.shape[1])
    for sample in range(len(rows)):
        widen(frames[rows[sample, last]], head.number_type, seen)
        if head.is_index:
            index = np.uint64(seen[0])
            known = network.place_of_index[index]
            if known < count and entries[known].input == index:
                network.places[sample] = known
                continue
            network.place_of_index[index] = count
        shift = _centring(head, seen) if head.centre >= 0 else 0
        for frame in range(rows.shape[1]):
            if last:
                widen(frames[rows[sample, frame]], head.number_type, seen)
            first = network.first_inputs[frame]
            if head.is_one_hot:
                for part in range(len(seen)):
                    entry = entries[np.uint64(used + part)]
                    entry.input, entry.value = first[part] + seen[part], scales[part]
                used += len(seen)
                continue
            scaled = memory[head.scratch :]
            for part in range(len(seen)):
                scaled[part] = (seen[part] - offsets[part]) * scales[part]
            for start in range(0, len(seen), WIDE):
                bits = nonzero_lanes(load_wide(scaled, start))
                while bits:
                    place, entry = np.uint64(start + lowest_bit(bits)), entries[np.uint64(used)]
                    stays = head.keeps_place and np.uint32(place) % depth == head.centre
                    entry.input, entry.value = first[place] + shift * (not stays), scaled[place]
                    used, bits = used + 1, bits & bits - np.uint64(1)
        network.places[sample] = count
        count += 1
        network.ends[count] = used
    layer = network.layers[0]
    head.count = count
    head.is_sparse = head.is_one_hot or used <= count * max(FEW_INPUTS, DENSE_SHARE * layer.inputs)
    for row in range(0 if head.is_sparse else count):
        start = layer.given + row * layer.input_stride
        for at in range(start, start + layer.inputs):
            memory[np.uint64(at)] = 0
        for at in range(network.ends[row], network.ends[row + 1]):
            memory[np.uint64(start + entries[at].input)] = entries[at].value


@rule
def _centring(head: Record, image: Array) -> int:
    """The shift of every input that brings a channel's brightest pixel to the field's middle."""
    depth, brightest = len(image) // (head.height * head.width), head.centre
    top = image[brightest]
    for at in range(head.centre, len(image), depth):
        if image[np.uint64(at)] > top:
            brightest, top = at, image[np.uint64(at)]
    row, column = divmod(brightest // depth, head.width)
    pixels = (head.height - 1 - row) * (2 * head.width - 1) + head.width - 1 - column
    return int(pixels * head.depth)
