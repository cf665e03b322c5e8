"""From a caller's array to planes, and back."""

from collections.abc import Iterable
from itertools import chain
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.core.arrays import Array, unit_rows
from sparsecli.core.bases import built_in_atoms, picture_shape
from sparsecli.core.dictionaries import checked_atoms, plain_dictionary
from sparsecli.core.windows import refuse_windows
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane, page_axes, split_samples
from sparsecli.imaging.stack import Stack
from sparsecli.settings.signals import DEFAULT_PATCH_SIZE

if TYPE_CHECKING:  # this and the imports of `patch_atoms` load SciPy, which most restorations never need
    from sparsecli.api.arguments import AtomsLike

NOT_INTENSITIES = ("P", "PA", "CMYK", "HSV")  # as arrays, these would pass for grey or RGB(A)


class ArrayImage:
    """An array of shape (..., height, width) or (..., height, width, samples). Leading axes count pages.

    A last axis of up to four entries, after at least two others, is grey, grey and alpha, RGB or RGBA.
    """

    def __init__(self, image: ArrayLike, name: str = "image", takes_nan: bool = False) -> None:
        if np.ma.is_masked(image):
            raise InputError(f"{name}: is a masked array; pass its data, and give its mask to inpaint")
        if (mode := getattr(image, "mode", None)) in NOT_INTENSITIES:
            raise InputError(f"{name}: is a Pillow image of mode {mode}; pass {name}.convert('RGB')")
        self.values = values = np.asarray(image)
        if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
            raise InputError(f"{name}: holds {values.dtype} values; convert it to integers or floats")
        if values.ndim < 2 or not values.size:
            raise InputError(f"{name}: an array of shape {values.shape} is no image; give rows and columns")
        self.pages_shape = values.shape[: page_axes(values.shape)]
        count, shape = prod(self.pages_shape), self._plane(0, slice(0)).pixels.shape
        height = values.shape[len(self.pages_shape)]
        self.stack = Stack(name, ((height, *shape[1:]),) * count, (0,) * count, self._plane, takes_nan)

    def assemble(self, planes: Iterable[Plane]) -> Array:
        """An array laid out like the one given, from a plane for each page. Their size may be new."""
        rest = iter(planes)
        first = next(rest)
        height, width, channels = first.pixels.shape
        samples = self.values.shape[len(self.pages_shape) + 2 :]
        result = np.empty((*self.pages_shape, height, width, *samples), self.values.dtype)
        pages = result.reshape(-1, height, width, prod(samples))
        for page, plane in zip(pages, chain([first], rest), strict=True):
            page[..., :channels] = plane.pixels
            if plane.alpha is not None:
                page[..., -1] = plane.alpha
        return result

    def _plane(self, page: int, rows: slice = slice(None)) -> Plane:
        return split_samples(self.values[np.unravel_index(page, self.pages_shape)][rows])


def patch_atoms(dictionary: "AtomsLike") -> Array:
    """A result, a matrix, a stack of patches or built-in bases, as (count, height, width, 1 or 3)."""
    if isinstance(dictionary, str):
        grey = (DEFAULT_PATCH_SIZE, DEFAULT_PATCH_SIZE, 1)
        return built_in_atoms(dictionary, grey)[0].reshape(-1, *grey)
    dictionary = plain_dictionary(dictionary, "dictionary")
    refuse_windows(dictionary)
    atoms = checked_atoms(dictionary, "float64")
    shape = picture_shape(atoms.width, dictionary.patch_shape or atoms.patch_shape, atoms.name)
    return unit_rows(atoms.whole()).reshape(-1, *shape)
