"""K-SVD (Aharon, Elad and Bruckstein), and its approximation (Rubinstein, Zibulevsky and Elad)."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense
from sparsecli.core.iteration import State
from sparsecli.core.kernels import kernel, padded
from sparsecli.core.learning.updater import Updater


class KSvd(Updater):
    """Each atom becomes the top singular vector of its signals' residuals without it, by power iteration."""

    rounds = 1000

    def update(self, state: State, signals: Matrix, codes: sparse.csr_array) -> None:
        atoms, width = padded(state["atoms"]), signals.shape[1]
        residuals, target = codes @ -atoms, np.zeros_like(atoms[0])
        residuals[:, :width] += dense(signals)
        rank_one = kernel("rank_one", atoms.dtype).RankOne
        fit = rank_one(codes.tocsc(), residuals, atoms, target, self.learning.nonnegative)
        self.refit(fit, state, atoms, target)
        state["atoms"] = np.ascontiguousarray(atoms[:, :width])

    def refit(self, fit: Any, state: State, atoms: Array, target: Array) -> None:
        fit.refit_all(self.rounds, self.learning.nonnegative_atoms)


class ApproximateKSvd(KSvd):
    """A single power iteration, from the atom's present weights."""

    rounds = 1
