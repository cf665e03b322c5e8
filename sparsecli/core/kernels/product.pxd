"""The matrix product of the kernels, against atoms that were packed once.

BLAS would pack the atoms again for every few signals, and its rounding depends on the shape of the call.
Here a signal's correlations have the same bits whichever signals share its block.
"""

from libc.stdint cimport int32_t

from sparsecli.core.kernels.vector cimport *

cdef enum:
    TILE = 6  # signals multiplied at once; with a panel of two vectors, twelve sums fill the registers
    PANEL = 2 * LANES

cdef extern from *:
    enum:
        # Vectors handled at once in a pass over the atoms, whose count is padded to this.
        GROUP "(VECTOR_BYTES == 64 ? 4 : 8)"


cdef inline void multiply(
    const real* signals, Py_ssize_t count, Py_ssize_t pitch, const real* panels, Py_ssize_t width,
    Py_ssize_t stride, real* products,
) noexcept nogil:
    """products (count × stride) = signals (count × width, `pitch` apart) @ atoms.T.

    `panels` is the atoms as stride/PANEL × width × PANEL.
    """
    cdef vec sums[2 * TILE]
    cdef vec left, right
    cdef const real* panel
    cdef const real* rows
    cdef Py_ssize_t column, tile, feature, i
    for column in range(stride // PANEL if count >= TILE else 0):
        panel = panels + column * width * PANEL
        for tile in range(count // TILE):
            rows = signals + tile * TILE * pitch
            for i in range(2 * TILE):
                sums[i] = splat(0)
            for feature in range(width):
                left, right = load(panel + feature * PANEL), load(panel + feature * PANEL + LANES)
                for i in range(TILE):
                    sums[2 * i] = sums[2 * i] + rows[i * pitch + feature] * left
                    sums[2 * i + 1] = sums[2 * i + 1] + rows[i * pitch + feature] * right
            for i in range(TILE):
                store(products + (tile * TILE + i) * stride + column * PANEL, sums[2 * i])
                store(products + (tile * TILE + i) * stride + column * PANEL + LANES, sums[2 * i + 1])
    for i in range(count // TILE * TILE, count):
        multiply_one(signals + i * pitch, panels, width, stride, products + i * stride)


cdef inline void multiply_one(
    const real* signal, const real* panels, Py_ssize_t width, Py_ssize_t stride, real* products,
) noexcept nogil:
    """`multiply` for one signal."""
    cdef vec sums[GROUP]
    cdef const real* panel
    cdef Py_ssize_t group, feature, i
    for group in range(stride // (GROUP * LANES)):
        panel = panels + group * width * GROUP * LANES
        for i in range(GROUP):
            sums[i] = splat(0)
        for feature in range(width):
            for i in range(GROUP):
                sums[i] = sums[i] + signal[feature] * load(
                    panel + (i // 2 * width + feature) * PANEL + i % 2 * LANES
                )
        for i in range(GROUP):
            store(products + (group * GROUP + i) * LANES, sums[i])


cdef inline void subtract_rows(
    const real* start, const real* matrix, Py_ssize_t width, const int32_t* rows, const real* weights,
    Py_ssize_t size, real* target,
) noexcept nogil:
    """target = start − weights @ matrix[rows]."""
    cdef vec sums[GROUP]
    cdef const real* row
    cdef Py_ssize_t group, i, j, at
    for group in range(width // (GROUP * LANES)):
        at = group * GROUP * LANES
        for j in range(GROUP):
            sums[j] = load(start + at + j * LANES)
        for i in range(size):
            row = matrix + rows[i] * width + at
            for j in range(GROUP):
                sums[j] = sums[j] - weights[i] * load(row + j * LANES)
        for j in range(GROUP):
            store(target + at + j * LANES, sums[j])
    for j in range(width // (GROUP * LANES) * GROUP, width // LANES):
        sums[0] = load(start + j * LANES)
        for i in range(size):
            sums[0] = sums[0] - weights[i] * load(matrix + rows[i] * width + j * LANES)
        store(target + j * LANES, sums[0])
