"""A file of records, each some arrays and a JSON note, of which any undamaged beginning can be trusted.

A record is its header's length and checksum, the header, and the arrays, whose checksums are in the header.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array

PREFIX = struct.Struct("<II")


class Stored(NamedTuple):
    """An array in the file."""

    dtype: DTypeLike
    shape: Sequence[int]
    checksum: int
    offset: int


class Record(NamedTuple):
    note: Any
    arrays: dict[str, Stored]
    end: int


class RecordFile:
    """Never cut short, only written over. So two runs of one job, which write equal bytes, can share it."""

    def __init__(self, file: IO[bytes], identity: str) -> None:
        self.file, self.end = file, 0
        self._identity = identity

    def append(self, note: Any, arrays: Mapping[str, Array]) -> Record:
        """The arrays are contiguous."""
        described = {name: [each.dtype.str, each.shape, _checksum(each)] for name, each in arrays.items()}
        header = json.dumps([note, described]).encode()
        start = PREFIX.pack(len(header), self._header_checksum(header, self.end)) + header
        record = _record(note, described, self.end + len(start))
        pieces: list[Any] = [start, *(_bytes_of(each).data for each in arrays.values())]
        end = self.end + os.pwritev(self.file.fileno(), pieces, self.end)
        while end < record.end:  # a short write; the next one says why
            end += os.pwrite(self.file.fileno(), b"".join(pieces)[end - self.end :], end)
        self.end = end
        return record

    def records(self) -> Iterator[Record]:
        """Up to the first damaged header."""
        offset, descriptor = 0, self.file.fileno()
        while len(prefix := os.pread(descriptor, PREFIX.size, offset)) == PREFIX.size:
            length, checksum = PREFIX.unpack(prefix)
            header = os.pread(descriptor, min(length, 1 << 24), offset + PREFIX.size)
            if not header or self._header_checksum(header, offset) != checksum:
                return
            note, described = json.loads(header)
            yield (record := _record(note, described, offset + PREFIX.size + length))
            offset = record.end

    def load(self, stored: Stored) -> Array | None:
        """None if it is damaged."""
        values = np.empty(stored.shape, stored.dtype)
        count = os.preadv(self.file.fileno(), [_bytes_of(values).data], stored.offset)
        return values if count == values.nbytes and _checksum(values) == stored.checksum else None

    def _header_checksum(self, header: bytes, offset: int) -> int:
        """After a power cut a file may show old data, which must not pass for this job's at this place."""
        return zlib.crc32(header, zlib.crc32(f"{self._identity} {offset}".encode()))


def _record(note: Any, described: Mapping[str, Any], offset: int) -> Record:
    arrays = {}
    for name, (dtype, shape, checksum) in described.items():
        arrays[name] = Stored(dtype, shape, checksum, offset)
        offset += prod(shape) * np.dtype(dtype).itemsize
    return Record(note, arrays, offset)


def _bytes_of(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)


def _checksum(values: Array) -> int:
    from imagecodecs import deflate_crc32  # several times faster than zlib's

    return int(deflate_crc32(cast(bytes, _bytes_of(values)))) if values.size else 0
