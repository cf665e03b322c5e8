"""All that least squares needs to know of codes `a` and signals `x`: A = Σ aᵀa and B = Σ aᵀx."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel, padded


def no_statistics(atoms: Array) -> tuple[Array, Array]:
    """A and B of no signals. B is padded for the kernels."""
    return np.zeros((len(atoms), len(atoms)), atoms.dtype), padded(np.zeros_like(atoms))


def accumulate(signals: Array, codes: sparse.csr_array, code_products: Array, signal_products: Array) -> None:
    kernel("statistics", signals.dtype).accumulate(codes, padded(signals), code_products, signal_products)
