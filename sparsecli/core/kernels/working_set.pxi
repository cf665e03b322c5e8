# Which atoms a round of descent works on.


@cython.final
cdef class WorkingSet:
    """The support, and about as many again of the atoms that are keenest to join."""

    cdef Subproblem part
    cdef Penalty penalty
    cdef const real[::1] steps
    cdef const int32_t[::1] labels
    cdef Py_ssize_t count, stride, least_growth
    cdef real longest
    cdef real* gradient  # the caller fills this, and `scores` with the proximal step along it
    cdef real* scores

    def __init__(self, problem, Subproblem part, Penalty penalty):
        self.part, self.penalty = part, penalty
        self.steps, self.labels, self.longest = problem.steps, problem.labels, problem.longest
        self.count, self.stride = len(problem.atoms), len(problem.steps)
        self.least_growth = max(16, min(part.pitch // 16, self.count // 32))
        self.gradient, self.scores = scratch(part.memory, self.stride), scratch(part.memory, self.stride)

    cdef real choose(self, const real* code, const real* residual) noexcept nogil:
        """Set the subproblem's members. Returns how far from optimal the weights outside the support are.

        Only a least-squares `residual` can rule atoms out; for another loss it is NULL.
        """
        cdef real* scores = self.scores
        cdef Py_ssize_t i, last, first = 0, size = 0
        cdef vec outside = splat(0), pull
        cdef mask unused, signed = usable_sign(self.penalty.nonnegative)
        cdef real top, low = 0
        for i in range(self.stride // LANES):
            unused = <mask>(load(code + i * LANES) == splat(0))
            pull = magnitude(load(scores + i * LANES)) / load(&self.steps[i * LANES])
            outside = larger(select(unused, pull, splat(0)), outside)
            if not self.penalty.group:
                pull = <vec>(<mask>load(self.gradient + i * LANES) & ~signed)
            store(scores + i * LANES, select(unused, pull, splat(INFINITY)))
        while self.penalty.group and first < self.count:
            last, top = group_end(&self.labels[0], first, self.count), 0
            for i in range(first, last):
                top = max(scores[i], top)
            for i in range(first, last):
                scores[i] = top
            first = last
        top = largest(outside)
        if self.penalty.fused:  # no atom can move without its neighbours
            low = -INFINITY
        elif self.penalty.group:
            low = self._cut(0, top)
        else:
            low = self._cut(self._screen(code, residual, top) if residual else 0, self.penalty.l1 + top)
        for i in range(self.count):
            self.part.members[size] = i
            size += scores[i] > low
        self.part.size = size
        return top if size < self.count else 0

    cdef inline real _screen(self, const real* code, const real* residual, real excess) noexcept nogil:
        """A correlation below which an atom is provably unused (the gap safe rule of Fercoq et al. 2015)."""
        cdef real l1 = self.penalty.l1, ridge = self.part.ridge
        cdef vec top = splat(l1 + excess), norms = splat(0)
        cdef mask signed = usable_sign(self.penalty.nonnegative)
        cdef Py_ssize_t i
        for i in range(self.stride // LANES):
            top = larger(<vec>(<mask>load(self.gradient + i * LANES) & ~signed), top)
            norms = norms + magnitude(load(code + i * LANES))
        cdef real scale = l1 / largest(top)  # makes the residual a feasible dual point
        cdef real error = dot(residual, residual, self.part.pitch) + ridge * dot(code, code, self.stride)
        cdef real gap = l1 * total(norms) - scale * dot(code, self.gradient, self.stride)
        gap += (1 - scale) ** 2 * error / 2
        cdef real radius = root((self.longest ** 2 + ridge) * (2 * max(gap, 0) + 4 * epsilon()))
        return min(max(l1 - radius, 0) / scale, l1)

    cdef inline real _cut(self, real low, real high) noexcept nogil:
        """By bisection, a score above `low` that the support and enough other atoms exceed."""
        cdef Py_ssize_t _, above, used = self._count_above(1e30), growth = max(self.least_growth, used // 2)
        cdef real middle
        for _ in range(24):
            middle = (low + high) / 2
            above = self._count_above(middle) - used
            if above < growth:
                high = middle
            else:
                low = middle
            if growth <= above <= growth + growth // 4 or high - low < 0.001 * high * (above < growth):
                break
        return low

    cdef inline Py_ssize_t _count_above(self, real level) noexcept nogil:
        cdef vec counts = splat(0)
        cdef Py_ssize_t i
        for i in range(self.stride // LANES):
            counts = counts + select(<mask>(load(self.scores + i * LANES) > splat(level)), splat(1), splat(0))
        return <Py_ssize_t>total(counts)
