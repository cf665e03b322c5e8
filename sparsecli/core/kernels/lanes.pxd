"""Linear algebra on small matrices whose entries are vectors: each lane holds a problem of its own.

No lane ever meets another, so any shape fills the registers. Work goes by tiles, which overrun a matrix's
last row and column: allocate it with `room`, and keep that margin finite.
"""

from sparsecli.core.kernels.vector cimport *

cdef enum:
    WIDE = 4
    TALL = 3 + IS_WIDEST  # only the widest tier has registers for 4 × 4 sums


cdef struct Matrix:
    vec* entries
    Py_ssize_t down, across  # the steps to the next row and to the next column


cdef inline Py_ssize_t room(Py_ssize_t size) noexcept nogil:
    """Odd, so that the entries of a column do not compete for one set of the cache."""
    return (size + WIDE) | 1


cdef inline vec* at(Matrix matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return matrix.entries + row * matrix.down + column * matrix.across


cdef inline Matrix corner(Matrix matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return Matrix(at(matrix, row, column), matrix.down, matrix.across)


cdef inline Matrix flipped(Matrix matrix) noexcept nogil:
    return Matrix(matrix.entries, matrix.across, matrix.down)


cdef inline vec inverse_root(vec value) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        (<real*>&value)[lane] = root((<real*>&value)[lane])
    return splat(1) / value


cdef inline real* into_lanes(real* runs, real* spare, Py_ssize_t length) noexcept nogil:
    """Turn LANES runs of `length` values into `length` vectors, in whichever buffer is returned.

    Compilers make shuffles of these interleaving loops, and not of a plain transposition.
    """
    cdef Py_ssize_t i, part = length * LANES // 2, ways = 1
    while ways < LANES:
        for i in range(part):
            spare[2 * i], spare[2 * i + 1] = runs[i], runs[part + i]
        runs, spare, ways = spare, runs, 2 * ways
    return runs


cdef inline real* out_of_lanes(real* vectors, real* spare, Py_ssize_t length) noexcept nogil:
    """The inverse of `into_lanes`."""
    cdef Py_ssize_t i, part = length * LANES // 2, ways = 1
    while ways < LANES:
        for i in range(part):
            spare[i], spare[part + i] = vectors[2 * i], vectors[2 * i + 1]
        vectors, spare, ways = spare, vectors, 2 * ways
    return vectors


cdef inline void tile_product(
    Matrix target, Matrix left, Matrix right, Py_ssize_t depth, bint subtract
) noexcept nogil:
    """One tile of left @ right.T, stored in `target` or subtracted from it."""
    cdef vec sums[TALL * WIDE]
    cdef vec factor
    cdef Py_ssize_t step, i, j
    for i in range(TALL * WIDE):
        sums[i] = splat(0)
    for step in range(depth):
        for j in range(WIDE):
            factor = at(right, j, step)[0]
            for i in range(TALL):
                sums[i * WIDE + j] = sums[i * WIDE + j] + at(left, i, step)[0] * factor
    for i in range(TALL):
        for j in range(WIDE):
            at(target, i, j)[0] = at(target, i, j)[0] - sums[i * WIDE + j] if subtract else sums[i * WIDE + j]


cdef inline void product(
    Matrix target, Matrix left, Matrix right, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t depth
) noexcept nogil:
    """target = left @ right.T"""
    cdef Py_ssize_t panel, row, column
    for panel in range((columns + WIDE - 1) // WIDE):
        row, column = 0, panel * WIDE
        while row < rows:
            tile_product(corner(target, row, column), corner(left, row, 0), corner(right, column, 0), depth, False)
            row += TALL


cdef inline void lower_gram(
    Matrix target, Matrix rows, Py_ssize_t count, Py_ssize_t depth, bint upper_triangular
) noexcept nogil:
    """The lower triangle of rows @ rows.T."""
    cdef Py_ssize_t panel, row, column, first
    for panel in range((count + WIDE - 1) // WIDE):
        row = column = panel * WIDE
        while row < count:
            first = row if upper_triangular else 0
            tile_product(
                corner(target, row, column), corner(rows, row, first), corner(rows, column, first),
                depth - first, False,
            )
            row += TALL


cdef inline void factor_and_solve(
    Matrix square, Py_ssize_t order, Matrix rows, Py_ssize_t count, bint upper_triangular
) noexcept nogil:
    """With LLᵀ = `square`, of which the lower triangle is read and spoilt: rows ← rows @ L⁻ᵀ.

    `order` is a multiple of WIDE.
    """
    cdef vec inverses[WIDE]
    cdef Py_ssize_t panel, column, i, j, k
    cdef Matrix pivot
    for panel in range(order // WIDE):
        column = panel * WIDE
        pivot = corner(square, column, column)
        _eliminate(corner(square, column, 0), order - column, corner(square, column, 0), column, False)
        for i in range(WIDE):
            for j in range(i + 1):
                for k in range(j):
                    at(pivot, i, j)[0] = at(pivot, i, j)[0] - at(pivot, i, k)[0] * at(pivot, j, k)[0]
                if j == i:
                    inverses[i] = inverse_root(at(pivot, i, i)[0])
                at(pivot, i, j)[0] = at(pivot, i, j)[0] * inverses[j]
        _substitute(corner(pivot, WIDE, 0), order - column - WIDE, pivot, inverses)
        k = min(count, column + WIDE) if upper_triangular else count
        _eliminate(rows, k, corner(square, column, 0), column, upper_triangular)
        _substitute(corner(rows, 0, column), k, pivot, inverses)


cdef inline void _eliminate(
    Matrix rows, Py_ssize_t count, Matrix pivot_rows, Py_ssize_t column, bint upper_triangular
) noexcept nogil:
    """Take the share of the columns before `column` out of the WIDE columns that start there."""
    cdef Py_ssize_t row = 0, first
    while row < count and column:
        first = min(row, column) if upper_triangular else 0
        tile_product(
            corner(rows, row, column), corner(rows, row, first), corner(pivot_rows, 0, first), column - first, True
        )
        row += TALL


cdef inline void _substitute(Matrix rows, Py_ssize_t count, Matrix pivot, const vec* inverses) noexcept nogil:
    cdef vec solved[WIDE]
    cdef Py_ssize_t row, j, k
    for row in range(count):
        for j in range(WIDE):
            solved[j] = at(rows, row, j)[0]
            for k in range(j):
                solved[j] = solved[j] - solved[k] * at(pivot, j, k)[0]
            solved[j] = solved[j] * inverses[j]
        for j in range(WIDE):
            at(rows, row, j)[0] = solved[j]
