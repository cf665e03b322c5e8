"""Minimising ½·aGaᵀ − a·t over a ≥ 0 exactly, by Lawson and Hanson's active sets. For float64."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from sparsecli.core.kernels.vector cimport *

import numpy as np

from sparsecli.core.kernels import aligned_zeros

cdef real DEPENDENCE = 1e-13  # a squared sine that rounding has swamped
cdef real NOISE = 1e-13  # as a share of the largest correlation


def solve(const real[:, :, ::1] grams, const real[:, ::1] targets, const real[::1] lifts, real[:, ::1] codes):
    """Improve `codes`, which are not negative, and return which of them are optimal. Rows are padded.

    There is one G for all or one for each. With `lifts` s, the problem is that of G − t − tᵀ + s and of
    targets one, whose solution is a multiple of the best code that sums to one.
    """
    cdef Support support = Support(grams.shape[1], grams.shape[2], codes.base.dtype)
    cdef uint8_t[::1] solved = np.empty(codes.shape[0], np.uint8)
    cdef Py_ssize_t row
    support.is_lifted = lifts is not None
    with nogil:
        for row in range(codes.shape[0]):
            support.gram, support.targets = &grams[row % grams.shape[0], 0, 0], &targets[row, 0]
            support.code, support.lift = &codes[row, 0], lifts[row] if support.is_lifted else 0
            solved[row] = support.solve()
    return solved.base.view(bool)


@cython.final
cdef class Support:
    """The atoms in use, with an orthonormal basis of their span.

    Row i of `basis` has basis vector i's correlation with every atom, and `along[i]` that with the signal.
    """

    cdef Py_ssize_t count, pitch, size
    cdef const real* gram
    cdef const real* targets
    cdef real* code
    cdef real lift, noise
    cdef bint is_lifted
    cdef real[:, ::1] basis
    cdef real[::1] along, fit, gradient, wanted, inverse_lengths, eligible
    cdef int32_t[::1] atoms

    def __init__(self, Py_ssize_t count, Py_ssize_t pitch, dtype):
        self.count, self.pitch, self.atoms = count, pitch, np.empty(pitch, np.int32)
        self.basis = aligned_zeros((count + 1, pitch), dtype)
        self.along, self.fit, self.gradient, self.wanted, self.inverse_lengths, self.eligible = aligned_zeros(
            (6, pitch), dtype
        )

    cdef bint solve(self) noexcept nogil:
        cdef Py_ssize_t atom, _
        cdef real square
        self.size, self.noise = 0, 0
        for atom in range(self.count):
            square = self._square(atom)
            self.wanted[atom] = 1 if self.is_lifted else self.targets[atom]
            self.inverse_lengths[atom] = self.eligible[atom] = 1 / root(square) if square > 0 else 0
            self.noise = max(self.noise, NOISE * fabs(self.wanted[atom]) * self.inverse_lengths[atom])
        for atom in range(self.count):
            if self.code[atom] > 0 and not self._add(atom):
                self.code[atom] = 0
        for _ in range(10 * self.count + 10):  # only ties that cycle use this up
            if self._advance() and not self._grow():
                return True
        return False

    cdef inline real _square(self, Py_ssize_t atom) noexcept nogil:
        cdef real square = self.gram[atom * self.pitch + atom]
        return square - 2 * self.targets[atom] + self.lift if self.is_lifted else square

    cdef bint _add(self, Py_ssize_t atom) noexcept nogil:
        """False if the atom lies in the span."""
        cdef real* basis = &self.basis[0, 0]
        cdef real* pivots = &self.fit[0]
        cdef Py_ssize_t i, j, pitch = self.pitch, size = self.size
        cdef real square = self._square(atom), distance = square, along = self.wanted[atom]
        cdef vec even, odd
        for i in range(size):
            pivots[i] = basis[i * pitch + atom]
            distance -= pivots[i] * pivots[i]
            along -= pivots[i] * self.along[i]
        if not distance > DEPENDENCE * square:
            return False
        cdef real inverse = 1 / root(distance)
        for j in range(pitch // LANES):
            even, odd = load(self.gram + atom * pitch + j * LANES), splat(0)
            if self.is_lifted:
                even = even - load(self.targets + j * LANES) + (self.lift - self.targets[atom])
            for i in range(size // 2):
                even = even - pivots[2 * i] * load(basis + 2 * i * pitch + j * LANES)
                odd = odd - pivots[2 * i + 1] * load(basis + (2 * i + 1) * pitch + j * LANES)
            if size % 2:
                odd = odd - pivots[size - 1] * load(basis + (size - 1) * pitch + j * LANES)
            store(basis + size * pitch + j * LANES, (even + odd) * inverse)
        self.along[size], self.atoms[size], self.eligible[atom] = along * inverse, atom, 0
        self.size += 1
        return True

    cdef bint _advance(self) noexcept nogil:
        """Move towards the least-squares fit on the support. False if an atom had to leave on the way."""
        cdef Py_ssize_t i, j, atom, leaving = -1
        cdef real* fit = &self.fit[0]
        cdef real weight, share, step = 2
        memcpy(fit, &self.along[0], self.size * sizeof(real))
        for i in range(self.size - 1, -1, -1):
            atom = self.atoms[i]
            weight = fit[i] = fit[i] / self.basis[i, atom]
            for j in range(i):
                fit[j] -= weight * self.basis[j, atom]
            if weight <= self.noise * self.inverse_lengths[atom]:
                share = self.code[atom] / (self.code[atom] - weight) if weight < 0 else 1
                if share < step:
                    step, leaving = share, i
        for i in range(self.size):
            atom = self.atoms[i]
            self.code[atom] = fit[i] if step >= 1 else max(0, self.code[atom] + step * (fit[i] - self.code[atom]))
        if leaving >= 0:
            self._drop(leaving)
        return leaving < 0

    cdef void _drop(self, Py_ssize_t slot) noexcept nogil:
        """Rotations restore the triangular form."""
        cdef Py_ssize_t i, j, atom = self.atoms[slot]
        cdef real length, cosine, sine
        cdef real* upper
        cdef real* lower
        cdef vec first, second
        self.code[atom], self.eligible[atom] = 0, self.inverse_lengths[atom]
        self.size -= 1
        for i in range(slot, self.size):
            atom = self.atoms[i] = self.atoms[i + 1]
            upper, lower = &self.basis[i, 0], &self.basis[i + 1, 0]
            length = root(upper[atom] * upper[atom] + lower[atom] * lower[atom])
            cosine, sine = upper[atom] / length, lower[atom] / length
            for j in range(self.pitch // LANES):
                first, second = load(upper + j * LANES), load(lower + j * LANES)
                store(upper + j * LANES, cosine * first + sine * second)
                store(lower + j * LANES, cosine * second - sine * first)
            self.along[i], self.along[i + 1] = (
                cosine * self.along[i] + sine * self.along[i + 1],
                cosine * self.along[i + 1] - sine * self.along[i],
            )

    cdef bint _grow(self) noexcept nogil:
        """Take in the atom best aligned with the residual. False if none would gain."""
        cdef real* gradient = &self.gradient[0]
        cdef Py_ssize_t i, atom
        cdef Leader leader
        cdef real score
        memcpy(gradient, &self.wanted[0], self.pitch * sizeof(real))
        for i in range(self.size):
            add_scaled(gradient, -self.along[i], &self.basis[i, 0], self.pitch)
        while True:
            leader = no_leader()
            for i in range(self.pitch // LANES):
                offer(&leader, load(gradient + i * LANES) * load(&self.eligible[i * LANES]))
            atom = winner(&leader, &score)
            if not score > 8 * self.noise:
                return False
            if self._add(atom):
                return True
            gradient[atom] = 0
