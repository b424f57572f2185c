"""Safetensors files: policies written a seed at a time, and state sealed with checksums."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import msgpack
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.runs.reader import Shapes
from rlcli.runs.writer import replacing

_DOCUMENT, _SEAL = "document", "seal"
_LONGEST_NUMBER = 10**15
_UNREADABLE = (OSError, SafetensorError, ValueError, LookupError, TypeError)


@contextmanager
def writing_weights(
    path: Path, shapes: Shapes, seeds: range
) -> Iterator[Callable[[int, Mapping[str, Array]], None]]:
    """Gives a function that adds one seed's tensors, as `seed/name`.

    The library wants every tensor in memory at once. The format lets spaces pad the header, so
    room is left for it here, and it is written last.
    """

    def entry(kind: str, shape: tuple[int, ...], begin: int, end: int) -> dict[str, Any]:
        return {"dtype": kind, "shape": shape, "data_offsets": (begin, end)}

    widest = {
        f"{seeds[-1]}/{name}": entry("F64", shape, _LONGEST_NUMBER, _LONGEST_NUMBER)
        for name, shape in shapes.items()
    }
    room = 8 * (len(json.dumps(widest)) * len(seeds) // 8 + 1)
    header: list[str] = []
    with replacing(path, durable=True) as partial, partial.open("wb") as file:
        start = file.seek(8 + room)

        def add(seed: int, weights: Mapping[str, Array]) -> None:
            for name, part in weights.items():
                begin = file.tell() - start
                end = begin + file.write(np.ascontiguousarray(part).data)
                kind = f"{part.dtype.kind.upper()}{8 * part.itemsize}"
                described = entry(kind, part.shape, begin, end)
                header.append(json.dumps({f"{seed}/{name}": described})[1:-1])

        yield add
        file.seek(0)
        file.write(room.to_bytes(8, "little") + f"{{{','.join(header)}}}".ljust(room).encode())


def write_sealed(path: Path, document: Any, tensors: Mapping[str, Array]) -> None:
    """Tensors beside plain data. As JSON, many small runs' curves would cost 3% of their time."""
    parts = {name: np.asarray(part, order="C") for name, part in tensors.items()}
    checksums = {name: _checksum(part) for name, part in parts.items()}
    packed = msgpack.packb([document, checksums], unicode_errors="backslashreplace")
    parts[_DOCUMENT] = np.frombuffer(packed, np.uint8)
    with replacing(path, durable=True) as partial:
        safetensors.numpy.save_file(parts, partial, {_SEAL: str(_checksum(parts[_DOCUMENT]))})
        # The library makes its file private, unlike the others in the folder.
        partial.chmod(path.parent.stat().st_mode & 0o666)


def _checksum(part: Array) -> int:
    return zlib.crc32(part.data, zlib.crc32(f"{part.dtype.str}{part.shape}".encode()))


class Sealed:
    """What `write_sealed` wrote. Damage is an `InputError` that ends with `way_out`."""

    def __init__(self, path: Path, way_out: str) -> None:
        self._path, self._way_out = path, way_out
        with self.reading():
            self._file = cast(Any, safe_open(path, "numpy"))
            self._checksums = {_DOCUMENT: int(self._file.metadata()[_SEAL])}
            self.document, self._checksums = msgpack.unpackb(self.tensor(_DOCUMENT).data)

    def tensor(self, name: str) -> Array:
        with self.reading():
            part: Array = self._file.get_tensor(name)
            if _checksum(part) != self._checksums[name]:
                raise ValueError("a checksum does not match")
        return part

    def verify(self) -> None:
        for name in self._checksums:
            self.tensor(name)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around any use of what the file holds."""
        try:
            yield
        except InputError:
            raise
        except _UNREADABLE as error:
            raise InputError(f"{self._path} is damaged ({error}). {self._way_out}") from None
