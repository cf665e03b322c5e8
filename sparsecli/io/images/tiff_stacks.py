"""The axes and calibration that ImageJ, OME and tifffile keep in a TIFF's description."""

import json
import math
import re
from typing import Any

import numpy as np


def stack_series(tiff: Any) -> list[Any]:
    """The series that the description declares. Finding series in other files is slow and tells nothing."""
    first = tiff.pages.first
    if tiff.is_imagej or tiff.is_ome:
        return tiff.series
    return tiff.series if _declared_size(first) > first.size else []


def page_channels(series: Any) -> list[int]:
    """The acquisition channel of each page of a series."""
    count = series.size // series.keyframe.size
    if "C" not in series.axes.partition("Y")[0]:
        return [0] * count
    axis = series.axes.index("C")
    step = math.prod(series.shape[axis + 1 :]) // series.keyframe.size
    return (np.arange(count) // step % series.shape[axis]).tolist() if step else [0] * count


def declared_pages(tiff: Any) -> int:
    first = tiff.pages.first
    if tiff.is_imagej:
        return tiff.imagej_metadata.get("images", 1) // first.samplesperpixel
    return _declared_size(first) // first.size


def stack_metadata(tiff: Any, count: int, page_shape: tuple[int, ...]) -> dict[str, Any]:
    """Fields of `ImageKind`, for a file whose `count` pages go back out in the same order and shape."""
    import tifffile

    first = tiff.pages.first
    if tiff.is_ome:
        return {"description": _without_own_name(first.description)}
    if tiff.is_imagej:
        # These are in the old file's byte order, so they are encoded anew.
        extras = tifffile.imagej_metadata_tag(first.tags.valueof("IJMetadata") or {}, "<")
        data, sizes = (extras[0][3], extras[1][3]) if extras else (b"", b"")
        return {"description": first.description, "imagej_extras": data, "imagej_extra_sizes": sizes}
    if first.shape == page_shape and _declared_size(first) == count * first.size:
        declared = {key: value for key, value in _declared(first).items() if key != "truncated"}
        return {"description": json.dumps(declared)} if count > 1 or len(declared) > 1 else {}
    return {}


def _declared(page: Any) -> dict[str, Any]:
    text = page.shaped_description or ""
    return json.loads(text) if text.startswith("{") else {}


def _declared_size(page: Any) -> int:
    return math.prod(_declared(page).get("shape", [0]))


def _without_own_name(xml: str) -> str:
    """Planes that name no file are in this one, whatever it is called next."""
    own = re.search(r'<(?:\w+:)?OME\b[^>]*\bUUID="([^"]+)"', xml)
    return re.sub(rf"<((?:\w+:)?UUID)\b[^>]*>{re.escape(own[1])}</\1>", "", xml) if own else xml
