# The penalties, which a solver meets only through their proximal operator.


@cython.final
cdef class Penalty:
    """l1·‖a‖₁ + group·Σ‖a_g‖₂ + fused·Σ|a_j − a_j+1|, perhaps with a ≥ 0."""

    cdef real l1, group, fused
    cdef bint nonnegative
    cdef double[:, ::1] knots, limits

    def __init__(self, Py_ssize_t count, bint nonnegative):
        self.nonnegative = nonnegative
        self.knots, self.limits = np.empty((2 * count + 1, 3)), np.empty((count, 2))

    cdef inline void step(
        self, const real* start, const real* gradient, const real* steps, real length, const int32_t* labels,
        Py_ssize_t size, real* target,
    ) noexcept nogil:
        """A proximal gradient step of `length · steps`, which are equal wherever a penalty ties weights.

        For these penalties the operator of the sum is that of one after another (Friedman et al. 2007).
        """
        cdef Py_ssize_t i
        cdef vec value, cut
        cdef mask signed = usable_sign(self.nonnegative), sign
        for i in range((size + LANES - 1) // LANES):
            store(target + i * LANES,
                  load(start + i * LANES) + length * load(steps + i * LANES) * load(gradient + i * LANES))
        if self.fused:
            self._flatten(target, size, self.fused * length * steps[0])
        for i in range((size + LANES - 1) // LANES):
            value, cut = load(target + i * LANES), self.l1 * length * load(steps + i * LANES)
            sign = <mask>value & signed
            store(target + i * LANES, <vec>(<mask>larger(<vec>(<mask>value ^ sign) - cut, splat(0)) ^ sign))
        if self.group:
            shrink_groups(target, steps, self.group * length, labels, size)

    cdef void _flatten(self, real* values, Py_ssize_t size, double cut) noexcept nogil:
        """Total variation by dynamic programming (Johnson 2013).

        The derivative of the least cost so far, as a function of the latest value, is piecewise linear. A
        knot holds its place and the change of slope and intercept there. Where the derivative passes ±cut
        are the limits within which a value follows the next one.
        """
        cdef Py_ssize_t i, first = size, last = size - 1
        cdef double slope, intercept, edge, level, value
        for i in range(size):
            edge, level = cut if i else 0, -cut if i < size - 1 else 0
            slope, intercept = 1, -edge - values[i]
            while first <= last and slope * self.knots[first, 0] + intercept < level:
                slope, intercept = slope + self.knots[first, 1], intercept + self.knots[first, 2]
                first += 1
            first -= 1
            self.knots[first, 0] = self.limits[i, 0] = (level - intercept) / slope
            self.knots[first, 1], self.knots[first, 2] = slope, intercept + cut
            slope, intercept = 1, edge - values[i]
            while last > first and slope * self.knots[last, 0] + intercept > cut:
                slope, intercept = slope - self.knots[last, 1], intercept - self.knots[last, 2]
                last -= 1
            last += 1
            self.knots[last, 0] = self.limits[i, 1] = (cut - intercept) / slope
            self.knots[last, 1], self.knots[last, 2] = -slope, cut - intercept
        value = self.limits[size - 1, 0]
        for i in range(size - 1, -1, -1):
            value = min(max(value, self.limits[i, 0]), self.limits[i, 1])
            values[i] = value


cdef inline Py_ssize_t group_end(const int32_t* labels, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t last = first + 1
    while last < size and labels[last] == labels[first]:
        last += 1
    return last


cdef inline void shrink_groups(
    real* values, const real* steps, real cut, const int32_t* labels, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t i, last, first = 0
    cdef real square, kept
    while first < size:
        last, square = group_end(labels, first, size), 0
        for i in range(first, last):
            square += values[i] * values[i]
        kept = max(1 - cut * steps[first] / root(square), 0) if square > 0 else 0
        for i in range(first, last):
            values[i] *= kept
        first = last
