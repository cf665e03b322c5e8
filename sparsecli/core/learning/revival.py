"""Finding atoms that earn too little, and directions that would earn more."""

from collections.abc import Callable

import numpy as np

from sparsecli.core.arrays import Array, Matrix, dense, row_norms, unit_rows
from sparsecli.core.coding.coder import Coded
from sparsecli.core.coherence import earlier_coherences

DUPLICATE = 0.99  # the cosine above which two atoms count as one
SIGNALS_PER_ATOM, LEAST_SIGNALS = 8, 256  # whose residuals are searched
DIRECTIONS, REFINEMENTS = 16, 3
GROWTH = 2  # a new atom comes to explain more than the residuals first show
ATOMS_PER_TRADE = 32


def likeness(atoms: Array) -> Array:
    """Each unit atom's largest cosine with an earlier one, and 1 for a zero atom."""
    return np.maximum(earlier_coherences(atoms), ~atoms.any(axis=1))


def fresh_atoms(
    count: int, kept: Array, candidates: Array, allowed: Callable[[Array], Array], random: np.random.Generator
) -> Array:
    """The first candidates that repeat no atom; random directions once they run out."""
    pool = allowed(candidates)
    pool = pool[(np.abs(pool @ kept.T) <= DUPLICATE).all(axis=1)]
    is_new = likeness(pool[: count + count // 8]) <= DUPLICATE  # mostly enough, at a third of the cost
    pool = pool[np.flatnonzero(is_new if is_new.sum() >= count else likeness(pool) <= DUPLICATE)[:count]]
    filler = random.standard_normal((count - len(pool), kept.shape[1])).astype(kept.dtype)
    return np.concatenate([pool, allowed(filler)] if len(filler) else [pool])


def trades(
    atoms: Array, energies: Array, signals: Matrix, coded: Coded, are_settled: bool
) -> tuple[Array, Array]:
    """The atoms to replace, and candidates for their places. `energies` is what each explains of a signal.

    Those are the unused and the repeated ones and, once atoms `are_settled`, a few that explain less than a
    new one would. That frees a learner that has spent two atoms on one direction and one atom on two.
    """
    cosines = likeness(atoms)
    worth = np.where(cosines > DUPLICATE, 0, energies * (1 - cosines**2))  # what no other atom explains
    order, count = np.argsort(worth, kind="stable"), int((worth == 0).sum())
    if not (count or are_settled):
        return order[:0], atoms[:0]
    rows = slice(None, None, max(1, signals.shape[0] // (SIGNALS_PER_ATOM * len(atoms) + LEAST_SIGNALS)))
    signals, codes = dense(signals[rows]), coded.codes[rows]
    residuals = signals - codes @ atoms
    directions, gains = lacking_directions(residuals, DIRECTIONS, 1 + codes.nnz // len(atoms))
    if are_settled:
        gains = gains[: 1 + len(atoms) // ATOMS_PER_TRADE]
        count = max(count, int((GROWTH * gains > worth[order[: len(gains)]]).sum()))
    worst = np.argsort(-coded.residual_norms[rows], kind="stable")[: 2 * count]
    return order[:count], np.concatenate([directions, residuals[worst], signals[worst]])


def lacking_directions(residuals: Array, count: int, users: int) -> tuple[Array, Array]:
    """Directions that many residuals share, best first, and the energy that each would explain per signal.

    Each starts from one of the largest residuals and is refined on the `users` residuals most like it.
    """
    directions = unit_rows(residuals[np.argsort(-row_norms(residuals), kind="stable")[:count]])
    place = max(len(residuals) - users, 0)
    for _ in range(REFINEMENTS):
        weights = directions @ residuals.T
        squares = np.square(weights)
        is_user = squares >= np.partition(squares, place, axis=1)[:, place, None]
        directions = unit_rows((weights * is_user) @ residuals)
    # The best user is left out: one odd signal makes no atom.
    gains = ((squares * is_user).sum(axis=1) - squares.max(axis=1)) / len(residuals)
    order = np.argsort(-gains, kind="stable")
    order = order[likeness(directions[order]) < 0.5]
    return directions[order], gains[order]
