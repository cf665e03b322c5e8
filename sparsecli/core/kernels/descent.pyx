"""Penalised least squares in rounds, for every iterative solver.

The caller multiplies the residuals with all the atoms. From that gradient a round certifies a signal's code,
or else picks a working set of atoms and lets the solver improve the code on it.
"""

include "scratch.pxi"
include "penalty.pxi"
include "subproblem.pxi"
include "working_set.pxi"
include "newton.pxi"
include "coordinate.pxi"
include "proximal.pxi"

SOLVERS = {"cd": CD, "ista": ISTA, "fista": FISTA, "sparsa": SPARSA, "admm": ADMM}
ORDERS = {"cyclic": CYCLIC, "greedy": GREEDY, "random": RANDOM}

# The values of descent.Progress.
cdef enum:
    GOING, CERTIFIED, STALLED, EXHAUSTED

cdef enum:
    MOST_STRIKES = 5  # rounds that rounding kept from making progress
    ROUND_WORK = 500_000_000  # multiplications for one signal, before the caller may look up


@cython.final
cdef class Descent:
    """Works in place on `codes`. The penalties of a signal are multiplied by its entry in `factors`."""

    cdef const real[:, ::1] atoms, signals
    cdef const uint8_t[:, ::1] known
    cdef const real[::1] steps
    cdef const int32_t[::1] labels
    cdef const double[::1] factors
    cdef real[:, ::1] codes, residuals
    cdef long[::1] taken
    cdef uint8_t[::1] strikes
    cdef real[::1] distances, caution
    cdef bint is_masked
    cdef Py_ssize_t count, stride, pitch
    cdef double l1, group, fused, error_l1, longest
    cdef real ridge, clip
    cdef Solver solver
    cdef Penalty penalty
    cdef Subproblem part
    cdef WorkingSet working_set
    cdef Coordinates coordinates
    cdef Proximal proximal
    cdef real* roots  # of the features' weights in the subproblem
    cdef real* previous

    def __init__(self, problem, signals, known, factors, codes, residuals, taken):
        self.atoms, self.steps, self.labels = problem.atoms, problem.steps, problem.labels
        self.signals, self.factors, self.taken = signals, factors, taken
        self.codes, self.residuals = codes, residuals
        self.count, self.pitch = problem.atoms.shape
        self.stride, self.is_masked = codes.shape[1], known is not None
        if self.is_masked:
            self.known = known.view(np.uint8)
        self.l1, self.group, self.fused, self.error_l1, self.ridge = problem.penalties
        self.solver, self.longest = SOLVERS[problem.solver], problem.longest
        self.strikes = np.zeros(len(codes), np.uint8)
        self.distances = np.full(len(codes), np.inf, codes.dtype)
        self.caution = np.ones(len(codes), codes.dtype)
        self.penalty = Penalty(self.count, problem.nonnegative)
        self.part = Subproblem(self.count, self.pitch, self.ridge)
        self.working_set = WorkingSet(problem, self.part, self.penalty)
        self.coordinates = Coordinates(self.part, self.penalty, ORDERS[problem.order])
        self.proximal = Proximal(self.part, self.penalty)
        self.roots, self.previous = scratch(self.part.memory, self.pitch), scratch(self.part.memory, self.pitch)
        cdef Py_ssize_t row, i
        with nogil:
            for i in range(self.pitch):
                self.roots[i] = 1
            for row in range(self.codes.shape[0]):
                self._measure(row)

    def improve(
        self, const Py_ssize_t[::1] rows, const real[:, ::1] gradients, double tolerance, long iterations,
    ):
        """One round for `rows`. Returns the progress of each."""
        cdef uint8_t[::1] progress = np.empty(rows.shape[0], np.uint8)
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                progress[i] = self._round(rows[i], &gradients[i, 0], tolerance, iterations)
        return progress.base

    cdef int _round(
        self, Py_ssize_t row, const real* pulls, double tolerance, long iterations,
    ) noexcept nogil:
        cdef real* code = &self.codes[row, 0]
        cdef real* gradient = self.working_set.gradient
        cdef real* stepped = self.working_set.scores
        cdef double factor = self.factors[row]
        cdef real distance
        cdef real allowed = tolerance * factor * (self.l1 + self.group + self.fused / self.count)
        cdef long taken = self.taken[row]
        cdef Py_ssize_t i
        cdef vec squares = splat(0)
        self.penalty.l1, self.penalty.group = factor * self.l1, factor * self.group
        self.penalty.fused, self.clip = factor * self.fused, factor * self.error_l1
        memcpy(gradient, pulls, self.count * sizeof(real))
        add_scaled(gradient, -self.ridge, code, self.stride)
        self.penalty.step(code, gradient, &self.steps[0], 1, &self.labels[0], self.count, stepped)
        distance = step_distance(code, stepped, &self.steps[0], self.count)
        for i in range(self.stride // LANES):
            squares = squares + load(code + i * LANES) * load(code + i * LANES) / load(&self.steps[i * LANES])
        # Signals come with a length of about one.
        self.part.noise = epsilon() * self.longest * (1 + root(total(squares)))
        if distance + self.part.noise <= allowed or (distance == 0 and not largest(squares)):
            return GOING if self.strikes[row] < 3 and self._prune(row, stepped) else CERTIFIED
        self.strikes[row] += distance < NEAR_NOISE * self.part.noise
        if distance <= 2 * self.part.noise or self.strikes[row] > MOST_STRIKES:
            return CERTIFIED if not IS_SINGLE and distance <= allowed + 4096 * self.part.noise else STALLED
        if taken >= iterations:
            return EXHAUSTED

        cdef real outside = self.working_set.choose(code, NULL if self.clip else &self.residuals[row, 0])
        self.part.target = max(0.5 * allowed, self.part.noise, 0.1 * (distance if self.clip else outside))
        self.part.taken, self.part.limit = taken, iterations
        self._gather(row, pulls)
        if self.solver == CD:
            self.coordinates.solve()
        elif self.solver == ADMM:
            self.proximal.alternate()
        else:
            self.proximal.shrink(self.solver)
        self._adopt(row, 1)
        if self.clip:
            self._rein_in(row)
        cdef bint is_stuck = self.part.taken == taken + 1 and distance == self.distances[row]
        self.strikes[row] += is_stuck or self.part.is_stalled
        self.taken[row], self.distances[row] = self.part.taken, distance
        return GOING

    cdef inline bint _prune(self, Py_ssize_t row, const real* stepped) noexcept nogil:
        """Drop the minute weights that a proximal step would. True if there were any."""
        cdef real* code = &self.codes[row, 0]
        cdef Py_ssize_t i
        cdef mask kept, dropped = counting() & 0
        for i in range(self.stride // LANES):
            kept = <mask>(load(code + i * LANES) * load(stepped + i * LANES) > splat(0))
            dropped = dropped | (~kept & <mask>(load(code + i * LANES) != splat(0)))
            store(code + i * LANES, select(kept, load(code + i * LANES), splat(0)))
        if not largest_bits(dropped & 1):
            return False
        self.strikes[row] += 1
        self._measure(row)
        return True

    cdef void _gather(self, Py_ssize_t row, const real* pulls) noexcept nogil:
        """Gross errors make the loss Huber's. Its model counts a feature beyond `clip` for less: with full
        caution it lies above the loss (reweighted least squares), and with none it is Newton's.
        """
        cdef const real* residual = &self.residuals[row, 0]
        cdef const real* source
        cdef real* target
        cdef Py_ssize_t i, j, atom, pitch = self.pitch
        cdef bint is_weighted = self.is_masked or self.clip
        memcpy(self.part.residual, residual, pitch * sizeof(real))
        for i in range(pitch if is_weighted else 0):
            self.roots[i] = self.known[row, i] if self.is_masked and i < self.known.shape[1] else 1
            if self.clip and fabs(residual[i]) > self.clip:
                self.roots[i] = root(self.caution[row] * self.clip / fabs(residual[i]))
                self.part.residual[i] = clamp(residual[i], self.clip) / self.roots[i]
        for i in range(self.part.size):
            atom = self.part.members[i]
            source, target = &self.atoms[atom, 0], self.part.atoms + i * pitch
            for j in range(pitch // LANES):
                store(target + j * LANES, load(source + j * LANES) * load(self.roots + j * LANES))
            self.part.origin[i], self.part.gradient[i] = self.codes[row, atom], pulls[atom]
            self.part.steps[i], self.part.labels[i] = self.steps[atom], self.labels[atom]
        for i in range(self.part.size, round_up(self.part.size, PANEL)):
            self.part.gradient[i] = 0
        self.part.begin(self.part.size, ROUND_WORK, self.solver == CD)

    cdef void _adopt(self, Py_ssize_t row, real share) noexcept nogil:
        cdef real* code = &self.codes[row, 0]
        cdef Py_ssize_t i
        for i in range(self.part.size):
            code[self.part.members[i]] = share * self.part.weights[i] + (1 - share) * self.part.origin[i]
        memcpy(self.previous, &self.residuals[row, 0], self.pitch * sizeof(real))
        self._measure(row)

    cdef void _rein_in(self, Py_ssize_t row) noexcept nogil:
        """Shorten the step until Huber's loss bends little more than its model foresaw."""
        cdef const real* residual = &self.residuals[row, 0]
        cdef real share = 1, foreseen = 0, bend, move, start, turn
        cdef Py_ssize_t i
        for i in range(self.pitch):
            foreseen += (self.roots[i] * (residual[i] - self.previous[i])) ** 2
        while self.caution[row] < 1 and share > 1e-3:
            bend = 0
            for i in range(self.pitch):
                move, start = share * (residual[i] - self.previous[i]), clamp(self.previous[i], self.clip)
                turn = clamp(self.previous[i] + move, self.clip) - start
                bend += turn * (2 * (self.previous[i] + move - start) - turn)
            if bend <= 1.6 * share * foreseen:
                break
            share *= 0.7
        self.caution[row] = min(2 * self.caution[row], 1) if share < 1 else max(self.caution[row] / 2, 1e-4)
        if share < 1:
            self._adopt(row, share)

    cdef inline void _measure(self, Py_ssize_t row) noexcept nogil:
        cdef const real* code = &self.codes[row, 0]
        cdef real* residual = &self.residuals[row, 0]
        cdef Py_ssize_t i, size = 0
        for i in range(self.count):
            self.part.moved[size], self.part.moves[size] = i, code[i]
            size += code[i] != 0
        subtract_rows(&self.signals[row, 0], &self.atoms[0, 0], self.pitch, self.part.moved, self.part.moves,
                      size, residual)
        for i in range(self.known.shape[1] if self.is_masked else 0):
            residual[i] *= self.known[row, i]


cdef inline real clamp(real value, real limit) noexcept nogil:
    return min(max(value, -limit), limit)
