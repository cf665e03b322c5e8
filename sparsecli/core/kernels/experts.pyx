"""Exponential weights: row i of `totals` is what each atom has gained for expert i, padded with -inf.

An expert's weights are exp(total / temperature).
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from sparsecli.core.kernels.vector cimport *

import numpy as np


def draw(
    const real[:, ::1] totals, const real[::1] temperatures, const real[::1] uniforms,
    const int32_t[::1] starts, const int32_t[::1] neighbours, bint yields,
):
    """An atom for each expert in turn, from those that the earlier draws leave open; -1 if there is none.

    A draw closes the atom and its `neighbours` (CSR). If `yields`, those reopen when nothing is left.
    """
    cdef Py_ssize_t expert, i, atom = 0, size = totals.shape[1]
    cdef real[:, ::1] scratch = np.zeros((3, size), np.float32 if IS_SINGLE else np.float64)
    cdef real* closed = &scratch[0, 0]
    cdef real* taken = &scratch[1, 0]
    cdef real* weights = &scratch[2, 0]
    cdef int32_t[::1] chosen = np.full(totals.shape[0], -1, np.int32)
    cdef real top, left
    with nogil:
        for expert in range(totals.shape[0]):
            top = add_rows(&totals[expert, 0], closed, weights, size)
            if top == -INFINITY and yields:
                top = add_rows(&totals[expert, 0], taken, weights, size)
            if top == -INFINITY:
                continue
            left = uniforms[expert] * weigh(weights, top, temperatures[expert], weights, size)
            for i in range(size):
                if weights[i] > 0:
                    atom, left = i, left - weights[i]
                    if left < 0:
                        break
            chosen[expert], closed[atom], taken[atom] = atom, -INFINITY, -INFINITY
            for i in range(starts[atom], starts[atom + 1]):
                closed[neighbours[i]] = -INFINITY
    return chosen.base


def learn(real[:, ::1] totals, const real[::1] temperatures, const real[:, ::1] changes, real unit):
    """Add a round's gains, which are `unit` times the running sum of the rows of `changes`.

    Returns the mixability gaps: how far the soft maximum of an expert's gains exceeds their expectation.
    """
    cdef Py_ssize_t expert, size = totals.shape[1]
    cdef real[:, ::1] scratch = np.zeros((3, size), np.float32 if IS_SINGLE else np.float64)
    cdef real* zeros = &scratch[0, 0]
    cdef real* gains = &scratch[1, 0]
    cdef real* weights = &scratch[2, 0]
    cdef real[::1] gaps = np.zeros(totals.shape[0], scratch.base.dtype)
    cdef real* row
    cdef real top, new_top, mass, expected, temperature
    with nogil:
        for expert in range(changes.shape[0]):
            row, temperature = &totals[expert, 0], temperatures[expert]
            add_scaled(gains, unit, &changes[expert, 0], size)
            top = add_rows(row, zeros, weights, size)
            mass = weigh(row, top, temperature, weights, size)
            expected = dot(weights, gains, size) / mass
            new_top = add_rows(row, gains, row, size)
            mass = weigh(row, new_top, temperature, weights, size) / mass
            gaps[expert] = max(0, new_top - top + temperature * log(mass) - expected)
    return gaps.base


cdef inline real add_rows(const real* first, const real* second, real* sums, Py_ssize_t size) noexcept nogil:
    """Returns the largest sum."""
    cdef vec tops = splat(-INFINITY), value
    cdef Py_ssize_t i
    for i in range(size // LANES):
        value = load(first + i * LANES) + load(second + i * LANES)
        store(sums + i * LANES, value)
        tops = larger(value, tops)
    return largest(tops)


cdef inline real weigh(
    const real* totals, real top, real temperature, real* weights, Py_ssize_t size,
) noexcept nogil:
    """weights = exp((totals − top) / temperature), as the 64th power of a series. Returns their sum."""
    cdef vec sums = splat(0), exponent, value, cutoff = splat(-0.5)
    cdef real rate = 1 / (64 * temperature), coefficient
    cdef Py_ssize_t i
    cdef int term
    for i in range(size // LANES):
        exponent = larger((load(totals + i * LANES) - top) * rate, cutoff)
        coefficient = 1 / 720.0
        value = splat(coefficient)
        for term in range(6, 0, -1):
            coefficient *= term
            value = value * exponent + coefficient
        for term in range(6):
            value = value * value
        value = select(<mask>(exponent > cutoff), value, splat(0))
        store(weights + i * LANES, value)
        sums = sums + value
    return total(sums)
