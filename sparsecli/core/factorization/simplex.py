"""Factorization with codes that sum to one, so that a shift of the signals is a shift of the atoms.

These are the shift-invariant NMF of Suzuki et al. (2016) and the affine semi-NMF that they mention.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.model import FIRST_EFFORT, Model, Sums, Turn
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.factorization.starts import farthest_signals, random_signals
from sparsecli.core.kernels import aligned_zeros, kernel
from sparsecli.core.products import as_factor, gram_of, times
from sparsecli.core.signals import Block
from sparsecli.settings.factorization import Factorizing

STEPS = 12  # of projected gradient, in each pass


@dataclass(frozen=True)
class CentredTurn(Turn):
    """A signal's targets are `signal @ directions − offsets`. They and `gram` include the step length."""

    directions: Array
    offsets: Array


class ShiftInvariant(Model):
    """Minimises ½‖X − AD‖² over rows of A on the simplex, with each feature of D above its floor."""

    cold_code = 1.0

    def __init__(self, settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> None:
        super().__init__(settings, rank, passes, frame)
        self.floors = np.full(self.width, -np.inf, self.dtype)
        if settings.bound == "minimum":
            self.floors[:] = passes.features.minima
        elif settings.bound == "zero":
            self.floors[:] = -frame.origin / frame.scale

    def first_atoms(self, passes: Passes, random: np.random.Generator, is_restart: bool) -> Array:
        return (random_signals if is_restart else farthest_signals)(passes, self.rank, random)

    def feasible(self, atoms: Array) -> Array:
        return np.maximum(atoms, self.floors)

    def code_block(self, turn: Turn, block: Block, codes: Array, ahead: Array) -> tuple[Array, Array, Sums]:
        assert isinstance(turn, CentredTurn)
        signals, fitted = self.completed(turn, block, ahead), aligned_zeros(ahead.shape, self.dtype)
        targets = times(signals, turn.directions, self.rank) - turn.offsets
        steps = STEPS * (FIRST_EFFORT if turn.is_first else 1)
        kernel("sweeps", self.dtype).on_simplex(turn.gram, targets, ahead, self.rank, steps, fitted)
        ahead = self.codes_ahead(fitted, codes, turn.momentum)
        ahead /= np.einsum("ij->i", ahead)[:, None]
        return fitted, ahead, self.sums(signals, ahead)

    def turn(self, loadings: Array, momentum: float, is_first: bool) -> Turn:
        """From the atoms' mean, the longest safe step is far longer than from the origin."""
        rank = self.rank
        centre = np.einsum("ij->i", loadings) / rank
        directions = as_factor(loadings[:, :rank] - centre[:, None], self.dtype)
        gram = gram_of(directions, rank)
        curvature = float(np.linalg.eigvalsh(gram[:rank, :rank])[-1])
        step = 1 / curvature if curvature > np.finfo(self.dtype).eps ** 1.5 else 0
        directions *= step
        return CentredTurn(loadings, gram * step, momentum, is_first, directions, centre @ directions)

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        loadings, gram = aligned_zeros(start.shape, self.dtype), sums.gram.astype(self.dtype)
        sweep = kernel("sweeps", self.dtype).coordinates
        sweep(gram, sums.products, start, self.floors, self.atom_sweeps, loadings)
        loadings[:, self.rank :] = 0
        return loadings

    def atoms_ahead(self, new: Array, old: Array, momentum: float) -> Array:
        ahead = new + momentum * (new - old)
        return as_factor(self.feasible(ahead[:, : self.rank].T).T, self.dtype)

    def weights(self, sums: Sums, loadings: Array) -> Array:
        """The sum of each atom's codes: a row of AᵀA adds up to that, as each code adds up to one."""
        return sums.gram[: self.rank].sum(axis=1)

    def replacements(self, signals: Array, residuals: Array) -> Array:
        return self.feasible(signals)


class Affine(ShiftInvariant):
    """No floor. A free simplex could grow at no cost, so ½λ·Σ‖d − mean‖² holds it round the signals."""

    def __init__(self, settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> None:
        super().__init__(settings, rank, passes, frame)
        self.pull = (settings.shrink or 0) * self.count / rank
        self.means = passes.features.means.astype(self.dtype)[:, None]

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        gram = sums.gram + self.pull * np.eye(*sums.gram.shape)
        return super().fit_atoms(Sums(gram, sums.products + self.pull * self.means), start)

    def penalty(self, sums: Sums, loadings: Array) -> float:
        return self.pull * float(np.square(loadings[:, : self.rank] - self.means).sum(dtype=np.float64)) / 2
