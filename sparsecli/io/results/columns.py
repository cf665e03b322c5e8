"""The arrays of a result file that are filled block by block.

HDF5 only sets their places aside, and the values go straight to the file. Where a block lies depends on the
sizes of the blocks before it alone, so a file that a killed run left can be read without its metadata.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
import scipy
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array, Matrix, dense, is_sparse
from sparsecli.io.output_file import OutputFile

CHUNKS = 16  # that a sparse matrix is expected to fill; the unused end of the last one is wasted
SHORTEST_CHUNK, LONGEST_CHUNK = 1 << 10, 1 << 20
NARROW_LIMIT = 2**31


class Size(NamedTuple):
    """A block without its values."""

    dtype: str
    shape: tuple[int, ...]
    nonzeros: int | None

    @classmethod
    def of(cls, block: Any) -> Self:
        return cls(block.dtype.str, block.shape, block.nnz if is_sparse(block) else None)


class Tape:
    """A dataset that is filled from its start. One with a `chunk` length is a vector that grows."""

    def __init__(
        self, group: h5py.Group, name: str, dtype: DTypeLike, shape: tuple[int, ...], chunk: int = 0
    ) -> None:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        growth = {"chunks": (chunk,), "maxshape": (None,)} if chunk else {}
        self.dataset = group.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never", **growth)
        self.dtype, self.filled, self._end = np.dtype(dtype), 0, 0  # counted in values
        self._offsets = [] if chunk else [self.dataset.id.get_offset()]
        self._run = chunk or max(1, prod(shape))  # the values at each offset

    def make_room(self, count: int) -> None:
        """For the next so many values."""
        self._end = self.filled + count
        if new_chunks := range(len(self._offsets) * self._run, self._end, self._run):
            self.dataset.resize((self._end,))
            locate = self.dataset.id.get_chunk_info_by_coord
            self._offsets += [locate((first,)).byte_offset for first in new_chunks]

    def write(self, file: OutputFile, values: Array) -> None:
        for offset, piece in self._placed(values):
            file.seek(offset)
            file.write(piece)
        self.filled = self._end

    def read(self, descriptor: int) -> Array:
        """What another file holds where the next values belong."""
        values = np.zeros(self._end - self.filled, self.dtype)
        for offset, piece in self._placed(values):
            os.preadv(descriptor, [piece], offset)
        return values

    def _placed(self, values: Array) -> Iterator[tuple[int, Any]]:
        borders = range(-self.filled % self._run or self._run, len(values), self._run)
        for start, stop in pairwise([0, *borders, len(values)] if len(values) else []):
            number, within = divmod(self.filled + start, self._run)
            yield self._offsets[number] + within * values.itemsize, values[start:stop]


class Column(ABC):
    """An array with a row for each signal, which is stored on `tapes`."""

    tapes: list[Tape]

    @abstractmethod
    def make_room(self, size: Size) -> None:
        """For the next block. To do so again changes nothing."""

    @abstractmethod
    def _members(self, block: Matrix) -> list[Array]: ...

    def flattened(self, block: Matrix) -> list[Array]:
        """What the next block adds to each tape."""
        members = zip(self.tapes, self._members(block), strict=True)
        return [np.ascontiguousarray(values, tape.dtype).ravel() for tape, values in members]

    def finish(self) -> None:  # noqa: B027
        """After the last block."""


class DenseColumn(Column):
    def __init__(self, file: h5py.File, path: str, rows: int, first: Size) -> None:
        self.tapes = [Tape(file, path, first.dtype, (rows, *first.shape[1:]))]

    def make_room(self, size: Size) -> None:
        self.tapes[0].make_room(prod(size.shape))

    def _members(self, block: Any) -> list[Array]:
        return [dense(block)]


class SparseColumn(Column):
    """anndata's CSR group, which wants one integer type for both of its index arrays."""

    def __init__(self, file: h5py.File, path: str, rows: int, first: Size, output: OutputFile) -> None:
        shape, nonzeros = (rows, first.shape[1]), first.nonzeros or 0
        self._group, self._output = file.create_group(path), output
        self._group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape})
        expected, self._chunk = nonzeros, 0
        if first.shape[0] < rows:
            expected = max(rows, nonzeros * rows // first.shape[0])
            self._chunk = min(max(expected // CHUNKS, SHORTEST_CHUNK), LONGEST_CHUNK)
        entries = (0 if self._chunk else nonzeros,)
        index_type = np.int32 if max(*shape, expected) < NARROW_LIMIT else np.int64
        self.tapes = [
            Tape(self._group, "data", first.dtype, entries, self._chunk),
            Tape(self._group, "indices", index_type, entries, self._chunk),
            Tape(self._group, "indptr", index_type, (rows + 1,)),
        ]
        self._narrow: list[Tape] = []  # kept open, or HDF5 would give their places to others

    def make_room(self, size: Size) -> None:
        nonzeros = size.nonzeros or 0
        if self.tapes[1].filled + nonzeros >= NARROW_LIMIT and self.tapes[1].dtype == np.int32:
            self._widen()
        data, indices, pointers = self.tapes
        data.make_room(nonzeros)
        indices.make_room(nonzeros)
        pointers.make_room(size.shape[0] + (not pointers.filled))

    def _members(self, block: Any) -> list[Array]:
        data, _, pointers = self.tapes
        ends = np.add(block.indptr[bool(pointers.filled) :], data.filled, dtype=pointers.dtype)
        return [block.data[: block.nnz], block.indices[: block.nnz], ends]

    def finish(self) -> None:
        for tape in self.tapes[:2] if self._chunk else ():
            tape.dataset.resize((tape.filled,))

    def _widen(self) -> None:
        """The first block promised fewer non-zeros than there are."""
        self.finish()
        self._narrow = self.tapes[1:]
        del self._group["indices"], self._group["indptr"]
        self.tapes[1:] = [
            Tape(self._group, "indices", np.int64, (0,), self._chunk),
            Tape(self._group, "indptr", np.int64, self._narrow[1].dataset.shape),
        ]
        for narrow, wide in zip(self._narrow, self.tapes[1:], strict=True):
            while wide.filled < narrow.filled:
                values = narrow.dataset[wide.filled : min(wide.filled + LONGEST_CHUNK, narrow.filled)]
                wide.make_room(len(values))
                wide.write(self._output, values.astype(np.int64))


class Columns:
    """Some columns of `rows` rows, which are filled side by side. Each is as dense as its first block."""

    def __init__(self, file: h5py.File, output: OutputFile, rows: int) -> None:
        self._file, self.output, self._rows = file, output, rows
        self._columns: dict[str, Column] = {}

    def append(self, blocks: Mapping[str, Matrix]) -> tuple[dict[str, Size], list[Array]]:
        """Returns what `make_room` and `write` were given."""
        blocks = {path: self._conformed(path, block) for path, block in blocks.items()}
        self.make_room(sizes := {path: Size.of(block) for path, block in blocks.items()})
        arrays = [each for path, column in self._columns.items() for each in column.flattened(blocks[path])]
        self.write(arrays)
        return sizes, arrays

    def make_room(self, sizes: dict[str, Size]) -> None:
        for path, size in sorted(sizes.items()):
            if path not in self._columns:
                layout = self._file, path, self._rows, size
                is_dense = size.nonzeros is None
                self._columns[path] = DenseColumn(*layout) if is_dense else SparseColumn(*layout, self.output)
            self._columns[path].make_room(size)

    def read(self, descriptor: int) -> list[Array]:
        """What another file holds in that room."""
        return [tape.read(descriptor) for tape in self._tapes()]

    def write(self, arrays: list[Array]) -> None:
        for tape, values in zip(self._tapes(), arrays, strict=True):
            tape.write(self.output, values)
        self.output.check()

    def finish(self) -> None:
        for column in self._columns.values():
            column.finish()

    def _tapes(self) -> list[Tape]:
        return [tape for column in self._columns.values() for tape in column.tapes]

    def _conformed(self, path: str, block: Matrix) -> Matrix:
        needs_sparse = isinstance(self._columns.get(path), SparseColumn) and not is_sparse(block)
        return scipy.sparse.csr_array(block) if needs_sparse else block
