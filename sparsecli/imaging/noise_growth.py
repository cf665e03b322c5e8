"""How the noise of one channel follows its brightness."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.noise_spectrum import TINY, Bands, flattest, white_level

BINS = 10
LEAST_IN_BIN = 24
DETAIL_RATIO = 6  # of a picture's energy at middle and at high frequencies
LEAST_DOUBT = 0.04
WIDEST_CURVE = 6  # beyond this factor on the quiet brightnesses, a free curve would follow texture


@dataclass(frozen=True)
class Bins:
    """For ranges of brightness: that of the flattest patches, their number, and their spectrum."""

    at: Array
    counts: Array
    spectra: Array


def variance_curve(bins: Bins, bands: Bands, black: float, white: bool) -> tuple[Array, Array]:
    """Rising brightnesses from 0 to 1, and the variance there, up to a factor.

    The simplest law that fits is taken: a constant, a line through `black` (photon counts), any rising line
    (photons and read noise), or a free curve (a camera's tone curve, clipping).
    """
    at, measure = bins.at, _white_levels if white else _correlated_levels
    variance, detail = measure(bins.spectra, bands)
    doubt = np.sqrt(LEAST_DOUBT**2 + 60 / (bins.counts * bands.side**2) + (1.5 * detail) ** 2)
    laws = [(np.array([[1], [0]]), 0), (np.eye(2), 7)]  # ways to make (start, slope), and their handicaps
    if black <= 0:
        laws.append((np.array([[-black], [1]]), 2))
    fits = [(*_fit(law, at, variance, doubt), handicap) for law, handicap in laws]
    (start, slope), misfit, _ = min((fit for fit in fits if fit[0][1] >= 0), key=lambda fit: fit[1] + fit[2])
    if misfit < 3 * len(at):
        floor = max(start, variance.min() / 10)
        knots = np.unique([0, min((floor - start) / slope, 1) if slope else 0, 1])
        return knots, np.maximum(start + slope * knots, floor)
    line = np.maximum(start + slope * at, variance.min())
    departure = np.log(variance / line)
    curve = line * np.exp(departure**3 / (departure**2 + 2 * doubt**2))
    curve = np.minimum(curve, WIDEST_CURVE * np.quantile(variance, 0 if white else 0.15))
    return np.r_[0, at, 1], np.r_[curve[0], curve, curve[-1]]


def bins_of(brightness: Array, energies: Array) -> Bins:
    order = np.argsort(brightness, kind="stable")
    # Half by value and half by rank, or a few bright cells on a dark ground would have no say.
    by_value = (brightness[order] - brightness.min()) / (np.ptp(brightness) or 1)
    places = by_value + np.linspace(0, 1, len(order))
    cuts = [0]
    for cut in np.searchsorted(places, 2 * np.arange(1, BINS) / BINS).tolist():
        if cuts[-1] + LEAST_IN_BIN <= cut <= len(order) - LEAST_IN_BIN:
            cuts.append(cut)
    rows = []
    for members in np.split(order, cuts[1:]):
        weights = flattest(energies[members, None], 0.1)
        spectrum = np.einsum("ph,phb->b", weights, energies[members]) + TINY
        rows.append((weights.sum(axis=1) @ brightness[members], np.count_nonzero(weights), *spectrum))
    table = np.array(rows)
    return Bins(table[:, 0], table[:, 1], table[:, 2:])


def _white_levels(spectra: Array, bands: Bands) -> tuple[Array, Array]:
    level, detail = white_level(spectra, bands)
    return np.maximum(level, spectra[:, -1] / 4), detail


def _correlated_levels(spectra: Array, bands: Bands) -> tuple[Array, Array]:
    """The levels, and the picture's share in each: it shows as a steeper spectrum than the others have."""
    high = bands.sizes * (bands.frequencies > 0.5)
    ratio = spectra @ (bands.sizes * (bands.frequencies > 0.2) - high) / (spectra @ high)
    detail = np.maximum(ratio / np.quantile(ratio, 0.15) - 1, 0) / (DETAIL_RATIO - 1)
    return spectra @ high / high.sum() / (1 + detail), detail


def _fit(law: Array, at: Array, variance: Array, doubt: Array) -> tuple[Array, float]:
    """The start and slope of a line, by least squares in relative terms, and its chi-square."""
    weighted = np.column_stack([np.ones(len(at)), at]) @ law / (variance * doubt)[:, None]
    solution = np.linalg.lstsq(weighted, 1 / doubt)[0]
    return law @ solution, float(((weighted @ solution - 1 / doubt) ** 2).sum())
