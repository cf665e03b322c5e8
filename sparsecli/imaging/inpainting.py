"""Filling the missing values of a plane: narrow damage by the chosen method, and then wide holes."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np

from sparsecli.core.iteration import random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.damage import Piece, any_channel, narrow_pieces, wide_holes
from sparsecli.imaging.plane import Array, cast_pixels
from sparsecli.imaging.smooth_fill import smooth_fill

HOLE_BYTES = 160  # for each pixel of a wide hole and its surroundings
LEAST_MEASURED = 0.15  # of a hole's surroundings; with less there is no texture to copy

Crop: TypeAlias = tuple[Array, Array, Array]  # pixels, which of their values are unknown, and a further mask


class Filler(Protocol):
    def __call__(self, values: Array, known: Array, wanted: Array, sigma: float) -> Array:
        """`values` (channels, height, width), with estimates where not `known`: good ones where `wanted`.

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

    def fill(function: Callable[[Crop], Array], pieces: list[Piece], source: Array, label: str) -> None:
        crops = [(source[piece.box], unknown[piece.box], narrow[piece.box]) for piece in pieces]
        for piece, values in zip(pieces, map_blocks(function, crops, label if crops else None), strict=True):
            np.copyto(result[piece.box], values, where=piece.own[..., None] & missing[piece.box])

    fill(partial(_fill_narrow, filler, sigma), list(narrow_pieces(narrow)), pixels, "Filling")
    # No hole reads what another writes, so the order in which they finish does not matter.
    fill(partial(_fill_wide, seed), holes, result, "Filling holes")
    return result


def smoothly_filled(pixels: Array, unknown: Array) -> Array:
    return _in_own_range(pixels, unknown, lambda values, known, _: smooth_fill(values, known))


def _fill_narrow(filler: Filler, sigma: float, crop: Crop) -> Array:
    pixels, unknown, wanted = crop
    return _in_own_range(
        pixels, unknown, lambda values, known, span: filler(values, known, wanted, sigma / span)
    )


def _fill_wide(seed: int, crop: Crop) -> Array:
    from sparsecli.imaging.synthesis import synthesize

    pixels, unknown, filled = crop
    left = unknown & ~filled[..., None]
    if np.count_nonzero(~unknown) < LEAST_MEASURED * np.count_nonzero(~left):
        return smoothly_filled(pixels, unknown)
    return _in_own_range(pixels, left, lambda values, known, _: synthesize(values, known, random_for(seed)))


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
