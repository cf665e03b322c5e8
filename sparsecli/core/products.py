"""Products of signals, dense or sparse, with thin factors.

A factor has a row for each signal (codes) or for each feature (loadings: the atoms, transposed). Its `rank`
columns are padded with zeros to whole cache lines.
"""

from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array, Matrix, row_norms, stored_values, sum_of_squares
from sparsecli.core.kernels import ALIGNMENT, aligned_zeros, kernel
from sparsecli.core.signals import Block


def pitch_of(rank: int, dtype: DTypeLike) -> int:
    return rank + -rank % (ALIGNMENT // np.dtype(dtype).itemsize)


def as_factor(columns: Array, dtype: DTypeLike) -> Array:
    factor = aligned_zeros((len(columns), pitch_of(columns.shape[1], dtype)), dtype)
    factor[:, : columns.shape[1]] = columns
    return factor


def times(matrix: Matrix, factor: Array, rank: int, transposed: bool = False) -> Array:
    """`matrix @ factor`, or `matrix.T @ factor`."""
    _check_factor(factor, matrix.shape[not transposed], rank)
    out = aligned_zeros((matrix.shape[transposed], factor.shape[1]), factor.dtype)
    if matrix.size and isinstance(matrix, np.ndarray):
        matrix = matrix if matrix.flags.aligned else matrix.copy()
        kernel("thin", factor.dtype).dense(matrix.T if transposed else matrix, factor, out, rank)
    elif matrix.size:
        kernel("thin", factor.dtype).compressed(*_parts(matrix), transposed, factor, out, rank)
    return out


def gram_of(factor: Array, rank: int) -> Array:
    """`factor.T @ factor`, with padded rows, and a zero row more if `rank` is odd."""
    return times(factor[:, : rank + rank % 2], factor, rank, transposed=True)


def weighted_grams(weights: Matrix, loadings: Array, rank: int) -> Array:
    """For each row of `weights`, the Gram matrix of the atoms with the features weighted by it."""
    _check_factor(loadings, weights.shape[1], rank)
    out = aligned_zeros((weights.shape[0], rank, loadings.shape[1]), loadings.dtype)
    kernel("thin", loadings.dtype).weighted_grams(*_parts(weights), loadings, out)
    return out


def predicted(pattern: Matrix, codes: Array, loadings: Array, rank: int) -> Array:
    """The entries of `codes @ loadings.T` that `pattern` stores, in the order of `stored_values`."""
    if isinstance(pattern, np.ndarray):
        return (codes[:, :rank] @ loadings[:, :rank].T).ravel()
    _check_factor(codes, pattern.shape[0], rank)
    _check_factor(loadings, pattern.shape[1], rank)
    out = np.empty(pattern.nnz, codes.dtype)
    kernel("thin", codes.dtype).sampled(*_parts(pattern)[1:], codes, loadings, out, rank)
    return out


def with_values(pattern: Matrix, values: Array) -> Matrix:
    """A matrix like `pattern` whose `stored_values` are these."""
    if isinstance(pattern, np.ndarray):
        return values.reshape(pattern.shape)
    matrix = copy(pattern)  # the constructor would check the indices again
    matrix.data = values
    return matrix


def inner(first: Array, second: Array) -> float:
    """The sum of the products of two factors' entries. Only a row's few terms are added in float32."""
    return float(np.einsum("ij,ij->i", first, second).sum(dtype=np.float64))


class Residuals:
    """Gives the lengths of `signals − codes @ atoms` over the known entries, in float64."""

    def __init__(self, atoms: Array) -> None:
        self.atoms, self.rank = atoms, len(atoms)

    def __call__(self, signals: Matrix, known: Array | None, codes: Array) -> Array:
        codes = codes[:, : self.rank]
        if isinstance(signals, np.ndarray):
            return row_norms(self._entries(signals, known, codes))
        loadings, gram = self._precise
        signals = in_float64(signals)
        slopes = codes @ gram - 2 * times(signals, loadings, self.rank)[:, : self.rank]
        energies = with_values(signals, np.square(signals.data)).sum(axis=1)
        return np.sqrt(np.maximum(energies + np.einsum("ij,ij->i", codes, slopes), 0))

    def squared_error(self, block: Block, codes: Array) -> float:
        measure = self._entries if isinstance(block.values, np.ndarray) else self
        return sum_of_squares(measure(block.values, block.known, codes))

    def _entries(self, signals: Matrix, known: Array | None, codes: Array) -> Array:
        residuals = codes[:, : self.rank] @ self.atoms
        residuals -= signals
        return residuals if known is None else np.multiply(residuals, known, out=residuals)

    @cached_property
    def _precise(self) -> tuple[Array, Array]:
        loadings = as_factor(self.atoms.T, np.float64)
        return loadings, gram_of(loadings, self.rank)[: self.rank, : self.rank]


def in_float64(matrix: Matrix) -> Matrix:
    return with_values(matrix, stored_values(matrix).astype(np.float64, copy=False))


def _check_factor(factor: Array, rows: int, rank: int) -> None:
    """The kernels check nothing."""
    if len(factor) < rows or factor.shape[1] < pitch_of(rank, factor.dtype):
        raise ValueError(f"a factor of shape {factor.shape} is too small for {rows} rows at rank {rank}")


def _parts(matrix: Matrix) -> tuple[Array, Array, Array]:
    """As CSR stores it."""
    if isinstance(matrix, np.ndarray):
        count, width = matrix.shape
        columns, rows = np.arange(width, dtype=np.int32), np.arange(count + 1, dtype=np.int32)
        return matrix.ravel(), np.tile(columns, count), width * rows
    indices, indptr = (np.ascontiguousarray(each, np.int32) for each in (matrix.indices, matrix.indptr))
    return np.ascontiguousarray(matrix.data), indices, indptr
