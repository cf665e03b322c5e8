"""The statistics A = Σ aᵀa and B = Σ aᵀx of CSR codes, and the atoms that they ask for."""

from sparsecli.core.kernels.product cimport *

import numpy as np


def add_code_products(codes, real[:, ::1] code_products):
    cdef const real[::1] data = codes.data
    cdef const int32_t[::1] indices = codes.indices, indptr = codes.indptr
    cdef Py_ssize_t row, i, j
    cdef real* products
    cdef real weight
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for i in range(indptr[row], indptr[row + 1]):
                weight, products = data[i], &code_products[indices[i], 0]
                for j in range(indptr[row], indptr[row + 1]):
                    products[indices[j]] += weight * data[j]


def add_signal_products(codes, const real[:, ::1] signals, real[:, ::1] signal_products):
    """Rows of `signals` and of B are padded."""
    cdef const real[::1] data = codes.data
    cdef const int32_t[::1] indices = codes.indices, indptr = codes.indptr
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(signals.shape[0]):
            for i in range(indptr[row], indptr[row + 1]):
                add_scaled(&signal_products[indices[i], 0], data[i], &signals[row, 0], signals.shape[1])


def sweep(const real[:, ::1] code_products, real[:, ::1] slopes, real[:, ::1] atoms, bint nonnegative):
    """Set each of some atoms in turn to the unit vector that fits best with all others held.

    A is among these atoms alone. `slopes` is B − AD on entry, and their moves on return. Rows are padded.
    """
    cdef Py_ssize_t atom, i, pitch = atoms.shape[1]
    cdef const int32_t[::1] earlier = np.arange(len(atoms), dtype=np.int32)
    cdef real* row
    cdef real* target
    cdef real own, length, value
    with nogil:
        for atom in range(atoms.shape[0]):
            own, row, target, length = code_products[atom, atom], &atoms[atom, 0], &slopes[atom, 0], 0
            if own > 0:
                subtract_rows(target, &slopes[0, 0], pitch, &earlier[0], &code_products[atom, 0], atom,
                              target)
                for i in range(pitch):
                    value = row[i] + target[i] / own
                    target[i] = 0 if nonnegative and value < 0 else value
                length = root(dot(target, target, pitch))
            for i in range(pitch):
                value = target[i] / length if length > epsilon() else row[i]
                row[i], target[i] = value, value - row[i]
