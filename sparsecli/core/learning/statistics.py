"""All that least squares needs to know of codes `a` and signals `x`: A = Σ aᵀa and B = Σ aᵀx."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix
from sparsecli.core.kernels import kernel, padded
from sparsecli.core.products import as_factor, times


def no_statistics(atoms: Array) -> tuple[Array, Array]:
    """A and B of no signals. B is padded for the kernels."""
    return np.zeros((len(atoms), len(atoms)), atoms.dtype), padded(np.zeros_like(atoms))


def accumulate(
    signals: Matrix, codes: sparse.csr_array, code_products: Array, signal_products: Array
) -> None:
    sums, (count, width) = kernel("statistics", signals.dtype), (codes.shape[1], signals.shape[1])
    sums.add_code_products(codes, code_products)
    if isinstance(signals, np.ndarray):
        sums.add_signal_products(codes, padded(signals), signal_products)
    else:
        factor = as_factor(codes.toarray(), signals.dtype)
        signal_products[:, :width] += times(signals, factor, count, transposed=True)[:, :count].T
