# What each atom v of a ground set would gain, if a block swapped it for an atom u of its support.
#
# With c the residual's correlations, ν an atom's squared distance from the span of the support, d the
# unit direction that the span loses with u, ω = d·signal and e = d·v, the exact gain is
#     (c + ωe)²/(ν + e²) − ω².
# With a curvature M it is c²/M − Mw², for u's weight w. To add v is to swap it for an empty place.

include "support_fits.pxi"

cdef struct Narrow:
    vec lanes[1]

cdef struct Wide:
    vec lanes[GROUP]

ctypedef fused Stretch:  # of atoms; as a type, its length is a constant in the loops
    Narrow
    Wide


@cython.final
cdef class Swaps:
    """For one lane of `fits` at a time. The gains of a block's members add up."""

    cdef Fits fits
    cdef const real* families  # the ground set keeps them
    cdef const int32_t[::1] quotas
    cdef bint has_quotas, keeps_table
    cdef Py_ssize_t spacing
    cdef real* table  # a row for each place: of all atoms if `keeps_table`, else of the last stretch
    cdef real* gains  # each atom's best, or zero
    cdef vec* correlations  # of a stretch of atoms, as is `basis`
    cdef vec* basis

    cdef Py_ssize_t lane, size, places
    cdef const int32_t* in_use
    cdef const real** rows
    cdef real least  # a gain that rounding cannot make

    def __init__(self, Fits fits, ground, bint keeps_table=False):
        cdef const real[::1] families
        self.fits, self.keeps_table, self.has_quotas = fits, keeps_table, ground.quotas is not None
        if self.has_quotas:
            families, self.quotas = ground.padded_families, ground.quotas
            self.families = &families[0]
        self.spacing = fits.stride if keeps_table else GROUP * LANES
        self.gains = scratch(fits.memory, fits.stride + fits.capacity * self.spacing)
        self.table = self.gains + fits.stride
        self.basis = <vec*>scratch(fits.memory, (fits.capacity + fits.members) * GROUP * LANES)
        self.correlations = self.basis + fits.capacity * GROUP

    cdef inline void turn_to(self, Py_ssize_t lane) noexcept nogil:
        cdef const real* values = &self.fits.signals[self.fits.first + lane, 0, 0]
        cdef real energy = dot(values, values, self.fits.members * self.fits.signals.shape[2])
        self.lane, self.size = lane, self.fits.sizes[lane]
        self.places = min(self.size + 1, self.fits.capacity)
        self.least = negligible_gain(energy)
        self.in_use = self.fits.in_use + lane * self.fits.capacity
        self.rows = self.fits.rows + lane * self.fits.capacity

    cdef void scan_all(self, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t group, place, row
        self.turn_to(lane)
        for group in range(self.fits.stride // (GROUP * LANES)):
            self._scan(group * GROUP * LANES, <Wide*>NULL)
        for place in range(self.size):
            self.gains[self.in_use[place]] = 0
            for row in range(self.size if self.keeps_table else 0):
                self.table[row * self.spacing + self.in_use[place]] = -INFINITY

    cdef inline void add_gains(self, double* totals, double sign) noexcept nogil:
        """In float64, so that gains which are added now and taken off later leave nothing behind."""
        cdef const real* gains = self.gains
        cdef Py_ssize_t atom
        for atom in range(self.fits.stride):
            totals[atom] += sign * gains[atom]

    cdef void offer(self, int32_t slot) noexcept nogil:
        """Make the best move, if there is one, with a chosen atom that is not in the support."""
        cdef Py_ssize_t place, best = 0, atom = self.fits.chosen[slot]
        cdef const real* swaps = self.table + atom % LANES
        cdef real rival
        self._scan(atom - atom % LANES, <Narrow*>NULL)
        if not self.gains[atom] > 0:
            return
        for place in range(self.places):
            rival = self.least if place == self.size else swaps[best * self.spacing]  # to add is never worse
            if swaps[place * self.spacing] > rival:
                best = place
        self.fits.supports[self.lane * self.fits.capacity + best] = slot

    cdef inline void _scan(self, Py_ssize_t at, Stretch* _) noexcept nogil:
        """Fill `table` and `gains` for the stretch of atoms from `at` on."""
        cdef Stretch squares, distances, best, barred, sums
        cdef Py_ssize_t place, j, length = sizeof(Stretch) // sizeof(vec)
        cdef real* table = self.table + at * self.keeps_table
        cdef real loss, curvature = self.fits.curvature
        cdef bint has_quotas = self.has_quotas
        cdef vec gain, least = splat(self.least)
        self._correlate(at, &squares)
        if not curvature:
            self._project(at, &distances)
        for j in range(length):
            best.lanes[j] = barred.lanes[j] = splat(0)
        if has_quotas:
            self._bar(at, &barred)
        for place in range(self.places):
            if curvature:
                for j in range(length):
                    sums.lanes[j] = squares.lanes[j] * <real>(1 / curvature)
            else:
                self._refit_without(place, &distances, &sums)
            loss = in_lane(self.fits.losses + place, self.lane)
            for j in range(length):
                gain = sums.lanes[j] - loss
                if has_quotas:
                    gain = select(<mask>barred.lanes[j] & ~self._is_kin(place, at + j * LANES),
                                  splat(-INFINITY), gain)
                store(table + place * self.spacing + j * LANES, gain)
                best.lanes[j] = larger(gain, best.lanes[j])
        for j in range(length):
            store(self.gains + at + j * LANES, select(<mask>(best.lanes[j] > least), best.lanes[j], splat(0)))

    cdef inline void _correlate(self, Py_ssize_t at, Stretch* squares) noexcept nogil:
        """Each member's c, and the sum of their squares."""
        cdef Stretch values
        cdef Py_ssize_t member, place, j, length = sizeof(Stretch) // sizeof(vec)
        cdef const real* row
        cdef real weight
        for j in range(length):
            squares.lanes[j] = splat(0)
        for member in range(self.fits.members):
            row = self.fits.products + (self.lane * self.fits.members + member) * self.fits.stride + at
            for j in range(length):
                values.lanes[j] = load(row + j * LANES)
            for place in range(self.size):
                weight = in_lane(self.fits.weights + member * self.fits.capacity + place, self.lane)
                for j in range(length):
                    values.lanes[j] = values.lanes[j] - weight * load(self.rows[place] + at + j * LANES)
            for j in range(length):
                self.correlations[member * GROUP + j] = values.lanes[j]
                squares.lanes[j] = squares.lanes[j] + values.lanes[j] * values.lanes[j]

    cdef inline void _project(self, Py_ssize_t at, Stretch* distances) noexcept nogil:
        """The atoms' correlations with the basis of the span, and ν."""
        cdef Stretch values
        cdef Py_ssize_t i, place, j, length = sizeof(Stretch) // sizeof(vec)
        cdef real weight
        for j in range(length):
            distances.lanes[j] = splat(1)
        for i in range(self.size):
            for j in range(length):
                values.lanes[j] = splat(0)
            for place in range(i + 1):
                weight = in_lane(self.fits.factor + i * self.fits.capacity + place, self.lane)
                for j in range(length):
                    values.lanes[j] = values.lanes[j] + weight * load(self.rows[place] + at + j * LANES)
            for j in range(length):
                self.basis[i * GROUP + j] = values.lanes[j]
                distances.lanes[j] = distances.lanes[j] - values.lanes[j] * values.lanes[j]

    cdef inline void _refit_without(self, Py_ssize_t place, Stretch* distances, Stretch* sums) noexcept nogil:
        """(c + ωe)²/(ν + e²), for the atom u at `place`."""
        cdef Stretch along
        cdef Py_ssize_t i, member, j, length = sizeof(Stretch) // sizeof(vec)
        cdef real weight
        cdef vec value, nearest = splat(in_lane(self.fits.nearest, self.lane))
        for j in range(length):
            along.lanes[j] = sums.lanes[j] = splat(0)
        for i in range(place, self.size):
            weight = in_lane(self.fits.to_lost + place * self.fits.capacity + i, self.lane)
            for j in range(length):
                along.lanes[j] = along.lanes[j] + weight * self.basis[i * GROUP + j]
        for member in range(self.fits.members):
            weight = in_lane(self.fits.lost + member * self.fits.capacity + place, self.lane)
            for j in range(length):
                value = self.correlations[member * GROUP + j] + weight * along.lanes[j]
                sums.lanes[j] = sums.lanes[j] + value * value
        for j in range(length):
            value = distances.lanes[j] + along.lanes[j] * along.lanes[j]
            sums.lanes[j] = select(<mask>(value > nearest), sums.lanes[j] / value, splat(0))

    cdef inline void _bar(self, Py_ssize_t at, Stretch* barred) noexcept nogil:
        """Mark the atoms whose family has no room: they may replace only their kin."""
        cdef Py_ssize_t place, other, kin, j
        for place in range(self.size):
            kin = 0
            for other in range(self.size):
                kin += self.families[self.in_use[other]] == self.families[self.in_use[place]]
            if kin >= self.quotas[self.in_use[place]]:
                for j in range(sizeof(Stretch) // sizeof(vec)):
                    barred.lanes[j] = <vec>(<mask>barred.lanes[j] | self._is_kin(place, at + j * LANES))

    cdef inline mask _is_kin(self, Py_ssize_t place, Py_ssize_t at) noexcept nogil:
        cdef real family = self.families[self.in_use[place]] if place < self.size else -1
        return <mask>(load(self.families + at) == splat(family))
