"""Forward regression and orthogonal matching pursuit.

With `c` the residual's correlations and `ν` each atom's squared distance from the span of those chosen,
the next atom has the largest c²/ν. Matching pursuit never lowers `ν`.
"""

include "block.pxi"
include "span.pxi"

cdef enum:
    CACHE = 48 * 1024  # bytes that the signals being coded side by side may fill


def code(
    packed, signals, known, Py_ssize_t sparsity, double max_error, bint forward, bint nonnegative,
    double resolution, double dependence, double price=0, double[:, ::1] bids=None,
):
    """`resolution` is the epsilon of the data. An atom is taken to lie in a span when the squared sine of
    its angle to it is below `dependence`. With `bids` (signals × sparsity), a signal bids for each further
    atom and stops when it does not exceed `price`; the bids that did are recorded.
    """
    cdef Block block = Block(packed, signals, known, sparsity)
    cdef Py_ssize_t rows_bytes = (min(sparsity, 12) + 3) * block.stride * sizeof(real)
    cdef Py_ssize_t way, batch, first, count
    cdef Py_ssize_t ways = 4 if 4 * rows_bytes <= CACHE else 2 if 2 * rows_bytes <= CACHE else 1
    ways = max(1, min(ways if block.has_gram else TILE, block.count))
    cdef list owners = [
        Pursuit(block, max_error, forward, nonnegative, resolution, dependence, price) for way in range(ways)
    ]
    cdef void* pursuits[TILE]
    cdef bint is_priced = bids is not None, busy
    for way in range(ways):
        pursuits[way] = <void*>owners[way]
    with nogil:
        # Each step waits for the last one's winner. Taking turns lets one signal's work fill another's wait.
        for batch in range((block.count + ways - 1) // ways):
            first, count = batch * ways, min(ways, block.count - batch * ways)
            for way in range(count):
                (<Pursuit>pursuits[way]).begin(first + way, &bids[first + way, 0] if is_priced else NULL)
            busy = True
            while busy:
                busy = False
                for way in range(count):
                    (<Pursuit>pursuits[way]).choose()
                for way in range(count):
                    busy |= (<Pursuit>pursuits[way]).take()
                if not block.has_gram:
                    for way in range(count):
                        (<Pursuit>pursuits[way]).order_row()
                    block.compute_rows()
                for way in range(count):
                    (<Pursuit>pursuits[way]).look_further()
            for way in range(count):
                (<Pursuit>pursuits[way]).finish()
    return block.results()


@cython.final
cdef class Pursuit:
    cdef Block block
    cdef Span span
    cdef bint forward, nonnegative
    cdef real resolution, dependence
    cdef double max_error, price  # a negative `max_error` is no bound
    cdef real* weights
    cdef real* feasible  # the last weights that were all positive
    cdef real* distances

    cdef Py_ssize_t row, turns, atom, bought
    cdef real* correlations
    cdef const real* squares
    cdef const real* ordered_row
    cdef double* bids  # NULL when atoms are free
    cdef Leader leader
    cdef real gain, step, inverse_distance, error, bound
    cdef real drift  # how far the running error may be from the true one
    cdef real noise  # the square of a correlation that rounding alone can make
    cdef bint going, doubtful, infeasible

    def __init__(
        self, Block block, double max_error, bint forward, bint nonnegative, real resolution, real dependence,
        double price,
    ):
        self.block, self.span, self.forward, self.nonnegative = block, Span(block), forward, nonnegative
        self.max_error, self.resolution, self.dependence, self.price = max_error, resolution, dependence, price
        self.weights, self.feasible = self.span.slots(), self.span.slots()
        self.distances = scratch(block.memory, block.stride)

    cdef inline void begin(self, Py_ssize_t row, double* bids) noexcept nogil:
        self.block.fetch(row)
        cdef real energy = self.block.energy
        cdef double max_error = max(self.max_error, 0) * self.block.scale
        self.row, self.correlations, self.squares = row, self.block.correlations, self.block.squares
        self.bids, self.bought, self.going, self.doubtful = bids, 0, True, False
        self.turns = 16 * self.block.capacity + self.block.stride  # drops may repeat an atom
        self.error, self.bound = energy, max(max_error * max_error, (16 * self.resolution) ** 2 * energy)
        self.drift, self.noise = 128 * epsilon() * energy, (2 * epsilon()) ** 2 * energy
        self.span.size = 0
        self._scan(self.squares)

    cdef inline bint take(self) noexcept nogil:
        """Add the best atom to the fit, and say whether another may follow."""
        cdef real distance, share
        cdef const real* direction
        cdef bint going = self.going
        self.going = False
        while going and self.gain > 0 and self.error > self.bound and self.turns > 0:
            self.turns -= 1
            distance = self.span.distance(self.atom, self.squares[self.atom])
            self.step, self.correlations[self.atom] = self.correlations[self.atom], NAN
            if not distance > self.dependence * self.squares[self.atom]:
                self.doubtful = True
                self._scan(self.distances)
                self.choose()
                continue
            self.inverse_distance = 1 / root(distance)
            self.step *= self.inverse_distance
            if self.bids != NULL and not self._buys(self.atom, self.step):
                break
            if self.span.size % LANES == 0:
                store(self.weights + self.span.size, splat(0))
            if self.nonnegative:
                memcpy(self.feasible, self.weights, (self.span.size + 1) * sizeof(real))
            direction = self.span.add(self.atom, self.inverse_distance)
            add_scaled(self.weights, self.step, direction, round_up(self.span.size, LANES))
            self.error -= self.step * self.step
            self.infeasible = self.nonnegative and self._first_to_vanish(&share) >= 0
            self.going = self.infeasible or (
                self.span.size < self.block.capacity and not self.error < self.bound - self.drift
            )
            break
        return self.going

    cdef inline void order_row(self) noexcept nogil:
        if self.going:
            self.block.row = self.row  # for its mask
            self.ordered_row = self.block.order_row(self.atom)

    cdef inline void look_further(self) noexcept nogil:
        """After `take`, score the atoms for the next `choose`."""
        if not self.going:
            return
        if self.forward and not self.nonnegative:  # the usual case gets a loop of its own, with no tests in it
            self._advance(True, False)
        else:
            self._advance(self.forward, self.nonnegative)
        if self.infeasible:
            self.error += self._drop_negatives()
            self._scan(self.distances)
        if self.error <= self.bound + self.drift:
            self.error = self._measure()

    cdef inline void finish(self) noexcept nogil:
        cdef real measured = self._measure()
        cdef bint missed = self.max_error >= 0 and measured > self.bound
        cdef bint cut_short = measured > self.bound and self.span.size < self.block.capacity
        self.doubtful |= fabs(measured - self.error) > 4 * self.drift
        self.doubtful |= cut_short and (measured < self.drift or self.error <= self.bound)
        self.doubtful |= missed and self.span.size == self.block.width
        self.block.emit(self.span.support, self.weights, self.span.size, measured,
                        UNCONVERGED if self.doubtful and IS_SINGLE else MISSED_BOUND if missed else SOLVED)

    cdef inline real _measure(self) noexcept nogil:
        self.block.turn_to(self.row)
        return self.block.measure(self.span.support, self.weights, self.span.size)

    cdef bint _buys(self, Py_ssize_t atom, real step) noexcept nogil:
        """A bid is the shortest step so far, so that a signal's bids fall and any price takes a prefix."""
        if self.span.size < self.bought:  # a dropped atom has left room that is paid for
            return True
        self.block.turn_to(self.row)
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
            self.correlations[atom] = 0
            add_scaled(self.correlations, step, lost, stride)
            for i in range(stride if self.forward else 0):
                self.distances[i] += lost[i] * lost[i]
            add_scaled(self.weights, -step, lost + stride, round_up(self.span.size + 1, LANES))
            close_gap(self.weights, slot, self.span.size)
            close_gap(self.feasible, slot, self.span.size)
            slot = self._first_to_vanish(&share)
        return rise

    cdef inline void _scan(self, const real* distances) noexcept nogil:
        """Adopt `distances`, and score the atoms."""
        cdef Leader leader = first_of_ties()
        cdef const real* correlations = self.correlations
        cdef real* kept = self.distances
        cdef bint nonnegative = self.nonnegative
        cdef vec noise = splat(self.noise), distance
        cdef Py_ssize_t i
        for i in range(self.block.stride // LANES):
            distance = load(distances + i * LANES)
            store(kept + i * LANES, distance)
            offer(&leader, score(load(correlations + i * LANES), distance, noise, nonnegative))
        self.leader = leader

    cdef inline void _advance(self, bint forward, bint nonnegative) noexcept nogil:
        """Take the newest basis vector out of the correlations and distances, and score the atoms."""
        cdef Leader leader = first_of_ties()
        cdef real* correlations = self.correlations
        cdef real* distances = self.distances
        cdef const real* gram_row = &self.block.gram[self.atom, 0] if self.block.has_gram else self.ordered_row
        cdef real inverse = self.inverse_distance, step = self.step
        cdef vec basis[GROUP]
        cdef vec noise = splat(self.noise), correlation, distance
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
                offer(&leader, score(correlation, distance, noise, nonnegative))
        self.leader = leader

    cdef inline void choose(self) noexcept nogil:
        self.atom = winner(&self.leader, &self.gain)


cdef inline Leader first_of_ties() noexcept nogil:
    """Gains that only rounding tells apart go to the first atom, whatever the precision or the scale."""
    cdef Leader leader = no_leader()
    leader.discount = 1 - (2e-5 if IS_SINGLE else 1e-11)
    return leader


cdef inline vec score(vec correlation, vec distance, vec noise, bint nonnegative) noexcept nogil:
    cdef vec factor = magnitude(correlation) if nonnegative else correlation  # |c| makes a negative c lose
    return (correlation * factor - noise) / larger(distance, splat(epsilon()))
