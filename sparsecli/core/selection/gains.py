"""The gains of replacing an atom in a support. kernels/swaps.pxi has the formulas."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel
from sparsecli.core.selection.ground import Ground


@dataclass(frozen=True)
class Gains:
    """For supports within `chosen`, whose correlations with the whole ground set are `gram`."""

    ground: Ground
    chosen: Array
    gram: Array
    curvature: float = 0.0  # zero for exact gains

    @property
    def _kernel(self) -> ModuleType:
        return kernel("replacement", self.gram.dtype)

    def totals(self, signals: Array, supports: Array, former: Array | None = None) -> Array:
        return self._kernel.total_gains(self, signals, supports, former)

    def exchanges(self, signals: Array, supports: Array) -> Array:
        return self._kernel.exchange_gains(self, signals, supports)

    def moved(self, signals: Array, supports: Array) -> Array:
        """The supports after each has had the offer of the atom chosen last."""
        supports = supports.copy()
        self._kernel.move(self, signals, supports, len(self.chosen) - 1)
        return supports

    def replayed(self, signals: Array, capacity: int) -> Array:
        """Offer the chosen atoms in turn to empty supports: how all gains change before each turn."""
        return self._kernel.replay(self, signals, empty_supports(len(signals), capacity))

    def among_chosen(self) -> "Gains":
        """Exact gains, with the chosen atoms as the whole ground set."""
        ground, slots = self.ground.subset(self.chosen), np.arange(len(self.chosen), dtype=np.int32)
        return Gains(ground, slots, ground.padded(self.gram[:, self.chosen]))

    def improved(self, signals: Array, supports: Array, moves: int) -> Array:
        """The supports after so many best moves. For the gains that `among_chosen` returns."""
        supports = supports.copy()
        self._kernel.improve(self, signals, supports, moves)
        return supports

    def refit(self, signals: Array, supports: Array) -> tuple[Array, Array, Array]:
        """Each block's squared error, the weights and the residuals."""
        residuals = np.empty_like(signals)
        errors, weights = self._kernel.refit(self, signals, supports, residuals)
        return errors, weights, residuals

    def errors(self, signals: Array, supports: Array) -> Array:
        return self._kernel.refit(self, signals, supports, None)[0]


def empty_supports(count: int, capacity: int) -> Array:
    return np.full((count, capacity), -1, np.int32)
