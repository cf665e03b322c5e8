"""OMP evaluation (Krause and Cevher, 2010): try every atom by coding the signals with it."""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.coding.coder import Coded, make_coder
from sparsecli.core.iteration import State
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.selection.sample import Sample
from sparsecli.core.selection.selector import Selector
from sparsecli.settings.coding import Coding


class OmpEvaluation(Selector):
    default_signals = 1024

    def prepare(self, state: State) -> None:
        self.take(state)

    def take(self, state: State) -> None:
        atoms, chosen = self.ground.atoms, state["chosen"]
        state["totals"] = np.zeros(len(atoms))
        pieces = spans(self.sample.count, self.sample.width, len(atoms))
        answers = map_blocks(partial(_evaluate, self.sample, atoms, chosen, self.capacity), pieces)
        for span, (errors, totals) in zip(pieces, answers, strict=True):
            state["errors"][slice(*span)] = errors
            state["totals"] += totals


def _evaluate(sample: Sample, atoms: Array, chosen: Array, sparsity: int, span: Span) -> tuple[Array, Array]:
    """A signal's code can change only if the new atom beats the chosen ones at some step of its pursuit."""
    signals = sample.read(*span)[:, : sample.features]
    residuals, is_tempted = signals, np.zeros((len(atoms), len(signals)), bool)
    for steps in range(1, min(sparsity, len(chosen) + 1) + 1):
        correlations = np.abs(atoms @ residuals.T)
        is_tempted |= correlations > correlations[chosen].max(axis=0, initial=0)
        if steps <= len(chosen):
            residuals = signals - _pursuit(atoms[chosen], steps, signals).codes @ atoms[chosen]
    errors, totals = np.einsum("ij,ij->i", residuals, residuals), np.zeros(len(atoms))
    noise = np.finfo(signals.dtype).eps * 16 * np.sqrt(errors * np.einsum("ij,ij->i", signals, signals))
    is_tempted &= errors > noise
    for atom in np.flatnonzero(is_tempted.any(axis=1)):
        rows = np.flatnonzero(is_tempted[atom])
        coded = _pursuit(atoms[np.append(chosen, atom)], min(sparsity, len(chosen) + 1), signals[rows])
        totals[atom] = (errors[rows] - np.square(coded.residual_norms)).sum(dtype=float)
    return errors, totals


def _pursuit(atoms: Array, sparsity: int, signals: Array) -> Coded:
    return make_coder(atoms, Coding(method="omp", sparsity=sparsity))(signals)
