"""Anchored regression: each window's nearest atom, and that atom's linear map from the window to its detail.

The image is flat. A window is the pixels at `offsets` from a centre, less that centre.
"""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from sparsecli.core.kernels.vector cimport *

cdef enum:
    LARGEST_WINDOW = 64
    ATOMS = 6  # compared at once; with two vectors of centres, twelve sums fill the registers
    CENTRES = 2 * LANES
    COLUMNS = 48  # of a regressor, summed at once
    VECTORS = COLUMNS // LANES

ATOM_PADDING = ATOMS
CENTRE_PADDING = CENTRES
COLUMN_PADDING = COLUMNS


def find_nearest(
    const real[::1] image, Py_ssize_t first, const int64_t[::1] offsets, const real[:, ::1] filters,
    int32_t[::1] nearest,
):
    """For the centres from `first` on, the first filter whose response is largest in magnitude."""
    cdef vec windows[2 * LARGEST_WINDOW]
    cdef const real* centres
    cdef Py_ssize_t block, i, half, size = offsets.shape[0]
    with nogil:
        for block in range(nearest.shape[0] // CENTRES):
            for half in range(2):
                centres = &image[first + block * CENTRES + half * LANES]
                for i in range(size):
                    windows[2 * i + half] = load(centres + offsets[i]) - load(centres)
            _compare(windows, size, &filters[0, 0], filters.shape[0], &nearest[block * CENTRES])


cdef inline void _compare(
    const vec* windows, Py_ssize_t size, const real* filters, Py_ssize_t count, int32_t* nearest
) noexcept nogil:
    """Each lane holds a window of its own, so that no lanes need to be compared."""
    cdef vec sums[2 * ATOMS]
    cdef vec best[2]
    cdef vec chosen[2]
    cdef vec score
    cdef const real* group
    cdef Py_ssize_t part, i, atom, half
    for half in range(2):
        best[half] = chosen[half] = splat(0)
    for part in range(count // ATOMS):
        group = filters + part * ATOMS * size
        for i in range(2 * ATOMS):
            sums[i] = splat(0)
        for i in range(size):
            for atom in range(ATOMS):
                sums[2 * atom] = sums[2 * atom] + group[atom * size + i] * windows[2 * i]
                sums[2 * atom + 1] = sums[2 * atom + 1] + group[atom * size + i] * windows[2 * i + 1]
        for atom in range(ATOMS):
            for half in range(2):
                score = magnitude(sums[2 * atom + half])
                chosen[half] = select(<mask>(score > best[half]), splat(part * ATOMS + atom), chosen[half])
                best[half] = larger(score, best[half])
    for i in range(CENTRES):
        nearest[i] = <int32_t>(<real*>chosen)[i]


def add_regressions(
    const real[::1] image, const int64_t[::1] centres, const int32_t[::1] anchors, const int64_t[::1] offsets,
    const real[:, :, ::1] regressors, const int64_t[::1] rows, Py_ssize_t run, real[:, ::1] canvas,
):
    """Add window @ regressors[anchor] to the canvas, which has a row of values for each pixel of the image.

    A product is cut into runs of `run` values, which start at `rows` from the centre.
    """
    cdef real[::1] product = np.empty(regressors.shape[2], np.asarray(image).dtype)
    cdef real window[LARGEST_WINDOW]
    cdef real* target
    cdef Py_ssize_t number, centre, i, row, size = offsets.shape[0]
    with nogil:
        for number in range(centres.shape[0]):
            centre = centres[number]
            for i in range(size):
                window[i] = image[centre + offsets[i]] - image[centre]
            _apply(window, size, &regressors[anchors[number], 0, 0], product.shape[0], &product[0])
            for row in range(rows.shape[0]):
                target = &canvas[centre + rows[row], 0]
                for i in range(run):
                    target[i] += product[row * run + i]


cdef inline void _apply(
    const real* window, Py_ssize_t size, const real* regressor, Py_ssize_t width, real* product
) noexcept nogil:
    cdef vec sums[VECTORS]
    cdef Py_ssize_t part, i, j
    for part in range(width // COLUMNS):
        for j in range(VECTORS):
            sums[j] = splat(0)
        for i in range(size):
            for j in range(VECTORS):
                sums[j] = sums[j] + window[i] * load(regressor + i * width + part * COLUMNS + j * LANES)
        for j in range(VECTORS):
            store(product + part * COLUMNS + j * LANES, sums[j])


def cut_examples(
    const real[::1] low, const real[:, ::1] detail, const int64_t[::1] centres, const int64_t[::1] pitches,
    Py_ssize_t side, Py_ssize_t detail_side, real[:, ::1] examples,
):
    """Each example is a square window of `low`, followed by the rows of `detail` in a smaller square."""
    cdef real* target
    cdef const real* source
    cdef real level
    cdef Py_ssize_t number, row, i, run = detail_side * detail.shape[1]
    with nogil:
        for number in range(centres.shape[0]):
            target, level = &examples[number, 0], low[centres[number]]
            for row in range(side):
                source = &low[centres[number] + (row - side // 2) * pitches[number] - side // 2]
                for i in range(side):
                    target[row * side + i] = source[i] - level
            for row in range(detail_side):
                source = &detail[centres[number] + (row - detail_side // 2) * pitches[number] - detail_side // 2, 0]
                for i in range(run):
                    target[side * side + row * run + i] = source[i]
