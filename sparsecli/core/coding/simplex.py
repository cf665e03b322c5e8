"""Codes that are not negative and sum to one: the nearest point of the atoms' convex hull."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix, row_norms
from sparsecli.core.coding.nnls import QuadraticCoder
from sparsecli.core.kernels import kernel
from sparsecli.core.products import times


class Simplex(QuadraticCoder):
    """For c > 0, the b ≥ 0 that minimises ‖Σ bⱼ(dⱼ − x)‖² + c·(Σ bⱼ − 1)² is a multiple of that code.

    Everything is measured from the atoms' mean, so that a far origin costs no digits.
    """

    def working_atoms(self, atoms: Array) -> Array:
        self.centre = atoms.mean(axis=0)
        self.radius = float(row_norms(atoms - self.centre).max()) or 1.0
        return (atoms - self.centre) / self.radius

    def solve(self, signals: Matrix, known: Array | None) -> tuple[Array, Array]:
        if isinstance(signals, np.ndarray):
            moved = signals - self.centre if known is None else (signals - self.centre) * known
            targets, squares = times(moved, self.loadings, self.rank), np.square(row_norms(moved))
        else:
            targets = times(signals, self.loadings, self.rank) - self.centre @ self.loadings
            squares = np.square(row_norms(signals)) - 2 * (signals @ self.centre) + self.centre @ self.centre
        targets /= self.radius
        # Any constant above the squared length of the signal's part in the atoms' span will do.
        lifts = 1 + np.maximum(squares, 0) / self.radius**2
        codes = np.zeros(targets.shape)
        solved = kernel("quadratic", np.float64).solve(self.grams(known), targets, lifts, codes)
        return codes[:, : self.rank] / codes.sum(axis=1, keepdims=True), solved
