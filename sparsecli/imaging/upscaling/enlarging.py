"""Enlarging a plane tile by tile: predict the detail of its luma, then back-project every channel."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple, Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.upscaling.resampling import back_projected, resized
from sparsecli.imaging.upscaling.tones import cropped, tones_of
from sparsecli.imaging.upscaling.windows import DETAIL_SIDE, RADIUS, as_image

TILE_SIDE = 256
MARGIN = 10  # a window's reach and back-projection's: nothing farther off has a say in a pixel


class Predictor(Protocol):
    def add_details(self, image: Array, canvas: Array) -> None:
        """Add the detail of every whole window to the canvas, which has a row for each pixel."""


def enlarge(plane: Plane, scale: int, predictor: Predictor | None) -> Plane:
    """In the plane's own type. With no predictor it is bicubic enlargement and back-projection."""
    height, width, channels = plane.pixels.shape
    pixels = np.empty((scale * height, scale * width, channels), plane.pixels.dtype)
    alpha = None if plane.alpha is None else np.empty(pixels.shape[:2], plane.alpha.dtype)
    tiles = list(product(_cuts(height, scale), _cuts(width, scale)))
    pieces = [cropped(plane, rows.seen, columns.seen) for rows, columns in tiles]
    enlarged = map_blocks(partial(_enlarge_tile, scale, predictor), pieces, "Enlarging")
    for (rows, columns), large in zip(tiles, enlarged, strict=True):
        inner = cropped(large, rows.kept, columns.kept)
        pixels[rows.place, columns.place] = inner.pixels
        if alpha is not None:
            alpha[rows.place, columns.place] = inner.alpha
    if alpha is not None and plane.alpha is not None:
        np.clip(alpha, plane.alpha.min(), plane.alpha.max(), out=alpha)
    return Plane(pixels, alpha)


class Cut(NamedTuple):
    """Along one axis: what a tile sees, what is kept of its enlargement, and where that goes."""

    seen: slice
    kept: slice
    place: slice


def _cuts(length: int, scale: int) -> Iterator[Cut]:
    count = -(-length // TILE_SIDE)
    for start, stop in pairwise(index * length // count for index in range(count + 1)):
        first = max(start - MARGIN, 0)
        kept = slice(scale * (start - first), scale * (stop - first))
        yield Cut(slice(first, stop + MARGIN), kept, slice(scale * start, scale * stop))


def _enlarge_tile(scale: int, predictor: Predictor | None, tile: Plane) -> Plane:
    tones, (height, width, _) = tones_of(tile), tile.pixels.shape
    detail = np.zeros((scale * height, scale * width), np.float32)
    if predictor is not None and tones.spread:
        detail = _detail(tones.luma, scale, predictor)
    pixels = tones.pixels(back_projected(tones.values, detail, scale), tile.pixels.dtype)
    if tile.alpha is None:
        return Plane(pixels)
    cover = tones_of(Plane(tile.alpha[..., None]))
    return Plane(pixels, cover.pixels(resized(cover.values, *detail.shape), tile.alpha.dtype)[..., 0])


def _detail(luma: Array, scale: int, predictor: Predictor) -> Array:
    """The mean of the predictions over each pixel. The image is continued, so that all have as many."""
    rim = RADIUS + DETAIL_SIDE // 2
    image = np.pad(luma, rim, "edge")
    canvas = np.zeros((image.size, scale * scale), np.float32)
    predictor.add_details(image, canvas)
    return as_image(canvas.reshape(*image.shape, -1)[rim:-rim, rim:-rim], scale) / DETAIL_SIDE**2
