# The span of a changing set of atoms, as an orthonormal basis that is never formed.


@cython.final
cdef class Span:
    """Row i describes basis vector i twice: by its correlation with every atom, and then, from position
    `stride` on, by the weights on the support that make it (row i of the inverse Cholesky factor).

    Adding a multiple of a basis vector to a fit thus updates its correlations and its weights alike.
    """

    cdef Py_ssize_t size, stride, spacing
    cdef int32_t* support
    cdef real* rows
    cdef real* pivots  # the candidate's correlations with the basis
    cdef list memory

    def __init__(self, Block block):
        self.stride = block.stride
        self.spacing = block.stride + (round_up(block.capacity + 1, 16) | 16)  # odd in cache lines
        self.memory = []
        self.rows = scratch(self.memory, (block.capacity + 1) * self.spacing)
        self.pivots = scratch(self.memory, block.capacity)
        self.support = <int32_t*>scratch(self.memory, block.capacity)

    cdef real* slots(self) except NULL:
        """Room for one value per atom of the support."""
        return scratch(self.memory, self.spacing - self.stride)

    cdef inline real distance(self, Py_ssize_t atom, real square) noexcept nogil:
        """The squared distance from the span of `atom`, which becomes the candidate."""
        cdef Py_ssize_t i
        cdef real pivot
        for i in range(self.size):
            pivot = self.pivots[i] = self.rows[i * self.spacing + atom]
            square -= pivot * pivot
        return square

    cdef inline const real* add(self, Py_ssize_t atom, real inverse_distance) noexcept nogil:
        """Take the candidate in, and return the new basis vector's weights.

        Its correlations are left to `orthogonalise`, so that the caller can use them as they come.
        """
        cdef Py_ssize_t part, i, size = self.size
        cdef real* weights = self.rows + self.stride
        cdef vec sums
        for part in range(size // LANES + 1):
            sums = select(<mask>(counting() == <bits>(size - part * LANES)), splat(1), splat(0))
            for i in range(part * LANES, size):
                sums = sums - self.pivots[i] * load(weights + i * self.spacing + part * LANES)
            store(weights + size * self.spacing + part * LANES, sums * inverse_distance)
        self.support[size] = atom
        self.size += 1
        return weights + size * self.spacing

    cdef inline void orthogonalise(
        self, const real* gram_row, real inverse_distance, Py_ssize_t at, vec* values,
    ) noexcept nogil:
        """The newest basis vector's correlations with GROUP vectors of atoms, stored and in `values`."""
        cdef real* row = self.rows + at
        cdef Py_ssize_t i, j
        for j in range(GROUP):
            values[j] = load(gram_row + at + j * LANES)
        for i in range(self.size - 1):
            for j in range(GROUP):
                values[j] = values[j] - self.pivots[i] * load(row + j * LANES)
            row += self.spacing
        for j in range(GROUP):
            values[j] = values[j] * inverse_distance
            store(row + j * LANES, values[j])

    cdef const real* remove(self, Py_ssize_t slot) noexcept nogil:
        """Let one atom of the support go. Returns the row of the direction that the span loses.

        Its weights are still in the old order: the caller applies them, then calls `close_gap`.
        """
        cdef Py_ssize_t i, j, column = self.stride + slot
        cdef real* upper
        cdef real* lower
        cdef real length, cosine, sine
        cdef vec first, second
        for i in range(slot + 1, self.size):  # rotations gather all of the atom's weight in the last row
            upper, lower = self.rows + (i - 1) * self.spacing, self.rows + i * self.spacing
            if i % LANES == 0:
                store(upper + self.stride + i, splat(0))
            length = root(upper[column] * upper[column] + lower[column] * lower[column])
            cosine, sine = upper[column] / length, lower[column] / length
            for j in range((self.stride + i) // LANES + 1):
                first, second = load(upper + j * LANES), load(lower + j * LANES)
                store(upper + j * LANES, cosine * second - sine * first)
                store(lower + j * LANES, cosine * first + sine * second)
            close_gap(upper + self.stride, slot, i)
        self.size -= 1
        memmove(self.support + slot, self.support + slot + 1, (self.size - slot) * sizeof(int32_t))
        return self.rows + self.size * self.spacing


cdef inline void close_gap(real* values, Py_ssize_t slot, Py_ssize_t size) noexcept nogil:
    """Drop one value, leaving `size` of them and then a zero."""
    memmove(values + slot, values + slot + 1, (size - slot) * sizeof(real))
    values[size] = 0
