"""The statistics A = Σ aᵀa and B = Σ aᵀx of sparse codes, and the atoms that they ask for."""

from libc.math cimport fabs

from sparsecli.core.kernels.product cimport *

import numpy as np


def accumulate(codes, const real[:, ::1] signals, real[:, ::1] code_products, real[:, ::1] signal_products):
    """Add a CSR block to A and B. Rows of `signals` and of B are padded to whole vectors."""
    cdef const real[::1] data = codes.data
    cdef const int32_t[::1] indices = codes.indices, indptr = codes.indptr
    cdef Py_ssize_t row, i, j
    cdef real* products
    cdef real weight
    with nogil:
        for row in range(signals.shape[0]):
            for i in range(indptr[row], indptr[row + 1]):
                weight, products = data[i], &code_products[indices[i], 0]
                add_scaled(&signal_products[indices[i], 0], weight, &signals[row, 0], signals.shape[1])
                for j in range(indptr[row], indptr[row + 1]):
                    products[indices[j]] += weight * data[j]


def sweep(
    const real[:, ::1] code_products, const real[:, ::1] signal_products, real[:, ::1] atoms, bint nonnegative,
):
    """Set each atom in turn to the unit vector that fits best with the others held. Rows are padded."""
    cdef Py_ssize_t atom, other, size, i, count = atoms.shape[0], pitch = atoms.shape[1]
    cdef int32_t[::1] partners = np.empty(count + 1, np.int32)
    cdef real[::1] weights = np.empty(count + 1, atoms.base.dtype), target = np.empty(pitch, atoms.base.dtype)
    cdef real own, length
    with nogil:
        for atom in range(count):
            own, size = code_products[atom, atom], 0
            if not own > 0:
                continue
            for other in range(count):
                partners[size], weights[size] = other, code_products[atom, other]
                size += (fabs(weights[size]) > epsilon() * own) & (other != atom)
            subtract_rows(&signal_products[atom, 0], &atoms[0, 0], pitch, &partners[0], &weights[0], size,
                          &target[0])
            for i in range(pitch):
                target[i] = 0 if nonnegative and target[i] < 0 else target[i] / own
            length = root(dot(&target[0], &target[0], pitch))
            if length > epsilon():
                for i in range(pitch):
                    atoms[atom, i] = target[i] / length
