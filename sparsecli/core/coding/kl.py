"""Non-negative codes of least Kullback-Leibler divergence, by Newton's method."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, scale_rows, stored_values
from sparsecli.core.coding.coder import Coded
from sparsecli.core.coding.nnls import QuadraticCoder
from sparsecli.core.kernels import kernel
from sparsecli.core.products import as_factor, in_float64, predicted, times, weighted_grams, with_values
from sparsecli.errors import InputError
from sparsecli.settings.coding import Coding

FLOOR = 1e-30  # under a prediction for a signal of sum one, so that a feature that no atom has does no harm
WARM_STEPS = 16  # multiplicative ones, which cost a thirtieth of Newton's
SPARSE = 0.25  # dense signals with a smaller share of non-zeros are made sparse
NEWTON_STEPS = 100
HALVINGS = 40
DEEPEST = -0.99  # a prediction that fell further would be slow to recover: a step can only double it
RIDGE = 1e-9
SETTLED = {4: 1e-6, 8: 1e-13}  # a step's gain, by the bytes of the result; the next would gain its square


@dataclass(frozen=True)
class Diverged(Coded):
    divergence: float = 0.0  # of all the signals

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return replace(super().joined(parts), divergence=sum(part.divergence for part in parts))


class KullbackLeibler(QuadraticCoder):
    """Minimises Σ x·log(x / y) − x + y over a ≥ 0, with y = aD."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        if atoms.min() < 0:
            raise InputError("kl: an atom has a negative value; use nnls, or learn with --nonnegative-atoms")
        super().__init__(atoms, coding)
        self._whole = self.loadings.sum(axis=0)

    def working_atoms(self, atoms: Array) -> Array:
        sums = atoms.sum(axis=1)
        self.sums = np.where(sums > 0, sums, 1)
        return atoms / self.sums[:, None]

    def has_own_grams(self, known: Array | None) -> bool:
        return True

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        if (stored_values(signals) < 0).any():
            raise InputError("--method kl: a signal has a negative value; use --method nnls")
        if isinstance(signals, np.ndarray) and np.count_nonzero(signals) < SPARSE * signals.size:
            signals = sparse.csr_array(signals) if known is None else signals
        coded = super().__call__(signals, known)
        codes, values = (
            as_factor(dense(coded.codes) * self.sums, np.float64),
            stored_values(in_float64(signals)),
        )
        ratios = np.maximum(values, FLOOR) / self._predicted(signals, codes)
        divergence = values @ (np.log(ratios) - 1) + np.vdot(self._masses(len(codes), known), codes)
        return Diverged(coded.codes, coded.residual_norms, coded.status, divergence=max(0, float(divergence)))

    def objective(self, coded: Coded) -> float:
        assert isinstance(coded, Diverged)
        return coded.divergence

    def solve(self, signals: Matrix, known: Array | None) -> tuple[Array, Array]:
        totals = signals.sum(axis=1)
        shares = scale_rows(signals, 1 / np.where(totals > 0, totals, 1))
        masses, rows = self._masses(len(totals), known), np.arange(len(totals))
        codes = self._warm_start(shares, masses)
        for _ in range(NEWTON_STEPS):
            codes[rows], gains = self._newton_step(shares, masses[rows], codes[rows])
            if not (is_open := gains > SETTLED[self.atoms.itemsize]).all():
                rows, shares = rows[is_open], shares[is_open]
            if not rows.size:
                break
        return codes[:, : self.rank] * totals[:, None] / self.sums, ~np.isin(np.arange(len(codes)), rows)

    def _masses(self, count: int, known: Array | None) -> Array:
        """For each signal, the sum of each atom over the known features."""
        return np.tile(self._whole, (count, 1)) if known is None else known @ self.loadings

    def _predicted(self, pattern: Matrix, codes: Array) -> Array:
        values = predicted(pattern, codes, self.loadings, self.rank)
        return np.add(values, FLOOR, out=values)

    def _warm_start(self, shares: Matrix, masses: Array) -> Array:
        codes = ahead = (masses > 0) / self.rank
        for step in range(WARM_STEPS):
            ratios = with_values(shares, stored_values(shares) / self._predicted(shares, ahead))
            old, codes = codes, ahead * times(ratios, self.loadings, self.rank) / np.maximum(masses, FLOOR)
            ahead = np.maximum(codes + step / (step + 3) * (codes - old), codes / 2)
        return codes

    def _newton_step(self, shares: Matrix, masses: Array, codes: Array) -> tuple[Array, Array]:
        """Better codes, and what the whole step promised to gain."""
        rank, values, before = self.rank, stored_values(shares), self._predicted(shares, codes)
        ratios = values / before
        pull = times(with_values(shares, ratios), self.loadings, rank)
        hessians = weighted_grams(with_values(shares, ratios / before), self.loadings, rank)
        diagonal = np.einsum("ijj->ij", hessians[:, :, :rank])
        ridge = RIDGE * (diagonal + masses[:, :rank])
        diagonal += ridge
        targets = 2 * pull - masses  # the Hessian times the code is `pull` again
        targets[:, :rank] += ridge * codes[:, :rank]
        wanted = codes.copy()
        kernel("quadratic", np.float64).solve(hessians, targets, None, wanted)

        step, lengths = wanted - codes, np.ones(len(codes))
        gains, added = np.vecdot(pull - masses, step), np.vecdot(masses, step)
        changes = with_values(shares, self._predicted(shares, wanted) / before - 1)
        for halving in range(HALVINGS):
            moves = stored_values(scale_rows(changes, lengths) if halving else changes)
            logarithms = np.log1p(np.maximum(moves, DEEPEST))
            logarithms[moves < DEEPEST] = -1e30
            gained = with_values(shares, values * logarithms).sum(axis=1) - lengths * added
            if not (is_long := gained < 0.01 * lengths * gains - 1e-15).any():
                break
            lengths[is_long] *= 0.5
        return np.where(lengths[:, None] == 1, wanted, codes + lengths[:, None] * step), gains
