"""Filling the missing pixels of images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.arguments import AtomsLike, takes
from sparsecli.api.denoise import check_atoms
from sparsecli.api.pictures import ArrayImage, patch_atoms
from sparsecli.core.arrays import Array
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.damage import any_channel
from sparsecli.imaging.denoising import denoise_plane
from sparsecli.imaging.inpainting import Filler, fill_pixels
from sparsecli.imaging.noise import Noise
from sparsecli.imaging.plane import Plane, from_unit, to_unit
from sparsecli.imaging.stack import Stack
from sparsecli.settings.denoising import Denoising
from sparsecli.settings.inpainting import FILLERS, Inpainting
from sparsecli.settings.running import seed_of

Mask: TypeAlias = Callable[[int], Array]  # from a page's number to its missing pixels


@takes(Inpainting)
def inpaint(
    image: ArrayLike, mask: ArrayLike | None = None, *, dictionary: AtomsLike | None = None, **options: Any
) -> Array:
    """`image` with its missing pixels filled, in its shape and type. Without `sigma` the rest is unchanged.

    `image` is (height, width) or (height, width, 1 to 4 samples), and leading axes count pages. `mask` is
    true, or above half its largest value, where a pixel is missing: (height, width), or with the same pages.
    With neither a mask nor `missing="nan"`, the transparent pixels are missing. The other options are those
    of `sparsecli inpaint`, such as `effort` or `grow_mask`.
    """
    inpainter = Inpainter.of(Inpainting.pick(options), dictionary, seed_of(options))
    picture = ArrayImage(image, takes_nan=bool(inpainter.settings.missing))
    pages = None if mask is None else _mask_pages(mask, picture)
    inpainter.check(picture.stack, pages is not None, picture.stack.read(0).alpha is not None)
    return picture.assemble(inpainter.planes(picture.stack, pages, "mask", {}))


@dataclass(frozen=True)
class Inpainter:
    settings: Inpainting
    atoms: Array | None
    seed: int

    @classmethod
    def of(cls, settings: Inpainting, dictionary: AtomsLike | None, seed: int) -> "Inpainter":
        settings = settings.with_method(dictionary is not None)
        return cls(settings, None if dictionary is None else patch_atoms(dictionary), seed)

    def check(self, stack: Stack, has_mask: bool, has_alpha: bool) -> None:
        if not (has_mask or has_alpha or self.settings.missing):
            raise UsageError(
                f"{stack.name}: has no transparency to show what is missing; give --mask or --missing nan"
            )
        check_atoms(self.atoms, stack)

    def planes(
        self, stack: Stack, mask: Mask | None, mask_name: str, facts: dict[str, Any]
    ) -> Iterator[Plane]:
        facts.update(method=self.settings.method, missing_pixels=0)
        for plane, count in stack.map(partial(self._plane, stack, mask, mask_name)):
            facts["missing_pixels"] += count
            yield plane

    def _plane(
        self, stack: Stack, mask: Mask | None, mask_name: str, page: int, plane: Plane
    ) -> tuple[Plane, int]:
        """The restored plane, and how many of its pixels were missing."""
        name = stack.name + f", page {page}" * (len(stack) > 1)
        clear = None if plane.alpha is None else to_unit(plane.alpha, np.float32) <= 0.5
        own_marks = None if self.settings.missing else clear
        missing = self._missing(plane.pixels, mask(page) if mask else own_marks)
        gaps, alpha, unknown = any_channel(missing), plane.alpha, missing
        if alpha is not None and clear is not None:
            if not (clear & ~gaps).any():  # all that is transparent gets filled, and must then be seen
                alpha = np.where(clear, from_unit(np.ones(1), alpha.dtype), alpha)
            unknown = missing | (to_unit(alpha, np.float32) <= 0)[..., None]
        pixels, sigma = plane.pixels, self.settings.sigma or 0.0
        if gaps.any():
            if any(channel.all() for channel in np.moveaxis(unknown, 2, 0)):
                cause = f"{mask_name} covers all of it" if mask else "all of it is missing"
                raise InputError(f"{name}: {cause}; leave some pixels known")
            filler = self._filler(pixels, unknown)
            pixels = fill_pixels(pixels, missing, unknown, filler, sigma, self.seed, name)
        noise, denoising = Noise.uniform(sigma, pixels.shape[2]), Denoising.pick(vars(self.settings))
        restored = denoise_plane(Plane(pixels, alpha), noise, denoising, self.atoms, self.seed)
        return restored, int(np.count_nonzero(gaps))

    def _missing(self, pixels: Array, marked: Array | None) -> Array:
        """(height, width, 1), or with all channels where NaN marks single values."""
        missing = np.zeros((*pixels.shape[:2], 1), bool) if marked is None else marked[..., None]
        if self.settings.missing:
            missing = missing | np.isnan(pixels)
        if self.settings.grow_mask:
            from scipy.ndimage import maximum_filter

            reach = min(self.settings.grow_mask, max(pixels.shape))
            missing = maximum_filter(any_channel(missing), 2 * reach + 1)[..., None]
        return missing

    def _filler(self, pixels: Array, unknown: Array) -> Filler:
        make: Callable[[Any], Filler] = FILLERS[str(self.settings.method)].load()
        if self.settings.method == "nonlocal":
            return make(self.settings.effort or "normal")
        from sparsecli.imaging.dictionary_fill import learned_atoms

        return make(learned_atoms(pixels, unknown, self.seed) if self.atoms is None else self.atoms)


def _mask_pages(mask: ArrayLike, picture: ArrayImage) -> Mask:
    values, size = np.asarray(mask), picture.stack.shapes[0][:2]
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError("mask: must hold booleans or finite numbers")
    if values.shape not in (size, picture.pages_shape + size):
        raise InputError(
            f"mask: has shape {values.shape} but the image has {size} pixels; give one of that size"
        )
    marked = values if values.dtype == bool else values > values.max() / 2
    return partial(_page_of, marked.reshape(-1, *size))


def _page_of(pages: Array, page: int) -> Array:
    return pages[page % len(pages)]
