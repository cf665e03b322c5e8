"""Writing a TIFF one page at a time, uncompressed and contiguous, as ImageJ needs its stacks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.io.images.kind import ImageKind
from sparsecli.io.images.tiff_exif import write_exif
from sparsecli.io.output_file import OutputFile

CLASSIC_BYTES = 2**32 - 2**26  # 32-bit offsets, less room for metadata
DIRECTORY_BYTES = 512


def write_tiff(output: OutputFile, kind: ImageKind, samples: Iterator[Array]) -> None:
    import tifffile

    bigtiff = sum(page.nbytes + DIRECTORY_BYTES + len(kind.profile) for page in kind.pages) > CLASSIC_BYTES
    with tifffile.TiffWriter(output, bigtiff=bigtiff, byteorder="<", ome=False) as tiff:
        once = _first_page_options(kind, write_exif(tiff.filehandle, kind.exif, bigtiff))
        for page, run in groupby(replace(page, channel=0) for page in kind.pages):
            count = len(list(run))
            options: dict[str, Any] = {"photometric": "rgb" if page.channels == 3 else "minisblack", **once}
            if kind.resolution:
                options.update(resolution=kind.resolution[:2], resolutionunit=kind.resolution[2])
            if kind.lookup_table and len(page.shape) == 2:
                options.update(
                    photometric="palette", colormap=np.frombuffer(kind.lookup_table, "<u2").reshape(3, -1)
                )
            stored = np.dtype(page.dtype).newbyteorder("<")
            tiff.write(
                # As bytes: arrays would go to the descriptor, past the output's watch for a full disk.
                (item.astype(stored, copy=False).tobytes() for item in islice(samples, count)),
                shape=(count, *page.shape),
                dtype=stored,
                planarconfig="contig" if len(page.shape) == 3 else None,
                extrasamples=["unassalpha"] if page.has_alpha else None,
                iccprofile=kind.profile_for(page.channels) or None,
                metadata=None,
                software=False,
                **options,
            )
            once = {}
    next(samples, None)  # lets the source finish, and find any plane too many


def _first_page_options(kind: ImageKind, tags: list[tuple[Any, ...]]) -> dict[str, Any]:
    if data := kind.imagej_extras:
        sizes = kind.imagej_extra_sizes
        tags = [*tags, (50839, "B", len(data), data, True), (50838, "I", len(sizes) // 4, sizes, True)]
    return {"description": kind.description.encode() or None, "extratags": tags}
