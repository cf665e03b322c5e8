"""The ridge filter of groups of similar patches, one group in each vector lane.

Rows are patches. With X and Z a group in the guide and in the values, each less its mean patch, the estimate
is Θ·Z plus that mean, where Θ = X·(XᵀX + ridge·C)⁻¹·Xᵀ. For C = I this is I − ridge·(XXᵀ + ridge·I)⁻¹,
which is cheaper when a group has fewer patches than a patch has pixels.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from sparsecli.core.kernels.lanes cimport *
from sparsecli.core.kernels.vector cimport *

from sparsecli.core.kernels import aligned_zeros

cdef extern from "<stdint.h>":
    ctypedef double _piece "KERNEL_REAL __attribute__((vector_size(8 * sizeof(KERNEL_REAL)), aligned(4)))"

ctypedef _piece piece


def add_estimates(
    const real[::1] guide, const real[::1] values, const int32_t[:, ::1] members, const real[::1] ridges,
    const real[:, ::1] covariance, real shrink, const int32_t[::1] starts, const int32_t[::1] pieces,
    const real[:, ::1] taper, const int32_t[::1] sum_pieces, real[::1] sums, real[::1] weights,
    Py_ssize_t origin,
):
    """Add each patch's weighted estimate to `sums`, and its weight to `weights` at its first pixel.

    `members` are the patches' first pixels; the outputs begin at `origin`. With no `covariance`,
    Θ = I − shrink·ridge·(XXᵀ + ridge·I)⁻¹.

    A patch is moved in pieces of 8 pixels, which may overrun its lines, so the images need 8 pixels to spare.
    A piece has its place in the patch (`starts`, which ends with the patch's size), in the images (`pieces`)
    and in `sums` (`sum_pieces`), and a row of `taper` that is zero where it overruns.
    """
    cdef Batch batch = Batch(members.shape[1], starts, covariance is None)
    cdef Py_ssize_t first, lane, group, patch
    cdef vec ridge = splat(0)
    cdef bint alone = &guide[0] == &values[0] and covariance is None
    with nogil:
        first = 0
        while first < members.shape[0]:
            for lane in range(LANES):
                group = min(first + lane, members.shape[0] - 1)
                (<real*>&ridge)[lane] = ridges[group]
                for patch in range(batch.count):
                    batch.places[patch * LANES + lane] = members[group, patch]
            batch.gather(batch.values, &values[0], &pieces[0], batch.mean)
            if not alone:
                batch.gather(batch.guide, &guide[0], &pieces[0], batch.spare)
            if covariance is None:
                batch.mix_patches(batch.values if alone else batch.guide, ridge, shrink)
            else:
                batch.mix_pixels(ridge, &covariance[0, 0])
            batch.scatter(
                min(LANES, members.shape[0] - first), &taper[0, 0], &sum_pieces[0], &sums[0], &weights[0], origin
            )
            first += LANES


@cython.final
cdef class Batch:
    """LANES groups of `count` patches of `size` pixels."""

    cdef unsigned char[::1] memory
    cdef vec* unused
    cdef Py_ssize_t count, size, parts, run, order
    cdef const int32_t* starts
    cdef real* staging[2]
    cdef int32_t* places
    cdef Matrix guide, values, estimate, square, mixer
    cdef vec* mean
    cdef vec* spare
    cdef vec* leverage  # the diagonal of Θ

    def __init__(self, Py_ssize_t count, const int32_t[::1] starts, bint by_patches):
        cdef Py_ssize_t size = starts[starts.shape[0] - 1]
        self.count, self.size = count, size
        self.starts, self.parts = &starts[0], starts.shape[0] - 1
        self.run = round_up(size, 2)
        self.order = round_up(count if by_patches else size, WIDE)
        cdef Py_ssize_t matrices = 2 * room(count) * room(size) + 2 * room(self.order) * room(self.order)
        self.memory = aligned_zeros(((matrices + room(0) * (4 * room(size) + 2 * room(count))) * sizeof(vec),), "u1")
        self.unused = <vec*>&self.memory[0]
        self.guide, self.values = self._matrix(count, size), self._matrix(count, size)
        self.square, self.mixer = self._matrix(self.order, self.order), self._matrix(self.order, self.order)
        self.estimate = self.guide if by_patches else self.values
        self.staging = [<real*>self._matrix(0, size).entries, <real*>self._matrix(0, size).entries]
        self.mean, self.spare = self._matrix(0, size).entries, self._matrix(0, size).entries
        self.leverage, self.places = self._matrix(0, count).entries, <int32_t*>self._matrix(0, count).entries

    cdef Matrix _matrix(self, Py_ssize_t rows, Py_ssize_t columns):
        cdef Matrix matrix = Matrix(self.unused, room(columns), 1)
        self.unused += room(rows) * room(columns)
        return matrix

    cdef void gather(self, Matrix group, const real* image, const int32_t* pieces, vec* mean) noexcept nogil:
        """Read the patches, and take their mean out."""
        cdef Py_ssize_t patch, pixel, lane, part, size = self.size, parts = self.parts, run = self.run
        cdef const int32_t* starts = self.starts
        cdef const real* source
        cdef real* target
        cdef vec* row
        cdef vec* loaded
        memset(mean, 0, size * sizeof(vec))
        for patch in range(self.count):
            for lane in range(LANES):
                source, target = image + self.places[patch * LANES + lane], self.staging[0] + lane * run
                for part in range(parts):
                    (<piece*>(target + starts[part]))[0] = (<const piece*>(source + pieces[part]))[0]
            row, loaded = at(group, patch, 0), <vec*>into_lanes(self.staging[0], self.staging[1], run)
            for pixel in range(size):
                row[pixel] = loaded[pixel]
                mean[pixel] = mean[pixel] + loaded[pixel]
        for pixel in range(size):
            mean[pixel] = mean[pixel] * splat(1.0 / self.count)
        for patch in range(self.count):
            row = at(group, patch, 0)
            for pixel in range(size):
                row[pixel] = row[pixel] - mean[pixel]

    cdef void mix_pixels(self, vec ridge, const real* covariance) noexcept nogil:
        """With LLᵀ = XᵀX + ridge·C and B = X·L⁻ᵀ, the estimate is B·(BᵀZ)."""
        cdef Py_ssize_t i, j
        cdef vec sums
        cdef vec* row
        lower_gram(self.square, flipped(self.guide), self.size, self.count, False)
        for i in range(self.size):
            row = at(self.square, i, 0)
            for j in range(i + 1):
                row[j] = row[j] + ridge * covariance[i * self.size + j]
        self._steady(self.size, splat(0))
        factor_and_solve(self.square, self.order, self.guide, self.count, False)
        for i in range(self.count):
            sums, row = splat(0), at(self.guide, i, 0)
            for j in range(self.size):
                sums = sums + row[j] * row[j]
            self.leverage[i] = sums
        product(self.mixer, flipped(self.values), flipped(self.guide), self.size, self.size, self.count)
        product(self.estimate, self.guide, self.mixer, self.count, self.size, self.size)

    cdef void mix_patches(self, Matrix guide, vec ridge, real shrink) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef vec entry = splat(0)
        lower_gram(self.square, guide, self.count, self.size, False)
        self._steady(self.count, ridge)
        memset(self.mixer.entries, 0, room(self.order) * self.mixer.down * sizeof(vec))
        for i in range(self.count):
            at(self.mixer, i, i)[0] = splat(1)
        factor_and_solve(self.square, self.order, self.mixer, self.count, True)
        lower_gram(self.square, self.mixer, self.count, self.count, True)
        for i in range(self.count):
            for j in range(i + 1):
                # The constant term only gives Θ the eigenvalue 0 on the mean, which is handled apart.
                entry = splat((shrink - 1) / self.count) - shrink * ridge * at(self.square, i, j)[0]
                at(self.mixer, i, j)[0] = at(self.mixer, j, i)[0] = entry
            at(self.mixer, i, i)[0] = entry + <real>1
            self.leverage[i] = larger(entry + <real>1, splat(0))
        product(self.estimate, self.mixer, flipped(self.values), self.count, self.size, self.count)

    cdef void _steady(self, Py_ssize_t used, vec ridge) noexcept nogil:
        """Add `ridge` to the diagonal, with enough more that rounding leaves it positive, and pad to `order`."""
        cdef Py_ssize_t i
        cdef vec trace = splat(0)
        for i in range(used):
            trace = trace + at(self.square, i, i)[0]
        ridge = ridge + splat(4 * epsilon()) * trace + <real>1e-30
        for i in range(used):
            at(self.square, i, i)[0] = at(self.square, i, i)[0] + ridge
        for i in range(used, self.order):
            memset(at(self.square, i, 0), 0, i * sizeof(vec))
            at(self.square, i, i)[0] = splat(1)

    cdef void scatter(
        self, Py_ssize_t lanes, const real* taper, const int32_t* pieces, real* sums, real* weights,
        Py_ssize_t origin,
    ) noexcept nogil:
        cdef Py_ssize_t patch, pixel, lane, part, place, parts = self.parts
        cdef const int32_t* starts = self.starts
        cdef vec weight
        cdef vec* row
        cdef vec* weighted = <vec*>self.staging[0]
        cdef const real* runs
        cdef const real* source
        cdef real* target
        for patch in range(self.count):
            row = at(self.estimate, patch, 0)
            weight = splat(1) / (self.leverage[patch] + splat(1.0 / self.count))
            for pixel in range(self.size):
                weighted[pixel] = (row[pixel] + self.mean[pixel]) * weight
            runs = out_of_lanes(self.staging[0], self.staging[1], self.run)
            for lane in range(lanes):
                place = self.places[patch * LANES + lane] - origin
                weights[place] += (<real*>&weight)[lane]
                source, target = runs + lane * self.run, sums + place
                for part in range(parts):
                    (<piece*>(target + pieces[part]))[0] = (<piece*>(target + pieces[part]))[0] + (
                        (<const piece*>(source + starts[part]))[0] * (<const piece*>taper)[part]
                    )
