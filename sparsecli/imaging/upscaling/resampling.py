"""Bicubic resampling as a matrix for each axis. Images are float32 (..., height, width), a tile at most."""

from functools import lru_cache

import numpy as np

from sparsecli.imaging.plane import Array

BACK_PROJECTIONS = 5
NEGLIGIBLE = 1e-12  # smaller weights would make denormal numbers, which are slow


def resized(image: Array, height: int, width: int) -> Array:
    """Antialiased when it shrinks, as Pillow's and MATLAB's bicubic are."""
    return _bicubic(image.shape[-2], height) @ image @ _bicubic(image.shape[-1], width).T


def back_projected(low: Array, detail: Array, scale: int) -> Array:
    """`detail` plus the smooth image with which its reduction becomes `low`."""
    height, width = low.shape[-2:]
    return detail + lifted(low - resized(detail, height, width), scale)


def lifted(low: Array, scale: int) -> Array:
    """The bicubic enlargement after back-projection: its reduction is `low`."""
    return _lifting(low.shape[-2], scale) @ low @ _lifting(low.shape[-1], scale).T


@lru_cache(32)
def _bicubic(old: int, new: int) -> Array:
    """Keys' kernel with a = −½. At an edge, the weights that remain are scaled to sum to one."""
    step = old / new
    reach = 2 * max(step, 1)
    centres = (np.arange(new)[:, None] + 0.5) * step - 0.5
    taps = np.ceil(centres - reach).astype(int) + np.arange(int(2 * reach) + 1)
    x = 2 * np.abs(taps - centres) / reach
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    used = (x < 2) & (taps >= 0) & (taps < old)
    weights /= weights.sum(axis=1, keepdims=True, where=used)
    matrix = np.zeros((new, old), np.float32)
    matrix[np.nonzero(used)[0], taps[used]] = weights[used]
    return matrix


@lru_cache(32)
def _lifting(length: int, scale: int) -> Array:
    """Each round of back-projection enlarges what the reduction still lacks. All are linear, so they fold."""
    enlarging, identity = _bicubic(length, scale * length), np.eye(length, dtype=np.float32)
    lost, rounds = identity - _bicubic(scale * length, length) @ enlarging, identity
    for _ in range(BACK_PROJECTIONS):
        rounds = identity + lost @ rounds
        rounds[np.abs(rounds) < NEGLIGIBLE] = 0
    return enlarging @ rounds
