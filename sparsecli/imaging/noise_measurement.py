"""Measuring noise from the flattest patches of an image."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.bases import cosines
from sparsecli.imaging.noise import LENGTHS, Noise, luma_chroma
from sparsecli.imaging.noise_growth import variance_curve
from sparsecli.imaging.noise_spectrum import TINY, Bands, correlated_parts, flattest, white_level
from sparsecli.imaging.noise_survey import SIDE, Survey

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
    luma: Array  # patches × coefficients
    spectra: Array  # components × bands


def measure_noise(survey: Survey) -> Noise:
    """Correlated noise as far as the flattest patches give grounds for it, and else white noise."""
    count, channels, side, _ = survey.patches.shape
    if not count:
        return Noise.uniform(0, channels)
    bands, brightness = Bands(side), survey.patches.mean(axis=(2, 3))
    coefficients = bands.transform((survey.patches - brightness[..., None, None]).astype(np.float32))
    extent, trust, correlated = survey.high - survey.low, np.zeros(channels), np.zeros(1)
    if side == SIDE and count >= LEAST_FOR_SPECTRUM:
        flat = _flat(brightness, coefficients, bands, -survey.low / extent, white=False)
        correlated = np.array(
            [correlated_parts(*each, bands) for each in zip(flat.spectra, LOWEST_PEAKS, strict=False)]
        )
        share = correlated.sum() * flat.typical.mean() / survey.patches.var(axis=(0, 2, 3)).sum()
        trust = _trust(flat, bands, correlated, share)
    if not trust.any():
        flat = _flat(brightness, coefficients, bands, -survey.low / extent, white=True)
    white = np.outer(white_level(flat.spectra, bands)[0], LENGTHS == 0)
    parts = white + trust[:, None] * (correlated - white)
    total = parts.sum() / channels
    if not total > 10 * TINY:
        return Noise.uniform(0, channels)
    sigma = extent * np.sqrt(total * flat.typical)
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
    return Flat(knots, growth, typical * live, basis, components[weights.any(axis=1), 0], spectra)


def _trust(flat: Flat, bands: Bands, parts: Array, share: float) -> Array:
    """For each component, from 0 to 1, how far `parts` are noise and not the texture of a clean picture.

    The larger the `share` of the picture's variance that is at stake, the plainer the signs must be. A
    camera's noise is about as strong in chroma as in luma, and texture is not: so more is believed of
    colour, as far as the chroma bears it out.
    """
    falls = flat.spectra[:, 2:6].mean(axis=1) / flat.spectra[:, -2:].mean(axis=1)
    doubt = _texture(flat, bands, falls[0]) / np.interp(share, [0.06, 0.3], [1, 0.3])
    trust = np.full(len(parts), np.interp(doubt, [1.8, 2.5], [1, 0]))
    if len(parts) > 1:
        coarse = parts @ [bands.of_correlation(length)[0] for length in LENGTHS]
        borne_out = min(np.interp(doubt, [2.5, 4], [7, 2.5]) * coarse[1:].mean() / coarse[0], 1) ** 2
        trust = np.maximum(trust, np.interp(doubt, [4.3, 6], [1, 0]) * np.array([borne_out, 1, 1]))
    return trust * np.interp(falls.max(), [3, 5], [0, 1])


def _texture(flat: Flat, bands: Bands, last_fall: float) -> float:
    """The signs of texture in the luma, added up. Each counts about one where it begins to be telling.

    Noise is Gaussian and even. Its spectrum is level at first and then falls steeply, where a texture's
    falls throughout.
    """
    spectrum, basis = flat.spectra[0], cosines((SIDE,))
    middle = (bands.frequencies > 0.22) & (bands.frequencies < 0.8)
    whitened = flat.luma * (middle / np.sqrt(spectrum) @ bands.members.any(axis=0))
    squares = (basis.T @ whitened.reshape(-1, SIDE, SIDE) @ basis).reshape(len(whitened), -1) ** 2 + TINY
    kurtosis = np.median((squares**2).mean(axis=1) / squares.mean(axis=1) ** 2)
    unevenness = np.log(squares.mean(axis=1)).std()
    first_fall = spectrum[:2].mean() / np.exp(np.log(spectrum[2:6]).mean())
    signs = (
        (kurtosis - 3) / 0.35,
        (unevenness - 0.15) / 0.15,
        np.log(first_fall / 3) / 0.6,
        1.5 * np.log(14 / last_fall),
    )
    return float(np.maximum(signs, 0).sum())
