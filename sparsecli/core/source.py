"""Where signals come from. Solvers see only this interface, so every job streams."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import scipy

from sparsecli.core.arrays import Array, Matrix, dense, is_sparse, rows_at, rows_between, stack
from sparsecli.errors import InputError

READ_BYTES = 1 << 22


class Source(ABC):
    """`count` signals of `width` features, as stored. May be read from several threads, and pickled."""

    name: str  # what an error message calls it
    count: int
    width: int
    dtype: np.dtype[Any]
    is_sparse = False
    chunk_rows = 1  # reads are cheapest when they start and stop at multiples of this
    patch_shape: tuple[int, ...] | None = None  # (height, width, channels) when a signal is a picture
    feature_names: Sequence[str] | None = None
    signal_names: Sequence[str] | None = None
    medium = "matrix"  # or what the signals are cut from, such as "images"
    is_finite = False  # whether reading already refuses NaN and infinity
    recipe: Mapping[str, Any] = {}  # the options that made these signals, for the result's settings

    @abstractmethod
    def read(self, start: int, stop: int) -> Matrix:
        """Signals `start` to `stop`. The caller does not write to them."""

    def whole(self) -> Array:
        """All the signals, dense."""
        return np.ascontiguousarray(dense(self.read(0, self.count)))

    def take(self, rows: Array) -> Matrix:
        """The signals at ascending positions, reading each stretch that holds any of them once."""
        step = max(1, READ_BYTES // (self.width * self.dtype.itemsize * self.chunk_rows)) * self.chunk_rows
        groups = np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1)
        return stack([self.read(int(group[0]), int(group[-1]) + 1)[group - group[0]] for group in groups])

    def sample_rows(self, count: int, random: np.random.Generator) -> Array:
        """Ascending positions of at most `count` signals that stand for the whole."""
        if count >= self.count:
            return np.arange(self.count)
        return np.sort(random.choice(self.count, count, replace=False, shuffle=False))

    def origins(self) -> dict[str, Any]:
        """What a result file needs, by path, to tell where each signal was cut from."""
        return {}

    def locate(self, row: int, column: int) -> str:
        """Where an entry is, for an error message."""
        return f"{self.name}: row {row}, column {column} (counting from 0)"


class ArraySource(Source):
    """A matrix or a stack of patches in memory. A single vector is one signal."""

    def __init__(self, values: Any, name: str = "signals") -> None:
        self.name = name
        self.is_sparse = is_sparse(values)
        values = scipy.sparse.csr_array(values) if self.is_sparse else np.atleast_2d(np.asarray(values))
        if self.is_sparse and not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
        if values.dtype.kind not in "biuf":
            raise InputError(f"{name}: holds {values.dtype} values; only real numbers can be used")
        if values.ndim > 4:
            raise InputError(f"{name}: has {values.ndim} axes; give a matrix or a stack of patches")
        if values.ndim > 2:
            self.patch_shape = (*values.shape[1:], 1)[:3]
            values = values.reshape(len(values), prod(values.shape[1:]))
        self.values: Matrix = values
        self.count, self.width = values.shape
        self.dtype = values.dtype

    def read(self, start: int, stop: int) -> Matrix:
        return rows_between(self.values, start, stop)

    def take(self, rows: Array) -> Matrix:
        return rows_at(self.values, rows)


class JoinedSource(Source):
    """Several sources of one width, end to end."""

    def __init__(self, parts: Sequence[Source]) -> None:
        first = parts[0]
        for part in parts:
            if part.width != first.width:
                raise InputError(
                    f"{part.name}: has {part.width} features but {first.name} has {first.width}; "
                    "inputs must be of one width"
                )
        named = [part for part in parts if part.feature_names is not None]
        for part in named[1:]:
            if list(part.feature_names or ()) != list(named[0].feature_names or ()):
                raise InputError(
                    f"{part.name}: its feature names differ from those of {named[0].name}; "
                    "inputs must have the same features in the same order"
                )
        self.parts = list(parts)
        self.starts = np.cumsum([0, *(part.count for part in parts)])
        self.name = first.name if len(parts) == 1 else f"{first.name} and {len(parts) - 1} more"
        self.count, self.width = int(self.starts[-1]), first.width
        self.dtype = np.result_type(*{part.dtype for part in parts})
        self.is_sparse = any(part.is_sparse for part in parts)
        self.chunk_rows = max(part.chunk_rows for part in parts)
        self.patch_shape = first.patch_shape
        self.feature_names = named[0].feature_names if named else None
        if all(part.signal_names is not None for part in parts):
            self.signal_names = [name for part in parts for name in part.signal_names or ()]

    def read(self, start: int, stop: int) -> Matrix:
        pieces = []
        while start < stop:
            part, offset = self._part_at(start)
            length = min(stop - start, part.count - offset)
            pieces.append(part.read(offset, offset + length))
            start += length
        return stack(pieces)

    def take(self, rows: Array) -> Matrix:
        cuts = pairwise(np.searchsorted(rows, self.starts))
        return stack(
            [
                part.take(rows[low:high] - start)
                for part, start, (low, high) in zip(self.parts, self.starts, cuts, strict=False)
                if high > low
            ]
        )

    def locate(self, row: int, column: int) -> str:
        part, offset = self._part_at(row)
        return part.locate(offset, column)

    def _part_at(self, row: int) -> tuple[Source, int]:
        index = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.parts[index], row - int(self.starts[index])
