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
        blocks = list(map(self._block, codes, slopes))
        for members, atoms in self._sharing(blocks):
            size = 8.0 * len(atoms) * (5 * len(atoms) + self.split.gathered_width)
            require_memory(
                size, f"--method parallel-cd: a block of {len(atoms):,} atoms", "use parallel-fista"
            )
            gram = self.split.gram(atoms, None if self.known is None else self.known[rows[members[0]]])
            for member in members:
                block = blocks[member]
                places = np.searchsorted(atoms, block)
                codes[member, block] = self._minimised(
                    gram[np.ix_(places, places)], codes[member, block], slopes[member, block]
                )
        for name, values in self.evaluated(codes, rows).items():
            state[name][rows] = values

    def _block(self, code: Array, slopes: Array) -> Array:
        """The support, and as many atoms again: those that alone would lower the objective most."""
        support = np.flatnonzero(code)
        merits = (self.pull(slopes) - (self.coding.l1 or 0)) / np.sqrt(self.squares)
        merits[support] = -np.inf
        count = min(max(min(LEAST_NEWCOMERS, self.split.most_shared), len(support), 1), len(code))
        return np.union1d(support, np.argpartition(-merits, count - 1)[:count])

    def _sharing(self, blocks: list[Array]) -> Iterator[tuple[list[int], Array]]:
        """Runs of signals whose atoms are fetched in one pass, and those atoms."""
        members, atoms = [0], blocks[0]
        for member, block in enumerate(blocks[1:], 1):
            joined = np.union1d(atoms, block)
            if self.known is not None or len(joined) > self.split.most_shared:
                yield members, atoms
                members, joined = [], block
            members, atoms = [*members, member], joined
        yield members, atoms

    def _minimised(self, gram: Array, code: Array, slopes: Array) -> Array:
        """A Cholesky factor of the Gram matrix stands in for the atoms, however many features they have."""
        coding, lengths = self.coding, np.sqrt(gram.diagonal())
        lengths = np.where(lengths > 0, lengths, 1)
        factor, order, rank, _ = lapack.dpstrf(gram / np.outer(lengths, lengths), tol=DEPENDENT, lower=True)
        order = order - 1
        atoms = np.tril(factor)[np.argsort(order), :rank] * lengths[:, None]
        correlations = (slopes + coding.l2 * code)[order[:rank]]
        residual = solve_triangular(atoms[order[:rank]], correlations, lower=True)
        lasso = Coding(method="lars", l1=coding.l1, l2=coding.l2, nonnegative=coding.nonnegative)
        return make_coder(atoms, lasso)((code @ atoms + residual)[None]).codes.toarray()[0]


class ParallelGreedy(ParallelLasso):
    descent = GreedyBlocks
