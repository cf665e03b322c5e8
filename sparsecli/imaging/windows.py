"""Sums and means over sliding windows, along the last two axes."""

import numpy as np

from sparsecli.core.arrays import Array


def window_sums(image: Array, taps: Array) -> Array:
    """For each place where a window fits, the sum under it, weighted by the outer product of `taps`."""
    for _ in range(2):
        length = image.shape[-2] - len(taps) + 1
        sums = np.zeros_like(image[..., :length, :])
        for start, tap in enumerate(taps.tolist()):
            part = image[..., start : start + length, :]
            sums += part if tap == 1 else tap * part
        image = sums.swapaxes(-1, -2)
    return image


def padded(image: Array, before: int, after: int, **how: object) -> Array:
    """`np.pad` of the last two axes."""
    return np.pad(image, [(0, 0)] * (image.ndim - 2) + [(before, after)] * 2, **how)  # type: ignore[call-overload]


def local_mean(image: Array, side: int) -> Array:
    """The mean of the side × side window that is centred on each pixel."""
    mirrored = padded(image, (side - 1) // 2, side // 2, mode="symmetric")
    return window_sums(mirrored, np.ones(side)) / side**2


def coverage(weights: Array, taps: Array) -> Array:
    """The total weight on each pixel, of windows whose weights are given at their first pixels."""
    return window_sums(padded(weights, len(taps) - 1, 0), taps[::-1])


def bell(size: int, taper: float) -> Array:
    """Weights along a patch's side, which fall to about exp(−taper) at its ends."""
    return np.exp(-taper * ((np.arange(size) + 0.5) * 2 / size - 1) ** 2)
