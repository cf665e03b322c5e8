"""Giving useless atoms another chance."""

import numpy as np

from sparsecli.core.arrays import Array, unit_rows

DUPLICATE = 0.99  # the cosine above which two atoms count as one
ROWS_AT_ONCE = 1024


def duplicates(atoms: Array) -> Array:
    """Marks each zero atom, and each unit atom that repeats an earlier one."""
    marks = np.count_nonzero(atoms, axis=1) == 0
    for start in range(0, len(atoms), ROWS_AT_ONCE):
        cosines = np.abs(atoms[start : start + ROWS_AT_ONCE] @ atoms[: start + ROWS_AT_ONCE].T)
        marks[start : start + ROWS_AT_ONCE] |= np.tril(cosines > DUPLICATE, start - 1).any(axis=1)
    return marks


def fresh_atoms(count: int, kept: Array, candidates: Array, random: np.random.Generator) -> Array:
    """The first candidates that repeat no atom; random directions once they run out."""
    pool = unit_rows(candidates)
    pool = pool[(np.abs(pool @ kept.T) <= DUPLICATE).all(axis=1)]
    pool = pool[~duplicates(pool)][:count]
    filler = random.standard_normal((count - len(pool), kept.shape[1])).astype(kept.dtype)
    return np.concatenate([pool, unit_rows(filler)])
