"""Removing each signal's mean."""

from libc.stdint cimport uint8_t

from sparsecli.core.kernels.vector cimport *


def centre(const real[:, ::1] values, const uint8_t[:, ::1] known, real[:, ::1] centred, real[::1] means):
    """Measured from one of its own values, a flat signal comes out as exact zeros and not as rounding."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(values.shape[0]):
            if known is None:
                means[row] = centre_whole(&values[row, 0], values.shape[1], &centred[row, 0])
            else:
                means[row] = centre_known(&values[row, 0], &known[row, 0], values.shape[1], &centred[row, 0])


cdef inline real centre_whole(const real* values, Py_ssize_t width, real* centred) noexcept nogil:
    cdef Py_ssize_t i
    cdef real first = values[0], offset = 0
    cdef vec sums = splat(0)
    for i in range(width // LANES):
        sums = sums + (load(values + i * LANES) - first)
    for i in range(width // LANES * LANES, width):
        offset += values[i] - first
    offset = (offset + total(sums)) / width
    for i in range(width):
        centred[i] = values[i] - first - offset
    return first + offset


cdef inline real centre_known(
    const real* values, const uint8_t* known, Py_ssize_t width, real* centred,
) noexcept nogil:
    """Unknown entries hold zero, and keep it."""
    cdef Py_ssize_t i = 0, count = 0
    cdef double summed = 0
    while i < width - 1 and not known[i]:
        i += 1
    cdef real first = values[i]
    for i in range(width):
        summed += (values[i] - first) * known[i]
        count += known[i]
    cdef real offset = summed / max(count, 1)
    for i in range(width):
        centred[i] = (values[i] - first - offset) * known[i]
    return first + offset
