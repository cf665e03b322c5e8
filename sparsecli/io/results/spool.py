"""Per-signal arrays on their way to a result file, kept as raw bytes until their length is known."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import IO, Any

import numpy as np

from sparsecli.core.arrays import Array, Matrix

COPY_BYTES = 1 << 22


@dataclass
class Tape:
    """An array that grows at its end."""

    file: IO[bytes]
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    rows: int = 0

    def append(self, values: Array) -> None:
        self.file.write(np.ascontiguousarray(values, self.dtype).data)
        self.rows += len(values)

    def blocks(self) -> Iterator[Array]:
        row_bytes = self.dtype.itemsize * prod(self.row_shape)
        step = max(1, COPY_BYTES // row_bytes)
        self.file.seek(0)
        for start in range(0, self.rows, step):
            data = self.file.read(min(step, self.rows - start) * row_bytes)
            yield np.frombuffer(data, self.dtype).reshape(-1, *self.row_shape)


@dataclass
class SparseTapes:
    """The parts of a CSR matrix."""

    data: Tape
    indices: Tape
    indptr: Tape
    width: int

    def append(self, values: Any) -> None:
        self.indptr.append(values.indptr[bool(self.indptr.rows) :].astype(np.int64) + self.data.rows)
        self.data.append(values.data)
        self.indices.append(values.indices)


class Spool:
    """`new_file` opens an empty binary file."""

    def __init__(self, new_file: Callable[[], IO[bytes]]) -> None:
        self._new_file = new_file
        self.columns: dict[str, Tape | SparseTapes] = {}

    def append(self, columns: Mapping[str, Matrix]) -> None:
        for path, values in columns.items():
            if path not in self.columns:
                self.columns[path] = self._column_for(values)
            self.columns[path].append(values)

    def _column_for(self, values: Matrix) -> Tape | SparseTapes:
        if isinstance(values, np.ndarray):
            return Tape(self._new_file(), values.dtype, values.shape[1:])
        data, indices, indptr = (
            Tape(self._new_file(), np.dtype(dtype), ()) for dtype in (values.dtype, np.int32, np.int64)
        )
        return SparseTapes(data, indices, indptr, values.shape[1])
