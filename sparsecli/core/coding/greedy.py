"""Greedy coding: add one atom at a time, refitting all the weights by least squares."""

from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.coding.active_set import KernelOutput, UnitAtomCoder
from sparsecli.core.coding.coder import Coder
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.kernels import kernel
from sparsecli.core.signals import Signals
from sparsecli.errors import UsageError

# The least squared sine of an atom's angle to the span of those chosen, by the bytes of the result and of
# the arithmetic. Nearer atoms would need huge weights that cancel, which the result could not hold.
DEPENDENCE = {(4, 4): 1e-4, (4, 8): 1e-8, (8, 8): 1e-12}


class ForwardRegression(UnitAtomCoder):
    """The next atom is the one that leaves the least residual after the refit."""

    looks_ahead = True

    @property
    def capacity(self) -> int:
        """The most atoms that one signal can get."""
        return min(self.coding.sparsity or len(self.atoms), self.atoms.shape[1])

    def fitted_to(self, signals: Signals) -> Coder:
        if self.coding.average_sparsity is None:
            return self
        from sparsecli.core.coding.budget import share_budget

        return share_budget(self, signals)

    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput:
        if self.coding.average_sparsity is not None:
            raise UsageError("--average-sparsity: this command codes each signal by itself; use --sparsity")
        return self.pursue(packed, signals, known, self.capacity)

    def pursue(
        self, packed: PackedAtoms, signals: Array, known: Array | None, sparsity: int, **pricing: Any
    ) -> KernelOutput:
        coding = self.coding
        return kernel("greedy", signals.dtype).code(
            packed,
            signals,
            known,
            sparsity=sparsity,
            max_error=-1 if coding.max_error is None else coding.max_error,
            forward=self.looks_ahead,
            nonnegative=coding.nonnegative,
            resolution=np.finfo(self.atoms.dtype).eps,
            dependence=DEPENDENCE[self.atoms.itemsize, signals.itemsize],
            **pricing,
        )


class OrthogonalPursuit(ForwardRegression):
    """The next atom is the one best aligned with the residual."""

    looks_ahead = False
