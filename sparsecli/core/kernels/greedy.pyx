"""Forward regression and orthogonal matching pursuit.

With `c` the residual's correlations and `ν` each atom's squared distance from the span of those chosen,
the next atom has the largest c²/ν. Matching pursuit never lowers `ν`.
"""

include "block.pxi"
include "span.pxi"


def code(
    packed, signals, known, Py_ssize_t sparsity, double max_error, bint forward, bint nonnegative,
    double resolution, double dependence, double price=0, double[:, ::1] bids=None,
):
    """`resolution` is the epsilon of the data. An atom is taken to lie in a span when the squared sine of
    its angle to it is below `dependence`. With `bids` (signals × sparsity), a signal bids for each further
    atom and stops when it does not exceed `price`; the bids that did are recorded.
    """
    cdef Block block = Block(packed, signals, known, sparsity)
    cdef Pursuit pursuit = Pursuit(block, forward, nonnegative, resolution, dependence)
    cdef Py_ssize_t row
    cdef bint is_priced = bids is not None
    pursuit.price = price
    with nogil:
        for row in range(block.count):
            block.fetch(row)
            if is_priced:
                pursuit.bids, pursuit.bought = &bids[row, 0], 0
            pursuit.solve(max_error * block.scale)
    return block.results()


@cython.final
cdef class Pursuit:
    cdef Block block
    cdef Span span
    cdef bint forward, nonnegative
    cdef real resolution, dependence
    cdef real* weights
    cdef real* feasible  # the last weights that were all positive
    cdef real* distances
    cdef real noise  # the square of a correlation that rounding alone can make
    cdef double price
    cdef double* bids  # NULL when atoms are free
    cdef Py_ssize_t bought

    def __init__(self, Block block, bint forward, bint nonnegative, real resolution, real dependence):
        self.block, self.span, self.forward, self.nonnegative = block, Span(block), forward, nonnegative
        self.resolution, self.dependence = resolution, dependence
        self.weights, self.feasible = self.span.slots(), self.span.slots()
        self.distances = scratch(block.memory, block.stride)

    cdef void solve(self, double max_error) noexcept nogil:
        """Code the current signal. A negative `max_error` is no bound."""
        cdef real* correlations = self.block.correlations
        cdef real energy = self.block.energy, error = energy, gain, distance, inverse, step, share
        cdef real drift = 128 * epsilon() * energy  # how far the running error may be from the true one
        cdef real exact = (16 * self.resolution) ** 2 * energy
        cdef real bound = max(max_error * max_error if max_error > 0 else 0, exact)
        cdef bint doubtful = False, infeasible
        cdef Py_ssize_t atom, _
        cdef const real* direction
        self.noise = (2 * epsilon()) ** 2 * energy
        self.span.size = 0
        memset(self.weights, 0, round_up(self.block.capacity, LANES) * sizeof(real))
        atom = self._scan(self.block.squares, &gain)
        for _ in range(16 * self.block.capacity + self.block.stride):  # drops may repeat an atom
            if not (gain > 0 and error > bound):
                break
            distance = self.span.distance(atom, self.block.squares[atom])
            step, correlations[atom] = correlations[atom], NAN
            if not distance > self.dependence * self.block.squares[atom]:
                doubtful = True
                atom = self._scan(self.distances, &gain)
                continue
            inverse = 1 / root(distance)
            step *= inverse
            if self.bids != NULL and not self._buys(atom, step):
                break
            if self.nonnegative:
                memcpy(self.feasible, self.weights, (self.span.size + 1) * sizeof(real))
            direction = self.span.add(atom, inverse)
            add_scaled(self.weights, step, direction, round_up(self.span.size, LANES))
            error -= step * step
            infeasible = self.nonnegative and self._first_to_vanish(&share) >= 0
            if not infeasible and (self.span.size == self.block.capacity or error < bound - drift):
                break
            atom = self._advance(self.block.gram_row(atom), inverse, step, &gain)
            if infeasible:
                error += self._drop_negatives()
                atom = self._scan(self.distances, &gain)
            if error <= bound + drift:
                error = self.block.measure(self.span.support, self.weights, self.span.size)

        cdef real measured = self.block.measure(self.span.support, self.weights, self.span.size)
        cdef bint missed = max_error >= 0 and measured > bound
        cdef bint cut_short = measured > bound and self.span.size < self.block.capacity
        doubtful |= fabs(measured - error) > 4 * drift or (cut_short and measured < drift)
        doubtful |= missed and self.span.size == self.block.width
        self.block.emit(self.span.support, self.weights, self.span.size, measured,
                        UNCONVERGED if doubtful and IS_SINGLE else MISSED_BOUND if missed else SOLVED)

    cdef bint _buys(self, Py_ssize_t atom, real step) noexcept nogil:
        """A bid is the shortest step so far, so that a signal's bids fall and any price takes a prefix."""
        if self.span.size < self.bought:  # a dropped atom has left room that is paid for
            return True
        cdef double bid = fabs(step) / <double>self.block.scale
        if self.bought:
            bid = min(bid, self.bids[self.bought - 1])
        bid *= 1 - (atom + 1) * 1e-15  # equal steps must differ, or a price would take all of them or none
        if not bid > self.price:
            return False
        self.bids[self.bought] = bid
        self.bought += 1
        return True

    cdef inline Py_ssize_t _first_to_vanish(self, real* share) noexcept nogil:
        """The first weight to reach zero on the way from `feasible`, and how far along; -1 if none does."""
        cdef Py_ssize_t i, slot = -1
        cdef real reached
        for i in range(self.span.size):
            if self.weights[i] <= 0:
                reached = self.feasible[i] / (self.feasible[i] - self.weights[i])
                if slot < 0 or reached < share[0]:
                    slot, share[0] = i, reached
        return slot

    cdef real _drop_negatives(self) noexcept nogil:
        """Lawson and Hanson's inner loop. Returns how much the error rose."""
        cdef Py_ssize_t i, atom, stride = self.block.stride
        cdef real share, step, rise = 0
        cdef const real* lost
        cdef Py_ssize_t slot = self._first_to_vanish(&share)
        while slot >= 0:
            for i in range(self.span.size):
                self.feasible[i] += share * (self.weights[i] - self.feasible[i])
            atom, lost = self.span.support[slot], self.span.remove(slot)
            step = self.weights[slot] / lost[stride + slot]
            rise += step * step
            self.block.correlations[atom] = 0
            add_scaled(self.block.correlations, step, lost, stride)
            for i in range(stride if self.forward else 0):
                self.distances[i] += lost[i] * lost[i]
            add_scaled(self.weights, -step, lost + stride, round_up(self.span.size + 1, LANES))
            close_gap(self.weights, slot, self.span.size)
            close_gap(self.feasible, slot, self.span.size)
            slot = self._first_to_vanish(&share)
        return rise

    cdef inline Py_ssize_t _scan(self, const real* distances, real* gain) noexcept nogil:
        """Adopt `distances`, and find the best atom."""
        cdef Leader leader = no_leader()
        cdef const real* correlations = self.block.correlations
        cdef real* kept = self.distances
        cdef vec noise = splat(self.noise), distance
        cdef mask signed = usable_sign(self.nonnegative)
        cdef Py_ssize_t i
        for i in range(self.block.stride // LANES):
            distance = load(distances + i * LANES)
            store(kept + i * LANES, distance)
            offer(&leader, score(load(correlations + i * LANES), distance, noise, signed))
        return winner(&leader, gain)

    cdef inline Py_ssize_t _advance(
        self, const real* gram_row, real inverse, real step, real* gain,
    ) noexcept nogil:
        """Take the newest basis vector out of the correlations and distances, and find the best atom."""
        cdef Leader leader = no_leader()
        cdef real* correlations = self.block.correlations
        cdef real* distances = self.distances
        cdef bint forward = self.forward
        cdef vec basis[GROUP]
        cdef vec noise = splat(self.noise), correlation, distance
        cdef mask signed = usable_sign(self.nonnegative)
        cdef Py_ssize_t group, j, at
        for group in range(self.block.stride // (GROUP * LANES)):
            self.span.orthogonalise(gram_row, inverse, group * GROUP * LANES, basis)
            for j in range(GROUP):
                at = (group * GROUP + j) * LANES
                correlation, distance = load(correlations + at) - step * basis[j], load(distances + at)
                store(correlations + at, correlation)
                if forward:
                    distance = distance - basis[j] * basis[j]
                    store(distances + at, distance)
                offer(&leader, score(correlation, distance, noise, signed))
        return winner(&leader, gain)


cdef inline vec score(vec correlation, vec distance, vec noise, mask signed) noexcept nogil:
    cdef vec factor = <vec>(<mask>correlation & (signed | ~sign_bits()))  # |c| makes a negative c lose
    return (correlation * factor - noise) / larger(distance, splat(epsilon()))
