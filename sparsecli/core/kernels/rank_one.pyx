"""K-SVD's update: each atom and its weights become the best rank-one fit of what the other atoms leave."""

cimport cython
from libc.string cimport memset

from sparsecli.core.kernels.product cimport *

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) nogil

cdef enum:
    AHEAD = 8  # an atom's signals are scattered, so each is asked for early


@cython.final
cdef class RankOne:
    """`codes` is CSC. It changes, as do `residuals`, `atoms` and the vector `target`, which are padded."""

    cdef real[::1] weights, target
    cdef const int32_t[::1] users, starts
    cdef real[:, ::1] residuals, atoms
    cdef Py_ssize_t pitch
    cdef bint nonnegative_codes

    def __init__(self, codes, residuals, atoms, target, bint nonnegative_codes):
        self.weights, self.users, self.starts = codes.data, codes.indices, codes.indptr
        self.residuals, self.atoms, self.target = residuals, atoms, target
        self.pitch, self.nonnegative_codes = atoms.shape[1], nonnegative_codes

    def refit_all(self, Py_ssize_t rounds, bint nonnegative_atoms):
        """With at most `rounds` power iterations for each atom."""
        cdef Py_ssize_t atom, turn
        with nogil:
            for atom in range(self.atoms.shape[0]):
                self._take_out(atom)
                for turn in range(rounds):
                    # After a change this small, the error is within rounding of its least.
                    if self._adopt_target(atom, nonnegative_atoms) < epsilon() or turn == rounds - 1:
                        break
                    self._iterate(atom)
                self._put_back(atom)

    def take_out(self, Py_ssize_t atom):
        """Give the atom's share back to the residuals. `target` is then where its weights want it."""
        self._take_out(atom)

    def put_back(self, Py_ssize_t atom):
        """Fit its weights anew."""
        self._put_back(atom)

    cdef void _take_out(self, Py_ssize_t atom) noexcept nogil:
        cdef Py_ssize_t i, line, last = self.users.shape[0] - 1
        cdef real* residual
        memset(&self.target[0], 0, self.pitch * sizeof(real))
        for i in range(self.starts[atom], self.starts[atom + 1]):
            for line in range(self.pitch * sizeof(real) // 64):
                prefetch(<char*>&self.residuals[self.users[min(i + AHEAD, last)], 0] + 64 * line)
            residual = &self.residuals[self.users[i], 0]
            add_scaled(residual, self.weights[i], &self.atoms[atom, 0], self.pitch)
            add_scaled(&self.target[0], self.weights[i], residual, self.pitch)

    cdef real _adopt_target(self, Py_ssize_t atom, bint nonnegative) noexcept nogil:
        """Returns the squared distance that the atom moved."""
        cdef real* target = &self.target[0]
        cdef real length, change = 0
        cdef Py_ssize_t j
        for j in range(self.pitch if nonnegative else 0):
            target[j] = max(target[j], 0)
        length = root(dot(target, target, self.pitch))
        for j in range(self.pitch if length > 0 else 0):
            change += (target[j] / length - self.atoms[atom, j]) * (target[j] / length - self.atoms[atom, j])
            self.atoms[atom, j] = target[j] / length
        return change

    cdef void _iterate(self, Py_ssize_t atom) noexcept nogil:
        cdef Py_ssize_t i
        memset(&self.target[0], 0, self.pitch * sizeof(real))
        for i in range(self.starts[atom], self.starts[atom + 1]):
            add_scaled(&self.target[0], self._weight(atom, i), &self.residuals[self.users[i], 0], self.pitch)

    cdef void _put_back(self, Py_ssize_t atom) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.starts[atom], self.starts[atom + 1]):
            self.weights[i] = self._weight(atom, i)
            add_scaled(&self.residuals[self.users[i], 0], -self.weights[i], &self.atoms[atom, 0], self.pitch)

    cdef inline real _weight(self, Py_ssize_t atom, Py_ssize_t entry) noexcept nogil:
        cdef real weight = dot(&self.residuals[self.users[entry], 0], &self.atoms[atom, 0], self.pitch)
        return 0 if self.nonnegative_codes and weight < 0 else weight
