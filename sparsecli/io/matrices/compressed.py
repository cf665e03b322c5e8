"""Compressed sparse rows, checked before any compiled code follows their indices."""

from typing import Any

import numpy as np
import scipy

from sparsecli.core.arrays import Array
from sparsecli.core.source import Source
from sparsecli.io.matrices.dense import real_type
from sparsecli.io.matrices.failures import damaged, reading
from sparsecli.io.matrices.slabs import Slabs


def sparse_type(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    dtype = real_type(dtype, name)
    return np.dtype(np.float32) if dtype == np.float16 else dtype  # SciPy has no sparse float16


def check_pointers(pointers: Array, stored: int, name: str) -> None:
    # SciPy's own check passes any pointers that end in zero.
    if pointers[0] < 0 or pointers[-1] > stored or (pointers[1:] < pointers[:-1]).any():
        raise damaged(name, "the pointers of its sparse matrix are out of order")


def checked_rows(
    values: Array, indices: Array, pointers: Array, width: int, name: str
) -> "scipy.sparse.csr_array":
    """A canonical matrix, from pointers that have been checked."""
    if len(indices) and (indices.min() < 0 or indices.max() >= width):
        raise damaged(name, "an index of its sparse matrix is out of range")
    index_type = scipy.sparse.get_index_dtype(maxval=max(width, len(indices), len(pointers)))
    values = values.astype(sparse_type(values.dtype, name), copy=False)
    rows = scipy.sparse.csr_array(
        (values, indices.astype(index_type), (pointers - pointers[0]).astype(index_type)),
        shape=(len(pointers) - 1, width),
    )
    rows.sum_duplicates()
    return rows


class CompressedSource(Source):
    """Rows streamed from the three arrays of a CSR matrix."""

    is_sparse = True

    def __init__(self, name: str, values: Slabs, indices: Slabs, pointers: Slabs, width: int) -> None:
        self.name, self.values, self.indices, self.pointers = name, values, indices, pointers
        self.count, self.width = pointers.length - 1, width
        self.dtype = sparse_type(values.dtype, name)

    def read(self, start: int, stop: int) -> "scipy.sparse.csr_array":
        with reading(self.name):
            pointers = self.pointers.read(min(start, self.count), stop + 1)
            check_pointers(pointers, self.values.length, self.name)
            span = int(pointers[0]), int(pointers[-1])
            values, indices = self.values.read(*span), self.indices.read(*span)
            return checked_rows(values, indices, pointers, self.width, self.name)
