"""Sparse K-SVD (Rubinstein, Zibulevsky and Elad): each atom is a sum of a few atoms of a base dictionary."""

from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, row_divisors
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.iteration import State
from sparsecli.core.learning.ksvd import KSvd
from sparsecli.errors import UsageError
from sparsecli.settings.coding import Coding
from sparsecli.settings.learning import Learning


class SparseKSvd(KSvd):
    """Keeps `atoms = atom_codes @ base`."""

    products = ("atoms", "atom_codes", "base")

    def __init__(self, learning: Learning, base: Array) -> None:
        super().__init__(learning, base)
        if (learning.atom_sparsity or 0) > len(base):
            raise UsageError(
                f"--atom-sparsity: {learning.atom_sparsity} is more than the base's {len(base)} atoms"
            )
        sparsity = learning.atom_sparsity or max(1, min(base.shape) // 4)
        self._coder, self._precise = make_coder(base, Coding(sparsity=sparsity)), base.astype(np.float64)

    def start(self, state: State) -> None:
        state["base"] = self._coder.atoms
        state["atoms"], state["atom_codes"] = self._nearest(state["atoms"])

    def allowed(self, directions: Array) -> Array:
        return self._nearest(directions)[0]

    def replace(self, state: State, rows: Array, fresh: Array) -> None:
        state["atoms"][rows], state["atom_codes"][rows] = self._nearest(fresh)

    def refit(self, fit: Any, state: State, atoms: Array, target: Array) -> None:
        width = self._precise.shape[1]
        for atom, code in enumerate(state["atom_codes"]):
            fit.take_out(atom)
            parts, weights = self._better_code(target[:width], code.nonzero()[0])
            nearest = weights @ self._precise[parts]
            if length := np.sqrt(nearest @ nearest):
                code[:] = 0
                code[parts], atoms[atom, :width] = weights / length, nearest / length
            fit.put_back(atom)

    def _better_code(self, wanted: Array, support: Array) -> tuple[Array, Array]:
        """The greedy code, unless least squares on the present support explains more."""
        greedy, rows = self._coder(wanted[None]).codes, self._precise[support]
        products = rows @ wanted
        refitted = np.linalg.solve(rows @ rows.T, products)
        if refitted @ products > greedy.data @ (self._precise[greedy.indices] @ wanted):
            return support, refitted
        return greedy.indices, greedy.data

    def _nearest(self, directions: Array) -> tuple[Array, Array]:
        """The nearest unit atoms that few of the base's make, and their codes."""
        codes = self._coder(directions).codes.toarray()
        atoms = codes @ self._coder.atoms
        lengths = row_divisors(atoms).astype(atoms.dtype)[:, None]
        return atoms / lengths, codes / lengths
