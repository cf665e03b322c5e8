"""What every way of updating atoms is."""

from abc import ABC, abstractmethod

from scipy import sparse

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import State
from sparsecli.settings.learning import Learning


class Updater(ABC):
    """Improves `state["atoms"]` for given codes. Whatever it remembers goes in the state as well."""

    is_online = False  # whether it takes small batches rather than all the signals at once

    def __init__(self, learning: Learning) -> None:
        self.learning = learning

    def start(self, state: State) -> None:  # noqa: B027
        """Forget all but the atoms."""

    @abstractmethod
    def update(self, state: State, signals: Array, codes: sparse.csr_array) -> None:
        """The atoms stay of unit length. `signals` is left as it is."""

    def replace(self, state: State, rows: Array, fresh: Array) -> None:
        state["atoms"][rows] = fresh
