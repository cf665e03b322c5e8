"""Denoising by passes that code similar patches together.

The passes follow the idea of Herbreteau and Kervrann, "Linear combinations of patches are unreasonably
effective for single-image denoising". They work on (components, height, width), luma first, in sigmas.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.groups import Groups, filter_groups, find_groups
from sparsecli.imaging.noise import Noise, patch_covariance
from sparsecli.imaging.recipes import RECIPES, Pilot, Recipe
from sparsecli.imaging.smooth_fill import enlarged, reduced
from sparsecli.imaging.wiener import SIDE, sliding_wiener
from sparsecli.imaging.windows import local_mean, padded, window_sums

SINGLE_PRECISION_RANGE = 500  # in sigmas; beyond it the rounding of a group's Gram matrix rivals the noise
WIDEST_RANGE = 1e10
SHIFTS = (2, 1, 3, 0)  # of the grid of references, from pass to pass
SEARCH_FEEDBACK = 0.3  # the share of the residual that the search sees
NEARNESS, PILOT_NEARNESS, TAPER = 0.5, 0.2, 1.0
GRAIN_POWER = 0.3
LEAST_COARSE_SIDE = 32
FLUX_SIDE = 41  # of the windows in which photon counts keep their sum

Levels: TypeAlias = Callable[[Array], Array]


def denoise(values: Array, noise: Noise, effort: str | None, **_: object) -> Array:
    """`values` is float64 (channels, height, width). A channel without noise is left as it is."""
    offset, extent = values.mean(axis=(1, 2), keepdims=True), np.ptp(values, axis=(1, 2), keepdims=True)
    sigma = noise.sigma[:, None, None]
    sigma = (sigma > 0) * np.clip(sigma, extent / WIDEST_RANGE, extent.max() * WIDEST_RANGE)
    gain = np.divide(1, sigma, out=np.zeros_like(sigma), where=sigma > 0)
    dtype = np.float32 if (extent * gain).max() < SINGLE_PRECISION_RANGE else np.float64
    noisy = np.tensordot(noise.basis, (values - offset) * gain, 1).astype(dtype)

    def in_pixel_units(components: Array) -> Array:
        return sigma * np.tensordot(noise.basis.T, components, 1)

    def levels_of(components: Array) -> Array:
        if not np.ptp(noise.growth):
            return np.ones_like(components)
        return noise.levels(offset + in_pixel_units(components)).astype(dtype)

    change = _estimate(noisy, noise.autocorrelation(), levels_of, RECIPES[effort or "normal"]) - noisy
    if np.ptp(noise.growth):  # the search favours quiet patches, which are then the dark ones: light is lost
        change -= local_mean(local_mean(change, FLUX_SIDE), FLUX_SIDE)
    return values + in_pixel_units(change)


def _estimate(noisy: Array, autocorrelation: Array, levels_of: Levels, recipe: Recipe) -> Array:
    """The noise has this `autocorrelation`, times the `levels_of` the clean image at each pixel."""
    variances = autocorrelation[:, :1, :1] * levels_of(local_mean(noisy, 5))
    estimate = _pilot(noisy, variances.astype(noisy.dtype), recipe.pilot)
    levels, stressed = levels_of(estimate), autocorrelation * _grain(autocorrelation) ** GRAIN_POWER
    estimate = _passes(noisy, estimate, stressed, levels, recipe)
    for guide, values, level, lags in zip(estimate, noisy, levels, stressed, strict=True):
        covariance = recipe.wiener_noise * patch_covariance(lags, SIDE)
        guide += recipe.wiener_share * (sliding_wiener(guide, values, level, covariance) - guide)
    if recipe.partner:
        estimate += recipe.partner_share * (
            _estimate(noisy, autocorrelation, levels_of, recipe.partner) - estimate
        )
    if recipe.coarse and min(noisy.shape[1:]) >= 2 * LEAST_COARSE_SIDE:
        coarse = _estimate(_halved(noisy), _of_halved(autocorrelation), levels_of, recipe.coarse)
        estimate += recipe.coarse_share * enlarged(_blurred(coarse - _halved(estimate), "edge"), noisy.shape)
    return estimate


def _pilot(noisy: Array, variances: Array, pilot: Pilot) -> Array:
    """Few and large patches, whose Gram matrix the noise hardly disturbs."""
    groups = find_groups(noisy[:1], pilot.size, pilot.count, window=pilot.window, nearness=PILOT_NEARNESS)
    filtered = []
    for values, variance in zip(noisy[:, None], variances, strict=True):
        ridge = pilot.ridge * groups.size**2 * _mean_over(groups, variance)
        filtered.append(filter_groups(groups, values, values, ridge, shrink=pilot.shrink, taper=TAPER))
    return np.concatenate(filtered)


def _passes(noisy: Array, estimate: Array, autocorrelation: Array, levels: Array, recipe: Recipe) -> Array:
    earlier = estimate
    for index, each in enumerate(recipe.passes):
        residual = noisy - estimate
        luma = estimate[:1] + SEARCH_FEEDBACK * residual[:1]
        shift = SHIFTS[index % len(SHIFTS)]
        groups = find_groups(
            luma, each.size, each.count, window=each.window, step=each.step, shift=shift, nearness=NEARNESS
        )
        guides = estimate + each.guide * residual
        inputs = estimate + each.feedback * residual + each.momentum * (estimate - earlier)
        earlier, estimate = estimate, np.empty_like(estimate)
        for component, (guide, values) in enumerate(zip(guides[:, None], inputs[:, None], strict=True)):
            ridge = each.ridge * groups.members.shape[1] * _mean_over(groups, levels[component])
            covariance = patch_covariance(autocorrelation[component], groups.size)
            estimate[component] = filter_groups(
                groups, guide, values, ridge, covariance=covariance, taper=TAPER
            )[0]
    return estimate


def _grain(autocorrelation: Array) -> Array:
    """The area of one grain of the noise. Coarse noise matches itself by chance, and needs more ridge."""
    line = autocorrelation[:, 0] / np.maximum(autocorrelation[:, 0, :1], 1e-30)
    return (1 + 2 * (line[:, 1:6] ** 2).sum(axis=1))[:, None, None] ** 2


def _mean_over(groups: Groups, level: Array) -> Array:
    return groups.mean_of(level) if np.ptp(level) else level[0, 0]


def _halved(image: Array) -> Array:
    return reduced(image, np.ones((1, *image.shape[1:]), bool))[0]


def _of_halved(autocorrelation: Array) -> Array:
    """The autocorrelation of the means of 2×2 blocks."""
    return _blurred(autocorrelation, "reflect")[:, ::2, ::2]


def _blurred(image: Array, beyond: str) -> Array:
    return window_sums(padded(image, 1, 1, mode=beyond), np.array([0.25, 0.5, 0.25]))
