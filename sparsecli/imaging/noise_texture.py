"""Telling noise from the fine texture of a clean picture. The thresholds were fitted on training images."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.noise_spectrum import TINY, Bands, white_level


@dataclass(frozen=True)
class Grain:
    """What the flattest patches hold, which may be either.

    The larger the `share` of the picture's variance that is at stake, the plainer the signs of noise must be.
    """

    bands: Bands
    luma: Array  # patches × coefficients
    spectra: Array  # components × bands

    def trust(self, parts: Array, share: float) -> Array:
        """For each component, from 0 to 1, how far the correlated `parts` are noise.

        A camera's noise is about as strong in chroma as in luma, and texture is not: so more is believed of
        colour, as far as the chroma bears it out.
        """
        falls = self.spectra[:, 2:6].mean(axis=1) / self.spectra[:, -2:].mean(axis=1)
        doubt = self._signs(falls[0]) / np.interp(share, [0.06, 0.3], [1, 0.3])
        trust = np.full(len(parts), np.interp(doubt, [1.8, 2.5], [1, 0]))
        if len(parts) > 1:
            coarse = parts @ self.bands.shapes[:, 0]
            borne_out = min(np.interp(doubt, [2.5, 4], [7, 2.5]) * coarse[1:].mean() / coarse[0], 1) ** 2
            trust = np.maximum(trust, np.interp(doubt, [4.3, 6], [1, 0]) * np.array([borne_out, 1, 1]))
        return trust * np.interp(falls.max(), [3, 5], [0, 1])

    def belief(self, share: float) -> float:
        """From 0 to 1, the factor on the measured sigma. Noise has no direction; blades and threads have.

        A spectrum that ends level is that of white noise, whatever lies under it.
        """
        colour = min(np.sqrt(self.spectra[1:, :3].sum() / 2 / self.spectra[0, :3].sum()), 1)
        stake = max(share / 0.02, 1) ** (0.6 * (1 - colour))
        is_directed = np.interp(stake * (self._directedness() - 1.5), [2, 4.5, 10], [0, 0.5, 1])
        is_falling = np.interp(white_level(self.spectra[0], self.bands)[1], [0.35, 0.65], [0, 1])
        return float(1 - is_directed * is_falling)

    def _directedness(self) -> float:
        """How much more alike neighbours are in one direction than across it: about 1 for noise.

        One direction that all patches share counts for little, as a scanner's noise has one too.
        """
        patches, freedom = self._whitened(0.5, np.inf)

        def likeness(first: Array, second: Array) -> Array:
            return np.einsum("pij,pij->p", first, second)

        down, across = (
            likeness(patches[:, 1:], patches[:, :-1]),
            likeness(patches[..., 1:], patches[..., :-1]),
        )
        falling = likeness(patches[:, 1:, 1:], patches[:, :-1, :-1])
        rising = likeness(patches[:, 1:, :-1], patches[:, :-1, 1:])
        leanings = np.array([down - across, falling - rising]) / (likeness(patches, patches) + TINY)
        leanings *= np.sqrt(freedom / 2)
        return float(min((leanings**2).mean(), leanings.var(axis=1).mean() ** 2))

    def _signs(self, last_fall: float) -> float:
        """The signs of texture in the luma, added up. Each counts about one where it begins to be telling.

        Noise is Gaussian and even. Its spectrum is level at first and then falls steeply, where a texture's
        falls throughout.
        """
        spectrum, squares = self.spectra[0], self._whitened(0.22, 0.8)[0] ** 2 + TINY
        variances = squares.mean(axis=(1, 2))
        kurtosis = np.median((squares**2).mean(axis=(1, 2)) / variances**2)
        first_fall = spectrum[:2].mean() / np.exp(np.log(spectrum[2:6]).mean())
        signs = (
            (kurtosis - 3) / 0.35,
            (np.log(variances).std() - 0.15) / 0.15,
            np.log(first_fall / 3) / 0.6,
            1.5 * np.log(14 / last_fall),
        )
        return float(np.maximum(signs, 0).sum())

    def _whitened(self, low: float, high: float) -> tuple[Array, int]:
        """The luma patches with a level spectrum between two frequencies, and the coefficients there."""
        is_kept = (self.bands.frequencies > low) & (self.bands.frequencies < high)
        gains = is_kept / np.sqrt(self.spectra[0]) @ self.bands.members.any(axis=0)
        return self.bands.patches(self.luma * gains), int(np.count_nonzero(gains))
