"""Writing an image in the format that its name asks for."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane
from sparsecli.io.atomic import atomic_output
from sparsecli.io.images.failures import cause_of, silence_libraries
from sparsecli.io.images.formats import FORMAT_BY_SUFFIX, check_writable
from sparsecli.io.images.hdf5 import write_hdf5
from sparsecli.io.images.kind import ImageKind
from sparsecli.io.images.pillow import encode_pillow
from sparsecli.io.images.png import encode_png
from sparsecli.io.images.samples import join_alpha
from sparsecli.io.images.tiff_writing import write_tiff
from sparsecli.io.output_file import OutputFile


def write_image(path: Path, kind: ImageKind, planes: Iterable[Plane], **settings: Any) -> None:
    """Write one plane for each of `kind.pages`, taking them one at a time. HDF5 records the `settings`."""
    check_writable(path, kind)
    silence_libraries()
    format = FORMAT_BY_SUFFIX[path.suffix.lower()]
    with atomic_output(path) as output:
        planes = _until_failure(output, planes)
        if format == "hdf5":
            write_hdf5(output, kind, planes, settings)
        elif format == "tiff":
            write_tiff(output, kind, join_alpha(kind, planes))
        else:
            (samples,) = join_alpha(kind, planes)
            try:
                output.write(
                    encode_png(kind, samples) if format == "png" else encode_pillow(format, kind, samples)
                )
            except (ValueError, KeyError) as error:  # too much EXIF for a JPEG; a Pillow built without AVIF
                raise InputError(
                    f"{path}: cannot be encoded: {cause_of(error)}; write TIFF instead"
                ) from error


def _until_failure(output: OutputFile, planes: Iterable[Plane]) -> Iterator[Plane]:
    """Planes are costly to compute, so none is asked for once the disk is full."""
    for plane in planes:
        yield plane
        output.check()
