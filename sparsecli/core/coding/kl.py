"""Non-negative codes of least Kullback-Leibler divergence, by Newton's method."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, scale_rows, stored_values
from sparsecli.core.coding.coder import Coded
from sparsecli.core.coding.nnls import QuadraticCoder
from sparsecli.core.kernels import kernel
from sparsecli.core.products import sampled_product, times, weighted_grams, with_values
from sparsecli.errors import InputError
from sparsecli.settings.coding import Coding

FLOOR = 1e-30  # under a prediction for a signal of sum one, so that a feature that no atom has does no harm
WARM_STEPS = 5
NEWTON_STEPS = 100
HALVINGS = 40
RIDGE = 1e-9
SETTLED = {4: 1e-7, 8: 1e-13}  # a step's gain, by the bytes of the result; the next would gain its square


class KullbackLeibler(QuadraticCoder):
    """Minimises Σ x·log(x / y) − x + y over a ≥ 0, with y = aD."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        if atoms.min() < 0:
            raise InputError("--method kl: an atom has a negative value; use --method nnls")
        super().__init__(atoms, coding)

    def working_atoms(self, atoms: Array) -> Array:
        sums = atoms.sum(axis=1)
        self.sums = np.where(sums > 0, sums, 1)
        return atoms / self.sums[:, None]

    def has_own_grams(self, known: Array | None) -> bool:
        return True

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        if (stored_values(signals) < 0).any():
            raise InputError("--method kl: a signal has a negative value; use --method nnls")
        return super().__call__(signals, known)

    def solve(self, signals: Matrix, known: Array | None) -> tuple[Array, Array]:
        totals = signals.sum(axis=1)
        shares = scale_rows(sparse.csr_array(signals), 1 / np.where(totals > 0, totals, 1))
        masses = (
            np.tile(self.loadings.sum(axis=0), (len(totals), 1)) if known is None else known @ self.loadings
        )
        codes = (masses > 0) / self.rank
        for _ in range(WARM_STEPS):
            ratios = with_values(shares, shares.data / self._predicted(shares, codes))
            codes *= times(ratios, self.loadings, self.rank) / np.maximum(masses, FLOOR)
        rows = np.arange(len(codes))
        for _ in range(NEWTON_STEPS):
            codes[rows], gains = self._newton_step(shares, masses[rows], codes[rows])
            if not (is_open := gains > SETTLED[self.atoms.itemsize]).all():
                rows, shares = rows[is_open], shares[is_open]
            if not rows.size:
                break
        return codes[:, : self.rank] * totals[:, None] / self.sums, ~np.isin(np.arange(len(codes)), rows)

    def _predicted(self, shares: sparse.csr_array, codes: Array) -> Array:
        return sampled_product(shares, codes, self.loadings, self.rank) + FLOOR

    def _newton_step(self, shares: sparse.csr_array, masses: Array, codes: Array) -> tuple[Array, Array]:
        """Better codes, and what the whole step promised to gain."""
        rank, predicted = self.rank, self._predicted(shares, codes)
        ratios = shares.data / predicted
        pull = times(with_values(shares, ratios), self.loadings, rank)
        hessians = weighted_grams(with_values(shares, ratios / predicted), self.loadings, rank)
        diagonal = np.einsum("ijj->ij", hessians[:, :, :rank])
        ridge = RIDGE * (diagonal + masses[:, :rank])
        diagonal += ridge
        targets = 2 * pull - masses  # the Hessian times the code is `pull` again
        targets[:, :rank] += ridge * codes[:, :rank]
        wanted = codes.copy()
        kernel("quadratic", np.float64).solve(hessians, targets, None, wanted)

        step = wanted - codes
        gains, added = np.vecdot(pull - masses, step), np.vecdot(masses, step)
        changes = self._predicted(shares, wanted) / predicted - 1
        lengths, counts = np.ones(len(codes)), np.diff(shares.indptr)
        for _ in range(HALVINGS):
            # A prediction that fell too far would take many steps to recover: each can only double it.
            moves = np.repeat(lengths, counts) * changes
            logarithms = np.log1p(moves, out=np.full(len(moves), -1e30), where=moves > -0.99)
            gained = with_values(shares, shares.data * logarithms).sum(axis=1) - lengths * added
            if not (is_long := gained < 0.01 * lengths * gains - 1e-15).any():
                break
            lengths[is_long] *= 0.5
        return np.where(lengths[:, None] == 1, wanted, codes + lengths[:, None] * step), gains
