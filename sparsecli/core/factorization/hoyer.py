"""Non-negative factorization with a set sparseness (Hoyer, 2004), one exact projection at a time.

The sparseness of n values v is (√n − ‖v‖₁/‖v‖₂) / (√n − 1).
"""

from functools import partial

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
        return projected_sweep(
            sums.gram, sums.products, start, self.rank, partial(with_sparseness, sparseness)
        )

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
    size = len(values)
    wanted = sparseness + (1 - sparseness) * np.sqrt(size)  # its sum
    values = (values - np.float64(values.max())) / (np.ptp(values) or 1)
    values -= np.arange(size) * (1e-9 / size)  # equal values would have to enter together
    ordered = np.sort(values)[::-1]
    values, ordered = values - ordered[0], ordered - ordered[0]
    counts, sums = np.arange(1, size + 1), np.cumsum(ordered)
    scatters = np.cumsum(np.square(ordered)) - sums**2 / counts
    spare = 1 - wanted**2 / counts
    reaches = (sums[:-1] - counts[:-1] * ordered[1:]) ** 2 * spare[:-1] >= wanted**2 * scatters[:-1]
    last = int(np.argmax(np.append(reaches & (spare[:-1] >= 0), True)))
    total = (
        wanted * np.sqrt(scatters[last] / spare[last])
        if spare[last] > 1e-12
        else -ordered[min(1, size - 1)] or 1
    )
    raised = np.where(values >= ordered[last], np.maximum(values - (sums[last] - total) / counts[last], 0), 0)
    return raised / np.linalg.norm(raised)
