"""What every way of updating atoms is."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, unit_rows
from sparsecli.core.iteration import State
from sparsecli.settings.learning import Learning


class Updater(ABC):
    """Improves `state["atoms"]` for given codes. Whatever it remembers goes in the state as well."""

    is_online = False  # whether it takes small batches rather than all the signals at once
    settling_steps = 3  # how long new atoms need before their worth can be judged
    products: tuple[str, ...] = ("atoms",)  # the parts of the state that go in the result

    def __init__(self, learning: Learning, base: Array | None) -> None:
        """`base` is for the learner whose atoms are sparse themselves."""
        self.learning = learning

    def start(self, state: State) -> None:  # noqa: B027
        """Forget all but the atoms."""

    @abstractmethod
    def update(self, state: State, signals: Matrix, codes: sparse.csr_array) -> None:
        """The atoms stay of unit length. `signals` is left as it is."""

    def allowed(self, directions: Array) -> Array:
        """The nearest unit atoms that meet this learner's constraints; zeros where there is none."""
        if not self.learning.nonnegative_atoms:
            return unit_rows(directions)
        is_negative = (directions * np.abs(directions)).sum(axis=1, keepdims=True) < 0
        return unit_rows(np.maximum(np.where(is_negative, -directions, directions), 0))

    def replace(self, state: State, rows: Array, fresh: Array) -> None:
        state["atoms"][rows] = fresh
