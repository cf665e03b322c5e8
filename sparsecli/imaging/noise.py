"""A model of an image's noise: its level, how that follows brightness, and its spectrum."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sparsecli.core.arrays import Array

LAGS = 40  # of an autocorrelation: enough for a patch at a coarser scale
ADDED_PHOTONS = 0.375
LENGTHS = np.array([0, 0.5, 0.7, 1, 1.4, 2, 2.8, 4])  # in pixels


@dataclass(frozen=True)
class Noise:
    """Each channel is divided by its `sigma`, and `basis` turns the channels into luma and chroma.

    The noise of each such component is a sum of parts with autocorrelations exp(−d² / (2·length²)).
    A channel's variance is multiplied by its `growth`, which is given at rising values of `brightness`.
    """

    sigma: Array  # per channel, in the pixels' units; zero for a channel without noise
    brightness: Array
    growth: Array  # channels × brightnesses
    basis: Array
    parts: Array  # components × LENGTHS, their variances

    @classmethod
    def uniform(cls, sigma: float, channels: int) -> Self:
        """White noise of one level."""
        ones = np.ones((channels, 1))
        return cls(sigma * ones[:, 0], np.zeros(1), ones, luma_chroma(ones), ones * (LENGTHS == 0))

    @property
    def photon(self) -> Array:
        """For each channel, one over the typical count of photons; zero where the noise does not grow."""
        rise = np.maximum(self.growth[:, -1] - self.growth[:, 0], 0)
        return (rise * self.sigma / (np.ptp(self.brightness) or 1)) ** 2

    def levels(self, pixels: Array) -> Array:
        """The factor on each component's variance, for pixels that are (channels, ...).

        Few photons have heavier tails than a Gaussian, so a part of one is added, as in Anscombe's transform.
        """
        curves = self.growth + ADDED_PHOTONS * self.photon[:, None]
        levels = [
            np.interp(values, self.brightness, curve) for values, curve in zip(pixels, curves, strict=True)
        ]
        return np.tensordot(self.basis**2, levels, 1)

    def autocorrelation(self) -> Array:
        """components × LAGS × LAGS"""
        lines = falloff(np.arange(LAGS), LENGTHS[:, None])
        return np.einsum("cl,li,lj->cij", self.parts, lines, lines)

    def summary(self) -> dict[str, Any]:
        """For JSON. Sigmas are in the pixels' units."""
        lags = self.autocorrelation()[:, 0, :5]
        return {
            "sigma": _rounded(self.sigma),
            "correlation": [_rounded(each[1:] / (each[0] or 1)) for each in lags],
            "brightness": _rounded(self.brightness),
            "sigma_at_brightness": [_rounded(each) for each in self.sigma[:, None] * np.sqrt(self.growth)],
        }


def falloff(distance: Array, length: Array) -> Array:
    """The correlation of two pixels of a row. A length of zero is white noise."""
    return np.exp(-0.5 * (distance / np.maximum(length, 1e-3)) ** 2)


def luma_chroma(luma: Array) -> Array:
    """Orthonormal rows, the first along `luma`: for three equal entries, R+G+B, R−B and R−2G+B."""
    if len(luma) == 1:
        return np.ones((1, 1))
    return np.linalg.qr(np.column_stack([luma, (1, 0, -1), (1, -2, 1)]))[0].T


def patch_covariance(autocorrelation: Array, size: int) -> Array:
    """Between the pixels of a size × size patch."""
    rows, columns = np.indices((size, size)).reshape(2, -1)
    return autocorrelation[np.abs(rows[:, None] - rows), np.abs(columns[:, None] - columns)]


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values]
