"""The greedy methods that are simpler than orthogonal matching pursuit. The atoms have unit length."""

include "block.pxi"
include "span.pxi"


def match(
    packed, signals, known, Py_ssize_t sparsity, double max_error, double weakness, bint nonnegative,
    double resolution, Py_ssize_t steps,
):
    """Matching pursuit. It takes the first atom whose cosine to the residual exceeds any `weakness`."""
    cdef Block block = Block(packed, signals, known, sparsity)
    cdef Matching matching = Matching(block, resolution)
    cdef Py_ssize_t row
    with nogil:
        for row in range(block.count):
            matching.begin(row, max_error)
            matching.pursue(weakness, usable_sign(nonnegative), steps)
    return block.results()


def threshold(
    packed, signals, known, Py_ssize_t sparsity, double max_error, double resolution, double dependence,
):
    """Least squares on the atoms best aligned with the signal itself."""
    cdef Block block = Block(packed, signals, known, sparsity)
    cdef Matching matching = Matching(block, resolution)
    cdef Span span = Span(block)
    cdef Py_ssize_t row
    with nogil:
        for row in range(block.count):
            matching.begin(row, max_error)
            matching.fit_best(span, dependence)
    return block.results()


@cython.final
cdef class Matching:
    cdef Block block
    cdef real resolution, bound, drift, noise
    cdef bint is_bounded
    cdef int32_t* support
    cdef real* weights
    cdef real* spare

    def __init__(self, Block block, real resolution):
        self.block, self.resolution = block, resolution
        self.support = <int32_t*>scratch(block.memory, block.stride)
        self.weights = scratch(block.memory, block.stride)
        self.spare = scratch(block.memory, 2 * block.stride)

    cdef inline void begin(self, Py_ssize_t row, double max_error) noexcept nogil:
        """A negative `max_error` is no bound."""
        self.block.fetch(row)
        self.is_bounded = max_error >= 0
        self.bound = (max(max_error, 0) * self.block.scale) ** 2
        self.bound = max(self.bound, (16 * self.resolution) ** 2 * self.block.energy)
        self.drift = 128 * epsilon() * self.block.energy  # how far the running error may be from the true one
        self.noise = (2 * self.resolution) ** 2 * self.block.energy

    cdef void pursue(self, real weakness, mask signed, Py_ssize_t steps) noexcept nogil:
        cdef real* correlations = self.block.correlations
        cdef real error = self.block.energy, gain, step
        cdef Py_ssize_t atom, slot, size = 0, taken = 0
        while error > self.bound and taken < steps:
            atom = self._best(correlations, signed, &gain)
            if not gain > self.noise:
                break
            if weakness and gain > weakness * weakness * error:
                atom = self._first(atom, weakness * weakness * error, signed)
            slot = 0
            while slot < size and self.support[slot] != atom:
                slot += 1
            if slot == self.block.capacity:
                break
            if slot == size:
                self.support[slot], self.weights[slot], size = atom, 0, size + 1
            step = correlations[atom] / self.block.squares[atom]
            self.weights[slot] += step
            error -= step * correlations[atom]
            add_scaled(correlations, -step, self.block.gram_row(atom), self.block.stride)
            taken += 1
            if error <= self.bound + self.drift or taken % 256 == 0:  # also wipes out the rounding so far
                error = self.block.measure(self.support, self.weights, size)
                multiply_one(self.block.residual, &self.block.panels[0, 0, 0], self.block.width,
                             self.block.stride, correlations)
        self._store(self.support, size, taken == steps)

    cdef void fit_best(self, Span span, real dependence) noexcept nogil:
        cdef real* untried = self.spare
        cdef real* coordinates = self.spare + self.block.stride  # the signal's, in the basis of the span
        cdef real error = self.block.energy, gain, distance, inverse, step
        cdef Py_ssize_t atom, i
        cdef const real* row
        cdef vec basis[GROUP]
        span.size = 0
        memcpy(untried, self.block.correlations, self.block.stride * sizeof(real))
        memset(self.weights, 0, round_up(self.block.capacity, LANES) * sizeof(real))
        while error > self.bound and span.size < self.block.capacity:
            atom = self._best(untried, sign_bits(), &gain)
            if not gain > self.noise:
                break
            untried[atom], distance = 0, span.distance(atom, self.block.squares[atom])
            if not distance > dependence * self.block.squares[atom]:
                continue
            inverse, step = 1 / root(distance), self.block.correlations[atom]
            for i in range(span.size):
                step -= span.pivots[i] * coordinates[i]
            step *= inverse
            coordinates[span.size] = step
            row = span.add(atom, inverse)
            add_scaled(self.weights, step, row, round_up(span.size, LANES))
            row = self.block.gram_row(atom)
            for i in range(self.block.stride // (GROUP * LANES)):
                span.orthogonalise(row, inverse, i * GROUP * LANES, basis)
            error -= step * step
            if error <= self.bound + self.drift:
                error = self.block.measure(span.support, self.weights, span.size)
        self._store(span.support, span.size, False)

    cdef inline Py_ssize_t _best(self, const real* correlations, mask signed, real* gain) noexcept nogil:
        cdef Leader leader = no_leader()
        cdef Py_ssize_t i
        for i in range(self.block.stride // LANES):
            offer(&leader, gains(correlations + i * LANES, self.block.squares + i * LANES, signed))
        return winner(&leader, gain)

    cdef inline Py_ssize_t _first(self, Py_ssize_t best, real enough, mask signed) noexcept nogil:
        cdef const real* correlations = self.block.correlations
        cdef Py_ssize_t i
        cdef mask good
        for i in range(best // LANES + 1):
            good = <mask>(gains(correlations + i * LANES, self.block.squares + i * LANES, signed)
                          > splat(max(enough, self.noise)))
            if largest_bits(good & 1):
                return (i + 1) * LANES - largest_bits(good & (<bits>LANES - counting()))
        return best

    cdef inline void _store(self, const int32_t* support, Py_ssize_t size, bint cut_short) noexcept nogil:
        cdef real error = self.block.measure(support, self.weights, size)
        cdef int status = UNCONVERGED if cut_short else MISSED_BOUND
        self.block.emit(support, self.weights, size, error,
                        status if self.is_bounded and error > self.bound else SOLVED)


cdef inline vec gains(const real* correlations, const real* squares, mask signed) noexcept nogil:
    """What a step along each atom takes off the squared error; negative where the sign is not allowed."""
    cdef vec values = load(correlations)
    return values * <vec>(<mask>values & (signed | ~sign_bits())) / larger(load(squares), splat(epsilon()))
