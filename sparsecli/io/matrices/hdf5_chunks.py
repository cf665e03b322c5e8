"""Decoding a chunked dataset a row of chunks at a time, and each chunk once."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from math import prod
from typing import TypeAlias

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.observer import check_stop
from sparsecli.core.once import Once
from sparsecli.errors import SparsecliError
from sparsecli.io.hdf5 import open_hdf5
from sparsecli.io.matrices.slabs import BAND_BYTES, Slabs

INFLATED = ((h5py.h5z.FILTER_DEFLATE,), (h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE))

Box: TypeAlias = tuple[slice, ...]


@dataclass(frozen=True)
class ChunkedSlabs(Slabs):
    """`filters` are those to undo here, where threads do not wait for HDF5's one lock; none if HDF5 must."""

    dataset: str
    chunks: tuple[int, ...]
    filters: tuple[int, ...]

    @property
    def band(self) -> int:
        return max(1, min(self.chunks[self.axis], self.length))

    def fetch(self, start: int, stop: int) -> Array:
        slab = np.empty(self.shape_of(stop - start), self.dtype)
        for box, values in self.tiles(start, stop):
            slab[self.moved(box, -start)] = values
        return slab

    def tiles(self, start: int, stop: int) -> Iterator[tuple[Box, Array]]:
        """The place and the values of each chunk from `start`, which is where one begins, to `stop`."""
        ranges = [range(0, length, side) for length, side in zip(self.shape, self.chunks, strict=True)]
        ranges[self.axis] = range(start, stop, self.chunks[self.axis])
        with open_hdf5(self.file.unchanged_path()) as file:
            dataset = file[self.dataset]
            for corner in product(*ranges):
                box = tuple(map(slice, corner, np.minimum(np.add(corner, self.chunks), self.shape).tolist()))
                chunk = self._inflated(dataset, corner) if self.filters else None
                used = tuple(slice(side.stop - side.start) for side in box)
                yield box, dataset[box] if chunk is None else chunk[used]

    def moved(self, box: Box, shift: int) -> Box:
        sides = list(box)
        sides[self.axis] = slice(box[self.axis].start + shift, box[self.axis].stop + shift)
        return tuple(sides)

    def _inflated(self, dataset: h5py.Dataset, corner: tuple[int, ...]) -> Array | None:
        """None for a chunk that is absent, unfiltered or damaged, which HDF5 then reads or refuses."""
        from imagecodecs import deflate_decode

        size = self.dtype.itemsize
        with suppress(RuntimeError, OSError, ValueError):
            skipped_filters, packed = dataset.id.read_direct_chunk(corner)
            if not skipped_filters:
                data = np.frombuffer(deflate_decode(packed, out=prod(self.chunks) * size), np.uint8)
                if h5py.h5z.FILTER_SHUFFLE in self.filters:
                    data = np.stack(list(data.reshape(size, -1)), axis=1)
                return data.view(self.dtype).reshape(self.chunks)
        return None


@dataclass(frozen=True)
class SpilledSlabs(ChunkedSlabs):
    """For a row of chunks that is too large to hold: it is decoded into a temporary file."""

    @property
    def band(self) -> int:
        return max(1, BAND_BYTES // 2 // self.slice_bytes)

    def fetch(self, start: int, stop: int) -> Array:
        slab, side = np.empty(self.shape_of(stop - start), self.dtype), self.chunks[self.axis]
        for first in range(start - start % side, stop, side):
            low, high = max(start, first), min(stop, first + side)
            for box, values in _spill_of(self, first).get().read(low - first, high - first):
                place = list(box)
                place[self.axis] = slice(low - start, high - start)
                slab[tuple(place)] = values
        return slab


class Spill:
    """Each chunk of one row of them, with its signals one after another."""

    def __init__(self, slabs: ChunkedSlabs, first: int) -> None:
        self._slabs, self._places = slabs, []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for box, values in slabs.tiles(first, first + 1):
            values = np.ascontiguousarray(np.moveaxis(values, slabs.axis, 0))
            self._places.append((box, self._file.tell(), values.shape[1:]))
            try:
                self._file.write(values.reshape(-1).view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                raise SparsecliError(
                    f"{slabs.file.path}: its chunks cannot be unpacked in {tempfile.gettempdir()}: "
                    f"{error.strerror}; set TMPDIR to a folder with room"
                ) from error
            check_stop()

    def read(self, start: int, stop: int) -> Iterator[tuple[Box, Array]]:
        dtype = self._slabs.dtype
        for box, offset, shape in self._places:
            size = prod(shape) * dtype.itemsize
            data = os.pread(self._file.fileno(), (stop - start) * size, offset + start * size)
            yield box, np.moveaxis(np.frombuffer(data, dtype).reshape(-1, *shape), 0, self._slabs.axis)


@lru_cache(2)  # threads straddle the border of two
def _spill_of(slabs: ChunkedSlabs, first: int) -> Once[Spill]:
    return Once(partial(Spill, slabs, first))
