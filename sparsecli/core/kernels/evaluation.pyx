"""What orthogonal matching pursuit on some chosen atoms would gain, with one more atom of the ground set.

The two pursuits are the same until the new atom beats the chosen ones. Only from there is it followed, and
then only the chosen atoms' correlations are needed.
"""

include "scratch.pxi"
include "negligible.pxi"

cdef enum:
    BATCH = 4 * TILE  # signals whose correlations are taken together


def evaluate(packed, const real[:, ::1] signals, gram, capacity):
    """Each atom's gain over all signals, and each signal's support, as positions among the chosen.

    `packed` holds the chosen atoms, with zero atoms up to whole vectors, and then the ground set. `gram` has
    the correlations of the former with all.
    """
    cdef Pursuit pursuit = Pursuit(capacity, len(packed.squares), gram)
    cdef const real[:, :, ::1] panels = packed.panels
    cdef Py_ssize_t row, stride = pursuit.stride
    cdef real* products = scratch(pursuit.memory, BATCH * stride)
    cdef const real* signal
    cdef double[::1] totals = np.zeros(stride)
    cdef int32_t[:, ::1] supports = np.full((len(signals), capacity), -1, np.int32)
    with nogil:
        for row in range(signals.shape[0]):
            signal = &signals[row, 0]
            if row % BATCH == 0:
                multiply(signal, min(BATCH, signals.shape[0] - row), signals.shape[1],
                         &panels[0, 0, 0], panels.shape[1], stride, products)
            memcpy(pursuit.correlations, products + row % BATCH * stride, stride * sizeof(real))
            pursuit.least = negligible_gain(dot(signal, signal, signals.shape[1]))
            pursuit.run(&supports[row, 0], &totals[0])
    return totals.base[pursuit.narrow : len(packed.rows)], supports.base


@cython.final
cdef class Pursuit:
    """Row i of `correlations` is for the residual before step i, and of `basis` for that step's direction."""

    cdef const real[:, ::1] gram, crossed
    cdef Py_ssize_t capacity, stride, narrow
    cdef real least  # a gain that rounding cannot make
    cdef real* correlations
    cdef real* basis
    cdef real* explained  # with each atom, once it has entered
    cdef int32_t* entrants
    cdef list memory

    def __init__(self, Py_ssize_t capacity, Py_ssize_t stride, gram):
        self.capacity, self.stride, self.narrow, self.memory = capacity, stride, len(gram), []
        self.gram, self.crossed = gram, gram.T.copy()
        self.correlations = scratch(self.memory, (capacity + 1) * self.stride)
        self.basis = scratch(self.memory, capacity * self.stride)
        self.explained = scratch(self.memory, self.stride)
        self.entrants = <int32_t*>scratch(self.memory, self.stride + 1)

    cdef void run(self, int32_t* support, double* totals) noexcept nogil:
        cdef Py_ssize_t step, slot, i, atom, earlier, count = 0
        cdef real top, gain, explained = 0
        cdef real* correlations
        for step in range(self.capacity):
            slot, correlations = self._best(step, &top), self.correlations + step * self.stride
            earlier, top = count, max(top, self.least)
            for atom in range(self.narrow, self.stride):
                self.entrants[count] = atom
                count += correlations[atom] * correlations[atom] > top
            for i in range(earlier, count):
                atom = self.entrants[i]
                self.explained[i] = explained + self._branch(step, atom)
                correlations[atom] = NAN  # so that it enters once
            gain = self._take(step, slot, &self.gram[slot, 0], self.stride) if top > self.least else 0
            if not gain:
                break
            support[step], explained = slot, explained + gain
        for i in range(count):
            gain = self.explained[i] - explained
            totals[self.entrants[i]] += gain if fabs(gain) > 16 * epsilon() * explained else 0

    cdef inline real _branch(self, Py_ssize_t step, Py_ssize_t atom) noexcept nogil:
        """What the pursuit explains from this step on, if it takes `atom` now."""
        cdef real top, gain = self._take(step, atom, &self.crossed[atom, 0], self.narrow)
        cdef real explained = gain
        while gain and step + 1 < self.capacity:
            step += 1
            atom = self._best(step, &top)
            gain = self._take(step, atom, &self.gram[atom, 0], self.narrow) if top > self.least else 0
            explained += gain
        return explained

    cdef inline Py_ssize_t _best(self, Py_ssize_t step, real* square) noexcept nogil:
        """The chosen atom that correlates most."""
        cdef Leader leader = no_leader()
        cdef Py_ssize_t i
        cdef vec value
        for i in range(self.narrow // LANES):
            value = load(self.correlations + step * self.stride + i * LANES)
            offer(&leader, value * value)
        return winner(&leader, square)

    cdef inline real _take(
        self, Py_ssize_t step, Py_ssize_t atom, const real* gram_row, Py_ssize_t size
    ) noexcept nogil:
        """The gain, which is zero for an atom within the span. The first `size` columns are brought along."""
        cdef Py_ssize_t i, j, stride = self.stride
        cdef real* correlations = self.correlations + step * stride
        cdef const real* pivots = self.basis + atom
        cdef real inverse, length, distance = 1
        cdef vec value
        for i in range(step):
            distance -= pivots[i * stride] * pivots[i * stride]
        if not distance > negligible_distance():
            return 0
        inverse = 1 / root(distance)
        length = correlations[atom] * inverse
        for j in range(size // LANES if step + 1 < self.capacity else 0):
            value = load(gram_row + j * LANES)
            for i in range(step):
                value = value - pivots[i * stride] * load(self.basis + i * stride + j * LANES)
            value = value * inverse
            store(self.basis + step * stride + j * LANES, value)
            store(correlations + stride + j * LANES, load(correlations + j * LANES) - length * value)
        return length * length
