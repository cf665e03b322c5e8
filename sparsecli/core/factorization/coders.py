"""The last word on the codes, for the two models whose codes the atoms alone do not determine."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense
from sparsecli.core.coding.coder import Coded, Coder, Status, make_coder
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.products import Residuals
from sparsecli.settings.coding import Coding


class Given(Coder):
    """For the one block whose codes it holds."""

    def __init__(self, atoms: Array, coding: Coding, codes: Array) -> None:
        super().__init__(atoms, coding)
        self.codes = codes.astype(atoms.dtype)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        norms = Residuals(self.atoms)(signals, known, self.codes).astype(self.atoms.dtype)
        return Coded(sparse.csr_array(self.codes), norms, np.full(len(norms), Status.SOLVED, np.uint8))


class Whitened(Coder):
    """Codes by distances in the whitened frame. Residuals are in the signals' own."""

    def __init__(self, atoms: Array, coding: Coding, origin: Array, whitening: Array) -> None:
        super().__init__(atoms, coding)
        self.frame = Frame(origin, 1.0, whitening)
        self._coder = make_coder(self.frame.inward(atoms), coding)

    def __reduce__(self) -> tuple[type, Any]:
        return type(self), (self.atoms, self.coding, self.frame.origin, self.frame.whitening)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        inner = self._coder(self.frame.inward(dense(signals)))
        coded = Given(self.atoms, self.coding, dense(inner.codes))(signals)
        return Coded(coded.codes, coded.residual_norms, inner.status)
