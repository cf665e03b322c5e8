"""Non-negative factorization with sparse codes: by a penalty, or by a count."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array, dense, row_norms
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.coding.projected import InSpan
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.model import Model, Sums, Turn
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.products import as_factor, gram_of
from sparsecli.core.signals import Block
from sparsecli.settings.factorization import Factorizing


def nmf_model(settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> Model:
    kind = Penalised if settings.l1 else Greedy if settings.sparsity else Model
    return kind(settings, rank, passes, frame)


class Penalised(Model):
    """Adds l1·ΣA. Atoms have unit length, or they would grow without end to let the codes shrink."""

    def __init__(self, settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> None:
        super().__init__(settings, rank, passes, frame)
        self.l1 = min((settings.l1 or 0) / frame.scale, 1e30)

    def fit_codes(self, turn: Turn, targets: Array, start: Array) -> Array:
        return super().fit_codes(turn, targets - self.l1, start)

    def sums(self, signals: Array, codes: Array) -> Sums:
        sums = super().sums(signals, codes)
        sums.usage = codes.sum(axis=0, dtype=np.float64)
        return sums

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        return projected_sweep(sums.gram, sums.products, start, self.rank, _nearest_unit)

    def penalty(self, sums: Sums, loadings: Array) -> float:
        return self.l1 * float(np.sum(sums.usage))


@dataclass(frozen=True)
class CodingTurn(Turn):
    coder: Coder


class Greedy(Model):
    """At most `sparsity` weights a signal, from the coder that `encode` uses. A pass scores those codes."""

    extrapolates = False
    warm_up = 12

    def turn(self, loadings: Array, momentum: float, is_first: bool) -> Turn:
        coder_for = InSpan if self.totals.stored < self.count * self.width else make_coder
        coder = coder_for(np.ascontiguousarray(loadings[:, : self.rank].T), self.settings.coding())
        return CodingTurn(loadings, gram_of(loadings, self.rank), momentum, is_first, coder)

    def code_block(self, turn: Turn, block: Block, codes: Array, ahead: Array) -> tuple[Array, Array, Sums]:
        assert isinstance(turn, CodingTurn)
        coded = turn.coder(block.values if block.known is None else block.values * block.known, block.known)
        codes = as_factor(dense(coded.codes), self.dtype)
        sums = self.sums(self.completed(turn, block, codes), codes)
        sums.loss = coded.squared_error
        return codes, codes, sums

    def score(
        self, passes: Passes, turn: Turn, sums: Sums, codes: Array, loadings: Array
    ) -> tuple[float, Array]:
        return sums.loss / 2, turn.loadings

    def replacements(self, signals: Array, residuals: Array) -> Array:
        """Whole signals, as an atom may have to stand alone."""
        return super().replacements(signals, signals)


def projected_sweep(
    gram: Array, targets: Array, start: Array, rank: int, nearest: Callable[[Array], Array]
) -> Array:
    """One sweep over a factor's columns, for a constraint on each as a whole: `nearest` meets it."""
    columns, wanted = (np.ascontiguousarray(each[:, :rank].T) for each in (start, targets))
    weights = gram[:rank, :rank].astype(start.dtype)
    for index, own in enumerate(weights.diagonal()):
        move = (wanted[index] - weights[index] @ columns) / own if own > np.finfo(own).eps ** 4 else 0
        columns[index] = nearest(columns[index] + move)
    return as_factor(columns.T, start.dtype)


def _nearest_unit(values: Array) -> Array:
    positive = np.maximum(values, 0) if values.max() > 0 else np.arange(len(values)) == values.argmax()
    return positive / row_norms(positive[None])
