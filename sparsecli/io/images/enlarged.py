"""The kind of an image after enlargement: the same scene, so all that is counted in pixels changes."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sparsecli.errors import warn
from sparsecli.io.images.exif import parse_exif
from sparsecli.io.images.kind import NO_UNIT, ImageKind

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
EXIF_DIRECTORY = 34665
# Width, height and resolution; in the camera's directory also the subject's place and the sensor's density.
IMAGE_TAGS, CAMERA_TAGS = (256, 257, 282, 283), (37396, 40962, 40963, 41486, 41487, 41492)
OME_ELEMENTS = (
    r"<(?:\w+:)?(?:Pixels|Rectangle|Ellipse|Point|Line|Polyline|Polygon|Label|Mask|Transform)\b[^>]*>"
)
OME_IN_PIXELS = r"Size[XY]|Radius[XY]|[XY][12]?|Width|Height|Points|A[01]2"
PIXEL_SIZES = ("PhysicalSizeX", "PhysicalSizeY")


def enlarged_kind(kind: ImageKind, scale: int, name: str) -> ImageKind:
    larger = {
        page: replace(page, height=scale * page.height, width=scale * page.width) for page in set(kind.pages)
    }
    text, resolution = kind.description, kind.resolution
    if text.startswith(("ImageJ=", "SCIFIO=")):
        text = _scaled_in(text, r"(?m)^[xy]origin=(.*)", scale)
        resolution = resolution or ((1.0, 1.0, NO_UNIT) if "\nunit=" in text else None)
        kind = _without_overlays(kind, name)
    elif text.startswith("{"):
        text = _shaped(json.loads(text), kind, scale)
    else:
        text = re.sub(OME_ELEMENTS, lambda found: _ome_element(found[0], scale), text)
    return replace(
        kind,
        pages=tuple(larger[page] for page in kind.pages),
        resolution=resolution and (scale * resolution[0], scale * resolution[1], resolution[2]),
        description=text,
        exif=kind.exif and _exif(kind.exif, scale),
    )


def _scaled_in(text: str, pattern: str, times: int, over: int = 1) -> str:
    """With every number scaled that lies in the group at the end of a match."""

    def scaled(found: re.Match[str]) -> str:
        numbers = NUMBER.sub(lambda number: f"{float(number[0]) * times / over:.15g}", found[1])
        return found[0].removesuffix(found[1]) + numbers

    return re.sub(pattern, scaled, text)


def _ome_element(element: str, scale: int) -> str:
    attribute = r"""\s(?:{})\s*=\s*["']([^"']*)"""
    element = _scaled_in(element, attribute.format(OME_IN_PIXELS), scale)
    return _scaled_in(element, attribute.format("|".join(PIXEL_SIZES)), 1, scale)


def _shaped(declared: dict[str, Any], kind: ImageKind, scale: int) -> str:
    """tifffile's record of the array that was saved, which may end in axes of length one."""
    shape, page = declared["shape"], kind.pages[0]
    starts = [at for at in range(len(shape)) if tuple(shape[at : at + len(page.shape)]) == page.shape]
    if not starts or math.prod(shape[starts[-1] :]) != math.prod(page.shape):
        return ""  # an array with no rows and columns
    shape[starts[-1] : starts[-1] + 2] = scale * page.height, scale * page.width
    sizes = {key: declared[key] / scale for key in PIXEL_SIZES if isinstance(declared.get(key), int | float)}
    return json.dumps(declared | sizes)


def _without_overlays(kind: ImageKind, name: str) -> ImageKind:
    """ImageJ's selections are in pixels, in a binary form of their own. Labels, ranges and colours stay."""
    if not kind.imagej_extras:
        return kind
    import tifffile

    sizes = np.frombuffer(kind.imagej_extra_sizes, "<u4").tolist()
    extras = tifffile.tifffile.imagej_metadata(kind.imagej_extras, sizes, "<")
    kept = {key: value for key, value in extras.items() if key not in ("ROI", "Overlays")}
    if len(kept) == len(extras):
        return kind
    warn(f"{name}: its ImageJ selection and overlay would not line up after enlargement, and are left out")
    tags = tifffile.imagej_metadata_tag(kept, "<")
    data, counts = (tags[0][3], tags[1][3]) if tags else (b"", b"")
    return replace(kind, imagej_extras=data, imagej_extra_sizes=counts)


def _exif(data: bytes, scale: int) -> bytes:
    with suppress(Exception):  # damaged camera notes are no reason to refuse the picture
        exif = parse_exif(data)
        camera = exif.get_ifd(EXIF_DIRECTORY) if EXIF_DIRECTORY in exif else {}
        for entries, tags in ((exif, IMAGE_TAGS), (camera, CAMERA_TAGS)):
            for tag in entries.keys() & tags:
                old = entries[tag]
                entries[tag] = tuple(scale * each for each in old) if isinstance(old, tuple) else scale * old
        return bytes(exif.tobytes())
    return data
