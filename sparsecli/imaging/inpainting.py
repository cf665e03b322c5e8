"""Filling the missing values of a plane: narrow damage by the chosen method, and then wide holes."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.damage import Piece, any_channel, narrow_pieces, packs, side_by_side, wide_holes
from sparsecli.imaging.plane import cast_pixels
from sparsecli.imaging.smooth_fill import smooth_fill
from sparsecli.imaging.windows import local_mean, near

THIN_DEPTH, RIM, GRAIN = 3, 2, 7  # pixels
HOLE_BYTES = 160  # for each pixel of a wide hole and its surroundings
LEAST_MEASURED = 0.15  # of a hole's surroundings; with less there is no texture to copy

Crop: TypeAlias = tuple[Array, Array, Array]  # pixels, which of their values are unknown, and a further mask


class Filler(Protocol):
    def __call__(self, values: Array, known: Array, wanted: Array, sigma: float) -> Array:
        """`values` (channels, height, width), with better guesses where they are `wanted` and not `known`.

        They are float32 and span [0, 1]. `known` has one channel or all, and `sigma` is the noise's level.
        """


def fill_pixels(
    pixels: Array, missing: Array, unknown: Array, filler: Filler, sigma: float, seed: int, name: str
) -> Array:
    """A copy of `pixels` in which only the `missing` values (height, width, 1 or channels) are new.

    None of the `unknown` values, which include the missing ones, is relied on.
    """
    narrow, holes = any_channel(missing), wide_holes(missing)
    for hole in holes:
        require_memory(HOLE_BYTES * hole.own.size, f"{name}: its widest hole", "crop the image around it")
        narrow[hole.box] &= ~hole.own
    result = pixels.copy()

    def fill(function: Callable[[Crop], Array], groups: list[list[Piece]], *planes: Array) -> None:
        crops: list[Any] = [tuple(side_by_side(plane, pack) for plane in planes) for pack in groups]
        for pack, row in zip(groups, map_blocks(function, crops, "Filling"), strict=True):
            for piece in pack:
                height, width = piece.own.shape
                np.copyto(
                    result[piece.box], row[:height, :width], where=piece.own[..., None] & missing[piece.box]
                )
                row = row[:, width:]

    # A piece reads only what no other piece writes, so the order in which they finish does not matter.
    fill_narrow = partial(_fill_narrow, filler, sigma, seed)
    fill(fill_narrow, packs(narrow_pieces(narrow)), pixels, unknown, narrow)
    if holes:
        fill(partial(_fill_wide, seed), [[hole] for hole in holes], result, unknown, narrow)
        rims = np.zeros_like(narrow)  # filled again, so that the copied patches join their surroundings
        for hole in holes:
            rims[hole.box] |= hole.own & near(~hole.own, RIM)
        fill(fill_narrow, packs(narrow_pieces(rims)), result, unknown & (rims[..., None] | ~missing), rims)
    return result


def smoothly_filled(pixels: Array, unknown: Array) -> Array:
    return _in_own_range(pixels, unknown, lambda values, known, _: smooth_fill(values, known))


def _fill_narrow(filler: Filler, sigma: float, seed: int, crop: Crop) -> Array:
    pixels, unknown, wanted = crop

    def fill(values: Array, known: Array, span: float) -> Array:
        gaps = np.logical_or.reduce(~known)
        middles = wanted & ~near(~gaps, THIN_DEPTH)
        if not middles.any() or np.mean(~near(gaps, THIN_DEPTH)) < LEAST_MEASURED:
            return filler(smooth_fill(values, known), known, wanted, sigma / span)
        # Copied patches carry a pattern across thick damage, where a filter alone would not find it.
        copied = _copied(values, known, seed)
        filled = filler(copied, known, wanted, sigma / span)
        grain = copied - filled  # which the filter took out, and without which the middle looks smeared
        return filled + local_mean(middles.astype(np.float32), 3) * (grain - local_mean(grain, GRAIN))

    return _in_own_range(pixels, unknown, fill)


def _copied(values: Array, known: Array, seed: int) -> Array:
    from sparsecli.imaging.synthesis import synthesize  # SciPy's ndimage is slow to import

    return np.where(known, values, synthesize(values, known, random_for(seed)))


def _fill_wide(seed: int, crop: Crop) -> Array:
    pixels, unknown, filled = crop
    left = unknown & ~filled[..., None]
    if np.count_nonzero(~unknown) < LEAST_MEASURED * np.count_nonzero(~left):
        return smoothly_filled(pixels, unknown)
    return _in_own_range(pixels, left, lambda values, known, _: _copied(values, known, seed))


def _in_own_range(pixels: Array, unknown: Array, fill: Callable[[Array, Array, float], Array]) -> Array:
    """Run `fill` on values from 0 to 1. No estimate leaves the range of the known values of its channel."""
    known = np.ascontiguousarray(~np.moveaxis(unknown, 2, 0))
    values = np.array(np.moveaxis(pixels, 2, 0), np.float64, order="C")
    low = values.min(axis=(1, 2), where=known, initial=np.inf, keepdims=True)
    high = values.max(axis=(1, 2), where=known, initial=-np.inf, keepdims=True)
    if not np.isfinite(low).all():  # all around is transparent
        return np.zeros_like(pixels)
    np.copyto(values, low, where=~known)
    if span := float((high - low).max()):
        values = ((values - low) / span).astype(np.float32)
        values = np.clip(fill(values, known, span) * np.float64(span) + low, low, high)
    return cast_pixels(np.moveaxis(values, 0, 2), pixels.dtype)
