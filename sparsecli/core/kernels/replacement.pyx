"""What each atom v of a ground set would gain, if a signal took it in or swapped it for an atom u.

With c the residual's correlations, ν an atom's squared distance from the span of the support, d the unit
direction that the span loses with u, ω = d·signal and e = d·v, the exact gains are c²/ν for adding and
(c + ωe)²/(ν + e²) − ω² for swapping. With a curvature M they are c²/M and c²/M − Mw², for u's weight w.

`signals` is blocks × members × features; the members of a block share a support, and their gains add up.
A row of `supports` lists positions in `gains.chosen`, and then -1.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from sparsecli.core.kernels.product cimport *

import numpy as np

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    BATCH = 4 * TILE  # signals whose correlations are taken together

cdef struct Narrow:
    vec lanes[1]

cdef struct Wide:
    vec lanes[GROUP]

ctypedef fused Stretch:  # of atoms; as a type, its length is a constant in the loops
    Narrow
    Wide


def move(gains, signals, int32_t[:, ::1] supports, int32_t slot):
    """Let each block that gains by the chosen atom at `slot` take it."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef Py_ssize_t block, member, atom = fit.chosen[slot]
    cdef Narrow* narrow = NULL
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch_support(block, &supports[block, 0])
            for member in range(fit.members):
                fit.take_product(member, atom)
            fit.scan(atom - atom % LANES, narrow)
            if fit.gains[atom] > 0:
                fit.take(slot)


def improve(gains, signals, int32_t[:, ::1] supports, Py_ssize_t moves):
    """Let each block make its best move, a few times. Every atom must be chosen, in order."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef Py_ssize_t block, _, atom, i
    cdef Leader leader
    cdef real gain
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch(block)
            for _ in range(moves):
                fit.scan_all(&supports[block, 0])
                leader = no_leader()
                for i in range(fit.stride // LANES):
                    offer(&leader, load(fit.gains + i * LANES))
                atom = winner(&leader, &gain)
                if not gain > 0:
                    break
                fit.take(atom)


def total_gains(gains, signals, int32_t[:, ::1] supports, int32_t[:, ::1] former):
    """Each atom's gain over all blocks, less what it was with the `former` supports if those are given."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef double[::1] totals = np.zeros(fit.stride)
    cdef bint has_former = former is not None
    cdef Py_ssize_t block
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch(block)
            fit.scan_all(&supports[block, 0])
            fit.add_gains(&totals[0], 1)
            if has_former:
                fit.scan_all(&former[block, 0])
                fit.add_gains(&totals[0], -1)
    return totals.base[: fit.count]


def exchange_gains(gains, signals, int32_t[:, ::1] supports):
    """Chosen × all atoms: the gain if one gave way to the other, and each block made its best move."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef double[::1] totals = np.zeros(fit.stride)
    cdef real[:, ::1] losses = aligned_zeros((len(gains.chosen), fit.stride), signals.dtype)
    cdef Py_ssize_t block, place, slot, i
    cdef const real* swaps
    cdef real* row
    cdef real fallback
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch(block)
            fit.scan_all(&supports[block, 0])
            fit.add_gains(&totals[0], 1)
            for place in range(fit.size):
                swaps, fallback = fit.swaps + place * fit.stride, -fit.losses[place]
                for slot in range(fit.chosen.shape[0]):
                    fallback = max(fallback, swaps[fit.chosen[slot]])
                row = &losses[supports[block, place], 0]
                for i in range(fit.stride // LANES):
                    store(row + i * LANES, load(row + i * LANES) + load(fit.gains + i * LANES)
                          - larger(load(swaps + i * LANES), splat(fallback)))
    return (totals.base - losses.base)[:, : fit.count]


def replay(gains, signals, int32_t[:, ::1] supports):
    """Offer the chosen atoms in turn. Row i of the result is how the gains change just before turn i."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef double[:, ::1] changes = np.zeros((len(gains.chosen) + 1, fit.gram.shape[1]))
    cdef Py_ssize_t block, slot
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch(block)
            fit.scan_all(&supports[block, 0])
            fit.add_gains(&changes[0, 0], 1)
            for slot in range(fit.chosen.shape[0]):
                if fit.gains[fit.chosen[slot]] > 0:
                    fit.add_gains(&changes[slot + 1, 0], -1)
                    fit.take(slot)
                    fit.scan_all(&supports[block, 0])
                    fit.add_gains(&changes[slot + 1, 0], 1)
    return changes.base[: len(gains.chosen)]


def refit(gains, signals, int32_t[:, ::1] supports):
    """The least-squares residuals, and the weights as blocks × members × places."""
    cdef Fit fit = Fit(gains, signals, supports.shape[1])
    cdef real[:, :, ::1] residuals = np.zeros_like(signals)
    cdef real[:, :, ::1] weights = np.zeros((*signals.shape[:2], fit.capacity), signals.dtype)
    cdef Py_ssize_t block, member
    with nogil:
        for block in range(supports.shape[0]):
            fit.fetch_support(block, &supports[block, 0])
            for member in range(fit.members):
                memcpy(&weights[block, member, 0], fit.weights + member * fit.capacity,
                       fit.size * sizeof(real))
                subtract_rows(&fit.signals[block, member, 0], &fit.atoms[0, 0], fit.pitch, fit.in_use,
                              &weights[block, member, 0], fit.size, &residuals[block, member, 0])
    return residuals.base, weights.base


def excesses(packed, const real[:, ::1] residuals, const real[::1] hurdles):
    """For each atom, the sum of how far its squared correlations exceed their residuals' hurdles."""
    cdef const real[:, :, ::1] panels = packed.panels
    cdef Py_ssize_t stride = len(packed.squares), batch, count, row, i
    cdef real[:, ::1] products = aligned_zeros((BATCH, stride), packed.rows.dtype)
    cdef double[::1] totals = np.zeros(stride)
    cdef vec sums, value
    with nogil:
        for batch in range((residuals.shape[0] + BATCH - 1) // BATCH):
            count = min(BATCH, residuals.shape[0] - batch * BATCH)
            multiply(&residuals[batch * BATCH, 0], count, residuals.shape[1], &panels[0, 0, 0],
                     panels.shape[1], stride, &products[0, 0])
            for i in range(stride // LANES):
                sums = splat(0)
                for row in range(count):
                    value = load(&products[row, i * LANES])
                    sums = sums + larger(value * value - hurdles[batch * BATCH + row], splat(0))
                store(&products[0, i * LANES], sums)
            for i in range(stride):
                totals[i] += products[0, i]
    return totals.base[: len(packed.rows)]


@cython.final
cdef class Fit:
    """One block at a time, fitted on its support."""

    cdef Py_ssize_t count, width, pitch, stride, members, capacity, batch
    cdef const real[:, :, ::1] signals, panels
    cdef const real[:, ::1] atoms, gram
    cdef const real* families  # the ground set keeps them
    cdef const int32_t[::1] chosen, quotas
    cdef bint has_quotas
    cdef real curvature, dependence, resolution
    cdef real[::1] memory
    cdef Py_ssize_t used
    cdef bint has_memory

    cdef Py_ssize_t block, size
    cdef int32_t* support
    cdef int32_t* in_use  # the support's atoms
    cdef const real** rows  # and their rows of the Gram matrix
    cdef int32_t* is_full  # whether their families have no room
    cdef double* factor  # the inverse Cholesky factor of their Gram matrix
    cdef double* pivots
    cdef real* to_basis  # that factor again
    cdef real* to_lost  # row u gives e from an atom's correlations with the basis
    cdef real* weights
    cdef real* lost  # ω
    cdef real* losses
    cdef real least  # a gain that rounding cannot make
    cdef real nearest  # the least ν that keeps the inverse Gram matrix within what `real` resolves

    cdef real* batch_products
    cdef real* products  # of the block's members with all atoms
    cdef real* correlations  # of a stretch of atoms, as is `basis`
    cdef real* basis
    cdef real* swaps  # places × atoms; the row after the last is for adding
    cdef real* gains

    def __init__(self, gains, signals, Py_ssize_t capacity):
        cdef const real[::1] families
        packed = gains.ground.packed
        self.atoms, self.panels, self.signals = packed.rows, packed.panels, signals
        self.gram, self.chosen, self.curvature = gains.gram, gains.chosen, gains.curvature
        self.has_quotas = gains.ground.quotas is not None
        if self.has_quotas:
            families, self.quotas = gains.ground.padded_families, gains.ground.quotas
            self.families = &families[0]
        self.count, self.pitch = packed.rows.shape
        self.width, self.stride = packed.panels.shape[1], len(packed.squares)
        self.members, self.capacity = signals.shape[1], capacity
        self.batch = max(1, min(BATCH // self.members, len(signals)))
        self.dependence = 1e-5 if IS_SINGLE else 1e-11
        self.resolution = 1e-8 if IS_SINGLE else 1e-13
        self._lay_out()  # to measure
        self.memory = aligned_zeros((self.used,), signals.dtype)
        self.has_memory, self.used = True, 0
        self._lay_out()

    cdef void _lay_out(self):
        """In one allocation, as an online round makes several fits for one signal."""
        cdef Py_ssize_t capacity = self.capacity, members = self.members
        self.in_use, self.is_full = <int32_t*>self._room(capacity), <int32_t*>self._room(capacity)
        self.rows, self.pivots = <const real**>self._room(2 * capacity), <double*>self._room(2 * capacity)
        self.factor = <double*>self._room(2 * capacity * capacity)
        self.to_basis, self.to_lost = self._room(capacity * capacity), self._room(capacity * capacity)
        self.weights, self.lost = self._room(members * capacity), self._room(members * capacity)
        self.losses, self.gains = self._room(capacity), self._room(self.stride)
        self.products = self.batch_products = self._room(self.batch * members * self.stride)
        self.correlations = self._room(members * GROUP * LANES)
        self.basis = self._room(capacity * GROUP * LANES)
        self.swaps = self._room((capacity + 1) * self.stride)

    cdef real* _room(self, Py_ssize_t size):
        cdef real* start = &self.memory[self.used] if self.has_memory else NULL
        self.used += round_up(size, 16)
        return start

    cdef inline void take_product(self, Py_ssize_t member, Py_ssize_t atom) noexcept nogil:
        cdef const real* signal = &self.signals[self.block, member, 0]
        self.products[member * self.stride + atom] = dot(signal, &self.atoms[atom, 0], self.pitch)

    cdef inline void _turn_to(self, Py_ssize_t block) noexcept nogil:
        cdef const real* values = &self.signals[block, 0, 0]
        self.block = block
        self.least = self.resolution * dot(values, values, self.members * self.signals.shape[2])

    cdef void fetch(self, Py_ssize_t block) noexcept nogil:
        """Turn to a block and its products with all atoms. Blocks are fetched in order."""
        cdef Py_ssize_t count, place = block % self.batch
        self._turn_to(block)
        if place == 0:
            count = min(self.batch, self.signals.shape[0] - block) * self.members
            multiply(&self.signals[block, 0, 0], count, self.signals.shape[2], &self.panels[0, 0, 0],
                     self.width, self.stride, self.batch_products)
        self.products = self.batch_products + place * self.members * self.stride

    cdef void fetch_support(self, Py_ssize_t block, int32_t* support) noexcept nogil:
        """Turn to a block and fit it, taking no more products than that needs."""
        cdef Py_ssize_t member, place
        self._turn_to(block)
        self._factorize(support)
        for member in range(self.members):
            for place in range(self.size):
                self.take_product(member, self.in_use[place])
        self._solve()

    cdef void scan_all(self, int32_t* support) noexcept nogil:
        cdef Py_ssize_t group, atom, place, row
        cdef Wide* wide = NULL
        self._factorize(support)
        self._solve()
        for group in range(self.stride // (GROUP * LANES)):
            self.scan(group * GROUP * LANES, wide)
        for place in range(self.size):
            self.gains[self.in_use[place]] = 0
            for row in range(self.size):
                self.swaps[row * self.stride + self.in_use[place]] = -INFINITY

    cdef inline void add_gains(self, double* totals, double sign) noexcept nogil:
        """In float64, so that gains which are added now and taken off later leave nothing behind."""
        cdef const real* gains = self.gains
        cdef Py_ssize_t atom
        for atom in range(self.stride):
            totals[atom] += sign * gains[atom]

    cdef void take(self, int32_t slot) noexcept nogil:
        """Make the best move with a chosen atom that was just scanned."""
        cdef const real* swaps = self.swaps + self.chosen[slot]
        cdef Py_ssize_t place, best = 0
        for place in range(self.size):
            if swaps[place * self.stride] > swaps[best * self.stride]:
                best = place
        self.support[self.size if swaps[self.size * self.stride] > self.least else best] = slot

    cdef void _factorize(self, int32_t* support) noexcept nogil:
        cdef Py_ssize_t i, j, k, size = 0, spacing = self.capacity
        cdef double* factor = self.factor
        cdef double* pivots = self.pivots
        cdef double value, distance, length, trace = 0
        while size < spacing and support[size] >= 0:
            self.rows[size], self.in_use[size] = &self.gram[support[size], 0], self.chosen[support[size]]
            size += 1
        self.support, self.size = support, size
        for i in range(size):
            distance = 1
            for j in range(i):
                value = 0
                for k in range(j + 1):
                    value += factor[j * spacing + k] * self.rows[k][self.in_use[i]]
                pivots[j] = value
                distance -= value * value
            length = factor[i * spacing + i] = 1
            for k in range(i):
                value = 0
                for j in range(k, i):
                    value -= pivots[j] * factor[j * spacing + k]
                factor[i * spacing + k] = value
                length += value * value
            # An atom that all but lies in the span of those before it gets no weight, and so is first to go.
            value = 1 / sqrt(distance) if 4 * distance > self.dependence * length else 0
            for k in range(i + 1):
                factor[i * spacing + k] *= value
            trace += length * value * value
        self.nearest = 0 if self.curvature else self.dependence * (1 + trace)
        for i in range(size if self.has_quotas else 0):
            k = 0
            for j in range(size):
                k += self.families[self.in_use[j]] == self.families[self.in_use[i]]
            self.is_full[i] = k >= self.quotas[self.in_use[i]]

    cdef void _solve(self) noexcept nogil:
        cdef Py_ssize_t member, i, j, size = self.size, spacing = self.capacity
        cdef const double* factor = self.factor
        cdef const real* products
        cdef double value
        cdef real inverse, loss
        for member in range(self.members):
            products = self.products + member * self.stride
            for i in range(size):
                value = 0
                for j in range(i + 1):
                    value += factor[i * spacing + j] * products[self.in_use[j]]
                self.pivots[i] = value
            for j in range(size):
                value = 0
                for i in range(j, size):
                    value += factor[i * spacing + j] * self.pivots[i]
                self.weights[member * spacing + j] = value
        for j in range(size):
            if self.curvature:
                inverse = root(self.curvature)
            else:
                value = 0
                for i in range(j, size):
                    value += factor[i * spacing + j] * factor[i * spacing + j]
                inverse = 1 / root(value) if value else 0
                for i in range(j, size):
                    self.to_basis[i * spacing + j] = factor[i * spacing + j]
                    self.to_lost[j * spacing + i] = factor[i * spacing + j] * inverse
            loss = 0
            for member in range(self.members):
                self.lost[member * spacing + j] = self.weights[member * spacing + j] * inverse
                loss += self.lost[member * spacing + j] * self.lost[member * spacing + j]
            self.losses[j] = loss * (1 + 64 * epsilon())  # so that a swap within the span never pays

    cdef inline void scan(self, Py_ssize_t at, Stretch* _) noexcept nogil:
        """Fill `swaps` and `gains` for the stretch of atoms from `at` on."""
        cdef Stretch values, squares, distances, best, full, sums
        cdef Py_ssize_t length = sizeof(Stretch) // sizeof(vec), size = self.size, spacing = self.capacity
        cdef Py_ssize_t members = self.members, stride = self.stride, member, place, i, j
        cdef const real** rows = self.rows
        cdef real* correlations = self.correlations
        cdef real* basis = self.basis
        cdef real* swaps = self.swaps + at
        cdef const real* row
        cdef vec nearest = splat(self.nearest), never = splat(-INFINITY), least = splat(self.least), value
        cdef real weight, curvature = self.curvature
        cdef bint has_quotas = self.has_quotas
        for j in range(length):
            squares.lanes[j], distances.lanes[j] = splat(0), splat(curvature if curvature else 1)
            full.lanes[j] = splat(0)
        for member in range(members):
            for j in range(length):
                values.lanes[j] = load(self.products + member * stride + at + j * LANES)
            for place in range(size):
                weight, row = self.weights[member * spacing + place], rows[place] + at
                for j in range(length):
                    values.lanes[j] = values.lanes[j] - weight * load(row + j * LANES)
            for j in range(length):
                store(correlations + (member * GROUP + j) * LANES, values.lanes[j])
                squares.lanes[j] = squares.lanes[j] + values.lanes[j] * values.lanes[j]
        for i in range(0 if curvature else size):
            for j in range(length):
                values.lanes[j] = splat(0)
            for place in range(i + 1):
                weight, row = self.to_basis[i * spacing + place], rows[place] + at
                for j in range(length):
                    values.lanes[j] = values.lanes[j] + weight * load(row + j * LANES)
            for j in range(length):
                store(basis + (i * GROUP + j) * LANES, values.lanes[j])
                distances.lanes[j] = distances.lanes[j] - values.lanes[j] * values.lanes[j]
        for place in range(size if has_quotas else 0):
            for j in range(length if self.is_full[place] else 0):
                full.lanes[j] = <vec>(<mask>full.lanes[j] | self._is_kin(place, at + j * LANES))

        for j in range(length):
            if curvature or size < spacing:
                squares.lanes[j] = ratio(squares.lanes[j], distances.lanes[j], nearest)
            best.lanes[j] = select(<mask>full.lanes[j], never, squares.lanes[j]) if size < spacing else never
            store(swaps + size * stride + j * LANES, best.lanes[j])
        for place in range(size):
            if curvature:
                sums = squares
            else:
                for j in range(length):
                    values.lanes[j] = sums.lanes[j] = splat(0)
                for i in range(place, size):
                    weight = self.to_lost[place * spacing + i]
                    for j in range(length):
                        values.lanes[j] = values.lanes[j] + weight * load(basis + (i * GROUP + j) * LANES)
                for member in range(members):
                    weight = self.lost[member * spacing + place]
                    for j in range(length):
                        value = load(correlations + (member * GROUP + j) * LANES) + weight * values.lanes[j]
                        sums.lanes[j] = sums.lanes[j] + value * value
                for j in range(length):
                    value = distances.lanes[j] + values.lanes[j] * values.lanes[j]
                    sums.lanes[j] = ratio(sums.lanes[j], value, nearest)
            weight = self.losses[place]
            for j in range(length):
                value = sums.lanes[j] - weight
                if has_quotas:
                    value = select(<mask>full.lanes[j] & ~self._is_kin(place, at + j * LANES), never, value)
                store(swaps + place * stride + j * LANES, value)
                best.lanes[j] = larger(value, best.lanes[j])
        for j in range(length):
            store(self.gains + at + j * LANES, select(<mask>(best.lanes[j] > least), best.lanes[j], splat(0)))

    cdef inline mask _is_kin(self, Py_ssize_t place, Py_ssize_t at) noexcept nogil:
        return <mask>(load(self.families + at) == splat(self.families[self.in_use[place]]))


cdef inline vec ratio(vec square, vec distance, vec nearest) noexcept nogil:
    return select(<mask>(distance > nearest), square / distance, splat(0))
