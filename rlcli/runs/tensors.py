"""Safetensors files: policies written a seed at a time, and state. Both carry checksums."""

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
from rlcli.runs.writer import replacing

Shapes = Mapping[str, tuple[int, ...]]

_DOCUMENT, _SEAL = "document", "seal"
_CHUNK_BYTES = 2**18
_LONGEST_NUMBER = 10**15
_UNREADABLE = (OSError, SafetensorError, ValueError, LookupError, TypeError)


@contextmanager
def writing_weights(
    path: Path, shapes: Shapes, seeds: range
) -> Iterator[Callable[[int, Mapping[str, Array]], None]]:
    """Gives a function that adds one seed's tensors, as `seed/name`.

    The library wants every tensor in memory at once. The format lets spaces pad the header, so
    room is left for it here, and it is written last. Its checksum is of the tensors' bytes and then
    of the rest of the header.
    """

    def entry(kind: str, shape: tuple[int, ...], begin: int, end: int) -> dict[str, Any]:
        return {"dtype": kind, "shape": shape, "data_offsets": (begin, end)}

    widest = {
        f"{seeds[-1]}/{name}": entry("F64", shape, _LONGEST_NUMBER, _LONGEST_NUMBER)
        for name, shape in shapes.items()
    }
    room = 8 * ((len(_opening(0)) + len(json.dumps(widest)) * len(seeds)) // 8 + 1)
    header, checksum = [""], 0
    with replacing(path, durable=True) as partial, partial.open("wb") as file:
        start = file.seek(8 + room)

        def add(seed: int, weights: Mapping[str, Array]) -> None:
            nonlocal checksum
            for name, part in weights.items():
                begin, content = file.tell() - start, np.ascontiguousarray(part).data
                end, checksum = begin + file.write(content), zlib.crc32(content, checksum)
                kind = f"{part.dtype.kind.upper()}{8 * part.itemsize}"
                described = entry(kind, part.shape, begin, end)
                header.append(json.dumps({f"{seed}/{name}": described})[1:-1])

        yield add
        file.seek(0)
        rest = f"{','.join(header)}}}".encode().ljust(room - len(_opening(0)))
        file.write(room.to_bytes(8, "little") + _opening(zlib.crc32(rest, checksum)) + rest)


def _opening(checksum: int) -> bytes:
    return f'{{"__metadata__":{{"crc32":"{checksum:08x}"}}'.encode()


class WeightsFile:
    """What `writing_weights` wrote. Another program's file, without a checksum, opens too."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = cast(Any, safe_open(path, "numpy"))
            if "crc32" in (self._file.metadata() or {}):
                self._verify()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        except (SafetensorError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or train again.") from None

    def _verify(self) -> None:
        with self._path.open("rb") as file:
            header, checksum = file.read(int.from_bytes(file.read(8), "little")), 0
            while chunk := file.read(_CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
        if not header.startswith(_opening(zlib.crc32(header[len(_opening(0)) :], checksum))):
            raise ValueError("its checksum does not match")

    def seeds(self) -> set[str]:
        return {name.partition("/")[0] for name in self._file.keys()}  # noqa: SIM118

    def of_every_seed(self, name: str) -> dict[int, Array]:
        """One tensor, whatever its shape."""
        try:
            return {int(seed): self._file.get_tensor(f"{seed}/{name}") for seed in self.seeds()}
        except _UNREADABLE as error:
            raise InputError(f"{self._path} is damaged, or is not rlcli's: {error}") from None

    def read(self, seed: int, shapes: Shapes) -> dict[str, Array]:
        try:
            weights = {name: self._file.get_tensor(f"{seed}/{name}") for name in shapes}
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read seed {seed} from {self._path}: {error}") from None
        for name, shape in shapes.items():
            if weights[name].shape != shape:
                raise InputError(
                    f"{self._path} does not fit its config: {name} has the shape "
                    f"{weights[name].shape}, where {shape} is needed."
                )
        return weights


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
