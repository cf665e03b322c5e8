"""Training pairs: windows of reduced copies of images, with the detail that the reduction lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import isqrt, prod

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import random_for
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.upscaling.resampling import lifted, resized
from sparsecli.imaging.upscaling.tones import cropped, tones_of
from sparsecli.imaging.upscaling.windows import DETAIL_SIDE, RADIUS, WINDOW_SIDE, by_pixel, centres_of

SIZES = (1.0, 0.8, 0.9, 0.7, 0.6)  # at which an image is taken for the sharp one
CROP_SIDE = 80  # low-resolution pixels
LEAST_PAGES = 16  # to draw on, however few examples are wanted
MOST_COPIES = 32  # of one image: more turns, shifts and sizes teach nothing new
PAGES, CROPS = 10, 11  # occasions for random numbers


@dataclass(frozen=True)
class Crop:
    low: Array
    detail: Array  # a row for each pixel of `low`

    def __len__(self) -> int:
        return self.low[RADIUS:-RADIUS, RADIUS:-RADIUS].size


class Examples:
    """The crops end to end. Neighbouring windows share their pixels, so they are cut only when wanted."""

    def __init__(self, crops: Sequence[Crop]) -> None:
        centres = [centres_of(crop.low) for crop in crops]
        counts, starts = list(map(len, centres)), np.cumsum([0, *(crop.low.size for crop in crops[:-1])])
        self._centres = np.concatenate(centres) + np.repeat(starts, counts)
        self._pitches = np.repeat([crop.low.shape[1] for crop in crops], counts)
        self._low = np.concatenate([crop.low.ravel() for crop in crops])
        self._detail = np.concatenate([crop.detail for crop in crops])

    def __len__(self) -> int:
        return len(self._centres)

    def cut(self, numbers: Array) -> Array:
        """A row for each example: its window, then its detail."""
        rows = np.empty((len(numbers), WINDOW_SIDE**2 + DETAIL_SIDE**2 * self._detail.shape[1]), np.float32)
        places = self._centres[numbers], self._pitches[numbers]
        kernel("anchors", np.float32).cut_examples(
            self._low, self._detail, *places, WINDOW_SIDE, DETAIL_SIDE, rows
        )
        return rows


def least_side(scale: int) -> int:
    """Of an image that gives any example."""
    return scale * WINDOW_SIDE


def distinct_examples(image: Stack, scale: int) -> int:
    """The whole windows in one reduced copy of each page."""
    return sum(prod(max(0, length // scale - 2 * RADIUS) for length in shape[:2]) for shape in image.shapes)


def collect_crops(images: Sequence[Stack], scale: int, count: int, seed: int) -> list[Crop]:
    """With about `count` windows in all, an equal share from each page. Flat crops are left out."""
    pages = [
        (image, page)
        for image in images
        for page, shape in enumerate(image.shapes)
        if min(shape[:2]) >= least_side(scale)
    ]
    chosen = np.sort(
        random_for(seed, PAGES).permutation(len(pages))[: max(LEAST_PAGES, count // CROP_SIDE**2)]
    )
    cut = partial(_crops_of, scale, count // max(len(chosen), 1), seed)
    found = map_blocks(cut, [(int(number), *pages[number]) for number in chosen], "Reading")
    return [crop for crops in found for crop in crops]


def _crops_of(scale: int, share: int, seed: int, source: tuple[int, Stack, int]) -> list[Crop]:
    number, image, page = source
    plane, random = image.read(page), random_for(seed, CROPS, number)
    wanted = max(1, min(share, MOST_COPIES * plane.pixels[..., 0].size // scale**2))
    crops: list[Crop] = []
    units: list[float] = []
    while wanted > 0:
        side = min(CROP_SIDE, isqrt(wanted - 1) + WINDOW_SIDE)
        crop, unit = _random_crop(plane, scale, side, number + len(crops), random)
        crops.append(crop)
        units.append(unit)
        wanted -= len(crop)
    # Each page counts alike, whatever its units and its contrast.
    steps = [unit * _mean_step(crop.low) for crop, unit in zip(crops, units, strict=True)]
    contrast = float(np.average(steps, weights=list(map(len, crops))))
    return [
        Crop(crop.low * (unit / contrast), crop.detail * (unit / contrast))
        for crop, unit, step in zip(crops, units, steps, strict=True)
        if step
    ]


def _mean_step(low: Array) -> float:
    return float(np.abs(np.diff(low)).mean() + np.abs(np.diff(low.T)).mean())


def _random_crop(
    plane: Plane, scale: int, side: int, turn: int, random: np.random.Generator
) -> tuple[Crop, float]:
    """With the unit of its values. `turn` runs through the sizes and the eight symmetries."""
    size = max(SIZES[turn % len(SIZES)], least_side(scale) / min(plane.pixels.shape[:2]))
    spans, shape = [], []
    for length in plane.pixels.shape[:2]:
        shape.append(max(WINDOW_SIDE, min(side, int(length * size - scale + 1) // scale)))
        taken = min(length, round(shape[-1] * scale / size))
        start = int(random.integers(length - taken + 1))
        spans.append(slice(start, start + taken))
    tones = tones_of(cropped(plane, *spans))
    high = resized(tones.luma, shape[0] * scale, shape[1] * scale)
    high = np.ascontiguousarray(np.rot90(high.T if turn & 4 else high, turn))
    low = resized(high, len(high) // scale, high.shape[1] // scale)
    return Crop(low, by_pixel(high - lifted(low, scale), scale)), tones.spread
