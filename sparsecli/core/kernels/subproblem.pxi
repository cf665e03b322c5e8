# One signal's least-squares term, restricted to a working set of atoms.

cdef enum:
    MOST_GRAM_ATOMS = 4096
    NEAR_NOISE = 32  # times the rounding of a gradient: from here on, progress may stop for good


@cython.final
cdef class Subproblem:
    """`state` is `start − (weights − origin) @ matrix`, in one of two forms.

    At first `matrix` holds the atoms and `state` is the residual. Once the iterations have cost as much as
    the Gram matrix would, `matrix` is that, and `state` is the gradient. Gradients here point downhill.
    """

    cdef Py_ssize_t size, padded, pitch, length
    cdef bint has_gram, is_stalled
    cdef real ridge, target, noise
    cdef long taken, limit, patience, gram_at  # all in iterations of this signal
    cdef int32_t* members
    cdef int32_t* labels
    cdef int32_t* moved
    cdef real* atoms
    cdef real* gram
    cdef real* matrix
    cdef real* residual  # this and `gradient` at `origin`, without the ridge
    cdef real* gradient
    cdef real* origin
    cdef real* weights
    cdef real* steps  # the inverse of a bound on each weight's curvature
    cdef real* state
    cdef real* zeros
    cdef real* moves
    cdef real* panel
    cdef real* products
    cdef Py_ssize_t room
    cdef list memory

    def __init__(self, Py_ssize_t count, Py_ssize_t pitch, real ridge):
        cdef Py_ssize_t side = round_up(min(count, MOST_GRAM_ATOMS), PANEL)
        self.pitch, self.ridge, self.memory = pitch, ridge, []
        self.room = round_up(count, PANEL) + TILE
        self.atoms, self.gram = scratch(self.memory, self.room * pitch), scratch(self.memory, side * side)
        self.members, self.labels = <int32_t*>self.slots(), <int32_t*>self.slots()
        self.moved, self.moves = <int32_t*>self.slots(), self.slots()
        self.gradient, self.origin = self.slots(), self.slots()
        self.weights, self.steps = self.slots(), self.slots()
        self.residual, self.zeros = scratch(self.memory, pitch), scratch(self.memory, max(pitch, self.room))
        self.state = scratch(self.memory, max(pitch, self.room))
        self.panel = scratch(self.memory, PANEL * pitch)
        self.products = scratch(self.memory, PANEL * self.room)

    cdef real* slots(self) except NULL:
        """Room for one value per atom."""
        return scratch(self.memory, self.room)

    cdef inline void begin(self, Py_ssize_t size, double work, bint solves_directly) noexcept nogil:
        """Take up the `size` atoms that were filled in, for about `work` multiplications."""
        cdef Py_ssize_t i
        cdef bint is_wide = size > 2 * self.pitch + 256  # the Gram matrix then makes no iteration cheaper
        cdef double price = size / 8.0 + is_wide * (<double>size * size / self.pitch / 16)
        self.size, self.padded = size, round_up(size, LANES)
        for i in range(size, self.padded):
            self.origin[i], self.gradient[i], self.steps[i] = 0, 0, 1
        memcpy(self.weights, self.origin, self.padded * sizeof(real))
        self.has_gram, self.matrix, self.length = False, self.atoms, self.pitch
        self.limit = min(self.limit, self.taken + 200 + <long>(work / size / min(size, 2 * self.pitch)))
        self.patience, self.is_stalled, self.gram_at = -1, False, self.limit
        if size <= MOST_GRAM_ATOMS and (solves_directly or not is_wide):
            self.gram_at = self.taken // 2 + <long>price - 8
        if self.taken >= self.gram_at:
            self.build_gram()

    cdef inline bint goes_on(self, real distance, real stiffness) noexcept nogil:
        """Count an iteration that ended `distance` from optimal. May change the form."""
        self.taken += 1
        if self.patience < 0 and distance < max(NEAR_NOISE, 4 * stiffness) * self.noise:
            self.patience = 2 * self.taken + 50
        self.is_stalled = self.taken == self.patience
        if not distance > self.target or self.taken >= self.limit or self.is_stalled:
            return False
        if not self.has_gram and self.taken >= self.gram_at:
            self.build_gram()
            self.refresh(self.weights)
        return True

    cdef void build_gram(self) noexcept nogil:
        cdef Py_ssize_t part, first, last, i, j, size = self.size, pitch = self.pitch
        cdef Py_ssize_t length = round_up(size, PANEL)
        cdef real* gram = self.gram
        cdef real* panel = self.panel
        cdef real* products = self.products
        cdef const real* atoms
        memset(self.atoms + size * pitch, 0, (length - size) * pitch * sizeof(real))
        for part in range(length // PANEL):
            first = part * PANEL
            last, atoms = min(first + PANEL, size), self.atoms + first * pitch
            for i in range(pitch):
                for j in range(PANEL):
                    panel[i * PANEL + j] = atoms[j * pitch + i]
            multiply(self.atoms, round_up(last, TILE), pitch, panel, pitch, PANEL, products)
            for i in range(last):
                memcpy(gram + i * length + first, products + i * PANEL, PANEL * sizeof(real))
            for j in range(last - first):
                for i in range(first):
                    gram[(first + j) * length + i] = products[i * PANEL + j]
        self.has_gram, self.matrix, self.length = True, gram, length

    cdef inline void _subtract(
        self, const real* start, const real* weights, const real* origin,
    ) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        cdef real move
        for i in range(self.size):
            move = weights[i] - origin[i]
            self.moved[count], self.moves[count] = i, move
            count += move != 0
        subtract_rows(start, self.matrix, self.length, self.moved, self.moves, count, self.state)

    cdef inline void refresh(self, const real* weights) noexcept nogil:
        self._subtract(self.gradient if self.has_gram else self.residual, weights, self.origin)

    cdef inline real pull(self, Py_ssize_t slot) noexcept nogil:
        """One entry of the gradient at `state`, without the ridge."""
        if self.has_gram:
            return self.state[slot]
        return dot(self.state, self.atoms + slot * self.pitch, self.pitch)

    cdef inline real square(self, Py_ssize_t slot) noexcept nogil:
        cdef const real* row = self.matrix + slot * self.length
        return row[slot] if self.has_gram else dot(row, row, self.length)

    cdef inline void _collect(self, const real* weights, real* target) noexcept nogil:
        cdef Py_ssize_t i
        cdef const real* pulls = self.state
        if not self.has_gram:
            for i in range(self.padded):
                target[i] = self.pull(i) if i < self.size else 0
            pulls = target
        for i in range(self.padded // LANES):
            store(target + i * LANES, load(pulls + i * LANES) - self.ridge * load(weights + i * LANES))

    cdef inline void gradient_at(self, const real* weights, real* target) noexcept nogil:
        self.refresh(weights)
        self._collect(weights, target)

    cdef inline void gradient_change(self, const real* move, real* target) noexcept nogil:
        self._subtract(self.zeros, move, self.zeros)
        self._collect(move, target)


cdef inline real step_distance(
    const real* start, const real* end, const real* steps, Py_ssize_t size,
) noexcept nogil:
    """How far the gradient that made a proximal step is from a subgradient of the penalty, at most."""
    cdef vec move, top = splat(0)
    cdef Py_ssize_t i
    for i in range((size + LANES - 1) // LANES):
        move = load(end + i * LANES) - load(start + i * LANES)
        top = larger(magnitude(move) / load(steps + i * LANES), top)
    return largest(top)
