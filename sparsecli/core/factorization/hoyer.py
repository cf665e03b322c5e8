"""Non-negative factorization with a set sparseness (Hoyer, 2004), one exact projection at a time.

The sparseness of n values v is (√n − ‖v‖₁/‖v‖₂) / (√n − 1).
"""

from functools import partial
from math import sqrt

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.model import Model, Sums, Turn
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.factorization.sparse import projected_sweep
from sparsecli.core.products import times
from sparsecli.core.signals import Block
from sparsecli.settings.factorization import Factorizing

LEAST_WEIGHT = 1e-6  # an atom's codes keep this length, so that they still have a sparseness


class Hoyer(Model):
    def __init__(self, settings: Factorizing, rank: int, passes: Passes, frame: Frame) -> None:
        super().__init__(settings, rank, passes, frame)
        self.keeps_codes = settings.code_sparseness is not None

    def feasible(self, atoms: Array) -> Array:
        if (sparseness := self.settings.atom_sparseness) is None:
            return super().feasible(atoms)
        return np.array([with_sparseness(sparseness, atom) for atom in atoms])

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        if (sparseness := self.settings.atom_sparseness) is None:
            return super().fit_atoms(sums, start)
        nearest = partial(with_sparseness, sparseness)
        return projected_sweep(sums.gram, sums.products, start, self.rank, nearest)

    def code_pass(self, passes: Passes, turn: Turn, codes: Array, ahead: Array) -> Sums:
        """A sparseness across the signals ties all the blocks together, and so takes two passes."""
        if not self.keeps_codes:
            return super().code_pass(passes, turn, codes, ahead)
        targets = np.concatenate(list(passes.map(partial(Hoyer._targets, self, turn), codes)))
        ahead[:] = projected_sweep(turn.gram, targets, codes, self.rank, self._nearest_codes)
        sums = Sums.total(passes.map(partial(Hoyer._sums, self, turn), codes, ahead))
        codes[:] = ahead
        return sums

    def _targets(self, turn: Turn, block: Block, codes: Array) -> Array:
        return times(self.completed(turn, block, codes), turn.loadings, self.rank)

    def _sums(self, turn: Turn, block: Block, old: Array, new: Array) -> Sums:
        return self.sums(self.completed(turn, block, old), new)

    def _nearest_codes(self, values: Array) -> Array:
        direction = with_sparseness(self.settings.code_sparseness or 0, values)
        return direction * max(direction @ values, LEAST_WEIGHT)


def with_sparseness(sparseness: float, values: Array) -> Array:
    """The non-negative unit vector of this sparseness that is best aligned with `values`.

    It is a multiple of max(values − level, 0), whose ratio of norms falls as the level rises.
    """
    size, top = len(values), np.float64(values.max())
    wanted = sparseness + (1 - sparseness) * sqrt(size)  # its sum
    counts = np.arange(1.0, size + 1)
    values = (values - top) / (top - values.min() or 1)
    values -= counts * (1e-9 / size)  # equal values would have to enter together
    values -= values.max()
    ordered = np.sort(values)[::-1]
    # For a support of each size: the values' sum and scatter, and what a flat vector leaves of unit length.
    sums = ordered.cumsum()
    scatters, spare = np.square(ordered).cumsum() - sums**2 / counts, 1 - wanted**2 / counts
    reaches = spare >= 0  # whether that sum is reached before the next value enters
    reaches[:-1] &= (sums[:-1] - counts[:-1] * ordered[1:]) ** 2 * spare[:-1] >= wanted**2 * scatters[:-1]
    reaches[-1] = True
    last = int(reaches.argmax())
    if spare[last] > 1e-12:
        total = wanted * sqrt(max(scatters[last], 0) / spare[last])
    else:
        total = -ordered[min(1, size - 1)] or 1
    level = (sums[last] - total) / counts[last]
    raised = np.maximum(values - level, 0) * (values >= ordered[last])
    return raised / sqrt(raised @ raised)
