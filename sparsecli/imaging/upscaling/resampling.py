"""Bicubic resampling as a matrix for each axis. Images are float32 (..., height, width), a tile at most."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array

BACK_PROJECTIONS = 5
NEGLIGIBLE = 1e-9  # a weight that float32 could not show
BAND = 40  # pixels of the smaller image

Bands: TypeAlias = list[tuple[slice, Array]]


def resized(image: Array, height: int, width: int) -> Array:
    """Antialiased when it shrinks, as Pillow's and MATLAB's bicubic are."""
    return _apply(_bands(_bicubic, image.shape[-2], height), image, _bands(_bicubic, image.shape[-1], width))


def back_projected(low: Array, detail: Array, scale: int) -> Array:
    """`detail` plus the smooth image with which its reduction becomes `low`."""
    height, width = low.shape[-2:]
    return detail + lifted(low - resized(detail, height, width), scale)


def lifted(low: Array, scale: int) -> Array:
    """The bicubic enlargement after back-projection: its reduction is `low`."""
    down, across = (_bands(_lifting, length, scale * length) for length in low.shape[-2:])
    return _apply(down, low, across)


def _apply(down: Bands, image: Array, across: Bands) -> Array:
    wide = np.concatenate([image[..., used] @ weights.T for used, weights in across], axis=-1)
    return np.concatenate([weights @ wide[..., used, :] for used, weights in down], axis=-2)


@lru_cache(64)
def _bands(build: Callable[[int, int], Array], old: int, new: int) -> Bands:
    """The matrix in runs of rows, each without the zero columns on either side."""
    bands = []
    for rows in np.array_split(build(old, new), -(-min(old, new) // BAND)):
        first, last = np.flatnonzero(rows.any(axis=0))[[0, -1]]
        bands.append((slice(first, last + 1), rows[:, first : last + 1].copy()))
    return bands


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


def _lifting(old: int, new: int) -> Array:
    """Each round of back-projection enlarges what the reduction still lacks. All are linear, so they fold."""
    enlarging, identity = _bicubic(old, new), np.eye(old, dtype=np.float32)
    lost, rounds = identity - _bicubic(new, old) @ enlarging, identity
    for _ in range(BACK_PROJECTIONS):
        rounds = identity + lost @ rounds
        rounds[np.abs(rounds) < NEGLIGIBLE] = 0
    return enlarging @ rounds
