"""The spectrum of the flattest patches, and how much of it is noise."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.bases import cosines
from sparsecli.imaging.noise import LENGTHS, falloff

EDGES = np.array([1, 2.5, 3.7, 5, 6.5, 8, 10, 12, 14, 16.5]) / 16  # 1 is half a cycle a pixel
TINY = 1e-30
WHITE_FALL = 3.5  # the least that a picture's own spectrum falls from the upper bands to the top ones


@dataclass(frozen=True)
class Bands:
    """Rings of the cosine spectrum of a patch.

    Each is split in two halves. Patches are chosen by one half and measured on the other, or the
    flattest would be those whose noise happens to be weak.
    """

    side: int

    @cached_property
    def radii(self) -> Array:
        return np.hypot(*np.indices((self.side, self.side))).ravel() / self.side

    @cached_property
    def members(self) -> Array:
        """halves × bands × coefficients"""
        rings = np.digitize(self.radii, EDGES) == np.arange(1, len(EDGES) + 1)[:, None]
        rings &= np.indices((self.side, self.side)).min(axis=0).ravel() > 0  # slopes and straight edges
        rings = rings[rings.sum(axis=1) > 1]
        return np.array([rings & (rings.cumsum(axis=1) % 2 == half) for half in (0, 1)])

    @cached_property
    def sizes(self) -> Array:
        return self.members.sum(axis=(0, 2))

    @cached_property
    def frequencies(self) -> Array:
        return self.means(self.radii)

    @cached_property
    def basis(self) -> Array:
        return cosines((self.side,))

    @cached_property
    def shapes(self) -> Array:
        """LENGTHS × bands: the energies of noise with unit variance and that length of correlation."""
        places = np.arange(self.side)
        covariances = falloff(places[:, None] - places, LENGTHS[:, None, None])
        lines = np.diagonal(self.basis @ covariances @ self.basis.T, axis1=1, axis2=2)
        return self.means((lines[:, :, None] * lines[:, None]).reshape(len(LENGTHS), -1))

    def means(self, spectra: Array) -> Array:
        return spectra @ self.members.sum(axis=0).T / self.sizes

    def transform(self, patches: Array) -> Array:
        basis = self.basis.astype(patches.dtype)
        lines = (patches.reshape(-1, self.side) @ basis.T).reshape(patches.shape)
        return (basis @ lines).reshape(*patches.shape[:-2], -1)

    def patches(self, coefficients: Array) -> Array:
        """The inverse of `transform`."""
        return self.basis.T @ coefficients.reshape(-1, self.side, self.side) @ self.basis

    def energies(self, coefficients: Array) -> Array:
        """From (..., coefficients) to (..., halves, bands) of mean squares."""
        averaging = (self.members / self.members.sum(axis=2, keepdims=True)).reshape(-1, self.side**2)
        squares = coefficients.reshape(-1, self.side**2) ** 2
        return (squares @ averaging.T.astype(squares.dtype)).reshape(*coefficients.shape[:-1], 2, -1)


bands_of = cache(Bands)


def flattest(energies: Array, least: float) -> Array:
    """Weights (patches × halves, summing to one) on the halves whose other half is near the flattest.

    `energies` is patches × channels × halves × bands. At least the share `least` of them is taken.
    """
    count, channels, _, bands = energies.shape
    lower = energies[..., : max(bands - 2, 3)]
    typical = np.sort(lower.transpose(1, 3, 0, 2).reshape(channels, -1, 2 * count))[..., count // 2]
    detail = np.einsum("pchb,cb->ph", lower, 1 / (typical + TINY))
    floor, enough = np.sort(detail, axis=0)[[count // 25, min(max(int(least * count), 8), count) - 1]]
    chosen = (detail <= np.maximum(1.5 * floor, enough))[:, ::-1]
    return chosen / chosen.sum()


def white_level(spectra: Array, bands: Bands) -> tuple[Array, Array]:
    """The variance of white noise in spectra (..., bands), and the share of the highest bands that it is not.

    Noise is level. The more a spectrum still falls at its end, the more of that end is the picture's.
    """
    top = bands.sizes * (bands.frequencies >= min(0.85, bands.frequencies[-1]))
    upper = bands.sizes * (bands.frequencies > 0.55) - top
    level = spectra @ top / top.sum() + TINY
    fall = spectra @ upper / max(upper.sum(), 1) / level
    detail = np.clip((fall - 1) / (WHITE_FALL - 1), 0, 1)
    dip = spectra[..., bands.sizes >= min(12, bands.sizes.max())].min(axis=-1)  # as between a pattern's peaks
    return np.minimum(level * (1 - detail**1.5), 2 * dip + TINY), detail


def correlated_parts(spectrum: Array, lowest: float, bands: Bands) -> Array:
    """The variance at each of LENGTHS, of noise that has this spectrum but for the picture's share.

    A picture's spectrum goes on growing towards low frequencies. That of noise levels off, at e times its
    value where an octave holds most of it, if the correlation is Gaussian. That place is above `lowest`.
    """
    peak = np.argmax(spectrum * bands.frequencies**2 * (bands.frequencies > lowest))
    plateau = np.e * spectrum[peak]
    picture = max(spectrum[0] - plateau, 0) * (bands.frequencies[0] / bands.frequencies) ** 2.5
    spectrum = np.minimum(np.maximum(spectrum - picture, spectrum / 3), plateau) + TINY
    shapes = bands.shapes / spectrum
    parts = 1 / shapes.max(axis=1)
    for _ in range(200):  # multiplicative updates for the Itakura–Saito divergence
        inverse = 1 / (parts @ shapes)
        parts *= (shapes @ inverse**2) / (shapes @ inverse)
    return parts
