# Newton's method for the lasso on a fixed support.


@cython.final
cdef class Newton:
    """Moves to the optimum on the support with its signs, letting go of each weight that reaches zero.

    Slight damping turns a dependence among the atoms into a long step, which ends at such a zero.
    """

    cdef Subproblem part
    cdef Py_ssize_t size, pitch
    cdef int32_t* slots
    cdef real* factor  # Cholesky's, above the diagonal
    cdef real* inverses  # of its diagonal; zero for a weight that was let go
    cdef real* pulls
    cdef real* move
    cdef real* before
    cdef real* first_pulls

    def __init__(self, Subproblem part):
        cdef Py_ssize_t side = min(part.room, MOST_GRAM_ATOMS)
        self.part, self.slots = part, <int32_t*>part.slots()
        self.factor = scratch(part.memory, side * (round_up(side, LANES) + LANES) + GROUP * LANES)
        self.inverses, self.pulls, self.move = part.slots(), part.slots(), part.slots()
        self.before, self.first_pulls = part.slots(), part.slots()

    cdef void descend(self, real l1) noexcept nogil:
        cdef real* weights = self.part.weights
        cdef Py_ssize_t i, slot, size = 0
        cdef real gain = 0, norm = 0
        for slot in range(self.part.size):
            self.slots[size] = slot
            size += weights[slot] != 0
        self.size, self.pitch = size, round_up(size, LANES) | LANES  # odd in vectors, for the cache
        for i in range(size):
            slot = self.slots[i]
            self.before[i] = weights[slot]
            self.pulls[i] = self.first_pulls[i] = self._pull(i, l1)
        self._factorise()
        while self._advance():
            pass
        self.part.refresh(weights)
        for i in range(size):
            slot = self.slots[i]
            norm += fabs(weights[slot])
            gain += (weights[slot] - self.before[i]) * (self.first_pulls[i] + self._pull(i, l1))
        # Rounding may spoil the factor, or make the Gram matrix indefinite and promise endless gains.
        if not (gain >= 0 and l1 * norm < 4):
            for i in range(size):
                weights[self.slots[i]] = self.before[i]
            self.part.refresh(weights)

    cdef inline real _pull(self, Py_ssize_t i, real l1) noexcept nogil:
        cdef real pull = self.part.state[self.slots[i]] - self.part.ridge * self.part.weights[self.slots[i]]
        return pull - l1 if self.before[i] > 0 else pull + l1

    cdef inline void _factorise(self) noexcept nogil:
        cdef Py_ssize_t i, j, k, at, size = self.size, pitch = self.pitch, padded = round_up(size, LANES)
        cdef const real* gram_row
        cdef const real* above
        cdef real* row
        cdef real damping
        cdef vec sums[GROUP]
        for i in range(size):
            row, gram_row = self.factor + i * pitch, self.part.gram + self.slots[i] * self.part.length
            at = i - i % LANES
            for j in range(at, padded):
                row[j] = gram_row[self.slots[j]] if j < size else 0
            damping = 16 * epsilon() * (row[i] + self.part.ridge)
            while at < padded:  # the last group of vectors may overrun a row: the excess is not stored
                for j in range(GROUP):
                    sums[j] = splat(0)
                for k in range(i):
                    above = self.factor + k * pitch
                    for j in range(GROUP):
                        sums[j] = sums[j] + above[i] * load(above + at + j * LANES)
                for j in range(GROUP):
                    if at < padded:
                        store(row + at, load(row + at) - sums[j])
                    at += LANES
            self.inverses[i] = 1 / root(max(row[i] + self.part.ridge, 0) + damping)
            for j in range(i // LANES, padded // LANES):
                store(row + j * LANES, select(<mask>(counting() > <bits>(i - j * LANES)),
                                              self.inverses[i] * load(row + j * LANES), splat(0)))

    cdef inline bint _advance(self) noexcept nogil:
        """Step towards the optimum. True if a weight reached zero on the way."""
        cdef real* weights = self.part.weights
        cdef real* move = self.move
        cdef Py_ssize_t i, at, blocked = -1, padded = round_up(self.size, LANES)
        cdef real share = 1, weight, value
        memset(move, 0, padded * sizeof(real))
        for i in range(self.size):
            at, value = i - i % LANES, (self.pulls[i] + move[i]) * self.inverses[i]
            self.part.moves[i] = value
            add_scaled(move + at, -value, self.factor + i * self.pitch + at, padded - at)
        memset(move, 0, padded * sizeof(real))
        for i in range(self.size - 1, -1, -1):
            at, weight = i - i % LANES, weights[self.slots[i]]
            value = dot(self.factor + i * self.pitch + at, move + at, padded - at)
            move[i] = value = (self.part.moves[i] - value) * self.inverses[i]
            if self.inverses[i] and (weight + share * value) * self.before[i] < 0:
                blocked, share = i, -weight / value
        for i in range(self.size):
            weight = weights[self.slots[i]] + share * move[i]
            weights[self.slots[i]] = weight if weight * self.before[i] > 0 and i != blocked else 0
            self.pulls[i] *= 1 - share
        if blocked >= 0:
            self._let_go(blocked)
        return blocked >= 0

    cdef void _let_go(self, Py_ssize_t gone) noexcept nogil:
        """Rotate its row of the factor into the later ones."""
        cdef real* lost = self.factor + gone * self.pitch
        cdef real* row
        cdef Py_ssize_t i, j
        cdef real cosine, sine, ratio
        cdef vec kept
        self.inverses[gone] = 0
        for i in range(gone + 1, self.size):
            row, ratio, lost[i] = self.factor + i * self.pitch, lost[i] * self.inverses[i], 0
            cosine = 1 / root(1 + ratio * ratio)
            sine = ratio * cosine
            self.inverses[i] *= cosine
            for j in range(i // LANES, (self.size + LANES - 1) // LANES):
                kept = load(row + j * LANES)
                store(row + j * LANES, cosine * kept + sine * load(lost + j * LANES))
                store(lost + j * LANES, cosine * load(lost + j * LANES) - sine * kept)
