"""Coders that build a support atom by atom in a kernel, and redo in float64 what float32 cannot settle."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, row_divisors
from sparsecli.core.coding.coder import Coded, Coder
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.parallel import BLOCK_WORK, Span
from sparsecli.core.signals import Signals
from sparsecli.settings.coding import Coding

KernelOutput: TypeAlias = tuple[tuple[Array, Array, Array], Array, Array]  # CSR parts, residual norms, status

LONGER_BLOCKS = 4  # these kernels are so quick that setting one up is a tenth of a usual block
LEAST_BLOCKS = 8  # but a short job is still shared out


class ActiveSetCoder(Coder):
    retries_float64 = False

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        self.packed = self.pack(atoms.dtype)

    @abstractmethod
    def pack(self, dtype: DTypeLike) -> PackedAtoms: ...

    @abstractmethod
    def solve(self, packed: PackedAtoms, signals: Array, known: Array | None) -> KernelOutput: ...

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        values = dense(signals)
        coded = self.run(self.solve, self.packed, values, known)
        if self.retries_float64 or self.atoms.dtype == np.float32:
            coded = coded.mended(self.retry, values, known)
        return coded.astype(self.atoms.dtype)

    def spans(self, signals: Signals) -> list[Span]:
        stretch = signals.count * self.work / BLOCK_WORK / LEAST_BLOCKS
        return signals.spans(self.work, min(max(stretch, 1), LONGER_BLOCKS))

    def retry(self, signals: Array, known: Array | None) -> Coded:
        return self.run(self.solve, self.precise, signals, known)

    @cached_property
    def precise(self) -> PackedAtoms:
        return self.pack(np.float64)

    def run(
        self, solve: Callable[..., KernelOutput], packed: PackedAtoms, signals: Array, known: Array | None
    ) -> Coded:
        """Hand the signals to a kernel, in the precision of `packed`."""
        signals = np.ascontiguousarray(signals, packed.rows.dtype)
        parts, norms, status = solve(packed, signals, None if known is None else np.ascontiguousarray(known))
        return Coded(sparse.csr_array(parts, shape=(len(signals), len(self.atoms))), norms, status)


class UnitAtomCoder(ActiveSetCoder):
    """Compares atoms by direction."""

    def pack(self, dtype: DTypeLike) -> PackedAtoms:
        return PackedAtoms(self.atoms, row_divisors(self.atoms), dtype)
