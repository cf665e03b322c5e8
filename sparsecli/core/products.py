"""Products of signals, dense or sparse, with thin factors.

A factor has a row for each signal (codes) or for each feature (loadings: the atoms, transposed). Its `rank`
columns are padded with zeros to whole cache lines.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, row_norms
from sparsecli.core.kernels import ALIGNMENT, aligned_zeros, kernel


def pitch_of(rank: int, dtype: DTypeLike) -> int:
    return rank + -rank % (ALIGNMENT // np.dtype(dtype).itemsize)


def as_factor(columns: Array, dtype: DTypeLike) -> Array:
    factor = aligned_zeros((len(columns), pitch_of(columns.shape[1], dtype)), dtype)
    factor[:, : columns.shape[1]] = columns
    return factor


def times(matrix: Matrix, factor: Array, rank: int, transposed: bool = False) -> Array:
    """`matrix @ factor`, or `matrix.T @ factor`."""
    out = aligned_zeros((matrix.shape[transposed], factor.shape[1]), factor.dtype)
    if matrix.size and isinstance(matrix, np.ndarray):
        kernel("thin", factor.dtype).dense(matrix.T if transposed else matrix, factor, out, rank)
    elif matrix.size:
        kernel("thin", factor.dtype).compressed(*_parts(matrix), transposed, factor, out, rank)
    return out


def gram_of(factor: Array, rank: int) -> Array:
    """`factor.T @ factor`, with padded rows, and a zero row more if `rank` is odd."""
    return times(factor[:, : rank + rank % 2], factor, rank, transposed=True)


def weighted_grams(weights: sparse.csr_array, loadings: Array, rank: int) -> Array:
    """For each row of `weights`, the Gram matrix of the atoms with the features weighted by it."""
    out = aligned_zeros((weights.shape[0], rank, loadings.shape[1]), loadings.dtype)
    kernel("thin", loadings.dtype).weighted_grams(*_parts(weights), loadings, out)
    return out


def sampled_product(pattern: sparse.csr_array, codes: Array, loadings: Array, rank: int) -> Array:
    """The entries of `codes @ loadings.T` that `pattern` stores."""
    out = np.empty(pattern.nnz, codes.dtype)
    kernel("thin", codes.dtype).sampled(*_parts(pattern)[1:], codes, loadings, out, rank)
    return out


def with_values(pattern: sparse.csr_array, values: Array) -> sparse.csr_array:
    return sparse.csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def inner(first: Array, second: Array) -> float:
    """The sum of the products of two factors' entries. Only a row's few terms are added in float32."""
    return float(np.einsum("ij,ij->i", first, second).sum(dtype=np.float64))


def residual_norms(signals: Matrix, known: Array | None, codes: Array, atoms: Array) -> Array:
    """The lengths of `signals − codes @ atoms` over the known entries, in float64. Nothing is padded."""
    if isinstance(signals, np.ndarray):
        residuals = codes @ atoms
        residuals -= signals
        return row_norms(residuals if known is None else np.multiply(residuals, known, out=residuals))
    codes, loadings, rank = codes.astype(np.float64), as_factor(atoms.T, np.float64), len(atoms)
    signals = with_values(signals, signals.data.astype(np.float64, copy=False))
    slopes = codes @ gram_of(loadings, rank)[:rank] - 2 * times(signals, loadings, rank)
    energies = with_values(signals, np.square(signals.data)).sum(axis=1)
    return np.sqrt(np.maximum(energies + np.einsum("ij,ij->i", codes, slopes[:, :rank]), 0))


def _parts(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    indices, indptr = (np.ascontiguousarray(each, np.int32) for each in (matrix.indices, matrix.indptr))
    return np.ascontiguousarray(matrix.data), indices, indptr
