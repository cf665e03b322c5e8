"""How alike atoms are."""

import numpy as np

from sparsecli.core.arrays import Array, unit_rows
from sparsecli.core.parallel import map_blocks

ROWS, COLUMNS = 256, 512  # of the products that are held at once, within the cache
SAME_DIRECTION = 1 - 1e-9
SKETCH = 64  # random features, which keep a small angle to within a third


def earlier_coherences(atoms: Array) -> Array:
    """Each atom's largest correlation, up to sign, with any before it."""

    def of_rows(low: int) -> Array:
        rows = atoms[low : low + ROWS]
        largest = np.triu(np.abs(rows @ rows.T), 1).max(axis=0, initial=0)
        for first in range(0, low, COLUMNS):
            products = atoms[first : min(first + COLUMNS, low)] @ rows.T
            np.maximum(largest, np.abs(products, out=products).max(axis=0), out=largest)
        return largest

    if len(atoms) <= ROWS:
        return of_rows(0)
    return np.concatenate(list(map_blocks(of_rows, range(0, len(atoms), ROWS))))


def distinct_rows(atoms: Array) -> Array:
    """Of unit atoms, those that are not zero and do not repeat the direction of an earlier one."""
    if atoms.shape[1] > 2 * SKETCH:
        atoms = unit_rows(atoms @ np.random.default_rng(0).standard_normal((atoms.shape[1], SKETCH)))
    return np.flatnonzero((earlier_coherences(atoms) <= SAME_DIRECTION) & atoms.any(axis=1))
