"""Greedy coders that never look ahead: matching pursuit, its weak form, and thresholding."""

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array
from sparsecli.core.coding.active_set import KernelOutput, UnitAtomCoder
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.kernels import kernel
from sparsecli.settings.coding import DEFAULT_WEAKNESS

MOST_STEPS = 100_000
DEPENDENCE = {4: 1e-7, 8: 1e-10}  # the least squared sine of an atom's angle to the span of those before it


class MatchingPursuit(UnitAtomCoder):
    """Each step takes the best aligned atom out of the residual, and refits nothing (Mallat and Zhang 1993).

    An atom may be taken again. The pursuit ends when it wants one atom more than the sparsity allows.
    """

    default_weakness = 0.0

    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput:
        coding = self.coding
        return kernel("matching", signals.dtype).match(
            packed,
            signals,
            known,
            sparsity=coding.sparsity or len(self.atoms),
            max_error=-1 if coding.max_error is None else coding.max_error,
            weakness=coding.weakness or self.default_weakness,
            nonnegative=coding.nonnegative,
            resolution=np.finfo(self.atoms.dtype).eps,
            steps=MOST_STEPS,
        )


class WeakMatchingPursuit(MatchingPursuit):
    """Takes the first atom that is aligned well enough, and the best one only if none is."""

    default_weakness = DEFAULT_WEAKNESS


class Thresholding(UnitAtomCoder):
    """Ranks the atoms once, by their alignment with the signal, and fits the first by least squares.

    Those atoms are often alike, which float32 could not fit.
    """

    def pack(self, dtype: DTypeLike) -> PackedAtoms:
        return super().pack(np.float64)

    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput:
        coding = self.coding
        return kernel("matching", signals.dtype).threshold(
            packed,
            signals,
            known,
            sparsity=min(coding.sparsity or len(self.atoms), self.atoms.shape[1]),
            max_error=-1 if coding.max_error is None else coding.max_error,
            resolution=np.finfo(self.atoms.dtype).eps,
            dependence=DEPENDENCE[self.atoms.itemsize],
        )
