"""Measuring noise from the flattest patches of an image."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array, sum_of_squares
from sparsecli.imaging.noise import LENGTHS, Noise, luma_chroma
from sparsecli.imaging.noise_growth import bins_of, variance_curve
from sparsecli.imaging.noise_spectrum import TINY, bands_of, correlated_parts, flattest, white_level
from sparsecli.imaging.noise_survey import SIDE, Survey
from sparsecli.imaging.noise_texture import Grain

LEAST_FOR_SPECTRUM = 60  # patches
LEAST_SHARE = 0.03  # of the patches, that count as flat
LOWEST_PEAKS = (0.25, 0, 0)  # chroma noise may be coarser, since pictures have little detail in chroma


@dataclass(frozen=True)
class Flat:
    """The flattest patches, in luma and chroma, with the noise's growth divided out."""

    knots: Array
    growth: Array  # channels × knots
    typical: Array  # the variance that each channel was divided by, where its growth is one
    basis: Array
    grain: Grain


class Sample:
    """The spectra of a survey's patches."""

    def __init__(self, survey: Survey) -> None:
        self.bands, self.brightness = bands_of(survey.patches.shape[-1]), survey.brightness.T
        self.black = -survey.low / (survey.high - survey.low)
        self.coefficients = self.bands.transform(survey.patches)
        energies = self.bands.energies(self.coefficients).astype(float)
        self.bins = [bins_of(at, energies[:, channel]) for channel, at in enumerate(self.brightness)]
        self.detail = energies[..., 0].mean(axis=(0, 2))  # the picture's own, in each channel

    def flat(self, white: bool) -> Flat:
        curves = [variance_curve(bins, self.bands, self.black, white) for bins in self.bins]
        knots = np.unique(np.concatenate([at for at, _ in curves]))
        local = np.array([np.interp(at, *curve) for at, curve in zip(self.brightness, curves, strict=True)]).T
        typical = local.mean(axis=0)
        growth = np.array([np.interp(knots, *curve) for curve in curves]) / typical[:, None]
        live = typical > 1000 * TINY
        basis = luma_chroma(live * np.sqrt(self.detail / typical))
        components = (basis * (live / np.sqrt(local))[:, None]).astype(np.float32) @ self.coefficients
        energies = self.bands.energies(components).astype(float)
        weights = flattest(energies, LEAST_SHARE)
        spectra = np.einsum("ph,pchb->cb", weights, energies) + TINY
        grain = Grain(self.bands, components[weights.any(axis=1), 0], spectra)
        return Flat(knots, growth, typical * live, basis, grain)


def measure_noise(survey: Survey) -> Noise:
    """Correlated noise as far as the flattest patches give grounds for it, and else white noise."""
    count, channels, side, _ = survey.patches.shape
    if not count:
        return Noise.uniform(0, channels)
    sample, bands, extent = Sample(survey), bands_of(side), survey.high - survey.low
    variance = survey.brightness.var(axis=0).sum() + sum_of_squares(survey.patches) / (count * side**2)
    trust, correlated = np.zeros(channels), np.zeros(1)
    if side == SIDE and count >= LEAST_FOR_SPECTRUM:
        flat = sample.flat(white=False)
        spectra = zip(flat.grain.spectra, LOWEST_PEAKS, strict=False)
        correlated = np.array([correlated_parts(spectrum, lowest, bands) for spectrum, lowest in spectra])
        trust = flat.grain.trust(correlated, correlated.sum() * flat.typical.mean() / variance)
    if not trust.any():
        flat = sample.flat(white=True)
    white = np.outer(white_level(flat.grain.spectra, bands)[0], LENGTHS == 0)
    parts = white + trust[:, None] * (correlated - white)
    total = parts.sum() / channels
    if not total > 10 * TINY:
        return Noise.uniform(0, channels)
    sigma = extent * np.sqrt(total * flat.typical) * flat.grain.belief(total * flat.typical.sum() / variance)
    return Noise(sigma, survey.low + extent * flat.knots, flat.growth, flat.basis, parts / total)
