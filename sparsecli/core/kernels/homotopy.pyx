"""The lasso by following its solution as the penalty λ falls (LARS with drops).

Between two events the weights are `fit − λ·slope`, where `fit` is the least-squares fit on the support, and
the correlations are `e + λ·u`. An atom therefore enters at λ = |e| / (1 − sign(e)·u) and leaves at
λ = fit / slope. Both are found afresh, so the error of one step does not carry into the next.

The residual's squared length is that of the fit plus λ²·‖slope @ atoms‖², which places an error bound on
the path. At λ = 0 it ends in the least-squares fit of least l1 norm: basis pursuit.
"""

include "block.pxi"
include "span.pxi"


def code(
    packed, signals, known, Py_ssize_t capacity, double l1, double max_error, bint nonnegative,
    double tolerance, double resolution,
):
    """Stop at `l1` or, if that is zero, within `max_error`. `resolution` is the epsilon of the data."""
    cdef Block block = Block(packed, signals, known, capacity)
    cdef Path path = Path(block, nonnegative, epsilon() if l1 else resolution)
    cdef Py_ssize_t row
    with nogil:
        for row in range(block.count):
            block.fetch(row)
            if l1:
                path.follow(l1 * block.scale, 0)
                path.finish(l1 * block.scale, l1 * block.scale, tolerance, INFINITY)
            else:
                path.pursue(max_error * block.scale, tolerance)
    return block.results()


@cython.final
cdef class Path:
    cdef Block block
    cdef Span span
    cdef bint nonnegative
    cdef real* offsets  # e; NaN for the atoms of the support
    cdef real* rates  # u
    cdef real* fit
    cdef real* slope
    cdef real* signs
    cdef real* weights
    cdef int32_t* support  # of `weights`
    cdef real resolution
    cdef real knot  # the λ of the last event
    cdef real misfit, speed  # the residual's squared length is misfit + λ²·speed

    def __init__(self, Block block, bint nonnegative, real resolution):
        self.resolution = resolution
        self.block, self.span, self.nonnegative = block, Span(block), nonnegative
        self.offsets, self.rates = scratch(block.memory, block.stride), scratch(block.memory, block.stride)
        self.fit, self.slope = self.span.slots(), self.span.slots()
        self.signs, self.weights = self.span.slots(), self.span.slots()
        self.support = <int32_t*>self.span.slots()

    cdef void pursue(self, real max_error, real tolerance) noexcept nogil:
        """Store the code of least l1 norm within `max_error`."""
        cdef real bound = max_error * max_error, l1 = 0
        cdef real exact = max(16 * self.resolution, 1e-9 if bound else 1e-6) ** 2 * self.block.energy
        self.follow(0, bound)
        self._refine(0)
        cdef real slack = bound - self.block.measure(self.span.support, self.fit, self.span.size)
        if slack >= 0 and self.span.size == 0:
            self.block.emit(self.span.support, self.fit, 0, self.block.energy, SOLVED)
            return
        if slack > 0:
            l1 = root(slack / self.speed) * (1 - max(64 * self.resolution, 1e-9))  # safely within it
        # A code that is optimal near the end of the last stretch and keeps its signs stays optimal.
        self.finish(l1, max(l1, self.knot / 1024), tolerance, bound * (1 + 1e-9) + exact)

    cdef void _refine(self, real l1) noexcept nogil:
        """One Newton step from the true residual: the path's rounding grows with the condition squared."""
        cdef Py_ssize_t i, padded, pitch = self.block.pitch
        cdef const real* row
        cdef real pull
        for i in range(self.span.size):
            self.weights[i] = self.fit[i] - l1 * self.slope[i]
        self.block.measure(self.span.support, self.weights, self.span.size)
        for i in range(self.span.size):
            pull = dot(self.block.residual, &self.block.atoms[self.span.support[i], 0], pitch)
            self.weights[i] = pull - self.block.ridge * self.weights[i] - l1 * self.signs[i]
        for i in range(self.span.size):
            row, padded = self.span.rows + i * self.span.spacing + self.span.stride, round_up(i + 1, LANES)
            add_scaled(self.fit, dot(row, self.weights, padded), row, padded)

    cdef void follow(self, real l1, real bound) noexcept nogil:
        cdef Py_ssize_t atom, slot, _, stride = self.block.stride
        cdef real entry, departure, distance, end, faint = 1e-10 * root(self.block.energy)
        cdef real noise = max(4 * epsilon(), self.resolution / 256) ** 2 * self.block.energy
        # Data that is coarser than the arithmetic is not fitted beyond its own rounding.
        cdef real exact = 4 * self.resolution ** 2 * self.block.energy if self.resolution > epsilon() else -1
        cdef real dependence = 2e-5 if IS_SINGLE else 1e-13  # a squared sine that rounding has swamped
        self.span.size, self.misfit, self.speed, self.knot = 0, self.block.energy, 0, 0
        memcpy(self.offsets, self.block.correlations, stride * sizeof(real))
        memset(self.rates, 0, stride * sizeof(real))
        atom = self._scan(&entry)
        for _ in range(16 * self.block.capacity + stride):  # only ties that cycle use this up
            slot = self._next_departure(&departure)
            # An event far below the last, and near rounding, is rounding. It would let in dependent atoms.
            end = max(l1, min(<real>1e-4 * self.knot, faint))
            if not (entry > end or departure > end):
                return
            if bound and self.misfit + max(entry, departure) ** 2 * self.speed <= bound:
                return
            if departure > entry:
                self.knot = departure
                self._drop(slot)
                atom = self._scan(&entry)
                continue
            if self.span.size == self.block.capacity or self.misfit < exact:
                entry = 0
                continue
            distance = self.span.distance(atom, self.block.squares[atom])
            if (
                distance > dependence * self.block.squares[atom]
                and self.offsets[atom] * self.offsets[atom] > noise * self.block.squares[atom]
            ):
                self.knot = entry
                atom = self._add(atom, 1 / root(distance), &entry)
            else:  # an atom in the span has e = 0 and never needs to enter
                self.offsets[atom] = 0
                atom = self._scan(&entry)

    cdef inline Py_ssize_t _add(self, Py_ssize_t atom, real inverse, real* entry) noexcept nogil:
        """Take `atom` into the support, and find the next to enter."""
        cdef real* offsets = self.offsets
        cdef real* rates = self.rates
        cdef Py_ssize_t group, j, at, slot = self.span.size
        cdef real sign = 1 - 2 * <real>(offsets[atom] < 0)
        cdef real step = offsets[atom] * inverse, turn = (sign - rates[atom]) * inverse
        cdef const real* weights = self.span.add(atom, inverse)
        if slot % LANES == 0:
            store(self.fit + slot, splat(0))
            store(self.slope + slot, splat(0))
        add_scaled(self.fit, step, weights, round_up(slot + 1, LANES))
        add_scaled(self.slope, turn, weights, round_up(slot + 1, LANES))
        self.signs[slot], offsets[atom] = sign, NAN
        self.misfit -= step * step
        self.speed += turn * turn

        cdef const real* gram_row = self.block.gram_row(atom)
        cdef Leader leader = no_leader()
        cdef mask signed = usable_sign(self.nonnegative)
        cdef vec basis[GROUP]
        cdef vec offset, rate
        for group in range(self.block.stride // (GROUP * LANES)):
            self.span.orthogonalise(gram_row, inverse, group * GROUP * LANES, basis)
            for j in range(GROUP):
                at = (group * GROUP + j) * LANES
                offset, rate = load(offsets + at) - step * basis[j], load(rates + at) + turn * basis[j]
                store(offsets + at, offset)
                store(rates + at, rate)
                offer(&leader, entry_penalty(offset, rate, signed))
        return winner(&leader, entry)

    cdef void _drop(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t atom = self.span.support[slot], stride = self.block.stride
        cdef Py_ssize_t padded = round_up(self.span.size, LANES)
        cdef const real* lost = self.span.remove(slot)
        cdef real step = self.fit[slot] / lost[stride + slot], turn = self.slope[slot] / lost[stride + slot]
        self.offsets[atom], self.rates[atom] = 0, self.signs[slot]
        self.misfit += step * step
        self.speed -= turn * turn
        add_scaled(self.offsets, step, lost, stride)
        add_scaled(self.rates, -turn, lost, stride)
        add_scaled(self.fit, -step, lost + stride, padded)
        add_scaled(self.slope, -turn, lost + stride, padded)
        close_gap(self.fit, slot, self.span.size)
        close_gap(self.slope, slot, self.span.size)
        close_gap(self.signs, slot, self.span.size)

    cdef inline Py_ssize_t _scan(self, real* entry) noexcept nogil:
        cdef Leader leader = no_leader()
        cdef mask signed = usable_sign(self.nonnegative)
        cdef Py_ssize_t i
        for i in range(self.block.stride // LANES):
            offer(&leader, entry_penalty(load(self.offsets + i * LANES), load(self.rates + i * LANES), signed))
        return winner(&leader, entry)

    cdef inline Py_ssize_t _next_departure(self, real* departure) noexcept nogil:
        """Only a weight whose fit has the wrong sign reaches zero."""
        cdef Leader leader = no_leader()
        cdef vec against
        cdef Py_ssize_t i
        for i in range((self.span.size + LANES - 1) // LANES):
            against = -load(self.signs + i * LANES)
            offer(&leader, against * load(self.fit + i * LANES)
                  / larger(against * load(self.slope + i * LANES), splat(epsilon() * epsilon())))
        return winner(&leader, departure)

    cdef void finish(self, real l1, real checked, real tolerance, real bound) noexcept nogil:
        """Store the code at `l1`, as solved only if that at `checked` meets the optimality conditions."""
        cdef Py_ssize_t size = self._settle(checked)
        cdef real error = self.block.measure(self.support, self.weights, size)
        # The Gram matrix is the quicker way to check, but cannot show what its own rounding did to the path.
        cdef bint is_fine = epsilon() * root(self.block.width * self.block.energy) < tolerance * checked
        cdef bint optimal = self._is_optimal(checked, size, tolerance, self.block.has_gram and is_fine)
        if not optimal and l1 == checked:  # on coherent atoms, mostly by rounding alone
            self._refine(l1)
            size = self._settle(l1)
            error = self.block.measure(self.support, self.weights, size)
            optimal = self._is_optimal(l1, size, tolerance, False)
        optimal &= error == error
        if l1 != checked:
            size = self._settle(l1)
            error = self.block.measure(self.support, self.weights, size)
        self.block.emit(self.support, self.weights, size, error,
                        UNCONVERGED if not optimal else MISSED_BOUND if error > bound else SOLVED)

    cdef inline Py_ssize_t _settle(self, real l1) noexcept nogil:
        """Fill `support` and `weights` for `l1`, without the zeros that ties and exact fits leave."""
        cdef Py_ssize_t i, atom, size = 0
        cdef real weight, noise = 0 if l1 else max(self.resolution, 1e-13) ** 2 * self.block.energy
        for i in range(self.span.size):
            atom, weight = self.span.support[i], self.fit[i] - l1 * self.slope[i]
            self.support[size], self.weights[size] = atom, weight
            size += (weight * self.signs[i] > 4 * epsilon() * fabs(self.fit[i])) & (
                weight * weight * self.block.squares[atom] >= noise
            )
        return size

    cdef inline bint _is_optimal(self, real l1, Py_ssize_t size, real tolerance, bint by_gram) noexcept nogil:
        cdef int32_t* support = self.support
        cdef real* gradient = self.offsets
        cdef Py_ssize_t i, stride = self.block.stride
        cdef real noise = self.resolution * root(self.block.energy)
        cdef real rounding = min(16 * noise, l1 / 1000) if IS_SINGLE else max(
            16 * noise, 4096 * epsilon() * root(self.block.energy)
        )
        if by_gram:
            subtract_rows(self.block.correlations, &self.block.gram[0, 0], stride, support, self.weights,
                          size, gradient)
        else:
            multiply_one(self.block.residual, &self.block.panels[0, 0, 0], self.block.width, stride, gradient)
            for i in range(size):
                gradient[support[i]] -= self.block.ridge * self.weights[i]
        cdef real violation = 0
        for i in range(0 if IS_SINGLE else size):
            rounding += 64 * epsilon() * fabs(self.weights[i])
        for i in range(size):
            violation = max(l1 - (1 - 2 * <real>(self.weights[i] < 0)) * gradient[support[i]], violation)
        cdef vec top = splat(0)
        cdef mask signed = usable_sign(self.nonnegative)
        for i in range(stride // LANES):
            top = larger(<vec>(<mask>load(gradient + i * LANES) & ~signed), top)
        violation = max(largest(top) - l1, violation)
        return violation <= tolerance * l1 + rounding


cdef inline vec entry_penalty(vec offset, vec rate, mask signed) noexcept nogil:
    cdef mask sign = <mask>offset & signed
    return <vec>(<mask>offset ^ sign) / larger(splat(1) - <vec>(<mask>rate ^ sign), splat(epsilon()))
