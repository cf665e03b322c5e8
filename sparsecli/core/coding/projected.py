"""Coding long sparse signals in the span of few atoms, so that their zeros cost nothing."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix, dense, row_norms
from sparsecli.core.coding.coder import Coded, Coder, make_coder
from sparsecli.core.parallel import Span, spans
from sparsecli.core.products import as_factor, in_float64, times
from sparsecli.core.signals import SCAN_WORK, Signals
from sparsecli.settings.coding import CODERS, Coding

PROBE = 256  # signals that tell the density
DENSITIES = 1 / 64, 1 / 5  # the least that blocks are sized for, and the most that gains
FEATURES_PER_ATOM, SIGNALS_PER_ATOM = 4, 24  # at least, or the QR does not pay
MOST_VALUES = 1 << 25  # in the atoms
NEARLY_INSIDE = 1e-3  # a smaller share of a signal's length is lost in a difference of squares


class Projected(Coder):
    """A signal becomes its coordinates in the atoms' span and its distance from it. No product changes."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        basis, triangle = np.linalg.qr(atoms.T.astype(np.float64))
        self._basis = as_factor(basis, np.float64)
        self._coder = make_coder(np.pad(triangle.T, [(0, 0), (0, 1)]).astype(atoms.dtype), coding)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        (count, width), signals = self.atoms.shape, in_float64(signals)
        inside, lengths = times(signals, self._basis, count)[:, :count], row_norms(signals)
        distances = np.sqrt(np.maximum(lengths**2 - row_norms(inside) ** 2, 0))
        near = np.flatnonzero(distances < NEARLY_INSIDE * lengths)
        for rows in (near[low:high] for low, high in spans(len(near), self.atoms.size, width)):
            distances[rows] = row_norms(dense(signals[rows]) - inside[rows] @ self._basis[:, :count].T)
        return self._coder(np.column_stack([inside, distances]).astype(self.atoms.dtype))

    def spans(self, signals: Signals) -> list[Span]:
        values = int(max(_density(signals), DENSITIES[0]) * signals.width) + len(self.atoms)
        work = self._coder.work + values * (len(self.atoms) + SCAN_WORK)
        return spans(signals.count, work, values, signals.chunk_rows)


def projected(coder: Coder, signals: Signals) -> Coder:
    """The coder for these signals. Only one that sees nothing of them but products and lengths may change."""
    coding = coder.coding
    is_isotropic = {"sparsity", "l1"} & set(CODERS[str(coding.method)].takes) and not coding.error_l1
    if not (signals.is_sparse and is_isotropic) or coding.average_sparsity or coding.is_split:
        return coder
    is_few = len(coder.atoms) <= min(signals.width / FEATURES_PER_ATOM, signals.count / SIGNALS_PER_ATOM)
    pays = is_few and coder.atoms.size <= MOST_VALUES and _density(signals) <= DENSITIES[1]
    return Projected(coder.atoms, coding) if pays else coder


def _density(signals: Signals) -> float:
    first = signals.read(0, min(PROBE, signals.count))
    return float(first.size / first.shape[0] / signals.width)
