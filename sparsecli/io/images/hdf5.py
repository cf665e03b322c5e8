"""Images as the `/pixels` dataset of an HDF5 file. h5py is slow to import, so that waits for need."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane, page_axes
from sparsecli.io.images.kind import MAX_PAGES, ImageKind
from sparsecli.io.images.samples import Decoder, join_alpha, page_of
from sparsecli.io.output_file import OutputFile
from sparsecli.settings import VERSION

KIND_ATTRIBUTE = "image"


def open_pixels(path: Path) -> tuple[ImageKind, Decoder]:
    from sparsecli.io.hdf5 import open_hdf5
    from sparsecli.io.matrices.hdf5_slabs import check_readable

    with open_hdf5(path) as file:
        if not hasattr(dataset := file.get("pixels"), "shape"):
            remedy = "`decode` makes one from codes" if "codes" in file else "store the image under that name"
            raise InputError(f"{path}: has no dataset /pixels; {remedy}")
        check_readable(dataset, f"{path}: /pixels")
        if KIND_ATTRIBUTE not in dataset.attrs:
            kind = _infer_kind(dataset.shape, dataset.dtype.name)
            return kind, partial(_decode, path.absolute(), dataset.shape[: page_axes(dataset.shape)])
        kind = ImageKind.from_json(dataset.attrs[KIND_ATTRIBUTE])
        if (dataset.shape, dataset.dtype.name) != (_shape_of(kind), kind.pages[0].dtype):
            raise ValueError(f"/pixels does not match its attribute '{KIND_ATTRIBUTE}'")
        return kind, partial(_decode, path.absolute(), _stack_shape(kind))


def write_pixels(h5group: Any, kind: ImageKind, planes: Iterable[Plane]) -> None:
    """Create `pixels` in the group. Its attribute tells, for one, three narrow pages from a colour image."""
    dataset = h5group.create_dataset("pixels", _shape_of(kind), kind.pages[0].dtype)
    dataset.attrs[KIND_ATTRIBUTE] = kind.to_json()
    for number, samples in enumerate(join_alpha(kind, planes)):
        dataset[number if _stack_shape(kind) else ...] = samples


def write_hdf5(
    output: OutputFile, kind: ImageKind, planes: Iterable[Plane], settings: Mapping[str, Any]
) -> None:
    import h5py

    from sparsecli.io.hdf5 import mark_as_ours

    with h5py.File(output, "w") as file:
        mark_as_ours(file, "image", {**settings, "version": VERSION})
        write_pixels(file, kind, planes)


def _stack_shape(kind: ImageKind) -> tuple[int, ...]:
    return (len(kind.pages),) if len(kind.pages) > 1 else ()


def _shape_of(kind: ImageKind) -> tuple[int, ...]:
    return _stack_shape(kind) + kind.pages[0].shape


def _infer_kind(shape: tuple[int, ...], dtype: str) -> ImageKind:
    axes = page_axes(shape)
    count = math.prod(shape[:axes])
    if axes < 0 or not 0 < count <= MAX_PAGES:
        raise ValueError(f"/pixels of shape {shape} is no image")
    height, width, samples = (*shape[axes:], 1)[:3]
    return ImageKind("hdf5", (page_of(height, width, samples, dtype),) * count)


def _decode(path: Path, stack_shape: tuple[int, ...], page: int) -> Array:
    from sparsecli.io.hdf5 import open_hdf5

    with open_hdf5(path) as file:
        return file["pixels"][np.unravel_index(page, stack_shape)]
