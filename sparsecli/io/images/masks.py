"""Reading which pixels a mask image marks as missing."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane, to_unit
from sparsecli.io.images.reading import ImageFile

BY_ALPHA = ("transparent", "opaque")


@dataclass(frozen=True)
class MaskFile:
    image: ImageFile
    marks: str  # bright, dark, transparent or opaque
    threshold: float
    only_page: Array | None = None  # kept, because it may serve every page of a stack

    def read(self, page: int) -> Array:
        """True where a pixel is missing."""
        return self.marked(self.image.read(page)) if self.only_page is None else self.only_page

    def marked(self, plane: Plane) -> Array:
        if self.marks == "bright":
            return _brightness(plane) > self.threshold
        opaque = _opaque(plane)
        if self.marks == "dark":  # the weakest channel counts, so that paint of any full colour is dark
            return opaque & (np.minimum.reduce(_channels(plane)) <= self.threshold)
        return opaque if self.marks == "opaque" else ~opaque


def open_mask(image: ImageFile, marks: str) -> MaskFile:
    """Look the whole mask over: with one threshold for all pages, noise on a blank one marks nothing."""
    pages = range(len(image.kind.pages))
    if marks in BY_ALPHA and not any(page.has_alpha for page in image.kind.pages):
        raise InputError(f"{image.path}: the mask has no transparency; use --mask-marks bright or dark")
    stack, brightest, has_transparent_parts = image.stack(), 0.0, False
    for plane in map(stack.read, pages):
        brightest = max(brightest, float(_brightness(plane).max()))
        has_transparent_parts |= not _opaque(plane).all()
    mask = MaskFile(image, marks, brightest / 2)
    if len(pages) == 1:
        mask = MaskFile(image, marks, mask.threshold, mask.marked(plane))
    if has_transparent_parts and marks not in BY_ALPHA and not any(mask.read(page).any() for page in pages):
        raise InputError(
            f"{image.path}: the mask marks nothing but has transparent parts; "
            "use --mask-marks transparent or opaque"
        )
    return mask


def _channels(plane: Plane) -> list[Array]:
    """NumPy reduces a list of planes many times faster than it does a short last axis."""
    return list(np.moveaxis(plane.pixels, 2, 0))


def _opaque(plane: Plane) -> Array:
    if plane.alpha is None:
        return np.ones(plane.pixels.shape[:2], bool)
    return to_unit(plane.alpha, np.float32) > 0.5


def _brightness(plane: Plane) -> Array:
    """Seen over black. The strongest channel counts, so that paint of any full colour is bright."""
    strongest: Array = np.maximum.reduce(_channels(plane))
    return strongest if plane.alpha is None else strongest * to_unit(plane.alpha, np.float32)
