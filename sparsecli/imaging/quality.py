"""How near an image is to a clean one: PSNR, and the SSIM of Wang, Bovik, Sheikh and Simoncelli (2004)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.plane import to_unit
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.windows import window_sums

WINDOW_SIGMA, WINDOW_RADIUS = 1.5, 5
STRIP_PIXELS = 1 << 20

Scale: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Quality:
    psnr: float  # in dB; infinite for equal images
    ssim: float


def compare(result: Stack, clean: Stack) -> Quality:
    """Over all pages and colour channels. The peak is an integer type's range, or else the clean values'."""
    pages = range(len(clean))
    floats = (pixels for page in pages if (pixels := clean.read(page).pixels).dtype.kind == "f")
    extremes = [float(extreme) for pixels in floats for extreme in (pixels.min(), pixels.max())] or [0.0]
    float_peak = max(extremes) - min(extremes) or abs(extremes[0]) or 1.0
    sums = np.zeros(4)
    for page in pages:
        pixels, truth = result.read(page).pixels, clean.read(page).pixels
        sums += _plane_sums(pixels, truth, float_peak)
    squares, values, similarity, windows = sums.tolist()
    return Quality(-10 * math.log10(squares / values) if squares else math.inf, similarity / windows)


def _plane_sums(pixels: Array, truth: Array, float_peak: float) -> Array:
    """The squared error, the number of values, the summed SSIM and the number of windows."""
    height, width, channels = truth.shape
    radius = min(WINDOW_RADIUS, (min(height, width) - 1) // 2)
    rows, sums = max(64, STRIP_PIXELS // width), np.zeros(4)
    measure, measure_truth = _scales(pixels, truth, float_peak)
    for top in range(0, height, rows):
        strip = slice(top, top + rows + 2 * radius)
        for channel in range(channels):
            first, second = measure(pixels[strip, :, channel]), measure_truth(truth[strip, :, channel])
            errors, similarity = np.square(first - second)[:rows], _similarity(first, second, radius)
            sums += errors.sum(), errors.size, similarity.sum(), similarity.size
    return sums


def _scales(pixels: Array, truth: Array, float_peak: float) -> tuple[Scale, Scale]:
    """How to bring each of the two to a peak of one."""
    unit = partial(to_unit, float_dtype=np.float64)
    is_float = [values.dtype.kind == "f" for values in (pixels, truth)]
    if not any(is_float):
        return unit, unit
    if all(is_float):
        return (lambda values: unit(values) / float_peak,) * 2
    # Beside integers, floats may be in the same units or in [0, 1]. They are clamped, as a cast would do.
    floats, integers = (pixels, truth) if is_float[0] else (truth, pixels)
    low, high = (
        (0, 1) if integers.dtype == bool else (np.iinfo(integers.dtype).min, np.iinfo(integers.dtype).max)
    )
    mean, level = floats.mean(dtype=np.float64), integers.mean(dtype=np.float64)
    if abs(mean - level) > abs(mean * (high - low) + low - level):
        low, high = 0, 1

    def clamped(values: Array) -> Array:
        return np.clip((unit(values) - low) / (high - low), 0, 1)

    return (clamped, unit) if is_float[0] else (unit, clamped)


def _similarity(first: Array, second: Array, radius: int) -> Array:
    """The SSIM of every whole window, for a peak of one."""
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / WINDOW_SIGMA) ** 2)
    mean = partial(window_sums, taps=taps / taps.sum())
    first_mean, second_mean = mean(first), mean(second)
    product, squares = first_mean * second_mean, first_mean**2 + second_mean**2
    covariance, variances = mean(first * second) - product, mean(first**2 + second**2) - squares
    of_means = (2 * product + 0.01**2) / (squares + 0.01**2)
    return of_means * (2 * covariance + 0.03**2) / (variances + 0.03**2)
