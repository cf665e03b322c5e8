# The solvers that work for any penalty.

cdef enum Solver:
    CD, ISTA, FISTA, SPARSA, ADMM


@cython.final
cdef class Proximal:
    cdef Subproblem part
    cdef Penalty penalty
    cdef real* vectors[6]

    def __init__(self, Subproblem part, Penalty penalty):
        self.part, self.penalty = part, penalty
        for i in range(6):
            self.vectors[i] = part.slots()

    cdef void shrink(self, Solver solver) noexcept nogil:
        """Steps of 1/stiffness from `base`, which only FISTA takes beyond the weights.

        ISTA and FISTA raise the stiffness to the curvature that they meet. SpaRSA adopts the curvature of its
        last step (Barzilai and Borwein), and may climb by a share of what it has gained.
        """
        cdef real* weights = self.part.weights
        cdef real* steps = self.part.steps
        cdef real* gradient = self.vectors[0]
        cdef real* base = self.vectors[1]
        cdef real* base_gradient = self.vectors[2]
        cdef real* trial = self.vectors[3]
        cdef real* trial_gradient = self.vectors[4]
        cdef Py_ssize_t i, at, size = self.part.size, padded = self.part.padded
        cdef real stiffness = 1, stiffest = 1, pace = 1, credit = 0
        cdef real length, curvature, gain, momentum, distance
        cdef bint overshoots
        cdef vec move, scaled, lengths, curvatures, turns, top
        self.part.gradient_at(weights, gradient)
        memcpy(base, weights, padded * sizeof(real))
        memcpy(base_gradient, gradient, padded * sizeof(real))
        while True:
            self.penalty.step(base, base_gradient, steps, 1 / stiffness, self.part.labels, size, trial)
            self.part.gradient_at(trial, trial_gradient)
            lengths = curvatures = turns = top = splat(0)
            for i in range(padded // LANES):
                at = i * LANES
                move = load(trial + at) - load(base + at)
                scaled = move / load(steps + at)
                lengths, top = lengths + move * scaled, larger(magnitude(scaled), top)
                curvatures = curvatures + move * (load(base_gradient + at) - load(trial_gradient + at))
                turns = turns + scaled * (load(trial + at) - load(weights + at))
            length, distance = total(lengths), stiffness * largest(top)
            curvature = total(curvatures) / length if length > 0 else 0
            gain = (stiffness - curvature / 2) * length
            overshoots = gain + credit <= 0 < length if solver == SPARSA else curvature > stiffness
            if overshoots and stiffness < size:
                stiffness = min(max(curvature, 1.25 * stiffness), size)  # no curvature is above the trace
                continue
            momentum, stiffest = 0, max(stiffness, stiffest)
            if solver == SPARSA:
                stiffness, credit = max(curvature, 1e-8), 0.95 * (credit + gain)
            elif solver == FISTA and total(turns) < 0:  # going uphill: restart (O'Donoghue and Candès 2015)
                pace = 1
            elif solver == FISTA:
                momentum, pace = pace - 1, 0.5 + root(0.25 + pace * pace)
                momentum /= pace
            for i in range(padded // LANES):
                at = i * LANES
                extrapolate(weights + at, load(trial + at), momentum, base + at)
                extrapolate(gradient + at, load(trial_gradient + at), momentum, base_gradient + at)
            if not self.part.goes_on(distance, stiffest):
                return

    cdef void alternate(self) noexcept nogil:
        """ADMM: `smooth` minimises the error, the weights the penalty, and `dual` draws them together."""
        cdef real* weights = self.part.weights
        cdef real* steps = self.part.steps
        cdef real* smooth = self.vectors[0]
        cdef real* gradient = self.vectors[1]  # at `smooth`
        cdef real* dual = self.vectors[2]
        cdef real* spare = self.vectors[3]
        cdef real* trial = self.vectors[4]
        cdef Py_ssize_t i, size = self.part.size, padded = self.part.padded
        cdef real primal_square = 0, dual_square = 0
        self.part.gradient_at(weights, gradient)
        for i in range(padded):
            smooth[i], dual[i] = weights[i], gradient[i]
            primal_square += weights[i] * weights[i] / steps[i]
            dual_square += gradient[i] * gradient[i] * steps[i]
        cdef real coupling = 1
        if dual_square < primal_square:
            coupling = max(root(dual_square / primal_square), 1e-6)
        while True:
            self.penalty.step(smooth, dual, steps, 1 / coupling, self.part.labels, size, weights)
            for i in range(padded):
                dual[i] += coupling * (smooth[i] - weights[i]) / steps[i]
            self.part.gradient_at(weights, spare)
            self.penalty.step(weights, spare, steps, 1, self.part.labels, size, trial)
            if not self.part.goes_on(step_distance(weights, trial, steps, size), 1):
                return
            for i in range(padded):
                spare[i] = gradient[i] - dual[i] + coupling * (weights[i] - smooth[i]) / steps[i]
            self._conjugate_gradients(smooth, spare, coupling)
            self.part.gradient_at(smooth, gradient)

    cdef void _conjugate_gradients(self, real* point, real* rest, real coupling) noexcept nogil:
        """Cut the linear system's residual `rest` twentyfold. No factor is needed, whatever the size."""
        cdef real* steps = self.part.steps
        cdef real* direction = self.vectors[4]
        cdef real* change = self.vectors[5]
        cdef Py_ssize_t i, turn, padded = self.part.padded
        cdef real square, step, previous = 0, enough = 0
        cdef vec sums
        memset(direction, 0, padded * sizeof(real))
        for turn in range(2 * self.part.size):
            sums = splat(0)
            for i in range(padded // LANES):
                sums = sums + load(rest + i * LANES) * load(rest + i * LANES) * load(steps + i * LANES)
            square = total(sums)
            if not square > enough:
                return
            step, enough = square / previous if turn else 0, enough if turn else square / 400
            previous = square
            for i in range(padded):
                direction[i] = rest[i] * steps[i] + step * direction[i]
            self.part.gradient_change(direction, change)
            for i in range(padded):
                change[i] -= coupling * direction[i] / steps[i]
            step = -dot(direction, change, padded)
            if not step > 0:
                return
            add_scaled(point, square / step, direction, padded)
            add_scaled(rest, square / step, change, padded)


cdef inline void extrapolate(real* current, vec following, real momentum, real* beyond) noexcept nogil:
    store(beyond, following + momentum * (following - load(current)))
    store(current, following)
