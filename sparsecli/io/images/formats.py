"""The formats that can be written, their suffixes, and what each can hold."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsecli.errors import InputError, UsageError
from sparsecli.io.images.kind import NUMBER_TYPES, PIXEL_TYPES, ImageKind


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    colour_types: tuple[str, ...] = ("uint8",)
    grey_types: tuple[str, ...] = ()  # further types, for grey without alpha
    alpha: bool = False
    pages: bool = False
    lossy: bool = False
    max_side: int = 2**31 - 1
    options: dict[str, Any] = field(default_factory=dict)  # for Pillow


FORMATS = {
    "png": Format((".png", ".apng"), ("uint8", "uint16"), alpha=True, max_side=1_000_000),
    "tiff": Format((".tif", ".tiff"), NUMBER_TYPES, alpha=True, pages=True),
    "hdf5": Format((".h5", ".hdf5"), PIXEL_TYPES, alpha=True, pages=True),
    "jpeg": Format(
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        lossy=True,
        max_side=65_500,
        options={"quality": 95, "subsampling": 0},
    ),
    "webp": Format((".webp",), alpha=True, max_side=16_383, options={"lossless": True, "exact": True}),
    "avif": Format(
        (".avif",),
        alpha=True,
        lossy=True,
        max_side=32_768,
        options={"quality": 95, "subsampling": "4:4:4", "max_threads": 1},
    ),
    "jpeg2000": Format((".jp2",), grey_types=("uint16",), alpha=True),
    "bmp": Format((".bmp",)),
    "gif": Format((".gif",), lossy=True, max_side=65_535),
    "ppm": Format((".ppm", ".pgm", ".pbm", ".pnm"), grey_types=("uint16",)),
    "pfm": Format((".pfm",), (), grey_types=("float32",)),
    "tga": Format((".tga",), alpha=True, max_side=65_535),
    "pcx": Format((".pcx",), max_side=65_534),
}
FORMAT_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
READ_ONLY_SUFFIXES = (".dds", ".dib", ".ico", ".j2k", ".jpf", ".jpx", ".psd", ".qoi", ".ras", ".sgi", ".xbm")


def format_named_by(path: Path) -> str | None:
    return FORMAT_BY_SUFFIX.get(path.suffix.lower())


def is_image(path: Path) -> bool:
    """By the extension alone. HDF5 does not count: most such files hold matrices."""
    return format_named_by(path) not in (None, "hdf5") or path.suffix.lower() in READ_ONLY_SUFFIXES


def is_lossy(path: Path) -> bool:
    """Whether writing to this name may change pixel values."""
    name = format_named_by(path)
    return name is not None and FORMATS[name].lossy


def check_writable(path: Path, kind: ImageKind) -> None:
    """Raise unless the format that the suffix names can hold the image."""
    name = format_named_by(path)
    if name is not None and not (obstacle := _obstacle(name, kind)):
        return
    fitting = next((other for other in FORMATS if not _obstacle(other, kind)), "tiff")
    remedy = f"write {fitting.upper()} ({FORMATS[fitting].suffixes[0]}) instead"
    if name is None:
        remedy += "" if path.suffix else ", or end the name with a slash for a folder"
        raise UsageError(f"{path}: the extension names no image format that can be written; {remedy}")
    raise InputError(f"{path}: {name.upper()} cannot hold {obstacle}; {remedy}")


def _obstacle(name: str, kind: ImageKind) -> str | None:
    format, pages = FORMATS[name], dict.fromkeys(kind.pages)
    if len(kind.pages) > 1 and not format.pages:
        return f"{len(kind.pages)} pages"
    if name == "hdf5" and len({(page.shape, page.dtype) for page in pages}) > 1:
        return "pages of different sizes or types"
    for page in pages:
        if page.has_alpha and not format.alpha:
            return "transparency"
        if page.dtype not in format.colour_types + (format.grey_types if len(page.shape) == 2 else ()):
            return f"{page.dtype} {'colour' if page.channels == 3 else 'grey'} pixels"
        if max(page.height, page.width) > format.max_side:
            return f"more than {format.max_side:,} pixels a side"
    return None
