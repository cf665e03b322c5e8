# Coordinate descent for the lasso. Coherent atoms make it crawl, so Newton steps on the support join in.

cdef enum Order:
    CYCLIC, GREEDY, RANDOM


@cython.final
cdef class Coordinates:
    cdef Subproblem part
    cdef Penalty penalty
    cdef Order order
    cdef real* squares
    cdef real* inverses
    cdef int32_t* turns
    cdef Newton newton

    def __init__(self, Subproblem part, Penalty penalty, Order order):
        self.part, self.penalty, self.order, self.newton = part, penalty, order, Newton(part)
        self.squares, self.inverses, self.turns = part.slots(), part.slots(), <int32_t*>part.slots()

    cdef void solve(self) noexcept nogil:
        cdef Py_ssize_t i, used, size = self.part.size, sweeps = 0
        cdef real distance, square
        if self.order == GREEDY and not self.part.has_gram and size <= MOST_GRAM_ATOMS:
            self.part.build_gram()
        for i in range(size):
            square = max(self.part.square(i) + self.part.ridge, epsilon() * epsilon() / self.part.steps[i])
            self.squares[i], self.inverses[i], self.turns[i] = square, 1 / square, i
        for i in range(size, self.part.padded):
            self.inverses[i] = 0
        self.part.refresh(self.part.weights)
        while True:
            if self.order == RANDOM:
                self._shuffle()
            distance = self._greedy_sweep() if self.order == GREEDY and self.part.has_gram else self._sweep()
            if not self.part.goes_on(distance, 1):
                return
            sweeps, used = sweeps + 1, 0
            for i in range(size):
                used += self.part.weights[i] != 0
            if self.part.has_gram and sweeps >= 2 + used // 16:  # each gets a like share of the time
                self.newton.descend(self.penalty.l1)
                sweeps = 0

    cdef inline real _update(self, Py_ssize_t slot) noexcept nogil:
        """Returns how far this weight was from optimal."""
        cdef real old = self.part.weights[slot], cut = self.penalty.l1 * self.inverses[slot]
        cdef real free = old + (self.part.pull(slot) - self.part.ridge * old) * self.inverses[slot]
        cdef real new = free - min(free if self.penalty.nonnegative else max(free, -cut), cut)
        if new == old:
            return 0
        self.part.weights[slot] = new
        add_scaled(self.part.state, old - new, self.part.matrix + slot * self.part.length, self.part.length)
        return fabs(new - old) * self.squares[slot]

    cdef inline real _sweep(self) noexcept nogil:
        cdef real distance = 0
        cdef Py_ssize_t i
        for i in range(self.part.size):
            distance = max(self._update(self.turns[i]), distance)
        return distance

    cdef real _greedy_sweep(self) noexcept nogil:
        """Half as many updates as there are weights, each where it gains most (Li and Osher 2009)."""
        cdef real* trial = self.part.moves
        cdef real gain, distance = 0
        cdef Leader leader
        cdef vec move
        cdef Py_ssize_t i, _
        for _ in range(self.part.size // 2 + 1):
            self.part._collect(self.part.weights, trial)
            self.penalty.step(self.part.weights, trial, self.inverses, 1, NULL, self.part.size, trial)
            leader = no_leader()
            for i in range(self.part.padded // LANES):
                move = load(trial + i * LANES) - load(self.part.weights + i * LANES)
                offer(&leader, move * move * load(self.squares + i * LANES))
            i = winner(&leader, &gain)
            if not gain > 0:
                break
            distance = max(self._update(i), distance)
        return distance

    cdef inline void _shuffle(self) noexcept nogil:
        """Drawn from the number of the iteration, so that no signal depends on its neighbours."""
        cdef unsigned long long state = self.part.taken
        cdef Py_ssize_t i, other
        for i in range(1, self.part.size):
            state = state * 6364136223846793005ULL + 1442695040888963407ULL
            other = (state >> 32) * (i + 1) >> 32
            self.turns[i], self.turns[other] = self.turns[other], self.turns[i]
