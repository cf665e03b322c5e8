"""A bounded sample of patches from an image or a stack, from which its noise is measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array
from sparsecli.core.observer import check_stop
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack

SIDE, LEAST_SIDE = 16, 4
MOST_PATCHES = 6000
MOST_PLANES = 24
MORE_TIES = 0.08  # the share of neighbours that are equal, less that of distant pixels
LEAST_SHARE = 0.05  # of the patches, that must be able to hold noise


@dataclass(frozen=True)
class Survey:
    """Patches less their `brightness`, with the range from `low` to `high` mapped to [0, 1]."""

    patches: Array  # float32 (count, channels, side, side)
    brightness: Array  # count × channels
    low: float
    high: float


def survey(stack: Stack, pages: Sequence[int]) -> Survey:
    """Patches from all over some of these pages, which have equal numbers of channels."""
    side = min(SIDE, max(min(stack.shapes[page][:2]) for page in pages))
    pages = [page for page in pages if min(stack.shapes[page][:2]) >= side]
    pages = [pages[index] for index in _spread(len(pages), MOST_PLANES)]
    samples, low, high = [], np.inf, -np.inf
    for page in pages:
        check_stop()
        plane = stack.read(page)
        samples.append(_visible_patches(plane, side, MOST_PATCHES // len(pages)))
        visible = True if plane.alpha is None else (plane.alpha > 0)[..., None]
        if np.any(visible):
            first = plane.pixels[np.unravel_index(np.argmax(visible), plane.pixels.shape[:2])][0]
            low = min(low, float(plane.pixels.min(initial=first, where=visible)))
            high = max(high, float(plane.pixels.max(initial=first, where=visible)))
    patches = np.ascontiguousarray(np.concatenate(samples))
    usable = np.zeros(len(patches), bool)
    if not ((patches == low) | (patches == high)).all():  # blank, or black and white
        usable = _may_hold_noise(patches, high - low)
        usable &= usable.sum() >= LEAST_SHARE * len(usable)
    values = patches[usable].astype(np.float64)
    means = values.mean(axis=(2, 3))
    values -= means[..., None, None]
    values /= high - low
    return Survey(values.astype(np.float32), (means - low) / (high - low), low, high)


def _spread(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _visible_patches(plane: Plane, side: int, most: int) -> Array:
    windows = sliding_window_view(plane.pixels, (side, side), axis=(0, 1))
    height, width = windows.shape[:2]
    step = max(side / 3, np.sqrt(height * width / most))
    grid = np.ix_(*(_spread(length, min(most, int(length / step) + 1)) for length in (height, width)))
    patches = windows[grid].reshape(-1, *windows.shape[2:])
    if plane.alpha is None:
        return patches
    return patches[(sliding_window_view(plane.alpha, (side, side))[grid] > 0).all(axis=(2, 3)).ravel()]


def _may_hold_noise(patches: Array, extent: float) -> Array:
    """False where a patch is partly saturated, padded or drawn.

    There, neighbours are equal more often than other pixels are. In noise they are not, however few its
    values. Smooth patches are kept all the same: their ties come from rounding, and show a clean picture.
    """

    def ties(first: Array, second: Array) -> Array:
        return np.logical_and.reduce(first == second, axis=1).mean(axis=(1, 2), dtype=np.float32)

    near = (ties(patches[:, :, 1:], patches[:, :, :-1]) + ties(patches[..., 1:], patches[..., :-1])) / 2
    usable, suspects = near < 1, np.flatnonzero(near > MORE_TIES)
    patches, near, half = patches[suspects], near[suspects], patches.shape[-1] // 2
    shifted, turned = np.roll(patches, (half, half - 1), (2, 3)), patches[..., ::-1, ::-1]
    far = (ties(patches, shifted) + ties(patches, turned)) / 2
    ranges = np.subtract(patches.max(axis=(2, 3)), patches.min(axis=(2, 3)), dtype=np.float64)
    smooth = ranges.max(axis=1) < 0.03 * extent
    doubtful = ~smooth & (near > 0.3) & (near < 1)
    drawn = near - far > MORE_TIES
    if doubtful.any() and np.median((near - far)[doubtful] / (1.001 - far[doubtful])) > MORE_TIES:
        drawn |= doubtful  # fine print, which one patch is too small to tell from sparse photons
    usable[suspects] &= smooth | ~drawn
    return usable
