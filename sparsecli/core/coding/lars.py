"""The lasso and the elastic net, solved exactly along the path of the penalty."""

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.active_set import ActiveSetCoder, KernelOutput
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.kernels import kernel

# How far, as a share of l1, a code may be from the optimality conditions, by the bytes of the result.
KKT_TOLERANCE = {4: 1e-4, 8: 1e-7}


class Lars(ActiveSetCoder):
    """Minimises ½‖x − aD‖² + l1·‖a‖₁ + ½·l2·‖a‖²."""

    def pack(self, dtype: DTypeLike) -> PackedAtoms:
        # One power of two for all atoms: it changes no digit, and the penalty stays the same for each.
        longest = max(row_norms(self.atoms).max(), np.sqrt(self.coding.l2))
        scale = 2.0 ** round(np.log2(longest or 1))
        return PackedAtoms(self.atoms, np.full(len(self.atoms), scale), dtype, self.coding.l2 / scale**2)

    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput:
        coding = self.coding
        return kernel("homotopy", signals.dtype).code(
            packed,
            signals,
            known,
            capacity=len(self.atoms) if coding.l2 else min(self.atoms.shape),
            l1=(coding.l1 or 0.0) / float(packed.scales[0]),
            nonnegative=coding.nonnegative,
            tolerance=KKT_TOLERANCE[self.atoms.itemsize],
        )
