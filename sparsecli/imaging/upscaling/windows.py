"""What is seen around a low-resolution pixel, and what is predicted there.

A window is 7×7 pixels less its centre's value. Its features, which the atoms describe, are its middle 5×5
with the edges stressed. Its detail is what smooth enlargement lacks under its middle 3×3: for each of those
pixels, row by row, the scale × scale values that it becomes.
"""

from functools import cache

import numpy as np

from sparsecli.core.arrays import Array

WINDOW_SIDE, FEATURE_SIDE, DETAIL_SIDE = 7, 5, 3
RADIUS = WINDOW_SIDE // 2
TAPER = 1.5  # pixels: the deviation of the Gaussian that weights a window's differences
CURVATURE = 0.3  # the weight of second differences, against first


def offsets(side: int, pitch: int) -> Array:
    """From the centre of a square to each of its pixels, in a flat image whose rows are `pitch` apart."""
    steps = np.arange(side, dtype=np.int64) - side // 2
    return (steps[:, None] * pitch + steps).ravel()


def centres_of(image: Array) -> Array:
    """The flat positions that have a whole window around them."""
    return np.arange(image.size).reshape(image.shape)[RADIUS:-RADIUS, RADIUS:-RADIUS].ravel()


def features_of(windows: Array) -> Array:
    """Rows may go on after their window."""
    return windows[:, WINDOW_SIDE**2 // 2 + offsets(FEATURE_SIDE, WINDOW_SIDE)] @ stressing()


@cache
def stressing() -> Array:
    """The symmetric matrix after which two patches are as far apart as their weighted differences are."""
    pixels = np.eye(FEATURE_SIDE**2).reshape(-1, FEATURE_SIDE, FEATURE_SIDE)
    metric = np.zeros((len(pixels), len(pixels)))
    for order, weight in ((1, 1.0), (2, CURVATURE)):
        for axis in (1, 2):
            differences = np.diff(pixels, order, axis)
            down, across = (np.arange(length) - (length - 1) / 2 for length in differences.shape[1:])
            taper = np.exp(-(down[:, None] ** 2 + across**2) / (2 * TAPER**2))
            weighted = (weight * taper * differences).reshape(len(pixels), -1)
            metric += weighted @ weighted.T
    values, vectors = np.linalg.eigh(metric)
    values[0] = 0  # that of a flat patch, but for rounding
    return ((vectors * np.sqrt(values)) @ vectors.T).astype(np.float32)


def by_pixel(high: Array, scale: int) -> Array:
    """A row for each low-resolution pixel, holding the values that it becomes."""
    return high.reshape(len(high) // scale, scale, -1, scale).swapaxes(1, 2).reshape(-1, scale * scale)


def as_image(rows: Array, scale: int) -> Array:
    """The inverse of `by_pixel`, from (height, width, scale²)."""
    height, width, _ = rows.shape
    runs = rows.view(f"V{scale * rows.itemsize}")  # each is copied as one item
    return np.ascontiguousarray(runs.swapaxes(1, 2)).view(rows.dtype).reshape(height * scale, width * scale)
