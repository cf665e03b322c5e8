"""Lee and Seung's multiplicative updates (2001), for squared error and Kullback-Leibler divergence."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix, stored_values, unit_rows
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.model import CANCELLATION, Model, Sums, Turn
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.kernels import aligned_zeros, kernel
from sparsecli.core.products import predicted, times, with_values
from sparsecli.core.signals import Block
from sparsecli.settings.factorization import Factorizing

FLOOR = 1e-12  # an entry of zero could never grow again, and tinier ones have products that underflow
FILL = 0.01  # of a flat atom, added to one that starts with zeros


def multiplicative_model(settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> Model:
    return (Divergence if settings.loss == "kl" else Multiplicative)(settings, rank, passes, frame)


class Multiplicative(Model):
    cold_code, warm_code = 1.0, FILL
    kept = 0.5

    def feasible(self, atoms: Array) -> Array:
        return unit_rows(super().feasible(atoms) + FILL / np.sqrt(self.width))

    def sweep(self, gram: Array, targets: Array, start: Array, sweeps: int) -> Array:
        out = aligned_zeros(start.shape, self.dtype)
        kernel("sweeps", self.dtype).multiplicative(gram, targets, start, self.rank, sweeps, FLOOR, out)
        return out


class Divergence(Multiplicative):
    """Minimises Σ x·log(x / y) − x + y, with Y = AD. A pass measures it before the atoms move."""

    power = 1
    warm_up = 20  # each costs a third of a pass here, and gains far more

    def turn(self, loadings: Array, momentum: float, is_first: bool) -> Turn:
        """The sum of each atom stands in for their Gram matrix."""
        return Turn(loadings, loadings.sum(axis=0, dtype=np.float64), momentum, is_first)

    def code_block(self, turn: Turn, block: Block, codes: Array, ahead: Array) -> tuple[Array, Array, Sums]:
        pull = times(self._ratios(block, ahead, turn.loadings, turn.is_first), turn.loadings, self.rank)
        fitted = self._updated(ahead, pull, turn.gram)
        ahead = self.codes_ahead(fitted, codes, turn.momentum)
        ratios = self._ratios(block, ahead, turn.loadings)
        sums = self.sums(ratios, ahead)
        sums.usage = ahead.sum(axis=0, dtype=np.float64)
        sums.loss, mass = self._divergence(block, ratios, ahead, turn.loadings)
        if sums.loss < CANCELLATION * np.finfo(self.dtype).eps * mass and self.dtype != np.float64:
            precise, loadings = ahead.astype(np.float64), turn.loadings.astype(np.float64)
            sums.loss = self._divergence(block, self._ratios(block, precise, loadings), precise, loadings)[0]
        return fitted, ahead, sums

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        return self._updated(start, sums.products, sums.usage)

    def score(
        self, passes: Passes, turn: Turn, sums: Sums, codes: Array, loadings: Array
    ) -> tuple[float, Array]:
        return sums.loss, turn.loadings

    def _updated(self, factor: Array, pull: Array, totals: Array | float) -> Array:
        updated = factor * pull
        updated /= np.maximum(totals, FLOOR**2).astype(self.dtype)
        np.maximum(updated[:, : self.rank], FLOOR, out=updated[:, : self.rank])
        return updated

    def _ratios(self, block: Block, codes: Array, loadings: Array, is_first: bool = False) -> Matrix:
        """x / y; one where x is missing, which is expectation-maximisation."""
        ratios = predicted(block.values, codes, loadings, self.rank)
        np.divide(stored_values(block.values), ratios, out=ratios)
        if block.known is not None and not is_first:
            ratios = np.where(block.known.ravel(), ratios, 1)
        return with_values(block.values, ratios)

    def _divergence(self, block: Block, ratios: Matrix, codes: Array, loadings: Array) -> tuple[float, float]:
        """With the sum of the predictions. `ratios` is spoilt."""
        terms, signals = stored_values(ratios), stored_values(block.values)
        if block.known is None:
            mass = float(codes.sum(axis=0, dtype=np.float64) @ loadings.sum(axis=0, dtype=np.float64))
        else:
            signals = signals * block.known.ravel()
            known_sums = times(block.known.astype(codes.dtype), loadings, self.rank)
            mass = float(np.vdot(known_sums, codes.astype(float)))
        np.log(np.maximum(terms, FLOOR**2, out=terms), out=terms)
        terms -= 1
        terms *= signals
        return max(0.0, float(terms.sum()) + mass), mass
