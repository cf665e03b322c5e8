"""Non-negative least squares, solved exactly on the Gram matrix. Sparse signals stay sparse."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, row_divisors
from sparsecli.core.coding.coder import Coded, Coder, Status
from sparsecli.core.kernels import kernel
from sparsecli.core.memory import require_memory
from sparsecli.core.products import Residuals, as_factor, gram_of, in_float64, times, weighted_grams
from sparsecli.settings.coding import Coding

PIECE_VALUES = 1 << 17  # in the signals that are solved together with a Gram matrix each, and in those
WARM_SWEEPS = 30
MOST_WARMED = 128  # atoms; more have sparse codes, which are built faster from nothing


class QuadraticCoder(Coder):
    """A coder that works in float64 on `loadings`, its own version of the atoms."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        self.rank = len(atoms)
        require_memory(24.0 * self.rank**2, f"--method {coding.method}: {self.rank:,} atoms", "use fewer")
        self.loadings = as_factor(self.working_atoms(atoms.astype(np.float64)).T, np.float64)
        self.gram, self._residuals = gram_of(self.loadings, self.rank), Residuals(atoms)

    @abstractmethod
    def working_atoms(self, atoms: Array) -> Array: ...

    @abstractmethod
    def solve(self, signals: Matrix, known: Array | None) -> tuple[Array, Array]:
        """The codes of float64 signals, and which of them are optimal."""

    def has_own_grams(self, known: Array | None) -> bool:
        return known is not None

    def grams(self, known: Array | None) -> Array:
        if known is None:
            return self.gram[None, : self.rank]
        return weighted_grams(known.astype(np.float64), self.loadings, self.rank)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        count, precise = signals.shape[0], in_float64(signals)
        each = self.gram.size + precise.size // count
        step = max(1, PIECE_VALUES // each) if self.has_own_grams(known) else count
        if step >= count:
            codes, solved = self.solve(precise, known)
        else:
            pieces = (slice(start, start + step) for start in range(0, count, step))
            parts = [self.solve(precise[rows], None if known is None else known[rows]) for rows in pieces]
            codes, solved = map(np.concatenate, zip(*parts, strict=True))
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses codes that overflow
            codes = codes.astype(self.atoms.dtype)
            norms = self._residuals(signals, known, codes).astype(codes.dtype)
        status = np.where(solved, Status.SOLVED, Status.UNCONVERGED).astype(np.uint8)
        return Coded(sparse.csr_array(codes), norms, status)


class NonnegativeLeastSquares(QuadraticCoder):
    """Minimises ‖x − aD‖ over a ≥ 0."""

    def working_atoms(self, atoms: Array) -> Array:
        self.norms = row_divisors(atoms)
        return atoms / self.norms[:, None]

    def solve(self, signals: Matrix, known: Array | None) -> tuple[Array, Array]:
        targets = times(signals, self.loadings, self.rank)
        codes = np.zeros(targets.shape)
        if known is None and self.rank <= min(MOST_WARMED, self.atoms.shape[1]):
            floors = np.zeros(len(codes))  # cheap sweeps guess most of each support
            kernel("sweeps", np.float64).coordinates(self.gram, targets, codes, floors, WARM_SWEEPS, codes)
        solved = kernel("quadratic", np.float64).solve(self.grams(known), targets, None, codes)
        return codes[:, : self.rank] / self.norms, solved
