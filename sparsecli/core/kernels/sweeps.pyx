"""Lowering ½·aGaᵀ − a·t for many rows a that share G. Each row has a lane, so no step waits for a sum."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from sparsecli.core.kernels.lanes cimport into_lanes, out_of_lanes
from sparsecli.core.kernels.vector cimport *

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    GROUP = 4  # vectors of rows that are worked on together
    ROWS = GROUP * LANES


def coordinates(
    const real[:, ::1] gram, const real[:, ::1] targets, const real[:, ::1] start, const real[::1] floors,
    int sweeps, real[:, ::1] out,
):
    """Sweeps of coordinate descent, each row staying above its floor. An entry that G ignores is kept.

    The rows of G are padded like the others, and there is an even number of them.
    """
    cdef Py_ssize_t part, first, count, pair, i, g, _, pitch = out.shape[1], rank = gram.shape[0]
    cdef real[:, ::1] memory = aligned_zeros((4, ROWS * pitch), out.base.dtype)
    cdef vec* rows = <vec*>&memory[0, 0]
    cdef vec* wanted = <vec*>&memory[1, 0]
    cdef real* inverses = &memory[3, 0]
    cdef vec lowest[GROUP]
    cdef vec slopes[2 * GROUP]
    cdef vec old, new
    with nogil:
        for i in range(rank):
            inverses[i] = 1 / gram[i, i] if gram[i, i] > epsilon() ** 4 else 0
        for part in range((out.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            count = min(ROWS, out.shape[0] - first)
            fetch(&start[first, 0], count, pitch, rows, &memory[2, 0])
            fetch(&targets[first, 0], count, pitch, wanted, &memory[2, 0])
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
            deliver(rows, count, pitch, &out[first, 0], &memory[2, 0])


def on_simplex(
    const real[:, ::1] gram, const real[:, ::1] targets, const real[:, ::1] start, Py_ssize_t rank, int steps,
    real[:, ::1] out,
):
    """Accelerated projected gradient steps of length one, so G has no eigenvalue above one."""
    cdef Py_ssize_t part, first, count, pair, i, g, step, pitch = out.shape[1]
    cdef real[:, ::1] memory = aligned_zeros((5, ROWS * pitch), out.base.dtype)
    cdef vec* rows = <vec*>&memory[0, 0]
    cdef vec* wanted = <vec*>&memory[1, 0]
    cdef vec* ahead = <vec*>&memory[3, 0]
    cdef vec* moved = <vec*>&memory[4, 0]
    cdef vec slopes[2 * GROUP]
    cdef vec levels[GROUP]
    cdef vec new
    cdef real momentum
    with nogil:
        for part in range((out.shape[0] + ROWS - 1) // ROWS):
            first = part * ROWS
            count = min(ROWS, out.shape[0] - first)
            fetch(&start[first, 0], count, pitch, rows, &memory[2, 0])
            fetch(&targets[first, 0], count, pitch, wanted, &memory[2, 0])
            memcpy(ahead, rows, pitch * ROWS * sizeof(real))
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
            deliver(rows, count, pitch, &out[first, 0], &memory[2, 0])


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


cdef void fetch(const real* source, Py_ssize_t count, Py_ssize_t pitch, vec* lanes, real* spare) noexcept nogil:
    """`count` rows as pitch × GROUP vectors. The lanes beyond them hold zeros."""
    cdef Py_ssize_t g, i, size, whole = LANES * pitch
    cdef real* turned
    for g in range(GROUP):
        size = max(0, min(whole, count * pitch - g * whole))
        memcpy(spare, source + g * whole, size * sizeof(real))
        memset(spare + size, 0, (whole - size) * sizeof(real))
        turned = into_lanes(spare, spare + whole, pitch)
        for i in range(pitch):
            lanes[i * GROUP + g] = load(turned + i * LANES)


cdef void deliver(const vec* lanes, Py_ssize_t count, Py_ssize_t pitch, real* target, real* spare) noexcept nogil:
    cdef Py_ssize_t g, i, size, whole = LANES * pitch
    for g in range((count + LANES - 1) // LANES):
        for i in range(pitch):
            store(spare + i * LANES, lanes[i * GROUP + g])
        size = min(whole, count * pitch - g * whole)
        memcpy(target + g * whole, out_of_lanes(spare, spare + whole, pitch), size * sizeof(real))
