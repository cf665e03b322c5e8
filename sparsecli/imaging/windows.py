"""Sums and means over sliding windows, along the last two axes."""

import numpy as np

from sparsecli.core.arrays import Array


def window_sums(image: Array, taps: Array) -> Array:
    """For each place where a window fits, the sum under it, weighted by the outer product of `taps`."""
    for _ in range(2):
        length = max(image.shape[-2] - len(taps) + 1, 0)
        first, *others = taps.tolist()
        sums = first * image[..., :length, :]
        for start, tap in enumerate(others, 1):
            sums += tap * image[..., start : start + length, :]
        image = sums.swapaxes(-1, -2)
    return image


def box_sums(image: Array, height: int, width: int | None = None) -> Array:
    """`window_sums` with taps of one, by doubling the window. For booleans, whether any is true."""
    for side in height, width or height:
        sums, done = image, 1
        for digit in f"{side:b}"[1:]:
            sums, done = sums[..., :-done, :] + sums[..., done:, :], 2 * done
            if digit == "1":
                sums, done = sums[..., :-1, :] + image[..., done:, :], done + 1
        image = sums.swapaxes(-1, -2)
    return image


def near(marks: Array, reach: int) -> Array:
    """Whether a marked pixel lies within this many rows and columns."""
    return box_sums(padded(marks, reach, reach), 2 * reach + 1)


def padded(image: Array, before: int, after: int, value: float = 0) -> Array:
    """As `np.pad` of the last two axes, which takes longer than the work on a small image does."""
    *leading, height, width = image.shape
    result = np.full((*leading, before + height + after, before + width + after), value, image.dtype)
    result[..., before : before + height, before : before + width] = image
    return result


def local_mean(image: Array, side: int) -> Array:
    """The mean of the side × side window that is centred on each pixel."""
    margins = [(0, 0)] * (image.ndim - 2) + [((side - 1) // 2, side // 2)] * 2
    return box_sums(np.pad(image, margins, "symmetric"), side) / side**2


def coverage(weights: Array, taps: Array) -> Array:
    """The total weight on each pixel, of windows whose weights are given at their first pixels."""
    return window_sums(padded(weights, len(taps) - 1, 0), taps[::-1])


def bell(size: int, taper: float) -> Array:
    """Weights along a patch's side, which fall to about exp(−taper) at its ends."""
    return np.exp(-taper * ((np.arange(size) + 0.5) * 2 / size - 1) ** 2)
