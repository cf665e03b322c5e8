"""Filling the missing values of a plane: narrow damage by the chosen method, and then wide holes."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Protocol, TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.damage import Piece, any_channel, narrow_pieces, packs, side_by_side, wide_holes
from sparsecli.imaging.plane import cast_pixels
from sparsecli.imaging.smooth_fill import smooth_fill
from sparsecli.imaging.synthesis import synthesize
from sparsecli.imaging.windows import local_mean, near

THIN_DEPTH, RIM, GRAIN = 3, 2, 7  # pixels
HOLE_BYTES = 90  # for each pixel of a wide hole and its surroundings
LEAST_MEASURED = 0.15  # of a hole's surroundings; with less there is no texture to copy

Crop: TypeAlias = list[Array]  # pixels, which of their values are unknown, and a further mask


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
    # A piece reads only what no other piece writes, so the order in which they finish does not matter.
    fill, fill_narrow = partial(_fill_into, result, missing), partial(_fill_narrow, filler, sigma, seed)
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


def _fill_into(
    result: Array, missing: Array, fill: Callable[[Crop], Array], groups: list[list[Piece]], *planes: Array
) -> None:
    crops = [[side_by_side(plane, pack) for plane in planes] for pack in groups]
    for pack, row in zip(groups, map_blocks(fill, crops, "Filling"), strict=True):
        for piece in pack:
            height, width = piece.own.shape
            np.copyto(
                result[piece.box], row[:height, :width], where=piece.own[..., None] & missing[piece.box]
            )
            row = row[:, width:]


def _fill_narrow(filler: Filler, sigma: float, seed: int, crop: Crop) -> Array:
    pixels, unknown, wanted = crop

    def fill(values: Array, known: Array, span: float) -> Array:
        gaps = np.logical_or.reduce(~known)
        middles = wanted & ~near(~gaps, THIN_DEPTH)
        if not middles.any() or np.mean(~near(gaps, THIN_DEPTH)) < LEAST_MEASURED:
            return filler(smooth_fill(values, known), known, wanted, sigma / span)
        # Copied patches carry a pattern across thick damage, where a filter alone would not find it.
        copied = synthesize(values, known, random_for(seed))
        filled = filler(copied, known, wanted, sigma / span)
        grain = copied - filled  # which the filter took out, and without which the middle looks smeared
        return filled + local_mean(middles.astype(np.float32), 3) * (grain - local_mean(grain, GRAIN))

    return _in_own_range(pixels, unknown, fill)


def _fill_wide(seed: int, crop: Crop) -> Array:
    pixels, unknown, filled = crop
    left = unknown & ~filled[..., None]
    if np.count_nonzero(~unknown) < LEAST_MEASURED * np.count_nonzero(~left):
        return smoothly_filled(pixels, unknown)
    return _in_own_range(pixels, left, lambda values, known, _: synthesize(values, known, random_for(seed)))


def _in_own_range(pixels: Array, unknown: Array, fill: Callable[[Array, Array, float], Array]) -> Array:
    """Run `fill` on values from 0 to 1. No estimate leaves the range of the known values of its channel."""
    known = np.ascontiguousarray(~np.moveaxis(unknown, 2, 0))
    if not known.any(axis=(1, 2)).all():  # all around is transparent
        return np.zeros_like(pixels)
    layers = list(zip(np.moveaxis(pixels, 2, 0), cycle(known)))
    ranges = np.array([_extremes(layer[seen]) for layer, seen in layers])
    span = float(np.ptp(ranges, axis=1).max())
    values, result = np.zeros((len(layers), *pixels.shape[:2]), np.float32), np.empty_like(pixels)
    if span:  # channel by channel, since a hole may be most of a large picture
        for target, (layer, seen), (low, _) in zip(values, layers, ranges, strict=True):
            np.divide(layer - low, span, out=target, where=seen)
        values = fill(values, known, span)
    for channel, (low, high) in enumerate(ranges):
        result[..., channel] = cast_pixels(
            np.clip(values[channel] * np.float64(span) + low, low, high), pixels.dtype
        )
    return result


def _extremes(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())
