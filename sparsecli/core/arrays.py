"""Array types, and the few helpers that treat dense and sparse matrices alike."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stack(parts: list[Matrix]) -> Matrix:
    """The rows of all parts, in order; sparse if any part is."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def row_norms(matrix: Array) -> Array:
    """Euclidean norms in float64, where the squares of float32 values neither overflow nor vanish."""
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))


def unit_rows(matrix: Array) -> Array:
    """Each row scaled to length one. A zero row stays zero."""
    norms = row_norms(matrix)
    return (matrix / np.where(norms > 0, norms, 1)[:, None]).astype(matrix.dtype)
