"""Denoising by passes that code similar patches together.

The passes follow the idea of Herbreteau and Kervrann, "Linear combinations of patches are unreasonably
effective for single-image denoising". They work on (components, height, width), luma first, in sigmas.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.groups import Groups, filter_groups, find_groups
from sparsecli.imaging.noise import Noise, patch_covariance
from sparsecli.imaging.recipes import RECIPES, Filtering, Recipe
from sparsecli.imaging.smooth_fill import enlarged, reduced
from sparsecli.imaging.wiener import SIDE, sliding_wiener
from sparsecli.imaging.windows import local_mean, window_sums

SINGLE_PRECISION_RANGE = 500  # in sigmas; beyond it the rounding of a group's Gram matrix rivals the noise
WIDEST_RANGE = 1e10
SHIFTS = (2, 1, 3, 0)  # of the grid of references, from pass to pass
FIRST_SEARCH_FEEDBACK, SEARCH_FEEDBACK = 0.1, 0.4  # the share of the residual that the search sees
NEARNESS, PILOT_NEARNESS, TAPER = 0.5, 0.2, 1.0
GRAIN_POWER = 0.3
PARTNER_SHARE, COARSE_SHARE = 0.37, 0.6
LEAST_COARSE_SIDE = 32
FEW_PHOTONS = 5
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

    recipe = RECIPES[effort or "normal"]
    if noise.photon.max() > 1 / FEW_PHOTONS:  # the partner's small patches would keep lone photons
        recipe = replace(recipe, partner=None)
    change = _estimate(noisy, noise.autocorrelation(), levels_of, recipe) - noisy
    if np.ptp(noise.growth):  # the search favours quiet patches, which are then the dark ones: light is lost
        change -= local_mean(local_mean(change, FLUX_SIDE), FLUX_SIDE)
    return values + in_pixel_units(change)


def _estimate(noisy: Array, autocorrelation: Array, levels_of: Levels, recipe: Recipe) -> Array:
    """The noise has this `autocorrelation`, times the `levels_of` the clean image at each pixel."""
    estimate = _by_passes(noisy, autocorrelation, levels_of, recipe)
    if recipe.partner:
        estimate += PARTNER_SHARE * (_by_passes(noisy, autocorrelation, levels_of, recipe.partner) - estimate)
    if recipe.coarse and min(noisy.shape[1:]) >= 2 * LEAST_COARSE_SIDE:
        coarse = _estimate(_halved(noisy), _of_halved(autocorrelation), levels_of, recipe.coarse)
        estimate += COARSE_SHARE * enlarged(_blurred(coarse - _halved(estimate), "edge"), noisy.shape)
    return estimate


def _by_passes(noisy: Array, autocorrelation: Array, levels_of: Levels, recipe: Recipe) -> Array:
    variances = autocorrelation[:, :1, :1] * levels_of(local_mean(noisy, 5))
    filterings = [recipe.luma, *[recipe.chroma] * (len(noisy) - 1)]
    groups = find_groups(noisy[:1], **vars(recipe.pilot), nearness=PILOT_NEARNESS)
    pilot = np.array([_pilot(groups, *each) for each in zip(noisy, variances, filterings, strict=True)])
    stressed = autocorrelation * _grain(autocorrelation) ** GRAIN_POWER
    parts = zip(noisy, stressed, levels_of(pilot), filterings, pilot, pilot, strict=True)
    components = [Component(*each) for each in parts]
    for index, search in enumerate(recipe.passes):
        luma = components[0].with_residual(SEARCH_FEEDBACK if index else FIRST_SEARCH_FEEDBACK)
        groups = find_groups(luma, **vars(search), shift=SHIFTS[index], nearness=NEARNESS)
        for component in components:
            component.refine(groups, passes_left=len(recipe.passes) - index)
    return np.array([component.finished() for component in components])


def _pilot(groups: Groups, noisy: Array, variances: Array, filtering: Filtering) -> Array:
    """From few and large patches, whose Gram matrix the noise hardly disturbs."""
    ridge, values = filtering.pilot_ridge * groups.size**2 * _mean_over(groups, variances), noisy[None]
    return filter_groups(groups, values, values, ridge, shrink=filtering.shrink, taper=TAPER)[0]


@dataclass
class Component:
    """Luma or one chroma, (height, width), on its way from the pilot to the result."""

    noisy: Array
    autocorrelation: Array
    levels: Array
    filtering: Filtering
    estimate: Array
    earlier: Array

    def with_residual(self, share: float) -> Array:
        return (self.estimate + share * (self.noisy - self.estimate))[None]

    def refine(self, groups: Groups, passes_left: int) -> None:
        if passes_left > len(self.filtering.mixes):
            return
        mix = self.filtering.mixes[-passes_left]
        guide = self.with_residual(mix.guide)
        values = self.with_residual(mix.feedback) + mix.momentum * (self.estimate - self.earlier)
        ridge = mix.ridge * groups.members.shape[1] * _mean_over(groups, self.levels)
        covariance = patch_covariance(self.autocorrelation, groups.size)
        self.earlier = self.estimate
        self.estimate = filter_groups(groups, guide, values, ridge, covariance=covariance, taper=TAPER)[0]

    def finished(self) -> Array:
        covariance = self.filtering.wiener_noise * patch_covariance(self.autocorrelation, SIDE)
        filtered = sliding_wiener(self.estimate, self.noisy, self.levels, covariance)
        return self.estimate + self.filtering.wiener_share * (filtered - self.estimate)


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


def _blurred(image: Array, beyond: Literal["edge", "reflect"]) -> Array:
    return window_sums(np.pad(image, [(0, 0), (1, 1), (1, 1)], beyond), np.array([0.25, 0.5, 0.25]))
