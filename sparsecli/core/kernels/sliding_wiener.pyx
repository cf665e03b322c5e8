"""A Wiener filter in the cosine basis of every 8×8 patch, with neighbouring patches in the vector lanes."""

from sparsecli.core.kernels.vector cimport *

cdef enum:
    SIDE = 8
    AREA = SIDE * SIDE


def add_estimates(
    const real[:, ::1] guide, const real[:, ::1] values, const real[:, ::1] levels, const real[:, ::1] basis,
    const real[::1] spectrum, const real[::1] taper, real[:, ::1] sums, real[:, ::1] weights,
):
    """Add each patch's weighted estimate to `sums`, and put its weight in `weights`, at its first pixel.

    A coefficient's gain is c² / (c² + level·spectrum), with c from the guide. `levels` has one entry for each
    patch, in rows of a multiple of 16; a patch whose level is not positive is left out.
    """
    cdef vec gains[AREA]
    cdef vec patch[AREA]
    cdef vec level, power, weight
    cdef real forward[AREA]
    cdef real backward[AREA]
    cdef Py_ssize_t row, block, column, i, j
    cdef real* target
    with nogil:
        for i in range(SIDE):
            for j in range(SIDE):
                forward[i * SIDE + j], backward[j * SIDE + i] = basis[i, j], basis[i, j] * taper[j]
        for row in range(levels.shape[0]):
            for block in range(levels.shape[1] // LANES):
                column = block * LANES
                level, power = load(&levels[row, column]), splat(0)
                _transform(&guide[row, column], guide.shape[1], 1, forward, gains)
                _transform(&values[row, column], values.shape[1], 1, forward, patch)
                for i in range(AREA):
                    weight = gains[i] * gains[i] + <real>1e-30
                    weight = weight / (weight + level * splat(spectrum[i]))
                    patch[i] = patch[i] * weight
                    power = power + weight * weight
                weight = select(<mask>(level > splat(0)), splat(1) / power, splat(0))
                store(&weights[row, column], weight)
                _transform(<real*>patch, SIDE * LANES, LANES, backward, gains)
                for j in range(SIDE):
                    for i in range(SIDE):
                        target = &sums[row + i, column + j]
                        store(target, load(target) + weight * gains[i * SIDE + j])


cdef inline void _transform(
    const real* source, Py_ssize_t down, Py_ssize_t across, const real* basis, vec* result
) noexcept nogil:
    """basis @ patch @ basis.T"""
    cdef vec halfway[AREA]
    _along_rows(source, down, across, basis, halfway)
    _along_rows(<real*>halfway, SIDE * LANES, LANES, basis, result)


cdef inline void _along_rows(
    const real* source, Py_ssize_t down, Py_ssize_t across, const real* basis, vec* result
) noexcept nogil:
    """(patch @ basis.T).T"""
    cdef vec sums[SIDE]
    cdef vec value
    cdef Py_ssize_t row, i, j
    for row in range(SIDE):
        for i in range(SIDE):
            sums[i] = splat(0)
        for j in range(SIDE):
            value = load(source + row * down + j * across)
            for i in range(SIDE):
                sums[i] = sums[i] + basis[i * SIDE + j] * value
        for i in range(SIDE):
            result[i * SIDE + row] = sums[i]
