# What every coding kernel does around its solver: fetch a signal with its correlations, and store its code.

include "scratch.pxi"

cdef enum:
    BATCH = 8 * TILE  # signals whose correlations are taken together

# The values of coder.Status.
cdef enum:
    SOLVED = 0
    MISSED_BOUND = 1
    UNCONVERGED = 2


@cython.final
cdef class Block:
    """Signals being coded against packed atoms, one at a time.

    The current signal is multiplied by `scale`, a power of two, so that no square overflows or vanishes.
    """

    cdef Py_ssize_t count, atom_count, width, pitch, stride, capacity
    cdef const real[:, ::1] signals, atoms, gram
    cdef const real[:, :, ::1] panels, squared_panels
    cdef const real[::1] atom_scales, atom_squares
    cdef const uint8_t[:, ::1] known
    cdef bint has_gram, is_masked
    cdef real ridge

    cdef Py_ssize_t row, batch_start
    cdef const real* signal
    cdef const real* squares  # of the atoms' lengths, over the known features, plus the ridge
    cdef real* correlations
    cdef real* residual
    cdef real scale, energy

    cdef real* batch
    cdef real* batch_masks
    cdef real* batch_squares
    cdef real* batch_correlations
    cdef real batch_scales[BATCH]

    cdef Py_ssize_t orders
    cdef Py_ssize_t ordered_atoms[TILE]
    cdef real* ordered_values
    cdef real* computed_rows

    cdef real[::1] data, residual_norms
    cdef int32_t[::1] indices, indptr
    cdef uint8_t[::1] status
    cdef list memory

    def __init__(self, packed, signals, known, Py_ssize_t capacity):
        self.signals, self.capacity, self.ridge = signals, capacity, packed.ridge
        self.atoms, self.panels = packed.rows, packed.panels
        self.atom_scales, self.atom_squares = packed.scales, packed.squares
        self.count, self.width = signals.shape
        self.atom_count, self.pitch = packed.rows.shape
        self.stride = self.atom_squares.shape[0]
        self.memory = []
        self.is_masked = known is not None
        if self.is_masked:
            self.known, self.squared_panels = known.view(np.uint8), packed.squared_panels
            self.batch_masks = scratch(self.memory, BATCH * self.pitch)
            self.batch_squares = scratch(self.memory, BATCH * self.stride)
        else:
            gram = packed.gram_for(self.count, capacity)
            self.has_gram = gram is not None
            if self.has_gram:
                self.gram = gram
        self.batch = scratch(self.memory, BATCH * self.pitch)
        self.batch_correlations = scratch(self.memory, BATCH * self.stride)
        self.residual = scratch(self.memory, self.pitch)
        if not self.has_gram:
            self.ordered_values = scratch(self.memory, TILE * self.pitch)
            self.computed_rows = scratch(self.memory, TILE * self.stride)
        self.data = np.empty(self.count * capacity + 1, signals.dtype)
        self.indices = np.empty(self.count * capacity + 1, np.int32)
        self.indptr = np.zeros(self.count + 1, np.int32)
        self.residual_norms = np.empty(self.count, signals.dtype)
        self.status = np.empty(self.count, np.uint8)

    cdef tuple results(self):
        cdef Py_ssize_t used = self.indptr[self.count]
        codes = self.data.base[:used].copy(), self.indices.base[:used].copy(), self.indptr.base
        return codes, self.residual_norms.base, self.status.base

    cdef inline void fetch(self, Py_ssize_t row) noexcept nogil:
        """Make `row` the current signal. Rows are fetched in order."""
        if row % BATCH == 0:
            self._fetch_batch(row, min(BATCH, self.count - row))
        self.turn_to(row)
        self.energy = dot(self.signal, self.signal, self.pitch)

    cdef inline void turn_to(self, Py_ssize_t row) noexcept nogil:
        """Go back to a signal of the current batch. `energy` stays that of the last one fetched."""
        cdef Py_ssize_t place = row - self.batch_start
        self.row, self.scale = row, self.batch_scales[place]
        self.signal = self.batch + place * self.pitch
        self.correlations = self.batch_correlations + place * self.stride
        self.squares = &self.atom_squares[0]
        if self.is_masked:
            self.squares = self.batch_squares + place * self.stride

    cdef void _fetch_batch(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t place, i, pitch = self.pitch
        cdef real* signal
        cdef real scale
        cdef vec top
        self.batch_start = first
        for place in range(count):
            memcpy(self.batch + place * pitch, &self.signals[first + place, 0], self.width * sizeof(real))
        for place in range(count):
            signal, top = self.batch + place * pitch, splat(0)
            for i in range(pitch // LANES):
                top = larger(magnitude(load(signal + i * LANES)), top)
            scale = self.batch_scales[place] = inverse_power_of_two(largest(top))
            for i in range(pitch // LANES):
                store(signal + i * LANES, scale * load(signal + i * LANES))
        multiply(self.batch, count, pitch, &self.panels[0, 0, 0], self.width, self.stride,
                 self.batch_correlations)
        if self.is_masked:
            for place in range(count):
                for i in range(self.width):
                    self.batch_masks[place * pitch + i] = self.known[first + place, i]
            multiply(self.batch_masks, count, pitch, &self.squared_panels[0, 0, 0], self.width, self.stride,
                     self.batch_squares)
            for i in range(count * self.stride):
                self.batch_squares[i] += self.ridge

    cdef inline const real* gram_row(self, Py_ssize_t atom) noexcept nogil:
        """One atom's correlations with all, the ridge included. Valid until the next is asked for."""
        if self.has_gram:
            return &self.gram[atom, 0]
        cdef const real* row = self.order_row(atom)
        self.compute_rows()
        return row

    cdef inline const real* order_row(self, Py_ssize_t atom) noexcept nogil:
        """Without a Gram matrix: where `compute_rows` will put that row. Up to TILE share one product."""
        cdef real* values = self.ordered_values + self.orders * self.pitch
        memcpy(values, &self.atoms[atom, 0], self.pitch * sizeof(real))
        if self.is_masked:
            self._mask(values)
        self.ordered_atoms[self.orders] = atom
        self.orders += 1
        return self.computed_rows + (self.orders - 1) * self.stride

    cdef inline void compute_rows(self) noexcept nogil:
        cdef Py_ssize_t i
        multiply(self.ordered_values, TILE if self.orders > 2 else self.orders, self.pitch,
                 &self.panels[0, 0, 0], self.width, self.stride, self.computed_rows)
        for i in range(self.orders):
            self.computed_rows[i * self.stride + self.ordered_atoms[i]] += self.ridge
        self.orders = 0

    cdef inline void _mask(self, real* values) noexcept nogil:
        cdef const real* known = self.batch_masks + self.row % BATCH * self.pitch
        cdef Py_ssize_t i
        for i in range(self.pitch // LANES):
            store(values + i * LANES, load(values + i * LANES) * load(known + i * LANES))

    cdef inline real measure(self, const int32_t* support, const real* weights, Py_ssize_t size) noexcept nogil:
        """Fill `residual` from the signal itself, and return its squared length."""
        subtract_rows(self.signal, &self.atoms[0, 0], self.pitch, support, weights, size, self.residual)
        if self.is_masked:
            self._mask(self.residual)
        return dot(self.residual, self.residual, self.pitch)

    cdef inline void emit(
        self, const int32_t* support, const real* weights, Py_ssize_t size, real error, int status,
    ) noexcept nogil:
        """Store the current signal's code, sorted by atom. `error` is what `measure` returned."""
        cdef Py_ssize_t i, j, start = self.indptr[self.row]
        cdef int32_t rank, atom
        cdef real unscale = 1 / self.scale
        for i in range(size):
            atom, rank = support[i], 0
            for j in range(size):  # counting has no branch to mispredict, as sorting would
                rank += support[j] < atom
            self.indices[start + rank] = atom
            self.data[start + rank] = weights[i] * unscale / self.atom_scales[atom]
        self.indptr[self.row + 1] = start + size
        self.residual_norms[self.row] = root(error) * unscale
        self.status[self.row] = status


cdef inline real inverse_power_of_two(real value) noexcept nogil:
    """What brings a positive value between 1 and 2, or as near as a normal number can."""
    cdef int digits = 23 if IS_SINGLE else 52
    cdef bits top = 254 if IS_SINGLE else 2046
    cdef bits pattern
    memcpy(&pattern, &value, sizeof(real))
    pattern = max(top - max(pattern >> digits, 1), 1) << digits
    memcpy(&value, &pattern, sizeof(real))
    return value
