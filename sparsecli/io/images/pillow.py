"""JPEG and the less common formats, through Pillow."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.io.images.exif import split_orientation, upright, upright_kind
from sparsecli.io.images.formats import FORMATS
from sparsecli.io.images.kind import CENTIMETRE, INCH, NO_UNIT, ImageKind, resolution_of
from sparsecli.io.images.samples import Decoder, page_of

ANIMATED = ("GIF", "PNG", "WEBP", "AVIF", "FLI", "DCX")  # other formats' frames are previews or layers
JPEG2000_START = b"\xff\x4f\xff\x51"


def open_pillow(path: Path) -> tuple[ImageKind, Decoder]:
    with _open(path) as image:
        if image.format == "EPS":  # Pillow would hand it to Ghostscript to run
            raise ValueError("PostScript is not supported")
        if _is_deep_colour(image, path):
            raise ValueError(f"{image.format} colour of more than 8 bits is not supported")
        mode, dtype = _displayed_mode(image)
        page = page_of(image.height, image.width, 1 if mode is None else len(mode), dtype)
        orientation, exif = split_orientation(image.info.get("exif", b""))
        kind = ImageKind(
            "jpeg" if image.format == "MPO" else image.format.lower(),
            (page,) * (image.n_frames if image.format in ANIMATED else 1),
            profile=image.info.get("icc_profile") or b"",
            exif=exif,
            resolution=resolution_of(*image.info.get("dpi", (0, 0)), INCH),  # type: ignore[call-arg]
        )
    return upright_kind(kind, orientation), partial(_decode, path, mode, orientation)


def encode_pillow(format: str, kind: ImageKind, samples: Array) -> bytes:
    """In memory, because Pillow writes to a real file's descriptor and misses short writes there."""
    from PIL import Image

    options = {"exif": kind.exif, **FORMATS[format].options}
    if profile := kind.profile_for(3 if format == "webp" else kind.pages[0].channels):
        options["icc_profile"] = profile
    if kind.resolution and kind.resolution[2] != NO_UNIT:
        *densities, unit = kind.resolution
        dpi = tuple(density * (2.54 if unit == CENTIMETRE else 1) for density in densities)
        if max(dpi) < 2**16 - 1:
            options["dpi"] = dpi
    encoded = io.BytesIO()
    Image.fromarray(samples).save(encoded, "ppm" if format == "pfm" else format, **options)
    return encoded.getvalue()


def _open(path: Path) -> Any:
    from PIL import Image, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # --max-pixels is the limit
    try:
        return Image.open(path)
    except UnidentifiedImageError:
        raise ValueError("it is in no known image format") from None


def _displayed_mode(image: Any) -> tuple[str | None, str]:
    """The 8-bit mode to convert to, or None for deep grey, which is left alone; and the pixel type."""
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        return None, "uint16"
    if image.mode in ("I", "F"):
        return None, "int32" if image.mode == "I" else "float32"
    colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return colours + "A" * image.has_transparency_data, "uint8"


def _is_deep_colour(image: Any, path: Path) -> bool:
    """Whether Pillow would drop bits without a word."""
    if image.mode not in ("LA", "RGB", "RGBA"):
        return False
    if image.format == "JPEG2000":
        with path.open("rb") as file:
            header = file.read(2**20).partition(JPEG2000_START)[2]
        return header[38] & 0x7F >= 8  # the first component's depth, less one
    return image.format == "PPM" and image.tile[0].codec_name != "raw" and image.tile[0].args[-1] > 255


def _decode(path: Path, mode: str | None, orientation: int, page: int) -> Array:
    with _open(path) as image:
        if page:
            image.seek(page)
        return upright(np.asarray(image if mode in (None, image.mode) else image.convert(mode)), orientation)
