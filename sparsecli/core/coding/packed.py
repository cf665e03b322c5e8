"""Atoms laid out for the coding kernels."""

from functools import cached_property
from threading import Lock

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import aligned_zeros, kernel

GRAM_BYTES = 1 << 30
LONE_ROW_COST = 4  # a row of the Gram matrix that is computed alone, against one among many
FRESH_MEMORY_COST = 200  # of storing one entry, in multiplications
USUAL_STEPS = 32


class PackedAtoms:
    """`atoms / scales`, padded to whole vectors, as rows and as panels (see kernels/product.pxd).

    `ridge` is added to the diagonal of the Gram matrix. That is built once lone rows of it have cost as much.
    For a kernel that rounds differently with it, `by_block` leaves each block's own size to decide, so that
    no result depends on the order in which threads arrive.
    """

    def __init__(
        self, atoms: Array, scales: Array, dtype: DTypeLike, ridge: float = 0.0, by_block: bool = False
    ) -> None:
        self._layout = layout = kernel("packing", dtype)
        count, width = atoms.shape
        stride = count + -count % layout.ATOM_PADDING
        padded = aligned_zeros((stride, width + -width % layout.FEATURE_PADDING), dtype)
        np.divide(atoms, scales[:, None], out=padded[:count, :width])
        self.rows = padded[:count]
        self.panels = aligned_zeros((stride // layout.PANEL_ATOMS, width, layout.PANEL_ATOMS), dtype)
        self.panels[:] = padded[:, :width].reshape(-1, layout.PANEL_ATOMS, width).swapaxes(1, 2)
        self.scales = scales.astype(dtype)
        self.ridge = ridge
        self.squares = np.einsum("ij,ij->i", padded, padded) + ridge
        self._gram: Array | None = None
        self._rows_wanted, self._by_block = 0, by_block
        self._enough = count / 8 if by_block else count * (1 + FRESH_MEMORY_COST / width) / LONE_ROW_COST
        self._lock = Lock()

    @cached_property
    def squared_panels(self) -> Array:
        return np.square(self.panels)

    def gram_for(self, signals: int, steps: int = 4) -> Array | None:
        """The Gram matrix if it is worth having. Without it a kernel computes the same rows, bit for bit."""
        count, wanted = len(self.rows), signals * min(steps, USUAL_STEPS)
        if self._by_block and wanted < self._enough:
            return None
        with self._lock:
            self._rows_wanted += wanted
            worthwhile = self._rows_wanted >= self._enough
            if self._gram is None and worthwhile and count * self.squares.nbytes <= GRAM_BYTES:
                self._gram = aligned_zeros((count, len(self.squares)), self.rows.dtype)
                self._layout.fill_gram(self.rows, self.panels, self._gram)
                self._gram[np.diag_indices(count)] += self.ridge
            return self._gram
