"""The loop of every offline selector: take the atom that gains most, until there are enough or none helps."""

from abc import abstractmethod

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import Iteration, State
from sparsecli.core.kernels import aligned_zeros
from sparsecli.core.selection.gains import Gains
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.sample import Sample
from sparsecli.settings.selection import DEFAULT_SIGNALS, Selecting

NEGLIGIBLE = 1e-13  # of the signals' energy
NONE = -1


class Selector(Iteration):
    """`state["chosen"]` grows by `state["next"]` at each step."""

    label = "Selecting"
    default_signals = DEFAULT_SIGNALS

    def __init__(self, sample: Sample, ground: Ground, selecting: Selecting) -> None:
        self.sample, self.ground, self.selecting = sample, ground, selecting
        self.capacity = selecting.capacity(sample.features)
        self.spans = sample.spans(len(ground), min(self.capacity, 16))
        self.negligible = NEGLIGIBLE * float(sample.energies().sum())

    @abstractmethod
    def prepare(self, state: State) -> None:
        """Add to the state what this selector keeps. `state["errors"]` is each block's squared residual."""

    @abstractmethod
    def take(self, state: State) -> None:
        """Let the signals use the atom that was chosen last."""

    def best(self, state: State, is_open: Array) -> int:
        """Of the marked atoms; `NONE` unless one helps."""
        totals = np.where(is_open, state["totals"], 0)
        return int(totals.argmax()) if totals.max() > self.negligible else NONE

    def start(self) -> State:
        chosen = np.zeros(0, np.int32)
        state = {"chosen": chosen, "gram": self.ground.gram(chosen), "errors": self.sample.energies()}
        self.prepare(state)
        self._look_ahead(state)
        return state

    def step(self, state: State, number: int) -> float:
        if state["next"] != NONE:
            state["chosen"] = np.append(state["chosen"], state["next"]).astype(np.int32)
            rows = state["gram"], self.ground.gram(state["chosen"][-1:])
            state["gram"] = aligned_zeros((len(state["chosen"]), self.ground.padded_count), self.ground.dtype)
            np.concatenate(rows, out=state["gram"])
            self.take(state)
            self._look_ahead(state)
        return self.sample.objective(state["errors"].sum())

    def settled(self, state: State, history: list[float]) -> bool:
        return bool(state["next"] == NONE)

    def gains(self, state: State) -> Gains:
        return Gains(self.ground, state["chosen"], state["gram"])

    def _look_ahead(self, state: State) -> None:
        is_complete = len(state["chosen"]) == self.selecting.atoms
        openings = () if is_complete else self.ground.openings(state["chosen"])
        found = (self.best(state, is_open) for is_open in openings if is_open.any())
        state["next"] = np.array(next((atom for atom in found if atom != NONE), NONE))
