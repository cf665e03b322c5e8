"""Anchored regression: each window's nearest atom, and that atom's linear map from the window to its detail.

The image is flat. A window is the pixels at `offsets` from a centre, less that centre.
"""

from libc.stdint cimport int32_t, int64_t

from sparsecli.core.kernels.vector cimport *

cdef enum:
    LARGEST_WINDOW = 64
    ATOMS = 6  # compared at once; with two vectors of centres, twelve sums fill the registers
    CENTRES = 2 * LANES
    WINDOWS = 4  # of one anchor, that are regressed at once
    DETAIL_SIDE = 3

ATOM_PADDING = ATOMS
CENTRE_PADDING = CENTRES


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
    const real[:, :, :, ::1] regressors, Py_ssize_t pitch, real[:, ::1] canvas,
):
    """Add pixels @ regressors[anchor] to the canvas, which has a row of values for each pixel of the image.

    A regressor is (offsets, DETAIL_SIDE, run): each run goes to a row of pixels around the centre, and is
    padded with zeros to whole vectors. Centres with the same anchor should follow one another.
    """
    cdef vec sums[WINDOWS * DETAIL_SIDE]
    cdef const real* windows[WINDOWS]
    cdef const real* regressor
    cdef real* target
    cdef Py_ssize_t first = 0, count, part, i, row, run = regressors.shape[3]
    with nogil:
        while first < centres.shape[0]:
            count = 1
            while count < min(WINDOWS, centres.shape[0] - first) and anchors[first + count] == anchors[first]:
                count += 1
            for i in range(WINDOWS):
                windows[i] = &image[centres[first + min(i, count - 1)]]
            for part in range(run // LANES):
                regressor = &regressors[anchors[first], 0, 0, part * LANES]
                _regress(windows, &offsets[0], offsets.shape[0], regressor, run, sums)
                for i in range(count):
                    for row in range(DETAIL_SIDE):
                        target = &canvas[centres[first + i] + (row - 1) * pitch - 1, 0] + part * LANES
                        store(target, load(target) + sums[i * DETAIL_SIDE + row])
            first += count


cdef inline void _regress(
    const real** windows, const int64_t* offsets, Py_ssize_t size, const real* regressor, Py_ssize_t run, vec* result
) noexcept nogil:
    cdef vec sums[WINDOWS * DETAIL_SIDE]
    cdef Py_ssize_t pixel, i, row
    for i in range(WINDOWS * DETAIL_SIDE):
        sums[i] = splat(0)
    for pixel in range(size):
        for i in range(WINDOWS):
            for row in range(DETAIL_SIDE):
                sums[i * DETAIL_SIDE + row] = sums[i * DETAIL_SIDE + row] + windows[i][offsets[pixel]] * load(
                    regressor + (pixel * DETAIL_SIDE + row) * run
                )
    for i in range(WINDOWS * DETAIL_SIDE):
        result[i] = sums[i]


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
