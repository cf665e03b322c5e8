"""K-SVD's update: each atom and its weights become the best rank-one fit of what the other atoms leave."""

from libc.string cimport memset

from sparsecli.core.kernels.product cimport *

import numpy as np

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) nogil

cdef enum:
    AHEAD = 8  # an atom's signals are scattered, so each is asked for early


def refit(codes, real[:, ::1] residuals, real[:, ::1] atoms, Py_ssize_t rounds):
    """At most `rounds` power iterations an atom. `codes` is CSC; it changes, as do the padded matrices."""
    cdef real[::1] weights = codes.data
    cdef const int32_t[::1] users = codes.indices, starts = codes.indptr
    cdef Py_ssize_t atom, i, j, turn, pitch = atoms.shape[1], last = users.shape[0] - 1
    cdef real[::1] spare = np.empty(pitch, atoms.base.dtype)
    cdef real* target = &spare[0]
    cdef real* current
    cdef real* residual
    cdef real length, change
    with nogil:
        for atom in range(atoms.shape[0]):
            current = &atoms[atom, 0]
            memset(target, 0, pitch * sizeof(real))
            for i in range(starts[atom], starts[atom + 1]):
                for j in range(0, pitch * sizeof(real), 64):
                    prefetch(<char*>&residuals[users[min(i + AHEAD, last)], 0] + j)
                residual = &residuals[users[i], 0]
                add_scaled(residual, weights[i], current, pitch)
                add_scaled(target, weights[i], residual, pitch)
            for turn in range(rounds):
                length, change = root(dot(target, target, pitch)), 0
                if not length > 0:
                    break
                for j in range(pitch):
                    change += (target[j] / length - current[j]) ** 2
                    current[j], target[j] = target[j] / length, 0
                if turn == rounds - 1 or change < epsilon():  # the error is then within rounding of its least
                    break
                for i in range(starts[atom], starts[atom + 1]):
                    residual = &residuals[users[i], 0]
                    add_scaled(target, dot(residual, current, pitch), residual, pitch)
            for i in range(starts[atom], starts[atom + 1]):
                residual = &residuals[users[i], 0]
                weights[i] = dot(residual, current, pitch)
                add_scaled(residual, -weights[i], current, pitch)
