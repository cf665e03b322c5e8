"""Denoising by coding each patch alone (Elad and Aharon, 2006; in colour, Mairal, Elad and Sapiro, 2008)."""

from functools import partial
from math import prod, sqrt

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.bases import cosines
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.iteration import random_for
from sparsecli.core.learning.loop import learn
from sparsecli.core.signals import Block
from sparsecli.imaging.patch_coding import centred, check_fit, learned_shape, weighted_sums
from sparsecli.imaging.patches import Grid
from sparsecli.settings.coding import Coding
from sparsecli.settings.learning import Learning

DEVIATIONS = 1.0  # by which a residual's squared length may exceed the mean of the noise's
SAMPLE, ATOMS, MOST_ROUNDS = 40_000, 256, 4
PATCHES_PER_ATOM, PATCHES_PER_ROUND = 24, 30_000
LEAST_L1, RELATIVE_L1 = 2.7, 0.15  # in sigmas, and as a share of a typical patch's length
QUIETEST = 1e-5  # of the range: less noise than this is lost in the rounding of float32


def denoise(values: Array, sigma: Array, atoms: Array | None, seed: int) -> Array:
    """Code every patch until what is left could be white noise of `sigma`, one for each channel.

    `values` is (height, width, channels), and `atoms` (count, height, width, channels). Without them, they
    are learned from the noisy patches.
    """
    if atoms is not None:
        check_fit(atoms, values.shape)
    span = max(float(np.ptp(values[..., channel])) for channel in range(values.shape[2]))
    if not span or not np.any(sigma):
        return values
    sigma = np.maximum(np.broadcast_to(sigma, values.shape[2:]), QUIETEST * span, dtype=np.float64)
    if atoms is not None and atoms.shape[3] < values.shape[2]:
        turn = cosines((3,))  # to luma and chroma, where the noise stands out
        turned, levels = values @ turn.T, np.sqrt(turn**2 @ sigma**2)
        layers = [denoise(turned[..., [n]], levels[n], atoms, seed) for n in range(3)]
        return (np.dstack(layers) @ turn).astype(values.dtype)
    offset = values.mean(axis=(0, 1), dtype=np.float64)
    whitened = ((values - offset) / sigma).astype(np.float32, order="C")
    grid = Grid(values.shape, learned_shape(values.shape) if atoms is None else atoms.shape[1:], 1)
    size = prod(grid.patch)
    bound = sqrt(size + DEVIATIONS * sqrt(2 * size))
    if atoms is None:
        rows = _learned(whitened, grid, bound, seed)
    else:
        rows = centred((atoms * (sigma.min() / sigma)).reshape(-1, size), grid.patch)
    coder = make_coder(rows.astype(np.float32), Coding(max_error=bound))
    estimate = partial(_estimates, whitened, grid, coder)
    sums, weights = weighted_sums(estimate, grid, np.arange(grid.count), coder.work / 2)
    return (sums / weights * sigma + offset).astype(values.dtype)


def _estimates(pixels: Array, grid: Grid, coder: Coder, numbers: Array) -> tuple[Array, Array]:
    """The patches, and their weights: each atom lets as much noise through as the mean does."""
    estimates, terms = grid.cut(pixels, numbers), np.ones(len(numbers), np.float32)
    patches = centred(estimates, grid.patch)
    estimates -= patches
    busy = np.einsum("ij,ij->i", patches, patches) > (coder.coding.max_error or 0) ** 2
    if busy.any():
        codes = coder(patches[busy]).codes
        estimates[busy] += codes @ coder.atoms
        terms[busy] += np.diff(codes.indptr)
    return estimates, 1 / terms


def _learned(pixels: Array, grid: Grid, bound: float, seed: int) -> Array:
    """From patches that hold more than noise. Too few of those would teach the noise, so cosines serve."""
    numbers = random_for(seed).choice(grid.count, min(SAMPLE, grid.count), replace=False)
    patches = centred(grid.cut(pixels, np.sort(numbers)), grid.patch)
    patches = patches[row_norms(patches) > bound]
    count = min(ATOMS, len(patches) // PATCHES_PER_ATOM)
    if count < patches.shape[1]:
        return cosines(grid.patch)
    # Learning for the lasso finds better atoms than learning for the greedy coder, in the same time.
    l1 = max(LEAST_L1, RELATIVE_L1 * float(np.median(row_norms(patches))))
    rounds = min(max(grid.count // PATCHES_PER_ROUND, 1), MOST_ROUNDS)  # a larger image has more to teach
    return learn(Block(patches), Learning(l1=l1, iterations=rounds, atoms=count), seed).atoms
