"""Lowering ½·aGaᵀ − a·t for many rows a that share G. Each row has a lane, so no step waits for a sum.

Rows are padded, and so are those of G, of which there is an even number.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from sparsecli.core.kernels.vector cimport *

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    GROUP = 4  # vectors of rows that are worked on together
    ROWS = GROUP * LANES


def coordinates(
    const real[:, ::1] gram, const real[:, ::1] targets, const real[:, ::1] start, const real[::1] floors,
    int sweeps, real[:, ::1] out,
):
    """Sweeps of coordinate descent, each row staying above its floor. An entry that G ignores is kept."""
    cdef Py_ssize_t part, first, count, pair, i, g, _, pitch = out.shape[1], rank = gram.shape[0]
    cdef real[:, ::1] memory = aligned_zeros((3, ROWS * pitch), out.base.dtype)
    cdef vec* rows = <vec*>&memory[0, 0]
    cdef vec* wanted = <vec*>&memory[1, 0]
    cdef real* inverses = &memory[2, 0]
    cdef vec lowest[GROUP]
    cdef vec slopes[2 * GROUP]
    cdef vec old, new
    with nogil:
        for i in range(rank):
            inverses[i] = 1 / gram[i, i] if gram[i, i] > epsilon() ** 4 else 0
        for part in range((out.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            count = min(ROWS, out.shape[0] - first)
            fetch(&start[first, 0], count, pitch, rank, rows)
            fetch(&targets[first, 0], count, pitch, rank, wanted)
            memset(lowest, 0, sizeof(lowest))
            memcpy(lowest, &floors[first], count * sizeof(real))
            for _ in range(sweeps):
                for pair in range(rank // 2):
                    i = 2 * pair
                    descent(&gram[i, 0], pitch, rank, rows, wanted + i * GROUP, slopes)
                    for g in range(GROUP):
                        old = rows[i * GROUP + g]
                        new = rows[i * GROUP + g] = larger(old + inverses[i] * slopes[g], lowest[g])
                        new = inverses[i + 1] * (slopes[GROUP + g] - gram[i + 1, i] * (new - old))
                        rows[(i + 1) * GROUP + g] = larger(rows[(i + 1) * GROUP + g] + new, lowest[g])
            deliver(rows, count, pitch, rank, &out[first, 0])


def multiplicative(
    const real[:, ::1] gram, const real[:, ::1] targets, const real[:, ::1] start, Py_ssize_t rank, int steps,
    real floor, real[:, ::1] out,
):
    """Steps from a to a·t / aG, staying above a positive floor."""
    cdef Py_ssize_t part, first, count, pair, i, _, pitch = out.shape[1]
    cdef real[:, ::1] memory = aligned_zeros((4, ROWS * pitch), out.base.dtype)
    cdef vec* rows = <vec*>&memory[0, 0]
    cdef vec* wanted = <vec*>&memory[1, 0]
    cdef vec* zeros = <vec*>&memory[2, 0]
    cdef vec* slopes = <vec*>&memory[3, 0]
    cdef vec ratio
    with nogil:
        for part in range((out.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            count = min(ROWS, out.shape[0] - first)
            fetch(&start[first, 0], count, pitch, rank, rows)
            fetch(&targets[first, 0], count, pitch, rank, wanted)
            for _ in range(steps):
                for pair in range(gram.shape[0] // 2):
                    descent(&gram[2 * pair, 0], pitch, rank, rows, zeros, slopes + 2 * pair * GROUP)
                for i in range(rank * GROUP):
                    ratio = wanted[i] / larger(-slopes[i], splat(floor * floor))
                    rows[i] = larger(rows[i] * ratio, splat(floor))
            deliver(rows, count, pitch, rank, &out[first, 0])


def on_simplex(
    const real[:, ::1] gram, const real[:, ::1] targets, const real[:, ::1] start, Py_ssize_t rank, int steps,
    real[:, ::1] out,
):
    """Accelerated projected gradient steps of length one, so G has no eigenvalue above one."""
    cdef Py_ssize_t part, first, count, pair, i, g, step, pitch = out.shape[1]
    cdef real[:, ::1] memory = aligned_zeros((4, ROWS * pitch), out.base.dtype)
    cdef vec* rows = <vec*>&memory[0, 0]
    cdef vec* wanted = <vec*>&memory[1, 0]
    cdef vec* ahead = <vec*>&memory[2, 0]
    cdef vec* moved = <vec*>&memory[3, 0]
    cdef vec slopes[2 * GROUP]
    cdef vec levels[GROUP]
    cdef vec new
    cdef real momentum
    with nogil:
        for part in range((out.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            count = min(ROWS, out.shape[0] - first)
            fetch(&start[first, 0], count, pitch, rank, rows)
            fetch(&targets[first, 0], count, pitch, rank, wanted)
            memcpy(ahead, rows, rank * ROWS * sizeof(real))
            for step in range(steps):
                for pair in range(gram.shape[0] // 2):
                    descent(&gram[2 * pair, 0], pitch, rank, ahead, wanted + 2 * pair * GROUP, slopes)
                    for g in range(2 * GROUP):
                        moved[2 * pair * GROUP + g] = ahead[2 * pair * GROUP + g] + slopes[g]
                find_levels(moved, rank, levels)
                momentum = step / (step + 3.0)
                for i in range(rank):
                    for g in range(GROUP):
                        new = larger(moved[i * GROUP + g] - levels[g], splat(0))
                        ahead[i * GROUP + g] = new + momentum * (new - rows[i * GROUP + g])
                        rows[i * GROUP + g] = new
            deliver(rows, count, pitch, rank, &out[first, 0])


def extrapolate(const real[::1] new, const real[::1] old, real momentum, real share, real[::1] out):
    """Go on by `momentum` times the last move, but stay above `share` times the new values."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = max(new[i] + momentum * (new[i] - old[i]), share * new[i])


cdef inline void descent(
    const real* gram, Py_ssize_t pitch, Py_ssize_t rank, const vec* rows, const vec* wanted, vec* slopes
) noexcept nogil:
    """t − aG for two neighbouring entries: eight sums keep the multipliers busy."""
    cdef Py_ssize_t other, g
    for g in range(2 * GROUP):
        slopes[g] = wanted[g]
    for other in range(rank):
        for g in range(GROUP):
            slopes[g] = slopes[g] - gram[other] * rows[other * GROUP + g]
            slopes[GROUP + g] = slopes[GROUP + g] - gram[pitch + other] * rows[other * GROUP + g]


cdef inline void find_levels(const vec* values, Py_ssize_t rank, vec* levels) noexcept nogil:
    """The level above which a row's values sum to one, by Michelot's method: it only ever rises."""
    cdef vec sums[GROUP]
    cdef vec counts[GROUP]
    cdef vec level, rise
    cdef mask above
    cdef Py_ssize_t i, g, _
    for g in range(GROUP):
        levels[g] = splat(-INFINITY)
    for _ in range(rank + 1):
        for g in range(GROUP):
            sums[g], counts[g] = splat(-1), splat(0)
        for i in range(rank):
            for g in range(GROUP):
                above = <mask>(values[i * GROUP + g] > levels[g])
                sums[g] = sums[g] + <vec>(above & <mask>values[i * GROUP + g])
                counts[g] = counts[g] + <vec>(above & <mask>splat(1))
        rise = splat(0)
        for g in range(GROUP):
            level = larger(sums[g] / counts[g], levels[g])
            rise, levels[g] = larger(level - levels[g], rise), level
        if largest(rise) == 0:
            return


cdef void fetch(
    const real* source, Py_ssize_t count, Py_ssize_t pitch, Py_ssize_t rank, vec* lanes
) noexcept nogil:
    """`count` rows as GROUP vectors for each entry, up to whole vectors. Spare lanes repeat the last row."""
    cdef vec square[LANES]
    cdef Py_ssize_t g, part, i
    for g in range(GROUP):
        for part in range((rank + LANES - 1) // LANES):
            for i in range(LANES):
                square[i] = load(source + min(g * LANES + i, count - 1) * pitch + part * LANES)
            transpose(square)
            for i in range(LANES):
                lanes[(part * LANES + i) * GROUP + g] = square[i]


cdef void deliver(
    const vec* lanes, Py_ssize_t count, Py_ssize_t pitch, Py_ssize_t rank, real* target
) noexcept nogil:
    cdef vec square[LANES]
    cdef Py_ssize_t g, part, i
    for g in range(GROUP):
        for part in range((rank + LANES - 1) // LANES):
            for i in range(LANES):
                square[i] = lanes[(part * LANES + i) * GROUP + g]
            transpose(square)
            for i in range(min(LANES, count - g * LANES)):
                store(target + (g * LANES + i) * pitch + part * LANES, square[i])


cdef inline void transpose(vec* square) noexcept nogil:
    """Of LANES vectors: in ever larger tiles, the two corners off the diagonal change places."""
    cdef int level, pair, i, side
    cdef mask is_right
    cdef vec upper, lower
    for level in range(LEVELS):
        side = 1 << level
        is_right = <mask>((counting() & <bits>side) != 0)
        for pair in range(LANES // 2):
            i = pair + (pair & -side)
            upper, lower = square[i], square[i + side]
            square[i] = select(is_right, exchanged(lower, side), upper)
            square[i + side] = select(is_right, lower, exchanged(upper, side))
