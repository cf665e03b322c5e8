"""EXIF data, and its orientation tag, which TIFF shares."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from sparsecli.core.arrays import Array
from sparsecli.io.images.kind import ImageKind

ORIENTATION = 274
TRANSPOSED = (5, 6, 7, 8)
PREFIX = b"Exif\0\0"


def parse_exif(data: bytes) -> Any:
    from PIL import Image

    exif = Image.Exif()
    exif.load(data)
    return exif


def split_orientation(data: bytes) -> tuple[int, bytes]:
    """The orientation, and the EXIF without it or its thumbnail, which would show the old pixels."""
    orientation, rest = 1, b""
    if data:
        with suppress(Exception):  # damaged camera notes are no reason to refuse the picture
            exif = parse_exif(data)
            orientation = exif.pop(ORIENTATION, 1)
            rest = exif.tobytes() if exif else b""
    return orientation, rest


def upright(samples: Array, orientation: int) -> Array:
    if orientation in TRANSPOSED:
        samples = samples.swapaxes(0, 1)
    return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def upright_kind(kind: ImageKind, orientation: int) -> ImageKind:
    if orientation not in TRANSPOSED:
        return kind
    pages = tuple(replace(page, height=page.width, width=page.height) for page in kind.pages)
    old = kind.resolution
    return replace(kind, pages=pages, resolution=old and (old[1], old[0], old[2]))
