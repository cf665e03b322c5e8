"""The iterative solvers of penalised least squares: cd, ista, fista, sparsa and admm.

Each runs on working sets of atoms (see kernels/descent.pyx) until no optimality condition is off by more
than the tolerance times the penalty's weight. What float32 cannot certify is carried on in float64.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, row_norms, scale_rows
from sparsecli.core.coding.coder import Coded, Coder, Status
from sparsecli.core.kernels import kernel, padded
from sparsecli.core.observer import check_stop
from sparsecli.settings.coding import DEFAULT_ITERATIONS, DEFAULT_TOLERANCE, Coding

STAGE_RATIO = 4  # between the penalties of two stages of continuation
STAGE_TOLERANCE = 0.2
FLOAT32_SWEEPS, FLOAT32_STEPS = 1000, 20_000  # a problem that needs more is too ill-conditioned for it
HEAVIEST = 1e15  # a penalty that empties the code of any signal of unit length, and can still be squared


class Progress(IntEnum):
    GOING = 0
    CERTIFIED = 1
    STALLED = 2  # at the limit of its precision
    EXHAUSTED = 3


@dataclass
class Batch:
    """Signals of about unit length with their codes so far, padded for the kernel and in its units."""

    signals: Array
    known: Array | None
    factors: Array  # what each signal's penalties are multiplied by
    codes: Array
    taken: Array  # iterations

    def subset(self, rows: Array, dtype: DTypeLike) -> "Batch":
        return Batch(
            self.signals[rows].astype(dtype),
            None if self.known is None else self.known[rows],
            self.factors[rows],
            self.codes[rows].astype(dtype),
            self.taken[rows],
        )


class Problem:
    """The atoms and penalties in one precision. The atoms are divided by `scale`, a power of two."""

    def __init__(self, atoms: Array, coding: Coding, dtype: DTypeLike) -> None:
        norms = row_norms(atoms)
        self.scale = scale = 2.0 ** (8 * round(np.log2(norms.max() or 1) / 8))  # mostly one: no copy
        self.atoms = padded(atoms).astype(dtype, copy=False)  # so both precisions have the same padding
        if scale != 1:
            self.atoms = scale_rows(self.atoms, np.full(len(atoms), 1 / scale))
        self.longest, ridge = float(norms.max() / scale), min(coding.l2 / scale / scale, HEAVIEST**2)
        weights = [(weight or 0) / scale for weight in (coding.l1, coding.group_l1, coding.fused)]
        self.penalties = (*weights, coding.error_l1 or 0, ridge)
        self.solver, self.order = coding.method, coding.order or "random"
        self.nonnegative, self.iterations = coding.nonnegative, coding.iterations or DEFAULT_ITERATIONS
        if self.atoms.dtype == np.float32:
            self.iterations = min(self.iterations, FLOAT32_SWEEPS if self.solver == "cd" else FLOAT32_STEPS)

        # Weights that a penalty ties together must share one step.
        sizes = [len(atoms)] if coding.fused else coding.group_sizes(len(atoms))
        squares = np.maximum((norms / scale) ** 2 + ridge, 1e-24)
        self.steps = np.ones(len(atoms) + -len(atoms) % 16, dtype)
        self.steps[: len(atoms)] = np.repeat(
            1 / np.maximum.reduceat(squares, np.cumsum(sizes) - sizes), sizes
        )
        self.labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    def batch(self, signals: Array, known: Array | None, factors: Array) -> Batch:
        """With empty codes."""
        wide = np.zeros((len(signals), self.atoms.shape[1]), self.atoms.dtype)
        wide[:, : signals.shape[1]] = signals
        codes = np.zeros((len(signals), len(self.steps)), self.atoms.dtype)
        known = None if known is None else np.ascontiguousarray(known)
        return Batch(wide, known, factors, codes, np.zeros(len(signals), np.long))

    def descend(self, batch: Batch, tolerance: float) -> tuple[Array, Array]:
        """Improve the batch's codes in place. Returns the residuals, errors included, and each `Progress`."""
        residuals = np.empty_like(batch.signals)
        descent = kernel("descent", self.atoms.dtype).Descent(
            self, batch.signals, batch.known, batch.factors, batch.codes, residuals, batch.taken
        )
        progress = np.full(len(residuals), Progress.GOING, np.uint8)
        while (rows := np.flatnonzero(progress == Progress.GOING)).size:
            check_stop()
            gradients = self.without_errors(residuals[rows], batch.factors[rows]) @ self.atoms.T
            progress[rows] = descent.improve(rows, gradients, tolerance, self.iterations)
        return residuals, progress

    def without_errors(self, residuals: Array, factors: Array) -> Array:
        """The best error term takes whatever exceeds its penalty."""
        if not (error_l1 := self.penalties[3]):
            return residuals
        limits = np.minimum(error_l1 * factors, HEAVIEST).astype(residuals.dtype)[:, None]
        return np.clip(residuals, -limits, limits)


class Descent(Coder):
    fits_errors = True

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        self._problem = Problem(atoms, coding, atoms.dtype)

    @cached_property
    def _precise(self) -> Problem:
        return Problem(self.atoms, self.coding, np.float64)

    @property
    def work(self) -> float:
        count, width = self.atoms.shape
        return count * (8 * width + 1500) + 1000 * width

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        problem, values = self._problem, dense(signals)
        tolerance = self.coding.tolerance or DEFAULT_TOLERANCE
        lengths = np.ldexp(1.0, np.frexp(row_norms(values))[1])
        factors = np.minimum(1 / lengths, HEAVIEST / max(problem.penalties[:3]))
        batch = problem.batch(scale_rows(values, 1 / lengths), known, factors)
        if self.coding.continuation:
            self._lead_up(batch)
        residuals, progress = problem.descend(batch, tolerance)
        if self.atoms.dtype == np.float32 and (rows := np.flatnonzero(progress != Progress.CERTIFIED)).size:
            rest = batch.subset(rows, np.float64)
            residuals[rows], progress[rows] = self._precise.descend(rest, tolerance)
            batch.codes[rows] = rest.codes

        residuals = residuals[:, : values.shape[1]]
        kept = problem.without_errors(residuals, factors)
        return Coded(
            _compressed(batch.codes, len(self.atoms), lengths / problem.scale),
            (row_norms(kept) * lengths).astype(self.atoms.dtype),
            np.where(progress == Progress.CERTIFIED, Status.SOLVED, Status.UNCONVERGED).astype(np.uint8),
            _compressed(residuals - kept, values.shape[1], lengths) if self.coding.error_l1 else None,
        )

    def _lead_up(self, batch: Batch) -> None:
        """Fixed-point continuation (Hale, Yin and Zhang 2008): rough solutions for ever lighter penalties."""
        problem, final = self._problem, batch.factors
        emptying = np.abs(batch.signals @ problem.atoms.T).max(axis=1) / max(problem.penalties[:3])
        while ((emptying := emptying / STAGE_RATIO) > final).any():
            batch.factors = np.maximum(emptying, final)
            problem.descend(batch, STAGE_TOLERANCE)
        batch.factors = final


def _compressed(values: Array, width: int, factors: Array) -> sparse.csr_array:
    """Each row times its factor. Several times quicker than SciPy's own conversion."""
    places = np.flatnonzero(values != 0)
    starts = np.searchsorted(places, values.shape[1] * np.arange(len(values) + 1)).astype(np.int32)
    parts = values.ravel()[places], (places % values.shape[1]).astype(np.int32), starts
    with np.errstate(over="ignore"):  # the caller reports codes that overflow
        return scale_rows(sparse.csr_array(parts, shape=(len(values), width)), factors)
