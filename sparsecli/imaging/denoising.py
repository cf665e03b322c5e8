"""Denoising a stack: one noise model for each acquisition channel, and each plane in tiles."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.errors import warn
from sparsecli.imaging.noise import Noise
from sparsecli.imaging.noise_measurement import measure_noise
from sparsecli.imaging.noise_survey import LEAST_SIDE, survey
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.smooth_fill import smooth_fill
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.tiles import Tile, restore_in_tiles
from sparsecli.settings.denoising import DENOISERS, Denoising

TileMethod: TypeAlias = Callable[[Array, Noise], Array]  # float64 (channels, height, width), in and out


def denoise_stack(
    stack: Stack, settings: Denoising, facts: dict[str, Any], atoms: Array | None = None, seed: int = 0
) -> Iterator[Plane]:
    """`settings` names its method. What was found goes into `facts`."""
    kinds = [(channel, shape[2]) for channel, shape in zip(stack.channels, stack.shapes, strict=True)]
    models = {
        kind: _noise(stack, [page for page, each in enumerate(kinds) if each == kind], settings.sigma)
        for kind in dict.fromkeys(kinds)
    }
    facts["method"] = settings.method
    facts["sigma"] = float(np.mean([noise.sigma.mean() for noise in models.values()]))
    facts["noise"] = [{"channel": channel, **noise.summary()} for (channel, _), noise in models.items()]
    yield from stack.map(partial(_denoise_page, [models[kind] for kind in kinds], settings, atoms, seed))


def denoise_plane(
    plane: Plane, noise: Noise, settings: Denoising, atoms: Array | None = None, seed: int = 0
) -> Plane:
    if not noise.sigma.any():
        return plane
    method = partial(DENOISERS[str(settings.method)].load(), effort=settings.effort, atoms=atoms, seed=seed)
    pixels = restore_in_tiles(partial(_change, method, noise, plane), plane.pixels)
    return Plane(pixels, plane.alpha)


def by_ksvd(values: Array, noise: Noise, atoms: Array | None, seed: int, **_: object) -> Array:
    """It takes the noise to be white, and of each channel's typical level."""
    from sparsecli.imaging import ksvd

    return ksvd.denoise(values.transpose(1, 2, 0), noise.sigma, atoms, seed).transpose(2, 0, 1)


def _noise(stack: Stack, pages: list[int], sigma: float | None) -> Noise:
    if sigma is None and any(min(stack.shapes[page][:2]) >= LEAST_SIDE for page in pages):
        return measure_noise(survey(stack, pages))
    if sigma is None:
        warn(f"{stack.name}: is too small to measure its noise, and is left as it is; give --sigma")
    return Noise.uniform(sigma or 0, stack.shapes[pages[0]][2])


def _denoise_page(
    models: list[Noise], settings: Denoising, atoms: Array | None, seed: int, page: int, plane: Plane
) -> Plane:
    return denoise_plane(plane, models[page], settings, atoms, seed)


def _change(method: TileMethod, noise: Noise, plane: Plane, tile: Tile) -> Array | None:
    """What lies under transparent pixels is neither used nor changed."""
    values = plane.pixels[tile].transpose(2, 0, 1).astype(np.float64, order="C")
    visible = np.ones((1, 1, 1), bool) if plane.alpha is None else plane.alpha[tile][None] > 0
    if not visible.all():
        scale = np.abs(values).max(where=visible, initial=0) or 1
        values = scale * smooth_fill(np.where(visible, values, 0) / scale, visible)
    if not np.ptp(values, axis=(1, 2)).any():
        return None
    return ((method(values, noise) - values) * visible).transpose(1, 2, 0)
