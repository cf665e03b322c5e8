"""The lasso on a split dictionary. The leading process holds vectors, and the workers hold the atoms."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, row_norms
from sparsecli.core.coding.coder import Coded, Coder, Status
from sparsecli.core.coding.split import ByColumns, ByRows, Split
from sparsecli.core.iteration import Iteration, State, iterate
from sparsecli.core.source import ArraySource
from sparsecli.core.unloaded import Unloaded
from sparsecli.settings.coding import DEFAULT_ITERATIONS, DEFAULT_TOLERANCE, Coding

# Signals are solved together while their codes and residuals are no more than the atoms, within these limits.
GROUP_VALUES = 1 << 16, 1 << 20


@dataclass
class GapDescent(Iteration):
    """Minimises ½‖x − aD‖² + l1·‖a‖₁ + ½·l2·‖a‖² for each signal, until its duality gap is small.

    A signal is given up when its gap has not fallen for `patience` steps, nor in the later half of them all.
    """

    split: Split
    squares: Array  # the atoms' squared lengths, with l2 added; one for a zero atom
    coding: Coding
    signals: Array
    known: Array | None

    label = "Solving"
    patience = 0

    @abstractmethod
    def advance(self, state: State, rows: Array) -> None:
        """Improve the codes of these signals, with their residuals and slopes."""

    def start(self) -> State:
        count, everyone = len(self.signals), np.arange(len(self.signals))
        state = self.evaluated(np.zeros((count, len(self.squares))), everyone)
        state |= {name: np.full(count, np.inf) for name in ("gaps", "objectives", "least_gaps")}
        state |= {"is_active": np.ones(count, bool), "gained_at": np.zeros(count, int)}
        self._judge(state, everyone, 0)
        return state

    def step(self, state: State, number: int) -> float:
        if len(rows := np.flatnonzero(state["is_active"])):
            self.advance(state, rows)
            self._judge(state, rows, number)
        return float(state["objectives"].sum())

    def settled(self, state: State, history: list[float]) -> bool:
        return not state["is_active"].any()

    def evaluated(self, codes: Array, rows: Array) -> State:
        """The codes as they will be stored, their residuals, and minus the gradient of the smooth terms."""
        codes = codes.astype(self.split.dtype).astype(np.float64)
        known = None if self.known is None else self.known[rows]
        residuals, correlations = self.split.evaluate(codes, self.signals[rows], known)
        return {"codes": codes, "residuals": residuals, "slopes": correlations - self.coding.l2 * codes}

    def pull(self, slopes: Array) -> Array:
        """How hard each weight is drawn in a direction that it may take."""
        return slopes if self.coding.nonnegative else np.abs(slopes)

    def is_solved(self, state: State) -> Array:
        """The gap is blind, to first order, to codes that are all a little too small; the slopes are not."""
        tolerance = self.coding.tolerance or DEFAULT_TOLERANCE
        is_level = self.pull(state["slopes"]).max(axis=1) <= (1 + tolerance) * (self.coding.l1 or 0)
        return is_level & (state["gaps"] <= tolerance * state["objectives"])

    def _judge(self, state: State, rows: Array, number: int) -> None:
        """The dual point is the residual, shrunk until no slope exceeds l1."""
        codes, slopes, l1 = state["codes"][rows], state["slopes"][rows], self.coding.l1 or 0
        smooth = (np.square(row_norms(state["residuals"][rows])) + self.coding.l2 * dots(codes, codes)) / 2
        penalty = l1 * np.abs(codes).sum(axis=1)
        shrink = l1 / self.pull(slopes).max(axis=1, initial=l1)
        state["objectives"][rows] = smooth + penalty
        state["gaps"][rows] = np.square(1 - shrink) * smooth + penalty - shrink * dots(codes, slopes)
        state["gained_at"][self.gains(state)] = number
        np.minimum(state["least_gaps"], state["gaps"], out=state["least_gaps"])
        is_stuck = number - state["gained_at"] > np.maximum(self.patience, state["gained_at"])
        state["is_active"] &= ~(self.is_solved(state) | is_stuck)

    def gains(self, state: State) -> Array:
        return state["gaps"] < state["least_gaps"]


class ParallelLasso(Coder):
    """Its atoms may be `Unloaded`. It spreads each signal over the workers, so give it all at once."""

    descent: type[GapDescent]

    def __init__(self, atoms: Any, coding: Coding) -> None:
        super().__init__(atoms, coding)
        unloaded = atoms if isinstance(atoms, Unloaded) else Unloaded.of(ArraySource(atoms, "atoms"))
        is_wide = len(unloaded) < unloaded.shape[1] and not unloaded.rows.is_sparse
        by_columns = coding.split == "columns" if coding.split else is_wide
        self._split = ByColumns(unloaded.columns()) if by_columns else ByRows(unloaded.rows)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        return Coded.joined(
            [
                self._solve(dense(signals[rows]), None if known is None else known[rows])
                for rows in self._groups(signals)
            ]
        )

    def largest_correlations(self, signals: Matrix) -> Array:
        groups = (dense(signals[rows]) for rows in self._groups(signals))
        starts = (self.descent(self._split, self._squares, self.coding, group, None) for group in groups)
        return np.concatenate([each.pull(each.start()["slopes"]).max(axis=1) for each in starts])

    def _groups(self, signals: Matrix) -> list[slice]:
        count, width = self.atoms.shape
        step = max(1, int(np.clip(count * width, *GROUP_VALUES)) // (count + width))
        return [slice(start, start + step) for start in range(0, signals.shape[0], step)]

    @cached_property
    def _squares(self) -> Array:
        squares = self._split.squared_norms() + self.coding.l2
        return np.where(squares > 0, squares, 1)

    def _solve(self, signals: Array, known: Array | None) -> Coded:
        descent, dtype = self.descent(self._split, self._squares, self.coding, signals, known), signals.dtype
        state = iterate(descent, self.coding.iterations or DEFAULT_ITERATIONS).state
        status = np.where(descent.is_solved(state), Status.SOLVED, Status.UNCONVERGED).astype(np.uint8)
        codes = sparse.csr_array(state["codes"].astype(dtype))
        return Coded(codes, row_norms(state["residuals"]).astype(dtype), status)


def dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)
