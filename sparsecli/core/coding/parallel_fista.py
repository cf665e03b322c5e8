"""Parallel FISTA (Peng, Yan and Yin, 2013), with a step for each signal, and restarts."""

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.parallel_lasso import GapDescent, ParallelLasso, dots
from sparsecli.core.iteration import State

LINEAR = ("codes", "residuals", "slopes")  # at a point between two codes, each lies between theirs
EASING = 0.9
ROUNDING = 8  # times the precision and a signal's length: the error in a residual


class Fista(GapDescent):
    """One pass over the dictionary a step. Each weight's step is divided by its atom's squared length.

    The curvature along sparse steps is far below the dictionary's largest, so it is found by backtracking.
    """

    patience = 1000

    def start(self) -> State:
        state = super().start()
        state |= {f"last_{name}": state[name].copy() for name in LINEAR}
        return state | {"streaks": np.zeros(len(self.signals)), "curvatures": np.ones(len(self.signals))}

    def advance(self, state: State, rows: Array) -> None:
        streaks, curvatures = state["streaks"][rows], state["curvatures"][rows]
        momentum = (streaks / (streaks + 3))[:, None]
        now = {name: state[name][rows] for name in LINEAR}
        ahead = {name: now[name] + momentum * (now[name] - state[f"last_{name}"][rows]) for name in LINEAR}
        scales = curvatures[:, None] * self.squares
        moved = ahead["codes"] + ahead["slopes"] / scales
        sizes = np.maximum(self.pull(moved) - (self.coding.l1 or 0) / scales, 0)
        trial = self.evaluated(np.sign(moved) * sizes, rows)

        change = trial["codes"] - ahead["codes"]
        noise = ROUNDING * np.finfo(self.split.dtype).eps * row_norms(self.signals[rows])
        rise = np.square(np.maximum(row_norms(trial["residuals"] - ahead["residuals"]) - noise, 0))
        run = dots(change, change * self.squares)
        found = (rise + self.coding.l2 * dots(change, change)) / np.where(run > 0, run, np.inf)
        is_safe = found <= curvatures
        # Within rounding nothing is measured, and then nothing justifies a longer step.
        eased = np.where(rise > 0, np.maximum(EASING * curvatures, found), curvatures)
        state["curvatures"][rows] = np.where(is_safe, eased, np.maximum(found, 2 * curvatures))

        turns_back = dots(change * self.squares, trial["codes"] - now["codes"]) < 0
        state["streaks"][rows[is_safe]] = np.where(turns_back, 0, streaks + 1)[is_safe]
        for name in LINEAR:
            state[f"last_{name}"][rows[is_safe]] = now[name][is_safe]
            state[name][rows[is_safe]] = trial[name][is_safe]


class ParallelFista(ParallelLasso):
    descent = Fista
