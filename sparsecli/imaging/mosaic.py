"""Drawing atoms side by side."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.plane import from_unit

TARGET_SIDE = 800  # pixels
BORDER = 40  # its grey level


def mosaic(atoms: Array, patch_shape: tuple[int, ...]) -> Array:
    """8-bit pixels, each atom at full contrast. Zero is mid-grey, or black if no value is negative."""
    height, width, channels = patch_shape
    peaks = np.abs(atoms).max(axis=1, keepdims=True)
    values = atoms / np.where(peaks > 0, peaks, 1)
    tiles = from_unit(values if values.min() >= 0 else (values + 1) / 2, np.uint8)
    columns = min(len(atoms), int(np.ceil(np.sqrt(len(atoms) * height / width))))
    rows = -(-len(atoms) // columns)
    zoom = max(1, min(TARGET_SIDE // (columns * width), 96 // width))
    gap = 1 + (zoom > 2)
    cells = np.full((rows * columns, height * zoom + gap, width * zoom + gap, channels), BORDER, np.uint8)
    cells[: len(atoms), gap:, gap:] = tiles.reshape(-1, *patch_shape).repeat(zoom, 1).repeat(zoom, 2)
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    picture = grid.reshape(rows * cells.shape[1], -1, channels)
    return np.pad(picture, ((0, gap), (0, gap), (0, 0)), constant_values=BORDER)
