"""Parallel greedy coordinate descent, by blocks.

As in GRock (Peng, Yan and Yin, 2013), the workers score every coordinate and the best are updated together.
Updating them independently can diverge, so they and the support are minimised over jointly, and exactly.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, solve_triangular

from sparsecli.core.arrays import Array
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.coding.parallel_lasso import GapDescent, ParallelLasso
from sparsecli.core.iteration import State
from sparsecli.core.memory import require_memory
from sparsecli.settings.coding import Coding

LEAST_NEWCOMERS = 64
DEPENDENT = 1e-11  # an atom's squared sine to the span of others


class GreedyBlocks(GapDescent):
    patience = 2

    def start(self) -> State:
        return super().start() | {"least_objectives": np.full(len(self.signals), np.inf)}

    def gains(self, state: State) -> Array:
        """The gap rises and falls here, but the objective only falls."""
        return super().gains(state) | (state["objectives"] < state.get("least_objectives", np.inf))

    def advance(self, state: State, rows: Array) -> None:
        np.minimum(state["least_objectives"], state["objectives"], out=state["least_objectives"])
        codes, slopes = state["codes"][rows], state["slopes"][rows]
        for members, block in self._sharing(self._wanted(codes, slopes)):
            size = 8.0 * len(block) * (5 * len(block) + self.split.gathered_width)
            require_memory(
                size, f"--method parallel-cd: a block of {len(block):,} atoms", "use parallel-fista"
            )
            gram = self.split.gram(block, None if self.known is None else self.known[rows[members.start]])
            codes[members, block] = self._minimised(gram, codes[members, block], slopes[members, block])
        for name, values in self.evaluated(codes, rows).items():
            state[name][rows] = values

    def _wanted(self, codes: Array, slopes: Array) -> Array:
        """Marks each support, and as many atoms again: those that alone would lower the objective most."""
        wanted = codes != 0
        merits = np.where(
            wanted, -np.inf, (self.pull(slopes) - (self.coding.l1 or 0)) / np.sqrt(self.squares)
        )
        count = max(min(LEAST_NEWCOMERS, self.split.most_shared), wanted.sum(axis=1).max(), 1)
        count = min(count, codes.shape[1])
        np.put_along_axis(wanted, np.argpartition(merits, -count)[:, -count:], True, axis=1)
        return wanted

    def _sharing(self, wanted: Array) -> Iterator[tuple[slice, Array]]:
        """Runs of signals that are solved on one block, which is fetched in one pass, and its atoms."""
        first, block = 0, wanted[0]
        for member, marks in enumerate(wanted[1:], 1):
            joined = block | marks
            if self.known is not None or np.count_nonzero(joined) > self.split.most_shared:
                yield slice(first, member), np.flatnonzero(block)
                first, joined = member, marks
            block = joined
        yield slice(first, len(wanted)), np.flatnonzero(block)

    def _minimised(self, gram: Array, codes: Array, slopes: Array) -> Array:
        """A Cholesky factor of the Gram matrix stands in for the atoms, however many features they have."""
        coding, lengths = self.coding, np.sqrt(gram.diagonal())
        lengths = np.where(lengths > 0, lengths, 1)
        factor, order, rank, _ = lapack.dpstrf(gram / np.outer(lengths, lengths), tol=DEPENDENT, lower=True)
        independent = order[:rank] - 1
        atoms = np.tril(factor)[np.argsort(order), :rank] * lengths[:, None]
        correlations = (slopes + coding.l2 * codes)[:, independent]
        residuals = solve_triangular(atoms[independent], correlations.T, lower=True).T
        lasso = Coding(method="lars", l1=coding.l1, l2=coding.l2, nonnegative=coding.nonnegative)
        return make_coder(atoms, lasso)(codes @ atoms + residuals).codes.toarray()


class ParallelGreedy(ParallelLasso):
    descent = GreedyBlocks
