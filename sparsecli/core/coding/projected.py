"""Coding long sparse signals in the span of few atoms, so that their zeros cost nothing."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix, dense, row_norms
from sparsecli.core.coding.coder import Coded, Coder, make_coder
from sparsecli.core.parallel import Span, spans
from sparsecli.core.products import as_factor, gram_of, in_float64, times
from sparsecli.core.signals import SCAN_WORK, Signals
from sparsecli.settings.coding import Coding

PROBE = 256  # signals that tell the density
DENSITIES = 1 / 64, 1 / 5  # the least that blocks are sized for, and the most that gains
FEATURES_PER_ATOM, SIGNALS_PER_ATOM = 4, 24  # at least, or the QR does not pay
MOST_VALUES = 1 << 25  # in the atoms
NEARLY_INSIDE = 1e-3  # a smaller share of a signal's length is lost in a difference of squares


class InSpan(Coder):
    """A signal becomes its coordinates in the atoms' span and its distance from it. No product changes.

    The basis comes from the Gram matrix. That is cheap, as a learner needs, and right to half the digits.
    """

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        self._coder = make_coder(np.pad(self.find_basis(), [(0, 0), (0, 1)]).astype(atoms.dtype), coding)

    def find_basis(self) -> Array:
        """Returns the atoms' own coordinates."""
        count, dtype = len(self.atoms), self.atoms.dtype
        self._loadings = as_factor(self.atoms.T, dtype)
        squares, axes = np.linalg.eigh(gram_of(self._loadings, count)[:count, :count].astype(np.float64))
        lengths = np.sqrt(np.maximum(squares, np.finfo(dtype).eps * squares[-1]))
        self._axes = axes / lengths
        return axes * lengths

    def coordinates(self, signals: Matrix) -> Array:
        count = len(self.atoms)
        return times(signals, self._loadings, count)[:, :count] @ self._axes

    def distances(self, signals: Matrix, inside: Array) -> Array:
        return np.sqrt(np.maximum(row_norms(signals) ** 2 - row_norms(inside) ** 2, 0))

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        inside = self.coordinates(signals)
        return self._coder(
            np.column_stack([inside, self.distances(signals, inside)]).astype(self.atoms.dtype)
        )

    @property
    def work(self) -> float:
        return self._coder.work


class Projected(InSpan):
    """Right to all digits, by a QR factorization."""

    def find_basis(self) -> Array:
        basis, triangle = np.linalg.qr(self.atoms.T.astype(np.float64))
        self._basis = as_factor(basis, np.float64)
        return triangle.T

    def coordinates(self, signals: Matrix) -> Array:
        return times(in_float64(signals), self._basis, len(self.atoms))[:, : len(self.atoms)]

    def distances(self, signals: Matrix, inside: Array) -> Array:
        (count, width), distances = self.atoms.shape, super().distances(signals, inside)
        near = np.flatnonzero(distances < NEARLY_INSIDE * row_norms(inside))
        for rows in (near[low:high] for low, high in spans(len(near), self.atoms.size, width)):
            distances[rows] = row_norms(dense(signals[rows]) - inside[rows] @ self._basis[:, :count].T)
        return distances

    def spans(self, signals: Signals) -> list[Span]:
        values = int(max(_density(signals), DENSITIES[0]) * signals.width) + len(self.atoms)
        work = self.work + values * (len(self.atoms) + SCAN_WORK)
        return spans(signals.count, work, values, signals.chunk_rows)


def projected(coder: Coder, signals: Signals) -> Coder:
    """The coder for these signals."""
    coding = coder.coding
    if not (signals.is_sparse and coding.is_isotropic) or coding.average_sparsity or coding.is_split:
        return coder
    is_few = len(coder.atoms) <= min(signals.width / FEATURES_PER_ATOM, signals.count / SIGNALS_PER_ATOM)
    pays = is_few and coder.atoms.size <= MOST_VALUES and _density(signals) <= DENSITIES[1]
    return Projected(coder.atoms, coding) if pays else coder


def _density(signals: Signals) -> float:
    first = signals.read(0, min(PROBE, signals.count))
    return float(first.size / first.shape[0] / signals.width)
