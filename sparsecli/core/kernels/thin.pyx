"""Products of a dense or CSR matrix with a thin factor, whose `rank` columns are padded to whole vectors.

BLAS would first copy the large matrix into panels, which costs as much as so thin a product.
Every product is added to `out`.
"""

from libc.stdint cimport int32_t

from sparsecli.core.kernels.vector cimport *

import numpy as np

cdef enum:
    STRIP = 3 + IS_WIDEST  # vectors of the factor that one tile spans, at most
    ALONG = 512  # terms summed at once along the rows of the matrix,
    DOWN = 64  # and down its columns, where each lies in a cache line of its own

# The size of each is a number of vectors. A function that takes a `span` is compiled for every one.
ctypedef struct One:
    char vectors[1]
ctypedef struct Two:
    char vectors[2]
ctypedef struct Three:
    char vectors[3]
ctypedef struct Four:
    char vectors[4]
ctypedef fused span:
    One
    Two
    Three
    Four

cdef enum Task:
    DENSE, GATHER, SCATTER

cdef struct Product:
    Task task
    const real* values
    const int32_t* indices
    const int32_t* indptr
    Py_ssize_t rows, depth, down, across, pitch


def dense(const real[:, :] matrix, const real[:, ::1] factor, real[:, ::1] out, Py_ssize_t rank):
    cdef Py_ssize_t size = sizeof(real)  # signed, as a stride is
    cdef Py_ssize_t down = matrix.strides[0] // size, across = matrix.strides[1] // size
    cdef Py_ssize_t part, first, depth = matrix.shape[1], run = ALONG if across == 1 else DOWN
    cdef Product product = Product(DENSE, NULL, NULL, NULL, matrix.shape[0], 0, down, across, out.shape[1])
    with nogil:
        for part in range((depth + run - 1) // run):
            first = part * run
            product.values, product.depth = &matrix[0, first], min(run, depth - first)
            by_strips(&product, &factor[first, 0], &out[0, 0], rank)


def compressed(
    const real[::1] values, const int32_t[::1] indices, const int32_t[::1] indptr, bint transposed,
    const real[:, ::1] factor, real[:, ::1] out, Py_ssize_t rank,
):
    cdef Product product = Product(
        SCATTER if transposed else GATHER, &values[0], &indices[0], &indptr[0], indptr.shape[0] - 1, 0, 0, 0,
        out.shape[1],
    )
    with nogil:
        by_strips(&product, &factor[0, 0], &out[0, 0], rank)


def sampled(
    const int32_t[::1] indices, const int32_t[::1] indptr, const real[:, ::1] left, const real[:, ::1] right,
    real[::1] out, Py_ssize_t rank,
):
    """The entries of left @ right.T that a CSR matrix stores."""
    cdef Py_ssize_t row, i, j, vectors = round_up(rank, LANES) // LANES
    cdef const real* own
    cdef const real* other
    cdef vec sums
    with nogil:
        for row in range(left.shape[0]):
            own = &left[row, 0]
            for i in range(indptr[row], indptr[row + 1]):
                other = &right[indices[i], 0]
                sums = load(own) * load(other)
                for j in range(1, vectors):
                    sums = sums + load(own + j * LANES) * load(other + j * LANES)
                out[i] = total(sums)


def weighted_grams(
    const real[::1] weights, const int32_t[::1] indices, const int32_t[::1] indptr, const real[:, ::1] factor,
    real[:, :, ::1] out,
):
    """For each row w of a CSR matrix, factor.T @ diag(w) @ factor."""
    cdef Py_ssize_t row, first, i, j, rank = out.shape[1], pitch = factor.shape[1]
    cdef real[:, :, ::1] copies = np.empty((2, DOWN, pitch), out.base.dtype)
    cdef Product product = Product(DENSE, &copies[0, 0, 0], NULL, NULL, rank, 0, 1, pitch, pitch)
    cdef vec values
    with nogil:
        for row in range(out.shape[0]):
            first = indptr[row]
            while first < indptr[row + 1]:
                product.depth = min(DOWN, indptr[row + 1] - first)
                for i in range(product.depth):
                    for j in range(pitch // LANES):
                        values = load(&factor[indices[first + i], j * LANES])
                        store(&copies[0, i, j * LANES], weights[first + i] * values)
                        store(&copies[1, i, j * LANES], values)
                by_strips(&product, &copies[1, 0, 0], &out[row, 0, 0], rank)
                first += DOWN


cdef void by_strips(const Product* product, const real* factor, real* out, Py_ssize_t rank) noexcept nogil:
    cdef Py_ssize_t vectors, left = round_up(rank, LANES) // LANES
    while left:
        vectors = min(left, STRIP) - (left == STRIP + 1)  # a lone last vector would be slow
        if vectors == 1:
            strip(<One*>NULL, product, factor, out)
        elif vectors == 2:
            strip(<Two*>NULL, product, factor, out)
        elif vectors == 3:
            strip(<Three*>NULL, product, factor, out)
        else:
            strip(<Four*>NULL, product, factor, out)
        factor, out, left = factor + vectors * LANES, out + vectors * LANES, left - vectors


cdef void strip(span* width, const Product* product, const real* factor, real* out) noexcept nogil:
    cdef Py_ssize_t row = 0, pitch = product.pitch
    if product.task == DENSE:
        while row + tile_rows(sizeof(span)) <= product.rows:
            tile(width, product, product.values + row * product.down, factor, out + row * pitch)
            row += tile_rows(sizeof(span))
    for row in range(row, product.rows):
        if product.task == SCATTER:
            scatter(width, product, row, factor + row * pitch, out)
        else:
            gather(width, product, row, factor, out + row * pitch)


cdef inline Py_ssize_t tile_rows(Py_ssize_t vectors) noexcept nogil:
    return min(8, 12 * (1 + IS_WIDEST) // vectors)


cdef inline void tile(
    span* width, const Product* product, const real* values, const real* factor, real* out
) noexcept nogil:
    cdef vec sums[8][4]
    cdef vec terms[4]
    cdef Py_ssize_t step, i, j, down = product.down, across = product.across, pitch = product.pitch
    cdef Py_ssize_t vectors = sizeof(span), rows = tile_rows(vectors)
    for i in range(rows):
        for j in range(vectors):
            sums[i][j] = splat(0)
    for step in range(product.depth):
        for j in range(vectors):
            terms[j] = load(factor + step * pitch + j * LANES)
        for i in range(rows):
            for j in range(vectors):
                sums[i][j] = sums[i][j] + values[i * down + step * across] * terms[j]
    for i in range(rows):
        for j in range(vectors):
            store(out + i * pitch + j * LANES, load(out + i * pitch + j * LANES) + sums[i][j])


cdef inline void gather(
    span* width, const Product* product, Py_ssize_t row, const real* factor, real* out
) noexcept nogil:
    """One row of the product."""
    cdef vec sums[4]
    cdef Py_ssize_t i, j, vectors = sizeof(span), pitch = product.pitch
    cdef const real* values = product.values
    for j in range(vectors):
        sums[j] = splat(0)
    if product.task == DENSE:
        for i in range(product.depth):
            for j in range(vectors):
                sums[j] = sums[j] + values[row * product.down + i * product.across] * load(
                    factor + i * pitch + j * LANES
                )
    else:
        for i in range(product.indptr[row], product.indptr[row + 1]):
            for j in range(vectors):
                sums[j] = sums[j] + values[i] * load(factor + product.indices[i] * pitch + j * LANES)
    for j in range(vectors):
        store(out + j * LANES, load(out + j * LANES) + sums[j])


cdef inline void scatter(
    span* width, const Product* product, Py_ssize_t row, const real* factor, real* out
) noexcept nogil:
    """What one row adds to the product with the transposed matrix."""
    cdef vec terms[4]
    cdef Py_ssize_t i, j, vectors = sizeof(span), pitch = product.pitch
    cdef const real* values = product.values
    cdef const int32_t* indices = product.indices
    cdef real* target
    cdef real value
    for j in range(vectors):
        terms[j] = load(factor + j * LANES)
    for i in range(product.indptr[row], product.indptr[row + 1]):
        target, value = out + indices[i] * pitch, values[i]
        for j in range(vectors):
            store(target + j * LANES, load(target + j * LANES) + value * terms[j])
