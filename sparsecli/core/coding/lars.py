"""The lasso, the elastic net and basis pursuit, solved exactly along the path of the penalty."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.active_set import ActiveSetCoder, KernelOutput
from sparsecli.core.coding.coder import Coded, Coder, make_coder
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.kernels import kernel
from sparsecli.settings.coding import LONGEST_RIDGE_PATH, Coding

# How far, as a share of l1, a code may be from the optimality conditions, by the bytes of the result.
KKT_TOLERANCE = {4: 1e-4, 8: 1e-7}
TIE_BREAK = 1e-8


class Lars(ActiveSetCoder):
    """Minimises ½‖x − aD‖² + l1·‖a‖₁ + ½·l2·‖a‖²."""

    retries_float64 = True

    @property
    def capacity(self) -> int:
        """A ridge lets a support grow to any size, and a path costs the square of that for every atom."""
        count, width = self.atoms.shape
        return min(count, max(width, LONGEST_RIDGE_PATH) if self.coding.l2 else width)

    @property
    def tolerance(self) -> float:
        return self.coding.tolerance or KKT_TOLERANCE[self.atoms.itemsize]

    def pack(self, dtype: DTypeLike) -> PackedAtoms:
        scales = self.scales()
        return PackedAtoms(
            self.atoms, scales, dtype, float(self.coding.l2 / scales[0] / scales[0]), by_block=True
        )

    def scales(self) -> Array:
        """One power of two for all atoms: it changes no digit, and the penalty stays the same for each."""
        longest = max(row_norms(self.atoms).max(), np.sqrt(self.coding.l2))
        return np.full(len(self.atoms), 2.0 ** round(np.log2(longest or 1)))

    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput:
        coding = self.coding
        return kernel("homotopy", signals.dtype).code(
            packed,
            signals,
            known,
            capacity=self.capacity,
            l1=coding.l1 / float(packed.scales[0]) if coding.l1 else 0,
            max_error=coding.max_error or 0,
            nonnegative=coding.nonnegative,
            tolerance=self.tolerance,
            resolution=np.finfo(self.atoms.dtype).eps,
        )

    def retry(self, signals: Array, known: Array | None) -> Coded:
        """Coordinate descent finishes what the path could not."""
        if self.atoms.dtype == np.float64 or (self.coding.l2 and self.capacity < len(self.atoms)):
            return self._finisher(signals, known)
        return super().retry(signals, known).mended(self._finisher, signals, known)

    @cached_property
    def _finisher(self) -> Coder:
        return make_coder(self.atoms, replace(self.coding, method="cd", tolerance=self.tolerance))


class BasisPursuit(Lars):
    """Minimises ‖a‖₁ with aD = x, or with ‖x − aD‖ ≤ max_error.

    The end of the path is beyond float32, so all of it is followed in float64.
    """

    def pack(self, dtype: DTypeLike) -> PackedAtoms:
        return super().pack(np.float64)

    def retry(self, signals: Array, known: Array | None) -> Coded:
        coded = self.run(self.solve, self._untied, signals, known)
        is_plain = not (self.coding.max_error or self.coding.nonnegative)
        return coded.mended(self._finisher, signals, known) if is_plain else coded

    @cached_property
    def _finisher(self) -> Coder:
        """It makes the equations orthonormal, and so copes with atoms that are all but dependent."""
        return make_coder(self.atoms, Coding(method="bregman"))

    @cached_property
    def _untied(self) -> PackedAtoms:
        """Penalties that differ minutely have no ties for the path to cycle on."""
        shares = np.random.default_rng(0).uniform(1 - TIE_BREAK, 1 + TIE_BREAK, len(self.atoms))
        return PackedAtoms(self.atoms, self.scales() * shares, np.float64, by_block=True)
