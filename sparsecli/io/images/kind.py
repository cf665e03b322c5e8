"""All that is known of an image apart from its pixels, and its form in result files."""

import base64
import json
import math
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any

import numpy as np

from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane

INTEGER_TYPES = tuple(f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64))
NUMBER_TYPES = (*INTEGER_TYPES, "float16", "float32", "float64")
PIXEL_TYPES = ("bool", *NUMBER_TYPES)
MAX_PAGES = 10_000_000
NO_UNIT, INCH, CENTIMETRE = 1, 2, 3  # as TIFF and EXIF number them


@dataclass(frozen=True)
class PageKind:
    height: int
    width: int
    channels: int
    dtype: str
    has_alpha: bool
    channel: int = 0  # the acquisition channel, in a microscope stack

    def __post_init__(self) -> None:
        if self.dtype not in PIXEL_TYPES:
            raise ValueError(f"pixels of type {self.dtype} are not supported")
        if min(self.height, self.width) < 1 or self.channels not in (1, 3) or self.channel < 0:
            raise ValueError(f"{self.width}x{self.height} pixels of {self.channels} channels are no picture")

    @property
    def picture(self) -> tuple[int, int, int]:
        """The shape of a plane's `pixels`."""
        return self.height, self.width, self.channels

    @property
    def shape(self) -> tuple[int, ...]:
        """As libraries store it: alpha after the colours, and no third axis for plain grey."""
        samples = self.channels + self.has_alpha
        return (self.height, self.width, samples) if samples > 1 else (self.height, self.width)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class ImageKind:
    """Pixels are always upright, so nothing here holds an orientation."""

    format: str
    pages: tuple[PageKind, ...]
    profile: bytes = b""  # ICC
    exif: bytes = b""
    resolution: tuple[float, float, int] | None = None  # pixels a unit across, the same down, the unit
    png_colour: bytes = b""  # whole gamma and chromaticity chunks
    description: str = ""  # of a TIFF: ImageJ's, OME's or tifffile's axes and calibration
    lookup_table: bytes = b""  # a microscope stack's display colours: 3 rows of little-endian uint16
    imagej_extras: bytes = b""  # labels, ranges and overlays: little-endian TIFF tag 50839
    imagej_extra_sizes: bytes = b""  # tag 50838

    def profile_for(self, channels: int) -> bytes:
        """The profile, if it describes that many channels: one for CMYK does not survive conversion."""
        return self.profile if self.profile[16:20] == (b"RGB " if channels == 3 else b"GRAY") else b""

    def to_json(self) -> str:
        """Pages are stored as runs of equal pages, and how often that pattern repeats. Bytes are base64."""
        count = len(self.pages)
        period = next(n for n in range(1, count + 1) if not count % n and self.pages[n:] == self.pages[:-n])
        runs = [{**vars(page), "count": len(list(run))} for page, run in groupby(self.pages[:period])]
        stored = {name: value for name, value in vars(self).items() if value}
        return json.dumps(
            {**stored, "pages": runs, "repeats": count // period},
            separators=(",", ":"),
            default=lambda data: base64.b64encode(data).decode(),
        )

    @classmethod
    def from_json(cls, text: str) -> "ImageKind":
        """Unknown keys are passed over, so that later versions can add some."""
        try:
            stored = json.loads(text)
            parts: dict[str, Any] = {"pages": _parse_pages(stored["pages"], _count(stored["repeats"]))}
            for field in fields(cls):
                if field.name in stored and field.type in (str, bytes):
                    value = _typed(stored[field.name], str)
                    parts[field.name] = (
                        base64.b64decode(value, validate=True) if field.type is bytes else value
                    )
            if "resolution" in stored:
                parts["resolution"] = resolution_of(*stored["resolution"])
            return cls(**parts)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise InputError(f"the record of an image is damaged ({error}); make the file again") from error


def kind_of(plane: Plane, format: str = "png") -> ImageKind:
    """The kind of a picture that came from no file."""
    height, width, channels = plane.pixels.shape
    page = PageKind(height, width, channels, plane.pixels.dtype.name, plane.alpha is not None)
    return ImageKind(format, (page,))


def resolution_of(across: float, down: float, unit: int) -> tuple[float, float, int] | None:
    """None for the zeros and nonsense that files often hold in place of a resolution."""
    usable = 0 < across < 2**32 and 0 < down < 2**32 and unit in (NO_UNIT, INCH, CENTIMETRE)
    return (float(across), float(down), int(unit)) if usable else None


def _parse_pages(runs: list[dict[str, Any]], repeats: int) -> tuple[PageKind, ...]:
    if not 0 < repeats * sum(_count(run["count"]) for run in runs) <= MAX_PAGES:
        raise ValueError("the number of pages is out of range")
    pages: list[PageKind] = []
    for run in runs:
        page = PageKind(*(_typed(run[field.name], field.type) for field in fields(PageKind)))
        pages += [page] * run["count"]
    return tuple(pages) * repeats


def _count(value: Any) -> int:
    if _typed(value, int) < 1:
        raise ValueError(f"{value} is not a count")
    return value


def _typed(value: Any, expected: Any) -> Any:
    if type(value) is not expected:
        raise TypeError(f"{type(value).__name__} in place of {expected.__name__}")
    return value
