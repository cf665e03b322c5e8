"""The method of optimal directions (Engan, Aase and Husøy)."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, unit_rows
from sparsecli.core.iteration import State
from sparsecli.core.learning.statistics import accumulate, no_statistics
from sparsecli.core.learning.updater import Updater


class OptimalDirections(Updater):
    """All atoms at once by least squares, then scaled to unit length."""

    def update(self, state: State, signals: Matrix, codes: sparse.csr_array) -> None:
        atoms = state["atoms"]
        code_products, signal_products = no_statistics(atoms)
        accumulate(signals, codes, code_products, signal_products)
        # A slight pull towards the old atoms settles those that the codes leave undetermined.
        energies = code_products.diagonal().astype(np.float64)
        pull = np.where(energies > 0, 100 * np.finfo(atoms.dtype).eps * energies, 1)
        targets = signal_products[:, : atoms.shape[1]] + pull[:, None] * atoms
        solution = self.solve(code_products + np.diag(pull), targets, atoms)
        state["atoms"] = unit_rows(solution).astype(atoms.dtype)

    def solve(self, code_products: Array, signal_products: Array, atoms: Array) -> Array:
        return np.linalg.solve(code_products, signal_products)
