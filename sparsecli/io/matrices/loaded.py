"""A matrix whose format does not allow reading it in parts."""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from sparsecli.core.arrays import Array, Matrix, is_sparse, rows_between
from sparsecli.core.memory import require_memory
from sparsecli.core.source import Source
from sparsecli.io.matrices.contents import MatrixEntry
from sparsecli.io.matrices.dense import patch_shape_of, real_type, signals_first
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.stamp import FileStamp
from sparsecli.io.matrices.text import TEXT_ENTRY_BYTES, is_text, text_column

Loader = Callable[[Path, MatrixEntry], Any]  # a module's function, so that it pickles by name
SPARSE_ENTRY_BYTES = 40  # a value and its indices, as read and again as rows


class LoadedSource(Source):
    """Held in memory, but pickled without its values: a worker loads them itself."""

    def __init__(
        self, name: str, path: Path, entry: MatrixEntry, flip: bool, load: Loader, nonzeros: int = 0
    ) -> None:
        if entry.is_sparse:
            size = nonzeros * SPARSE_ENTRY_BYTES + 8 * sum(entry.shape)
        else:
            size = prod(entry.shape) * (
                TEXT_ENTRY_BYTES if is_text(entry.dtype) else 2 * entry.dtype.itemsize
            )
        require_memory(size, f"{name}: loading it", "save it as .npy, or dense or CSR HDF5, which stream")
        self.name = name
        self._recipe = (name, FileStamp.of(path), entry, flip, load)
        values, self.patch_shape = _load_signals(*self._recipe)
        self._values: Matrix | None = values
        self.count, self.width = values.shape
        self.dtype, self.is_sparse = values.dtype, is_sparse(values)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_values": None}

    @property
    def values(self) -> Matrix:
        if self._values is None:
            self._values = _load_for_worker(*self._recipe)[0]
        return self._values

    def read(self, start: int, stop: int) -> Matrix:
        return rows_between(self.values, min(start, self.count), stop)

    def take(self, rows: Array) -> Matrix:
        return self.values[rows]


def _load_signals(
    name: str, file: FileStamp, entry: MatrixEntry, flip: bool, load: Loader
) -> tuple[Matrix, tuple[int, ...] | None]:
    with reading(name):
        values = load(file.unchanged_path(), entry)
    if is_text(values.dtype):
        return text_column(values.ravel().tolist()), None
    dtype = real_type(values.dtype, name)
    if is_sparse(values):
        rows = scipy.sparse.csr_array(values.T if flip else values)
        rows.sum_duplicates()
        return rows, None
    signals = np.ascontiguousarray(signals_first(np.atleast_2d(values), flip), dtype)
    return signals.reshape(len(signals), prod(signals.shape[1:])), patch_shape_of(signals.shape[1:], name)


_load_for_worker = lru_cache(maxsize=4)(_load_signals)  # each task unpickles the source anew
