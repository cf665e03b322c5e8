"""Spreading the scores of patches over their pixels, and showing them on the picture."""

from collections.abc import Iterator

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.parallel import spans
from sparsecli.core.signals import SCAN_WORK
from sparsecli.imaging.patch_source import PatchSource
from sparsecli.imaging.patches import Grid
from sparsecli.imaging.plane import from_unit

GLOW = (0.8, 1.6)  # in thresholds: where the red begins, and where it is full


def heat_maps(patches: PatchSource, scores: Array) -> Iterator[tuple[int, int, Array]]:
    """Each image's number, a page's number, and the mean score of the patches over each pixel of that page.

    A pixel that no patch covers has NaN.
    """
    height, width, channels = patches.patch_shape or ()
    first = 0
    for number, image in enumerate(patches.images):
        for page, shape in enumerate(image.shapes):
            grid = Grid((*shape[:2], shape[2] // channels), (height, width, 1), patches.recipe["stride"])
            blocks = (
                np.repeat(scores[first + low : first + high][:, None], height * width, axis=1)
                for low, high in spans(grid.count, SCAN_WORK * height * width, height * width)
            )
            with np.errstate(invalid="ignore"):
                heat = grid.average(blocks).max(axis=2).astype(np.float32)
            yield number, page, heat
            first += grid.count


def glowing(pixels: Array, heat: Array, threshold: float) -> Array:
    """8-bit RGB: the picture in grey, turning red where the heat passes the threshold."""
    grey = np.nan_to_num(pixels.mean(axis=2, dtype=np.float32))
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    glow = 0.8 * np.interp(np.nan_to_num(heat), np.multiply(GLOW, threshold), (0, 1)).astype(np.float32)
    rest = (1 - glow) * grey
    return from_unit(np.stack([rest + glow, rest, rest], axis=2), np.uint8)
