"""A Wiener filter in the cosine basis of every 8×8 patch, with neighbouring patches in the vector lanes.

The patches of a column share their lines, so each line is transformed once, and once back.
"""

from libc.string cimport memset

from sparsecli.core.kernels.vector cimport *

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    SIDE = 8
    AREA = SIDE * SIDE


def add_estimates(
    const real[:, ::1] guide, const real[:, ::1] values, const real[:, ::1] levels, const real[:, ::1] forward,
    const real[:, ::1] backward, const real[:, ::1] spectrum, real[:, ::1] sums, real[:, ::1] weights,
):
    """Add each patch's weighted estimate to `sums`, and put its weight in `weights`, at its first pixel.

    A coefficient's gain is c² / (c² + level·spectrum), with c from the guide. `levels` has one entry for each
    patch, in rows of a multiple of 16; a patch whose level is not positive is left out.
    """
    cdef Py_ssize_t height = guide.shape[0], row, block, column, j
    cdef unsigned char[:, ::1] memory = aligned_zeros((3, height * SIDE * sizeof(vec)), "u1")
    cdef vec* guide_lines = <vec*>&memory[0, 0]
    cdef vec* value_lines = <vec*>&memory[1, 0]
    cdef vec* sum_lines = <vec*>&memory[2, 0]
    cdef vec line[SIDE]
    with nogil:
        for block in range(levels.shape[1] // LANES):
            column = block * LANES
            memset(sum_lines, 0, memory.shape[1])
            for row in range(height):
                _transform(&guide[row, column], 1, &forward[0, 0], guide_lines + row * SIDE)
                _transform(&values[row, column], 1, &forward[0, 0], value_lines + row * SIDE)
            for row in range(levels.shape[0]):
                store(&weights[row, column], _add_patch(
                    guide_lines + row * SIDE, value_lines + row * SIDE, load(&levels[row, column]),
                    &forward[0, 0], &backward[0, 0], &spectrum[0, 0], sum_lines + row * SIDE,
                ))
            for row in range(height):
                _transform(<real*>(sum_lines + row * SIDE), LANES, &backward[0, 0], line)
                for j in range(SIDE):
                    store(&sums[row, column + j], load(&sums[row, column + j]) + line[j])


cdef inline vec _add_patch(
    const vec* guide, const vec* values, vec level, const real* forward, const real* backward,
    const real* spectrum, vec* sums,
) noexcept nogil:
    """Filter a patch whose lines are transformed already, and return its weight."""
    cdef vec patch[AREA]
    cdef vec column[SIDE]
    cdef vec gain, weight, power = splat(0)
    cdef Py_ssize_t i, j
    for j in range(SIDE):
        _transform(<const real*>(guide + j), SIDE * LANES, forward, column)
        _transform(<const real*>(values + j), SIDE * LANES, forward, patch + j * SIDE)
        for i in range(SIDE):
            gain = column[i] * column[i] + <real>1e-30
            gain = gain / (gain + level * splat(spectrum[i * SIDE + j]))
            patch[j * SIDE + i] = patch[j * SIDE + i] * gain
            power = power + gain * gain
    weight = select(<mask>(level > splat(0)), splat(1) / power, splat(0))
    for j in range(SIDE):
        _transform(<real*>(patch + j * SIDE), LANES, backward, column)
        for i in range(SIDE):
            sums[i * SIDE + j] = sums[i * SIDE + j] + weight * column[i]
    return weight


cdef inline void _transform(const real* source, Py_ssize_t step, const real* matrix, vec* result) noexcept nogil:
    """matrix @ the SIDE vectors that are `step` apart"""
    cdef vec sums[SIDE]
    cdef Py_ssize_t i, j
    for i in range(SIDE):
        sums[i] = splat(0)
    for j in range(SIDE):
        for i in range(SIDE):
            sums[i] = sums[i] + matrix[i * SIDE + j] * load(source + j * step)
    for i in range(SIDE):
        result[i] = sums[i]
