"""From the raw samples of a TIFF page to what it displays."""

from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.plane import cast_pixels, from_unit
from sparsecli.io.images.exif import ORIENTATION, TRANSPOSED, upright
from sparsecli.io.images.kind import PageKind

MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
COLOUR_SAMPLES = {MIN_IS_WHITE: 1, MIN_IS_BLACK: 1, RGB: 3, PALETTE: 1, CMYK: 4, YCBCR: 3}
ASSOCIATED, UNASSOCIATED = 1, 2
JPEG_COMPRESSIONS = (6, 7)
PHOTOMETRIC = 262


def page_kinds(page: Any, expand_palette: bool) -> list[PageKind]:
    """The picture, then a grey page for each further band, as in a multispectral image."""
    photometric = _photometric(page)
    # Only the JPEG decoder turns YCbCr into RGB.
    raw_ycbcr = photometric == YCBCR and (page.compression not in JPEG_COMPRESSIONS or page.planarconfig != 1)
    if photometric not in COLOUR_SAMPLES or raw_ycbcr:
        raise ValueError(f"the colour space {getattr(photometric, 'name', photometric)} is not supported")
    if page.dtype is None or page.imagedepth > 1 or not isinstance(page.bitspersample, int):
        raise ValueError("its layout of samples is not supported")
    height, width = page.imagelength, page.imagewidth
    if page.tags.valueof(ORIENTATION) in TRANSPOSED:
        height, width = width, height
    indexed = photometric == PALETTE and expand_palette
    channels = 3 if indexed or COLOUR_SAMPLES[photometric] > 1 else 1
    dtype = "uint8" if page.bitspersample < 8 else page.dtype.name
    alpha, bands = _extra_samples(page)
    picture = PageKind(
        height, width, channels, _palette(page).dtype.name if indexed else dtype, alpha is not None
    )
    return [picture, *(PageKind(height, width, 1, dtype, False, band + 1) for band in range(len(bands)))]


def displayed(page: Any, raw: Array, part: int, expand_palette: bool) -> Array:
    """The samples of item `part` of `page_kinds`."""
    samples = np.moveaxis(raw.reshape(page.shaped)[:, 0], 0, -1).reshape(*page.shaped[2:4], -1)
    samples = upright(samples, page.tags.valueof(ORIENTATION))
    photometric, bits = _photometric(page), page.bitspersample
    indices = samples[..., 0]
    if bits < 8:
        samples = cast_pixels(samples * np.float32(255 / (2**bits - 1)), np.uint8)
    white = {"f": 1.0, "u": 2 ** max(bits, 8) - 1, "i": 2 ** (bits - 1) - 1}[samples.dtype.kind]
    alpha_index, bands = _extra_samples(page)
    if part:
        return samples[..., bands[part - 1]]
    colours = samples[..., : COLOUR_SAMPLES[photometric]]
    alpha = None if alpha_index is None else samples[..., alpha_index, None]
    if alpha is not None and ASSOCIATED in page.extrasamples:
        colours = cast_pixels(colours * (white / np.where(alpha > 0, alpha, white)), colours.dtype)
    if photometric == MIN_IS_WHITE:
        colours = ~colours if colours.dtype.kind == "i" else white - colours
    elif photometric == CMYK:
        colours = cast_pixels((white - colours[..., :3]) * (1 - colours[..., 3:] / white), colours.dtype)
    elif photometric == PALETTE and expand_palette:
        colours = _palette(page).take(indices, axis=0)
        if alpha is not None:
            alpha = from_unit(alpha / white, colours.dtype)
    return colours if alpha is None else np.dstack([colours, alpha])


def _photometric(page: Any) -> int:
    """Instruments often leave the tag out, and never mean min-is-white by that."""
    return page.photometric if PHOTOMETRIC in page.tags or page.photometric else MIN_IS_BLACK


def _extra_samples(page: Any) -> tuple[int | None, list[int]]:
    """Which sample is alpha, if any, and which are further bands."""
    extras = range(COLOUR_SAMPLES[_photometric(page)], page.samplesperpixel)
    meanings = page.extrasamples or ((UNASSOCIATED,) if (extras.start, extras.stop) == (3, 4) else ())
    alpha = next((index for index, meaning in zip(extras, meanings, strict=False) if meaning), None)
    return alpha, [index for index in extras if index != alpha]


def _palette(page: Any) -> Array:
    """Palettes are stored in 16 bits, though some writers fill only the low 8."""
    colours = page.colormap.T
    if colours.max() < 256:
        return colours.astype(np.uint8)

    return (colours >> 8).astype(np.uint8) if page.bitspersample <= 8 else colours
