"""Denoising by coding each patch alone (Elad and Aharon, 2006; in colour, Mairal, Elad and Sapiro, 2008)."""

from functools import partial
from math import isqrt, prod, sqrt

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.bases import cosines
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.iteration import random_for
from sparsecli.core.learning.loop import learn
from sparsecli.core.signals import Block
from sparsecli.imaging.patch_coding import (
    centred,
    check_fit,
    learned_shape,
    patch_sums,
    spread,
    weighted_sums,
)
from sparsecli.imaging.patches import Grid
from sparsecli.settings.coding import Coding
from sparsecli.settings.learning import Learning

DEVIATIONS = 1.0  # by which a residual's squared length may exceed the mean of the noise's
SAMPLE, MOST_ATOMS, ROUNDS = 25_000, 256, 3
PATCHES_PER_ATOM = 24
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
    grid = Grid(values.shape, learned_shape(values.shape) if atoms is None else atoms.shape[1:], 1)
    if atoms is not None:
        atoms = centred((atoms * (sigma.min() / sigma)).reshape(len(atoms), -1), grid.patch)
    return (_in_sigmas((values - offset) / sigma, grid, atoms, seed) * sigma + offset).astype(values.dtype)


def _in_sigmas(values: Array, grid: Grid, atoms: Array | None, seed: int) -> Array:
    """A patch that could be its mean and noise is not coded at all.

    Each atom lets as much noise through as the mean does, so the more a patch takes, the less it weighs.
    """
    size, area = prod(grid.patch), prod(grid.patch[:2])
    bound, pixels = size + DEVIATIONS * sqrt(2 * size), values.astype(np.float32, order="C")
    means = patch_sums(values, grid.patch) / area
    is_busy = (patch_sums(values**2, grid.patch) - area * means**2).sum(axis=2) > bound
    busy = np.flatnonzero(is_busy)
    atoms = _learned(pixels, grid, busy, seed) if atoms is None else atoms
    coder = make_coder(atoms.astype(np.float32), Coding(max_error=sqrt(bound)))
    details, weights = weighted_sums(partial(_details, pixels, grid, coder), grid, busy, coder.work)
    weights[~is_busy] = 1
    return (details + spread(weights * means, grid.patch)) / spread(weights, grid.patch)


def _details(pixels: Array, grid: Grid, coder: Coder, numbers: Array) -> tuple[Array, Array]:
    codes = coder(centred(grid.cut(pixels, numbers), grid.patch)).codes
    return codes @ coder.atoms, 1 / (1 + np.diff(codes.indptr).astype(np.float32))


def _learned(pixels: Array, grid: Grid, busy: Array, seed: int) -> Array:
    """From patches that hold more than noise. Too few of those would teach the noise, so cosines serve."""
    size = prod(grid.patch)
    if len(busy) < PATCHES_PER_ATOM * size:
        return cosines(grid.patch)
    numbers = random_for(seed).choice(busy, min(SAMPLE, len(busy)), replace=False)
    patches = centred(grid.cut(pixels, np.sort(numbers)), grid.patch)
    # Learning for the lasso finds better atoms than learning for the greedy coder, in the same time.
    l1 = max(LEAST_L1, RELATIVE_L1 * float(np.median(row_norms(patches))))
    count = max(size, min(MOST_ATOMS, isqrt(len(busy))))  # a larger image has more to teach
    return learn(Block(patches), Learning(l1=l1, iterations=ROUNDS, atoms=count), seed).atoms
