"""What denoising and inpainting on a dictionary share. Atoms here are (count, height, width, channels)."""

from collections.abc import Callable
from math import prod

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import map_blocks, spans
from sparsecli.errors import InputError
from sparsecli.imaging.patches import Grid
from sparsecli.imaging.windows import box_sums

SIDES = {1: 8, 3: 7}  # of the atoms that are learned, by the channels


def learned_shape(picture: tuple[int, ...]) -> tuple[int, ...]:
    side = SIDES[picture[2]]
    return min(side, picture[0]), min(side, picture[1]), picture[2]


def check_fit(atoms: Array, picture: tuple[int, ...], name: str = "image") -> None:
    _, height, width, channels = atoms.shape
    if picture[0] < height or picture[1] < width:
        raise InputError(f"{name}: is smaller than the atoms of {width}x{height} pixels; drop --dictionary")
    if picture[2] < channels:
        raise InputError(f"{name}: is grey and the atoms are in colour; learn grey ones with --per-channel")


def layers(patch: tuple[int, ...], dtype: np.dtype) -> Array:
    """For each channel, a flattened patch that is one in that channel alone."""
    return np.tile(np.eye(patch[2], dtype=dtype), patch[0] * patch[1])


def centred(rows: Array, patch: tuple[int, ...]) -> Array:
    """Flattened patches, less the mean of each channel."""
    marks = layers(patch, rows.dtype)
    return rows - (rows @ marks.T / (patch[0] * patch[1])).dot(marks)


def weighted_sums(
    estimate: Callable[[Array], tuple[Array, Array]], grid: Grid, numbers: Array, work: float
) -> tuple[Array, Array]:
    """The weighted sum of the numbered patches, as a picture, and their weights at their first pixels.

    `estimate` gives the float32 patches and a weight for each, at this `work` a patch.
    """
    (height, width, channels), (down, across, _) = grid.picture, grid.patch
    sums, weights = np.zeros((height, width * channels)), np.zeros((height - down + 1, width - across + 1, 1))
    blocks = [numbers[start:stop] for start, stop in spans(len(numbers), work, prod(grid.patch))]
    for block, (patches, shares) in zip(blocks, map_blocks(estimate, blocks), strict=True):
        _, tops, lefts = grid.corners(block)
        patches *= shares[:, None]
        kernel("pasting", np.float32).paste(
            patches.reshape(len(block), down, -1), tops, lefts * channels, sums
        )
        weights[tops, lefts, 0] = shares
    return sums.reshape(grid.picture), weights


def patch_sums(pixels: Array, patch: tuple[int, ...]) -> Array:
    """For each place where a patch fits, the sum of each channel under it."""
    return np.moveaxis(box_sums(np.moveaxis(pixels, 2, 0), *patch[:2]), 0, 2)


def spread(values: Array, patch: tuple[int, ...]) -> Array:
    """For each pixel, the sum of the values of the patches over it, which are given at their first pixels."""
    return patch_sums(np.pad(values, [(patch[0] - 1,) * 2, (patch[1] - 1,) * 2, (0, 0)]), patch)
