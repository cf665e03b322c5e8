"""Reading an array on disk a slab at a time, along its first or last axis."""

import os
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.once import Once
from sparsecli.core.source import READ_BYTES
from sparsecli.io.matrices.failures import damaged
from sparsecli.io.matrices.stamp import FileStamp

BAND_BYTES = 1 << 25
CACHED_BANDS = 12  # a sparse matrix has three arrays, and threads straddle the border of two bands
CACHED_BYTES = 3 * BAND_BYTES
BANDS_AHEAD = 6
RUN_BYTES = 1 << 14  # a shorter read costs more in the call than in the copy

# One cache for the process, so that memory does not grow with the number of files.
_bands: OrderedDict[tuple["Slabs", int], Once[Array]] = OrderedDict()
_bands_lock = Lock()


@dataclass(frozen=True)
class Slabs(ABC):
    """A band is the thinnest slab that is cheap to fetch. Bands that a read uses in part are kept."""

    file: FileStamp
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axis: int  # 0 or -1

    @property
    @abstractmethod
    def band(self) -> int: ...

    @abstractmethod
    def fetch(self, start: int, stop: int) -> Array: ...

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def slice_bytes(self) -> int:
        return max(1, prod(self.shape_of(1)) * self.dtype.itemsize)

    def shape_of(self, length: int) -> tuple[int, ...]:
        return (length, *self.shape[1:]) if self.axis == 0 else (*self.shape[:-1], length)

    def index(self, start: int, stop: int) -> tuple[Any, ...]:
        return np.s_[start:stop, ...] if self.axis == 0 else np.s_[..., start:stop]

    def read(self, start: int, stop: int) -> Array:
        band, stop = self.band, min(stop, self.length)
        pieces = []
        while start < stop:
            offset = start % band
            if offset == 0 and stop - start >= band:
                end = stop - stop % band
                pieces.append(self.fetch(start, end))
            else:
                end = min(stop, start - offset + band)
                part = self._cached_band(start - offset)[self.index(offset, offset + end - start)]
                pieces.append(part.copy())  # a view would keep the whole band alive
            start = end
        if not pieces:
            return np.empty(self.shape_of(0), self.dtype)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=self.axis)

    def _cached_band(self, start: int) -> Array:
        """Rather than wait for the thread that is fetching it, another fetches a band further on."""
        wanted = self._entry(start)
        ahead = min(BANDS_AHEAD, CACHED_BYTES // (self.band * self.slice_bytes) - 2)
        for later in range(start, self.length, self.band)[1 : 1 + max(ahead, 0)]:
            if not wanted.is_being_made:
                break
            if (entry := self._entry(later)).value is None and not entry.is_being_made:
                entry.get()
                break
        return wanted.get()

    def _entry(self, start: int) -> Once[Array]:
        with _bands_lock:
            if (self, start) not in _bands:
                _bands[self, start] = Once(partial(self.fetch, start, min(start + self.band, self.length)))
                while len(_bands) > CACHED_BANDS or (
                    len(_bands) > 3 and sum(each.band * each.slice_bytes for each, _ in _bands) > CACHED_BYTES
                ):
                    _bands.popitem(last=False)
            _bands.move_to_end((self, start))
            return _bands[self, start]


@dataclass(frozen=True)
class RawSlabs(Slabs):
    """Plain values in C order, read with no mapping to stay resident and no lock between threads."""

    offset: int

    def __post_init__(self) -> None:
        end = self.offset + prod(self.shape) * self.dtype.itemsize
        if end > self.file.size or min(self.shape) < 0:
            raise damaged(self.file.path, f"its header claims {end:,} bytes and it has {self.file.size:,}")

    @property
    def band(self) -> int:
        if self.axis == 0:
            return 1
        wanted = max(READ_BYTES // self.slice_bytes, RUN_BYTES // self.dtype.itemsize)
        return max(1, min(wanted, self.length, BAND_BYTES // self.slice_bytes))

    def fetch(self, start: int, stop: int) -> Array:
        slab = np.empty(self.shape_of(stop - start), self.dtype)
        is_one_run = self.axis == 0 or stop - start == self.length
        runs = slab.reshape(1 if is_one_run else prod(self.shape[:-1]), -1).view(np.uint8)
        first = self.offset + start * (self.slice_bytes if self.axis == 0 else self.dtype.itemsize)
        stride = self.length * self.dtype.itemsize
        _fill(self.file, ((run, first + number * stride) for number, run in enumerate(runs)))
        return slab


@dataclass(frozen=True)
class RawPieces(Slabs):
    """A vector of plain values, with `piece` of them at each offset."""

    piece: int
    offsets: tuple[int, ...]

    @property
    def band(self) -> int:
        return 1

    def fetch(self, start: int, stop: int) -> Array:
        slab, runs = np.empty(stop - start, self.dtype), []
        for first in range(start - start % self.piece, stop, self.piece):
            low, high = max(start, first), min(stop, first + self.piece)
            offset = self.offsets[first // self.piece] + (low - first) * self.dtype.itemsize
            runs.append((slab[low - start : high - start].view(np.uint8), offset))
        _fill(self.file, runs)
        return slab


def _fill(stamp: FileStamp, runs: Iterable[tuple[Array, int]]) -> None:
    """Each run of bytes from its offset in the file."""
    with stamp.unchanged_path().open("rb", buffering=0) as file:
        for run, offset in runs:
            done = 0
            while done < len(run):
                if not (count := os.preadv(file.fileno(), [run[done:].data], offset + done)):
                    raise damaged(stamp.path, "it ends early")
                done += count
