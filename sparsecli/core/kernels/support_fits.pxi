# Least-squares fits of signals on given supports. They are small, so each has one lane of a vector.
#
# `signals` is blocks × members × features, and the members of a block share a support. A row of `supports`
# lists positions in `gains.chosen`, and then -1. An empty place acts as an atom that is orthogonal to all.

include "scratch.pxi"
include "negligible.pxi"

from sparsecli.core.kernels.lanes cimport inverse_root

cdef enum:
    BATCH = 8 * TILE  # signals whose correlations are taken together


@cython.final
cdef class Fits:
    """`count` blocks at a time, from block `first` on. They are correlated with all atoms if `takes_all`."""

    cdef const real[:, :, ::1] signals, panels
    cdef const real[:, ::1] atoms, gram
    cdef const int32_t[::1] chosen
    cdef Py_ssize_t stride, members, capacity, lanes, batch, first, count
    cdef bint takes_all
    cdef real curvature, dependence
    cdef list memory
    cdef real* batch_products
    cdef real* zeros

    # Lane after lane:
    cdef real* products  # members × stride
    cdef int32_t* supports
    cdef int32_t* in_use  # the support's atoms
    cdef const real** rows  # and their rows of the Gram matrix
    cdef Py_ssize_t sizes[LANES]

    # Lanes side by side:
    cdef vec* factor  # the inverse Cholesky factor of the support's Gram matrix
    cdef vec* weights  # members × capacity
    cdef vec* to_lost  # row u: the direction that the span loses with atom u, in that factor's basis
    cdef vec* lost  # the members' coordinates along it; with a curvature M, their weights times √M
    cdef vec* losses  # how far the squared error rises without it
    cdef vec* nearest  # the least squared distance from the span that `real` resolves
    cdef vec* gathered
    cdef vec* pivots

    def __init__(self, gains, signals, Py_ssize_t capacity, bint takes_all):
        packed, self.memory = gains.ground.packed, []
        self.atoms, self.panels, self.signals = packed.rows, packed.panels, signals
        self.gram, self.chosen, self.curvature = gains.gram, gains.chosen, gains.curvature
        self.stride, self.members = len(packed.squares), signals.shape[1]
        self.capacity, self.takes_all, self.dependence = capacity, takes_all, negligible_distance()
        self.batch = max(1, min(BATCH // self.members, len(signals)))
        self.lanes = min(self.batch, LANES)
        self.batch = round_up(self.batch, self.lanes) if takes_all else self.lanes
        self.batch_products = scratch(self.memory, (self.batch * self.members + 1) * self.stride)
        self.zeros = self.batch_products + self.batch * self.members * self.stride
        self.in_use = <int32_t*>scratch(self.memory, LANES * capacity)
        self.rows = <const real**>scratch(self.memory, 2 * LANES * capacity)
        self.factor = <vec*>scratch(self.memory, 2 * LANES * capacity * capacity)
        self.weights = <vec*>scratch(self.memory, 2 * LANES * capacity * self.members)
        self.losses = <vec*>scratch(self.memory, LANES * (3 * capacity + 1))
        self.to_lost, self.lost = self.factor + capacity * capacity, self.weights + capacity * self.members
        self.gathered, self.pivots = self.losses + capacity, self.losses + 2 * capacity
        self.nearest = self.losses + 3 * capacity

    cdef bint advance(self) noexcept nogil:
        """Turn to the next blocks, if there are any."""
        self.first += self.count
        cdef Py_ssize_t left = self.signals.shape[0] - self.first, place = self.first % self.batch
        if left and self.takes_all and place == 0:
            multiply(&self.signals[self.first, 0, 0], min(self.batch, left) * self.members,
                     self.signals.shape[2], &self.panels[0, 0, 0], self.panels.shape[1], self.stride,
                     self.batch_products)
        self.products = self.batch_products + place * self.members * self.stride
        self.count = min(self.lanes, left)
        return left > 0

    cdef inline void correlate(self, Py_ssize_t lane, Py_ssize_t atom) noexcept nogil:
        cdef Py_ssize_t member
        for member in range(self.members):
            self.products[(lane * self.members + member) * self.stride + atom] = dot(
                &self.signals[self.first + lane, member, 0], &self.atoms[atom, 0], self.atoms.shape[1]
            )

    cdef void fit(self, int32_t* supports) noexcept nogil:
        """`supports` are those of these blocks. The first empty place of each is fitted too."""
        cdef Py_ssize_t lane, place, member, at, places = 0
        self.supports = supports
        for lane in range(self.count):
            self.sizes[lane] = 0
            for place in range(self.capacity):
                at = lane * self.capacity + place
                self.rows[at], self.in_use[at] = self.zeros, 0
                if supports[at] >= 0:
                    self.rows[at], self.in_use[at] = &self.gram[supports[at], 0], self.chosen[supports[at]]
                    self.sizes[lane] += 1
                    if not self.takes_all:
                        self.correlate(lane, self.in_use[at])
            places = max(places, min(self.sizes[lane] + 1, self.capacity))
        self._factorize(places)
        for member in range(self.members):
            self._solve(places, member)
        self._price(places)

    cdef inline void _factorize(self, Py_ssize_t places) noexcept nogil:
        cdef Py_ssize_t i, j, lane, capacity = self.capacity
        cdef vec* row
        cdef vec distance, length, scale, trace = splat(1)
        for i in range(places):
            for j in range(i):
                for lane in range(self.count):
                    (<real*>&self.gathered[j])[lane] = (
                        self.rows[lane * capacity + i][self.in_use[lane * capacity + j]]
                    )
            row = self.factor + i * capacity
            self._regress(i, row)
            distance = length = splat(1)
            for j in range(i):
                distance, length = distance - self.pivots[j] * self.pivots[j], length + row[j] * row[j]
            # An atom that all but lies in the span of those before it gets no weight, and so is first to go.
            scale = select(<mask>(4 * distance > self.dependence * length), inverse_root(distance), splat(0))
            for j in range(i):
                row[j] = -scale * row[j]
            row[i], trace = scale, trace + length * scale * scale - 1
        for lane in range(self.count):  # the trace is that of the filled places
            (<real*>self.nearest)[lane] = self.dependence * (in_lane(&trace, lane) + self.sizes[lane])

    cdef inline void _solve(self, Py_ssize_t places, Py_ssize_t member) noexcept nogil:
        cdef Py_ssize_t place, lane
        cdef const real* products
        for lane in range(self.count):
            products = self.products + (lane * self.members + member) * self.stride
            for place in range(places):
                (<real*>&self.gathered[place])[lane] = (
                    products[self.in_use[lane * self.capacity + place]] if place < self.sizes[lane] else 0
                )
        self._regress(places, self.weights + member * self.capacity)

    cdef inline void _regress(self, Py_ssize_t size, vec* weights) noexcept nogil:
        """From `gathered` correlations with the first atoms to those with their basis, and to weights."""
        cdef Py_ssize_t i, j
        cdef vec sums
        for i in range(size):
            sums = splat(0)
            for j in range(i + 1):
                sums = sums + self.factor[i * self.capacity + j] * self.gathered[j]
            self.pivots[i] = sums
        for j in range(size):
            sums = splat(0)
            for i in range(j, size):
                sums = sums + self.factor[i * self.capacity + j] * self.pivots[i]
            weights[j] = sums

    cdef inline void _price(self, Py_ssize_t places) noexcept nogil:
        cdef Py_ssize_t i, j, member, capacity = self.capacity
        cdef vec sums, height, lost
        for j in range(places):
            sums = splat(0)
            for i in range(j, places):
                sums = sums + self.factor[i * capacity + j] * self.factor[i * capacity + j]
            height = select(<mask>(sums > splat(0)), inverse_root(sums), splat(0))
            for i in range(j, places):
                self.to_lost[j * capacity + i] = self.factor[i * capacity + j] * height
            height, sums = splat(root(self.curvature)) if self.curvature else height, splat(0)
            for member in range(self.members):
                lost = self.lost[member * capacity + j] = self.weights[member * capacity + j] * height
                sums = sums + lost * lost
            self.losses[j] = sums * <real>(1 + 64 * epsilon())  # so that a swap within the span never pays


cdef inline real in_lane(const vec* values, Py_ssize_t lane) noexcept nogil:
    return (<const real*>values)[lane]
