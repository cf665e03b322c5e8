"""Reading a TIFF one page at a time."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from sparsecli.core.arrays import Array
from sparsecli.io.images.exif import ORIENTATION, TRANSPOSED
from sparsecli.io.images.kind import INCH, ImageKind, PageKind, resolution_of
from sparsecli.io.images.samples import Decoder
from sparsecli.io.images.tiff_exif import read_exif
from sparsecli.io.images.tiff_samples import PALETTE, displayed, page_kinds
from sparsecli.io.images.tiff_stacks import declared_pages, page_channels, stack_metadata, stack_series

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Location(NamedTuple):
    directory: int  # its offset in the file
    part: int = 0  # which of the page's bands
    following: int = 0  # a large ImageJ stack has one directory, and the later pages follow its pixels


@dataclass(frozen=True, eq=False)
class TiffDecoder:
    """Goes straight to a page's directory: walking the chain each time would take quadratic time."""

    path: Path
    locations: tuple[Location, ...]
    expand_palette: bool

    def __call__(self, number: int) -> Array:
        import tifffile

        location = self.locations[number]
        tiff, lock = _parsed(self)
        with lock:
            file = tiff.filehandle
            file.open()
            try:
                file.seek(location.directory)
                page: Any = tifffile.TiffPage(tiff, index=number)
                if location.following:
                    file.seek(page.dataoffsets[0] + location.following * page.nbytes)
                    raw = file.read_array(tiff.byteorder + page.dtype.char, page.size)
                else:
                    raw = page.asarray(maxworkers=1)
                return displayed(page, raw, location.part, self.expand_palette)
            finally:
                file.close()


def open_tiff(path: Path) -> tuple[ImageKind, Decoder]:
    with _open(path) as tiff:
        pages = _whole_pages(tiff)
        # A microscope's palette only tints measurements, which must keep their values.
        expand_palette = not (tiff.is_imagej or tiff.is_ome)
        located = {
            Location(page.offset, part): kind
            for page in pages
            for part, kind in enumerate(page_kinds(page, expand_palette))
        }
        has_bands = len(located) > len(pages)
        if not has_bands:
            _add_stack_axes(tiff, located)
        if len(located) < declared_pages(tiff):
            raise ValueError(f"it is truncated: {len(located)} of {declared_pages(tiff)} pages are there")
        first, kinds = pages[0], tuple(located.values())
        turned = first.tags.valueof(ORIENTATION) in TRANSPOSED
        metadata = {} if has_bands or turned else stack_metadata(tiff, len(kinds), kinds[0].shape)
        if first.photometric == PALETTE and not expand_palette and first.bitspersample >= 8:
            metadata["lookup_table"] = first.colormap.astype("<u2").tobytes()
        profile, resolution = first.iccprofile or b"", _resolution(first, turned)
        kind = ImageKind("tiff", kinds, profile, read_exif(tiff), resolution, **metadata)
    return kind, TiffDecoder(path, tuple(located), expand_palette)


def _open(path: Path) -> Any:
    import tifffile

    return tifffile.TiffFile(path, _multifile=False)


@lru_cache(maxsize=8)
def _parsed(decoder: TiffDecoder) -> tuple[Any, threading.Lock]:
    """The parsed header with its file closed. An OME header grows with the stack, so it is read once."""
    with _open(decoder.path) as tiff:
        return tiff, threading.Lock()


def _whole_pages(tiff: Any) -> list[Any]:
    """The pages that are no previews. tifffile stops quietly at a cut, so that is looked for here."""
    pages, file = [page.aspage() for page in tiff.pages], tiff.filehandle
    ends = (
        sum(segment) for page in pages for segment in zip(page.dataoffsets, page.databytecounts, strict=True)
    )
    if not pages or max(ends) > file.size:
        raise ValueError("it is truncated")
    file.seek(tiff.pages.next_page_offset)
    if any(file.read(tiff.tiff.offsetsize)):
        raise ValueError(f"it is truncated after page {len(pages)}")
    return [page for page in pages if tiff.is_ome or not (page.is_reduced or page.is_mask)] or pages


def _add_stack_axes(tiff: Any, located: dict[Location, PageKind]) -> None:
    """Give each page its channel, and add the pages that have no directory."""
    for series in stack_series(tiff):
        channels = page_channels(series)
        if series.is_truncated:
            if series.dataoffset + series.nbytes > tiff.filehandle.size:
                raise ValueError("it is truncated")
            first = located[Location(series.keyframe.offset)]
            for number, channel in enumerate(channels):
                located[Location(series.keyframe.offset, following=number)] = replace(first, channel=channel)
        elif any(channels):
            for page, channel in zip(series, channels, strict=False):
                if page is not None and (location := Location(page.offset)) in located:
                    located[location] = replace(located[location], channel=channel)


def _resolution(page: Any, turned: bool) -> tuple[float, float, int] | None:
    fractions = [page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution")]
    across, down = (top / max(bottom, 1) for top, bottom in fractions[:: -1 if turned else 1])
    return resolution_of(across, down, page.tags.valueof("ResolutionUnit", INCH))
