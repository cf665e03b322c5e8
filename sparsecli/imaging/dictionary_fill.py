"""Inpainting by coding the known part of each patch on a dictionary (Mairal, Elad and Sapiro, 2008).

The codes are the lasso's: on a few known values, greedy codes are far less steady.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from sparsecli.core.arrays import Array, row_norms, unit_rows
from sparsecli.core.bases import cosines
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.iteration import random_for
from sparsecli.core.learning.loop import learn
from sparsecli.core.signals import Block
from sparsecli.imaging.inpainting import smoothly_filled
from sparsecli.imaging.patch_coding import centred, layers, learned_shape, spread, weighted_sums
from sparsecli.imaging.patches import Grid, grid_line
from sparsecli.imaging.windows import box_sums
from sparsecli.settings.coding import Coding
from sparsecli.settings.learning import Learning

CODING_L1, LEARNING_L1 = 0.01, 0.13  # for patches of unit length
STRIDE = 2
GUESS_WEIGHT = 0.05  # against a weight of one for a patch that is wholly known
SAMPLE, ATOMS, ROUNDS = 20_000, 192, 1
PATCHES_PER_ATOM, FEWEST_ATOMS = 6, 16
WINDOW, WINDOWS = 64, 64  # the side and the number of the parts of a plane that are learned from


@dataclass(frozen=True)
class DictionaryFill:
    atoms: Array  # (count, height, width, channels)

    def __call__(self, values: Array, known: Array, wanted: Array, sigma: float) -> Array:
        """A `Filler`. Where no patch holds a known value, the first guess remains."""
        known, patch = np.broadcast_to(known, values.shape), self.atoms.shape[1:]
        if len(values) > patch[2]:
            return np.concatenate([self(values[[n]], known[[n]], wanted, sigma) for n in range(len(values))])
        if wanted.shape[0] < patch[0] or wanted.shape[1] < patch[1]:
            return values
        pixels, seen = (np.ascontiguousarray(np.moveaxis(each, 0, 2)) for each in (values, known))
        grid = Grid(pixels.shape, patch, min(STRIDE, *patch[:2]))
        numbers = np.flatnonzero(box_sums(wanted, *patch[:2])[np.ix_(*grid.lines)])
        rows = unit_rows(centred(self.atoms.reshape(len(self.atoms), -1), patch))
        levels = 10 * unit_rows(layers(patch, rows.dtype))  # long, so that the penalty hardly touches them
        coder = make_coder(np.concatenate([rows, levels], dtype=np.float32), Coding(l1=CODING_L1))
        sums, weights = weighted_sums(
            partial(_estimates, pixels, seen, grid, coder), grid, numbers, coder.work
        )
        return np.moveaxis((sums + GUESS_WEIGHT * pixels) / (spread(weights, patch) + GUESS_WEIGHT), 2, 0)


def learned_atoms(pixels: Array, unknown: Array, seed: int) -> Array:
    """From the better known half of a plane's patches, smoothly filled.

    That does better than leaving the gaps out of the fit, and is several times as quick.
    """
    random, window = random_for(seed), [min(WINDOW, length) for length in pixels.shape[:2]]
    corners = list(product(*map(grid_line, pixels.shape, window, window)))
    chosen = random.permutation(corners)[:WINDOWS]
    grid = Grid((*window, pixels.shape[2]), learned_shape(pixels.shape), 1)
    patches, shares = [], []
    for top, left in chosen:
        box = np.s_[top : top + window[0], left : left + window[1]]
        numbers = random.permutation(grid.count)[: SAMPLE // len(chosen)]
        patches.append(grid.cut(smoothly_filled(pixels[box].astype(np.float64), unknown[box]), numbers))
        shares.append(grid.cut(np.broadcast_to(~unknown[box], grid.picture), numbers).mean(axis=1))
    raw, share = np.concatenate(patches), np.concatenate(shares)
    rows = centred(raw, grid.patch)
    usable = (share >= np.median(share)) & (share > 0) & (row_norms(rows) > 1e-12 * row_norms(raw))
    count = min(ATOMS, int(usable.sum()) // PATCHES_PER_ATOM)
    if count < FEWEST_ATOMS:
        return cosines(grid.patch).reshape(-1, *grid.patch)
    sample = Block(unit_rows(rows[usable]).astype(np.float32))
    learned = learn(sample, Learning(l1=LEARNING_L1, iterations=ROUNDS, atoms=count), seed)
    return learned.atoms.reshape(-1, *grid.patch)


def _estimates(pixels: Array, known: Array, grid: Grid, coder: Coder, numbers: Array) -> tuple[Array, Array]:
    """The patches, and their weights: the share of each that is known."""
    seen, rows = grid.cut(known, numbers), grid.cut(pixels, numbers)
    patches = centred(rows, grid.patch)
    norms = row_norms(patches).astype(np.float32)[:, None] + 1e-12
    estimates = rows - patches + norms * (coder(patches * seen / norms, seen).codes @ coder.atoms)
    return estimates, seen.mean(axis=1, dtype=np.float32)
