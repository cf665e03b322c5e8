"""Reading which pixels a mask image marks as missing."""

import math
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from sparsecli.core.memory import require_memory
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Array, Plane, to_unit
from sparsecli.io.images.reading import open_image

Marks: TypeAlias = Literal["bright", "dark", "transparent", "opaque"]


def read_mask(path: Path, marks: Marks, max_pixels: float) -> Array:
    """Booleans of shape (pages, height, width), true where a pixel is missing."""
    image = open_image(path, max_pixels)
    pages = image.kind.pages
    if len({page.shape[:2] for page in pages}) > 1:
        raise InputError(f"{path}: the mask's pages differ in size; give it pages of one size")
    by_alpha = marks in ("transparent", "opaque")
    if by_alpha and not any(page.has_alpha for page in pages):
        raise InputError(f"{path}: the mask has no transparency; use --mask-marks bright or dark")
    shape = (len(pages), pages[0].height, pages[0].width)
    require_memory(math.prod(shape), f"{path}: the mask", "use a mask of one page")
    # One threshold serves the whole stack, so that faint noise on an unpainted page marks nothing.
    brightest = 0 if by_alpha else np.max([_brightness(image.read(n)).max() for n in range(len(pages))])
    if not np.isfinite(brightest):
        raise InputError(f"{path}: the mask holds NaN or infinity; save it with values of 0 and 1")
    missing, has_transparent_parts = np.empty(shape, bool), False
    for number in range(len(pages)):
        plane = image.read(number)
        opaque = _opacity(plane) > 0.5
        has_transparent_parts |= not opaque.all()
        if by_alpha:
            missing[number] = opaque == (marks == "opaque")
        elif marks == "bright":
            missing[number] = _brightness(plane) > brightest / 2
        else:
            missing[number] = opaque & (plane.pixels.min(axis=2) <= brightest / 2)
    if has_transparent_parts and not by_alpha and not missing.any():
        raise InputError(
            f"{path}: the mask marks nothing but has transparent parts; use --mask-marks transparent or opaque"
        )
    return missing


def _opacity(plane: Plane) -> Array:
    return np.ones((), np.float32) if plane.alpha is None else to_unit(plane.alpha, np.float32)


def _brightness(plane: Plane) -> Array:
    """Seen over black. The strongest channel counts, so that paint of any full colour is bright."""
    return plane.pixels.max(axis=2) * _opacity(plane)
