"""Coding long sparse signals on atoms that are used once, as those of a learner are."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix, row_norms
from sparsecli.core.coding.coder import Coded, Coder, make_coder
from sparsecli.core.products import as_factor, gram_of, times
from sparsecli.settings.coding import Coding


class InSpan(Coder):
    """`Projected`, from the Gram matrix: far cheaper to make, and right to only half the digits."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        count = len(atoms)
        self._loadings = as_factor(atoms.T, atoms.dtype)
        squares, axes = np.linalg.eigh(gram_of(self._loadings, count)[:count, :count].astype(np.float64))
        lengths = np.sqrt(np.maximum(squares, np.finfo(atoms.dtype).eps * squares[-1]))
        self._basis = axes / lengths
        self._coder = make_coder(np.pad(axes * lengths, [(0, 0), (0, 1)]).astype(atoms.dtype), coding)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        count = len(self.atoms)
        inside = times(signals, self._loadings, count)[:, :count] @ self._basis
        distances = np.sqrt(np.maximum(row_norms(signals) ** 2 - row_norms(inside) ** 2, 0))
        return self._coder(np.column_stack([inside, distances]).astype(self.atoms.dtype))

    @property
    def work(self) -> float:
        return self._coder.work
