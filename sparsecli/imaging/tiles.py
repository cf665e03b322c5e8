"""Restoring a large image in overlapping tiles, which fade into one another so that no seam shows."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.plane import cast_pixels

TILE_SIDE = 640
OVERLAP = 32

Tile: TypeAlias = tuple[slice, slice]


def restore_in_tiles(restore: Callable[[Tile], Array | None], pixels: Array, side: int = TILE_SIDE) -> Array:
    """`pixels` (height, width, channels) plus the change that `restore` finds for each tile, in their type.

    `restore` returns None for no change. Tiles run on the workers, and only one row of them is held as
    floats. An image of one tile leaves the workers to `restore`.
    """
    bands, columns = (_cuts(length, side) for length in pixels.shape[:2])
    tiles = [(rows, across) for rows in bands for across in columns]
    result, wide = pixels.copy(), np.result_type(pixels.dtype, np.float32)
    carried = np.zeros((0, *pixels.shape[1:]), wide)
    for index, change in enumerate(map_blocks(restore, tiles, "Tiles")):
        rows, across = tiles[index]
        if across.start == 0:
            band = np.zeros(pixels[rows].shape, wide)
            band[: len(carried)] = carried
        if change is not None:
            fade = np.outer(_fade(rows, len(pixels)), _fade(across, pixels.shape[1]))
            band[:, across] += change * fade[..., None]
        if across.stop == pixels.shape[1]:
            done = len(band) - (OVERLAP if rows.stop < len(pixels) else 0)
            finished, target, carried = band[:done], result[rows][:done], band[done:]
            np.copyto(target, cast_pixels(target + finished, pixels.dtype), where=finished != 0)
    return result


def _cuts(length: int, side: int) -> list[slice]:
    """Spans of nearly equal length, at most `side`, each sharing OVERLAP with the next."""
    if length <= side:
        return [slice(0, length)]
    count = -(-(length - OVERLAP) // (side - OVERLAP))
    starts = [index * (length - OVERLAP) // count for index in range(count + 1)]
    return [slice(start, following + OVERLAP) for start, following in pairwise(starts)]


def _fade(span: slice, length: int) -> Array:
    """Weights that sum to one with a neighbour's, and are least where a tile knows least: at its edge."""
    rise = np.sin(np.pi / 2 * (np.arange(OVERLAP) + 0.5) / OVERLAP) ** 2
    weights = np.ones(span.stop - span.start, np.float32)
    if span.start > 0:
        weights[:OVERLAP] = rise
    if span.stop < length:
        weights[len(weights) - OVERLAP :] = 1 - rise
    return weights
