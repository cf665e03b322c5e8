"""Matching the patches over a hole with whole patches from anywhere around it (Barnes et al., PatchMatch).

Images are (height, width, 2 or 4). Targets are the `wanted` places of a grid, `step` pixels apart but flush
with the far edges, and `offsets` lead from each to its source. The distance of two patches is their squared
difference, less the share `slack` of what is owed to the difference of their means.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from sparsecli.core.kernels.vector cimport *

cdef enum:
    SIDE = 8
    MOST_CHANNELS = 4


cdef struct Search:
    const real* image
    const uint8_t* usable
    Py_ssize_t rows, columns, channels  # rows and columns count the places where a patch fits
    real slack
    Py_ssize_t row, column, best_row, best_column
    real best


def improve(
    const real[:, :, ::1] image, const uint8_t[:, ::1] usable, const uint8_t[:, ::1] wanted, Py_ssize_t step,
    int32_t[:, :, ::1] offsets, real[:, ::1] distances, real slack, bint backwards, uint64_t seed,
):
    """One sweep: each target tries its neighbours' offsets, then random places ever nearer to its best."""
    cdef Search search = Search(
        &image[0, 0, 0], &usable[0, 0], usable.shape[0], usable.shape[1], image.shape[2], slack, 0, 0, 0, 0, 0
    )
    cdef Py_ssize_t height = wanted.shape[0], width = wanted.shape[1], back = 1 if backwards else -1
    cdef Py_ssize_t visit, place, i, j, k, m, side, reach
    with nogil:
        for visit in range(height * width):
            place = height * width - 1 - visit if backwards else visit
            i, j = place // width, place % width
            if not wanted[i, j]:
                continue
            search.row, search.column = min(i * step, search.rows - 1), min(j * step, search.columns - 1)
            search.best_row, search.best_column = search.row + offsets[i, j, 0], search.column + offsets[i, j, 1]
            search.best = INFINITY
            consider(&search, search.best_row, search.best_column)
            for side in range(2):
                k, m = i + back * side, j + back * (1 - side)
                if 0 <= k < height and 0 <= m < width and wanted[k, m]:
                    if offsets[k, m, 0] != offsets[i, j, 0] or offsets[k, m, 1] != offsets[i, j, 1]:
                        consider(&search, search.row + offsets[k, m, 0], search.column + offsets[k, m, 1])
            reach = max(search.rows, search.columns)
            while reach:
                k = search.best_row + uniform(&seed, reach)
                consider(&search, k, search.best_column + uniform(&seed, reach))
                reach //= 2
            offsets[i, j, 0], offsets[i, j, 1] = search.best_row - search.row, search.best_column - search.column
            distances[i, j] = search.best


def vote(
    const real[:, :, ::1] image, const real[:, ::1] trust, Py_ssize_t step, const int32_t[:, :, ::1] offsets,
    const real[:, ::1] taper, real[:, :, ::1] sums, real[:, ::1] weights,
):
    """Add each trusted target's source to `sums`, moved to the target's mean."""
    cdef real shifts[MOST_CHANNELS]
    cdef real weight
    cdef Py_ssize_t channels = image.shape[2], i, j, row, column, down, across, y, x, channel
    with nogil:
        for i in range(trust.shape[0]):
            for j in range(trust.shape[1]):
                if trust[i, j] == 0:
                    continue
                row, column = min(i * step, image.shape[0] - SIDE), min(j * step, image.shape[1] - SIDE)
                down, across = row + offsets[i, j, 0], column + offsets[i, j, 1]
                compare(&image[row, column, 0], &image[down, across, 0], image.shape[1], channels, shifts)
                for y in range(SIDE):
                    for x in range(SIDE):
                        weight = trust[i, j] * taper[y, x]
                        weights[row + y, column + x] += weight
                        for channel in range(channels):
                            sums[row + y, column + x, channel] += weight * (
                                image[down + y, across + x, channel] + shifts[channel]
                            )


cdef inline void consider(Search* search, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef real shifts[MOST_CHANNELS]
    cdef Py_ssize_t width = search.columns + SIDE - 1, channels = search.channels, channel
    if not (0 <= row < search.rows and 0 <= column < search.columns and search.usable[row * search.columns + column]):
        return
    cdef real distance = compare(
        search.image + (search.row * width + search.column) * channels,
        search.image + (row * width + column) * channels, width, channels, shifts,
    )
    for channel in range(channels):
        distance -= search.slack * shifts[channel] * shifts[channel]
    if distance < search.best:
        search.best, search.best_row, search.best_column = distance, row, column


cdef inline real compare(
    const real* target, const real* source, Py_ssize_t width, Py_ssize_t channels, real* shifts
) noexcept nogil:
    """The squared difference for each pixel of two patches, and in `shifts` each channel's mean difference."""
    cdef real columns[SIDE * MOST_CHANNELS]
    cdef vec squares = splat(0), sums, difference
    cdef real shift
    cdef Py_ssize_t part, row, at, channel, column
    for part in range(SIDE * channels // LANES):
        sums = splat(0)
        for row in range(SIDE):
            at = row * width * channels + part * LANES
            difference = load(target + at) - load(source + at)
            sums, squares = sums + difference, squares + difference * difference
        store(columns + part * LANES, sums)
    for channel in range(channels):
        shift = 0
        for column in range(SIDE):
            shift += columns[column * channels + channel]
        shifts[channel] = shift / (SIDE * SIDE)
    return total(squares) / (SIDE * SIDE)


cdef inline Py_ssize_t uniform(uint64_t* state, Py_ssize_t reach) noexcept nogil:
    """From −reach to reach, by Knuth's linear congruential generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return <Py_ssize_t>(((state[0] >> 32) * <uint64_t>(2 * reach + 1)) >> 32) - reach
