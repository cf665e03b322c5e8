"""Images as the `/pixels` dataset of an HDF5 file."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.imaging.plane import Array, Plane
from sparsecli.io.atomic import OutputFile
from sparsecli.io.images.kind import MAX_PAGES, ImageKind
from sparsecli.io.images.samples import Decoder, join_alpha, page_of

SIGNATURE = b"\x89HDF\r\n\x1a\n"
FORMAT_VERSION = 1
KIND_ATTRIBUTE = "image"


def has_pixels(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return isinstance(file.get("pixels"), h5py.Dataset)
    except OSError:
        return False


def open_hdf5(path: Path) -> tuple[ImageKind, Decoder]:
    import h5py

    with h5py.File(path, "r") as file:
        if file.attrs.get("format") == "sparsecli" and file.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError(f"format version {file.attrs['format_version']} needs a newer sparsecli")
        if not isinstance(dataset := file.get("pixels"), h5py.Dataset):
            raise ValueError("it has no /pixels")
        # HDF5 reads zeros in place of a source that is gone.
        for source in dataset.virtual_sources() if dataset.is_virtual else ():
            if not (path.parent / source.file_name).exists():
                raise ValueError(f"/pixels draws on {source.file_name}, which is missing")
        if KIND_ATTRIBUTE not in dataset.attrs:
            kind, page_axes = _infer_kind(dataset.shape, dataset.dtype.name)
            return kind, partial(_decode, path, dataset.shape[:page_axes])
        kind = ImageKind.from_json(dataset.attrs[KIND_ATTRIBUTE])
        if (dataset.shape, dataset.dtype.name) != (_shape_of(kind), kind.pages[0].dtype):
            raise ValueError(f"/pixels does not match its attribute '{KIND_ATTRIBUTE}'")
        return kind, partial(_decode, path, _stack_shape(kind))


def write_pixels(h5group: Any, kind: ImageKind, planes: Iterable[Plane]) -> None:
    """Create `pixels` in the group. Its attribute tells, for one, three narrow pages from a colour image."""
    dataset = h5group.create_dataset("pixels", _shape_of(kind), kind.pages[0].dtype)
    dataset.attrs[KIND_ATTRIBUTE] = kind.to_json()
    for number, samples in enumerate(join_alpha(kind, planes)):
        dataset[number if _stack_shape(kind) else ...] = samples


def write_hdf5(output: OutputFile, kind: ImageKind, planes: Iterable[Plane]) -> None:
    import h5py

    with h5py.File(output, "w") as file:
        file.attrs.update(format="sparsecli", format_version=FORMAT_VERSION, kind="image")
        write_pixels(file, kind, planes)


def _stack_shape(kind: ImageKind) -> tuple[int, ...]:
    return (len(kind.pages),) if len(kind.pages) > 1 else ()


def _shape_of(kind: ImageKind) -> tuple[int, ...]:
    return _stack_shape(kind) + kind.pages[0].shape


def _infer_kind(shape: tuple[int, ...], dtype: str) -> tuple[ImageKind, int]:
    """The kind of a bare array, and how many of its leading axes count pages."""
    has_samples = len(shape) > 2 and shape[-1] in (1, 3, 4)
    page_axes = len(shape) - 2 - has_samples
    count = math.prod(shape[:page_axes])
    if page_axes < 0 or not 0 < count <= MAX_PAGES:
        raise ValueError(f"/pixels of shape {shape} is no image")
    page = page_of(shape[page_axes], shape[page_axes + 1], shape[-1] if has_samples else 1, dtype)
    return ImageKind("hdf5", (page,) * count), page_axes


def _decode(path: Path, stack_shape: tuple[int, ...], page: int) -> Array:
    import h5py

    with h5py.File(path, "r") as file:
        return file["pixels"][np.unravel_index(page, stack_shape)]
