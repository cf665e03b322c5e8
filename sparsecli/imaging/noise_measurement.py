"""Measuring noise from the flattest patches of an image."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.noise import LENGTHS, Noise, luma_chroma
from sparsecli.imaging.noise_growth import variance_curve
from sparsecli.imaging.noise_spectrum import TINY, Bands, correlated_parts, flattest, white_level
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


def measure_noise(survey: Survey) -> Noise:
    """Correlated noise as far as the flattest patches give grounds for it, and else white noise."""
    count, channels, side, _ = survey.patches.shape
    if not count:
        return Noise.uniform(0, channels)
    bands, brightness = Bands(side), survey.patches.mean(axis=(2, 3))
    coefficients = bands.transform((survey.patches - brightness[..., None, None]).astype(np.float32))
    extent, variance = survey.high - survey.low, survey.patches.var(axis=(0, 2, 3)).sum()
    flattest_for = partial(_flat, brightness, coefficients, bands, black=-survey.low / extent)
    trust, correlated = np.zeros(channels), np.zeros(1)
    if side == SIDE and count >= LEAST_FOR_SPECTRUM:
        flat = flattest_for(white=False)
        spectra = zip(flat.grain.spectra, LOWEST_PEAKS, strict=False)
        correlated = np.array([correlated_parts(spectrum, lowest, bands) for spectrum, lowest in spectra])
        trust = flat.grain.trust(correlated, correlated.sum() * flat.typical.mean() / variance)
    if not trust.any():
        flat = flattest_for(white=True)
    white = np.outer(white_level(flat.grain.spectra, bands)[0], LENGTHS == 0)
    parts = white + trust[:, None] * (correlated - white)
    total = parts.sum() / channels
    if not total > 10 * TINY:
        return Noise.uniform(0, channels)
    sigma = extent * np.sqrt(total * flat.typical) * flat.grain.belief(total * flat.typical.sum() / variance)
    return Noise(sigma, survey.low + extent * flat.knots, flat.growth, flat.basis, parts / total)


def _flat(brightness: Array, coefficients: Array, bands: Bands, black: float, white: bool) -> Flat:
    energies = bands.energies(coefficients).astype(float)
    curves = [variance_curve(at, energies[:, k], bands, black, white) for k, at in enumerate(brightness.T)]
    knots = np.unique(np.concatenate([at for at, _ in curves]))
    local = np.array([np.interp(at, *curve) for at, curve in zip(brightness.T, curves, strict=True)]).T
    typical = local.mean(axis=0)
    growth = np.array([np.interp(knots, *curve) for curve in curves]) / typical[:, None]
    live = typical > 1000 * TINY
    basis = luma_chroma(live * np.sqrt(energies[..., 0].mean(axis=(0, 2)) / typical))
    components = (basis * (live / np.sqrt(local))[:, None]).astype(np.float32) @ coefficients
    energies = bands.energies(components)
    weights = flattest(energies, LEAST_SHARE)
    spectra = np.einsum("ph,pchb->cb", weights, energies) + TINY
    return Flat(
        knots, growth, typical * live, basis, Grain(bands, components[weights.any(axis=1), 0], spectra)
    )
