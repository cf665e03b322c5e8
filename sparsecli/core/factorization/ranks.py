"""Choosing a rank by how well it predicts entries that the fit never saw.

Atoms are fitted without some signals. Those are then coded without some features, and the codes predict the
rest (after Owen and Perry, 2009). That needs no mask, so a sparse matrix stays sparse.
"""

from dataclasses import replace

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.coding.coder import code_block, make_coder
from sparsecli.core.factorization.fit import fit
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.iteration import random_for
from sparsecli.core.observer import progress
from sparsecli.core.products import Residuals
from sparsecli.core.signals import Block
from sparsecli.errors import InputError
from sparsecli.settings.coding import Coding
from sparsecli.settings.factorization import Factorizing

SIGNAL_FOLDS, FEATURE_FOLDS = 5, 8
LEAST_HELD_OUT, MOST_HELD_OUT = 200, 2000  # signals; folds are used until the least is reached
EXACT = 1e-3  # relative errors that differ by less owe more to convergence than to rank
SPLIT = 2  # an occasion for random numbers


def search(passes: Passes, frame: Frame, settings: Factorizing, seed: int) -> tuple[int, Array]:
    """The least rank within a standard error of the best, and rows of rank and held-out relative error."""
    ranks, random = settings.ranks, random_for(seed, SPLIT)
    size = min(passes.count // SIGNAL_FOLDS, MOST_HELD_OUT)
    if not size or passes.width < 2:
        raise InputError(f"--rank: {passes.name} is too small to hold entries out; give one rank")
    folds = min(SIGNAL_FOLDS, -(-LEAST_HELD_OUT // size))
    held_out = np.sort(random.choice(passes.count, (folds, size), replace=False), axis=1)
    hidden = random.permutation(passes.width) % FEATURE_FOLDS
    coding, errors, energy = settings.coding().scaled(1 / frame.scale), [], 0.0
    with progress("Trying ranks", folds * len(ranks)) as advance:
        for rows in held_out:
            block, training, row = passes.block_at(rows), passes.without(rows), []
            if block.known is not None:
                block = replace(block, values=block.values * block.known)
            for rank in ranks:
                row.append(_errors(block, hidden, fit(training, frame, settings, rank, seed).atoms, coding))
                advance(1)
            errors.append(row)
            energy += block.energy
    squares = np.concatenate(errors, axis=1) / (energy or 1)
    curve = np.sqrt(squares.sum(axis=1))
    excess = squares - squares[curve.argmin()]
    is_as_good = excess.sum(axis=1) <= excess.std(axis=1) * np.sqrt(excess.shape[1])
    return ranks[int(np.argmax(is_as_good | (curve <= curve.min() + EXACT)))], np.column_stack([ranks, curve])


def _errors(block: Block, folds: Array, atoms: Array, coding: Coding) -> Array:
    """Each signal's squared error when every fold of features is predicted from the others."""
    errors = np.zeros(len(block))
    for fold in np.unique(folds):
        seen, hidden = (_columns(block, np.flatnonzero(marks)) for marks in (folds != fold, folds == fold))
        codes = code_block(make_coder(np.ascontiguousarray(atoms[:, folds != fold]), coding), seen).codes
        errors += np.square(Residuals(atoms[:, folds == fold])(hidden.values, hidden.known, dense(codes)))
    return errors


def _columns(block: Block, columns: Array) -> Block:
    return Block(block.values[:, columns], None if block.known is None else block.known[:, columns])
