"""Array types, and the few helpers that treat dense and sparse matrices alike."""

import sys
from typing import Any, TypeAlias, Union

import numpy as np
import scipy
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# SciPy loads `sparse` on first use, which spares the image commands its import.
Matrix: TypeAlias = Union[Array, "scipy.sparse.csr_array"]

FAINT = 2.0**-480  # the square of a smaller float64 may lose digits, or vanish
RUN = 2048  # few enough terms for a sum in float32


def is_sparse(value: object) -> bool:
    """Unlike SciPy's own test, it loads nothing."""
    return "scipy.sparse" in sys.modules and scipy.sparse.issparse(value)


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stack(parts: list[Matrix]) -> Matrix:
    """The rows of all parts, in order; sparse if any part is."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return scipy.sparse.vstack(
        [part if is_sparse(part) else scipy.sparse.csr_array(part) for part in parts], format="csr"
    )


def rows_between(matrix: Matrix, start: int, stop: int) -> Matrix:
    """A view. SciPy's own slice copies a sparse matrix value by value."""
    if isinstance(matrix, np.ndarray):
        return matrix[start:stop]
    pointers = matrix.indptr[start : stop + 1]
    parts = matrix.data[pointers[0] : pointers[-1]], matrix.indices[pointers[0] : pointers[-1]]
    return scipy.sparse.csr_array(
        (*parts, pointers - pointers[0]), shape=(len(pointers) - 1, matrix.shape[1])
    )


def rows_at(matrix: Matrix, rows: Array | slice) -> Matrix:
    """NumPy's `take` copies short rows several times faster than its indexing."""
    is_plain = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous
    if is_plain and isinstance(rows, np.ndarray) and rows.dtype != bool:
        return matrix.take(rows, axis=0)
    return matrix[rows]


def stored_values(matrix: Matrix) -> Array:
    """Row by row, and for a sparse matrix without the zeros that it leaves out."""
    return matrix.ravel() if isinstance(matrix, np.ndarray) else matrix.data


def sum_of_squares(matrix: Matrix) -> float:
    values = stored_values(matrix)
    if values.size > RUN and values.dtype.kind == "f":
        runs, rest = np.split(values, [values.size // RUN * RUN])
        with np.errstate(all="ignore"):
            runs = runs.reshape(-1, RUN)
            quick = float(np.vecdot(runs, runs).sum(dtype=np.float64) + rest @ rest)
        if 1e-25 < quick < 1e35:  # far enough from the limits of float32
            return quick
    return float(np.einsum("i,i->", values, values, dtype=np.float64))


def row_norms(matrix: Matrix) -> Array:
    """Euclidean norms in float64, where the squares of float32 values neither overflow nor vanish."""
    norms = _plain_norms(matrix)
    if matrix.dtype == np.float64 and (faint := np.flatnonzero(norms < FAINT)).size:
        norms[faint] = _plain_norms(matrix[faint] / FAINT**1.25) * FAINT**1.25
    return norms


def _plain_norms(matrix: Matrix) -> Array:
    if not isinstance(matrix, np.ndarray):
        squares = np.square(matrix.data, dtype=np.float64), matrix.indices, matrix.indptr
        return np.sqrt(type(matrix)(squares, shape=matrix.shape).sum(axis=1))
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def row_divisors(matrix: Matrix) -> Array:
    """What brings each row to length one: its norm, or 1 for a zero row."""
    norms = row_norms(matrix)
    return np.where(norms > 0, norms, 1)


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    """Each row times its factor, in the matrix's own precision."""
    if isinstance(matrix, np.ndarray):
        return np.multiply(matrix, factors[:, None], out=np.empty(matrix.shape, matrix.dtype))
    values = (matrix.data * np.repeat(factors, np.diff(matrix.indptr))).astype(matrix.dtype)
    return scipy.sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(matrix: Array) -> Array:
    """Each row scaled to length one. A zero row stays zero."""
    return scale_rows(matrix, 1 / row_divisors(matrix))
