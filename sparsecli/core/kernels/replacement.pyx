"""Passes over signals that each keep a support, and swap atoms of a ground set into it.

swaps.pxi has the gains, and support_fits.pxi the shapes.
"""

include "swaps.pxi"

from sparsecli.core.kernels import aligned_zeros


def move(gains, signals, int32_t[:, ::1] supports, int32_t slot):
    """Let each block that gains by the chosen atom at `slot` take it."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=False)
    cdef Swaps swaps = Swaps(fits, gains.ground)
    cdef Py_ssize_t lane
    with nogil:
        while fits.advance():
            for lane in range(fits.count):
                fits.correlate(lane, fits.chosen[slot])
            fits.fit(&supports[fits.first, 0])
            for lane in range(fits.count):
                swaps.turn_to(lane)
                swaps.offer(slot)


def improve(gains, signals, int32_t[:, ::1] supports, Py_ssize_t moves):
    """Let each block make its best move, some times over. Every atom must be chosen, in order."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=True)
    cdef Swaps swaps = Swaps(fits, gains.ground)
    cdef Py_ssize_t lane, turn, atom, i
    cdef real gained[LANES]
    cdef Leader leader
    with nogil:
        while fits.advance():
            for turn in range(moves):
                fits.fit(&supports[fits.first, 0])
                for lane in range(fits.count):
                    if turn and not gained[lane] > 0:
                        continue
                    swaps.scan_all(lane)
                    leader = no_leader()
                    for i in range(fits.stride // LANES):
                        offer(&leader, load(swaps.gains + i * LANES))
                    atom = winner(&leader, &gained[lane])
                    if gained[lane] > 0:
                        swaps.offer(atom)


def total_gains(gains, signals, int32_t[:, ::1] supports, int32_t[:, ::1] former):
    """Each atom's gain over all blocks, less what it was with the `former` supports if those are given."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=True)
    cdef Swaps swaps = Swaps(fits, gains.ground)
    cdef double[::1] totals = np.zeros(fits.stride)
    cdef Py_ssize_t lane, side, sides = 1 if former is None else 2
    with nogil:
        while fits.advance():
            for side in range(sides):
                fits.fit(&former[fits.first, 0] if side else &supports[fits.first, 0])
                for lane in range(fits.count):
                    swaps.scan_all(lane)
                    swaps.add_gains(&totals[0], -1 if side else 1)
    return totals.base[: len(gains.ground)]


def exchange_gains(gains, signals, int32_t[:, ::1] supports):
    """Chosen × all atoms: the gain if one gave way to the other, and each block made its best move."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=True)
    cdef Swaps swaps = Swaps(fits, gains.ground, keeps_table=True)
    cdef double[::1] totals = np.zeros(fits.stride)
    cdef real[:, ::1] losses = aligned_zeros((len(gains.chosen), fits.stride), signals.dtype)
    cdef Py_ssize_t lane, place, slot, i
    cdef const real* options
    cdef real* row
    cdef real fallback
    with nogil:
        while fits.advance():
            fits.fit(&supports[fits.first, 0])
            for lane in range(fits.count):
                swaps.scan_all(lane)
                swaps.add_gains(&totals[0], 1)
                for place in range(swaps.size):
                    options, fallback = swaps.table + place * fits.stride, -in_lane(fits.losses + place, lane)
                    for slot in range(fits.chosen.shape[0]):
                        fallback = max(fallback, options[fits.chosen[slot]])
                    row = &losses[supports[fits.first + lane, place], 0]
                    for i in range(fits.stride // LANES):
                        store(row + i * LANES, load(row + i * LANES) + load(swaps.gains + i * LANES)
                              - larger(load(options + i * LANES), splat(fallback)))
    return (totals.base - losses.base)[:, : len(gains.ground)]


def replay(gains, signals, int32_t[:, ::1] supports):
    """Offer the chosen atoms in turn. Row i of the result is how the gains change just before turn i."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=True)
    cdef Swaps swaps = Swaps(fits, gains.ground)
    cdef Py_ssize_t lane, slot, busy, count = len(gains.chosen)
    cdef Py_ssize_t turns[LANES]
    cdef double[:, ::1] changes = np.zeros((count, fits.gram.shape[1]))
    with nogil:
        while fits.advance():
            memset(turns, 0, sizeof(turns))
            busy = count
            while busy:
                fits.fit(&supports[fits.first, 0])
                busy = 0
                for lane in range(fits.count):
                    if turns[lane] >= count:
                        continue
                    swaps.scan_all(lane)
                    slot = turns[lane]
                    swaps.add_gains(&changes[slot, 0], 1)
                    while slot < count - 1 and not swaps.gains[fits.chosen[slot]] > 0:
                        slot += 1
                    turns[lane] = slot + 1
                    if slot < count - 1:
                        swaps.add_gains(&changes[slot + 1, 0], -1)
                        swaps.offer(slot)
                        busy += 1
    return changes.base


def refit(gains, signals, int32_t[:, ::1] supports, real[:, :, ::1] residuals):
    """Each block's squared error, and the weights as blocks × members × places. Fills any `residuals`."""
    cdef Fits fits = Fits(gains, signals, supports.shape[1], takes_all=False)
    cdef real[::1] errors = np.zeros(len(signals), signals.dtype)
    cdef real[:, :, ::1] weights = np.zeros((*signals.shape[:2], fits.capacity), signals.dtype)
    cdef Py_ssize_t lane, block, member, place, pitch = fits.atoms.shape[1]
    cdef real* residual = scratch(fits.memory, pitch)
    cdef bint keeps_residuals = residuals is not None
    with nogil:
        while fits.advance():
            fits.fit(&supports[fits.first, 0])
            for lane in range(fits.count):
                block = fits.first + lane
                for member in range(fits.members):
                    for place in range(fits.sizes[lane]):
                        weights[block, member, place] = in_lane(
                            fits.weights + member * fits.capacity + place, lane
                        )
                    if keeps_residuals:
                        residual = &residuals[block, member, 0]
                    subtract_rows(&fits.signals[block, member, 0], &fits.atoms[0, 0], pitch,
                                  fits.in_use + lane * fits.capacity, &weights[block, member, 0],
                                  fits.sizes[lane], residual)
                    errors[block] += dot(residual, residual, pitch)
    return errors.base, weights.base
