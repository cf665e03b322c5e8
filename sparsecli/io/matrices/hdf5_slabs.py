"""Streaming one HDF5 dataset, after checking that its values are really there."""

import os
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import h5py

from sparsecli.core.arrays import Array
from sparsecli.core.memory import require_memory
from sparsecli.core.source import READ_BYTES
from sparsecli.errors import InputError
from sparsecli.io.hdf5 import open_hdf5
from sparsecli.io.matrices.failures import damaged
from sparsecli.io.matrices.hdf5_chunks import INFLATED, ChunkedSlabs, SpilledSlabs
from sparsecli.io.matrices.slabs import BAND_BYTES, RawPieces, RawSlabs, Slabs
from sparsecli.io.matrices.stamp import FileStamp
from sparsecli.io.matrices.text import as_text, printable

PLAUSIBLE_COMPRESSION = 10_000  # gzip's best is about 1,000
DEEPEST_VIRTUAL = 8
LEAST_INFLATED, LEAST_RAW = 1 << 13, 1 << 12  # bytes: the library loops faster over smaller chunks


@dataclass(frozen=True)
class DecodedSlabs(Slabs):
    """A dataset that only the HDF5 library can read: virtual, or in chunks that are small or odd."""

    dataset: str
    chunk_length: int | None

    @property
    def band(self) -> int:
        return max(1, min(self.chunk_length or 4 * READ_BYTES // self.slice_bytes, self.length))

    def fetch(self, start: int, stop: int) -> Array:
        with open_hdf5(self.file.unchanged_path()) as file:
            return file[self.dataset][self.index(start, stop)]


def slabs_of(dataset: h5py.Dataset, name: str, axis: int = 0) -> Slabs:
    check_readable(dataset, name)
    layout = FileStamp.of(Path(dataset.file.filename)), dataset.shape, dataset.dtype, axis
    offset = dataset.id.get_offset()
    is_plain = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    if offset is not None and is_plain and dataset.id.get_storage_size() == dataset.nbytes:
        return RawSlabs(*layout, offset)
    if not dataset.chunks:
        return DecodedSlabs(*layout, dataset.name, None)
    chunk_bytes, properties = _chunk_bytes(dataset), dataset.id.get_create_plist()
    filters = tuple(properties.get_filter(number)[0] for number in range(properties.get_nfilters()))
    if is_plain and not filters and dataset.ndim == 1 and (offsets := _chunk_offsets(dataset)):
        return RawPieces(*layout, dataset.chunks[0], offsets)
    filters = filters if filters in INFLATED and is_plain and chunk_bytes >= LEAST_INFLATED else ()
    slabs = ChunkedSlabs(*layout, dataset.name, dataset.chunks, filters)
    if slabs.band * slabs.slice_bytes > max(BAND_BYTES, chunk_bytes):
        return SpilledSlabs(*layout, dataset.name, dataset.chunks, filters)
    return slabs if filters else DecodedSlabs(*layout, dataset.name, dataset.chunks[axis])


def check_readable(dataset: h5py.Dataset, name: str) -> None:
    """HDF5 supplies zeros for whatever is not stored, so a tiny file can claim any size."""
    if dataset.nbytes > PLAUSIBLE_COMPRESSION * _backing_bytes(dataset, name, DEEPEST_VIRTUAL):
        subject = f"{name}: claims a shape of {dataset.shape}, far more than it stores, which"
        require_memory(dataset.nbytes, subject, "check that the file was written to the end")
    require_memory(_chunk_bytes(dataset), f"{name}: one chunk", "rewrite it in smaller chunks with h5repack")


def missing_file(name: str, target: str) -> InputError:
    return InputError(f"{name}: its values are in {printable(target)}, which is missing; put that back")


def _chunk_bytes(dataset: h5py.Dataset) -> int:
    return prod(dataset.chunks or (0,)) * dataset.dtype.itemsize


def _chunk_offsets(vector: h5py.Dataset) -> tuple[int, ...] | None:
    """If all its chunks are stored. Versions of HDF5 differ on whether a user block counts in an offset."""
    if vector.file.userblock_size or _chunk_bytes(vector) < LEAST_RAW:
        return None
    chunks: list[Any] = []
    vector.id.chunk_iter(chunks.append)
    offsets = {chunk.chunk_offset[0]: chunk.byte_offset for chunk in chunks}
    firsts = range(0, len(vector), vector.chunks[0])
    return tuple(offsets[first] for first in firsts) if all(first in offsets for first in firsts) else None


def _backing_bytes(dataset: h5py.Dataset, name: str, depth: int) -> int:
    """The size of the files behind a dataset, all of which must be present and decodable."""
    properties = dataset.id.get_create_plist()
    for number in range(properties.get_nfilters()):
        code, _, _, label = properties.get_filter(number)
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{name}: needs the compression filter {code} ({printable(as_text(label)) or 'unnamed'}), "
                "which is missing; set HDF5_PLUGIN_PATH to a folder that has it, or save the file with gzip"
            )
    home = Path(dataset.file.filename)
    size = home.stat().st_size + sum(Path(part).stat().st_size for part, _, _ in dataset.external or ())
    if not dataset.is_virtual:
        return size
    if depth == 0:
        raise damaged(name, "its virtual dataset refers to itself")
    for target, member in sorted({(part.file_name, part.dset_name) for part in dataset.virtual_sources()}):
        with open_hdf5(home if target == "." else virtual_source(home, target, name)) as file:
            if not isinstance(file.get(member), h5py.Dataset):
                raise missing_file(name, f"{file.filename}:{member}")
            size += _backing_bytes(file[member], name, depth - 1)
    return size


def virtual_source(home: Path, target: str, name: str) -> Path:
    """Look where HDF5 looks, in its order."""
    path = Path(target.replace("%%", "%"))
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(home.parent)).split(":")
    folders = [*map(Path, filter(None, prefixes)), home.parent, Path(), home.resolve().parent]
    places = (
        [path, *(folder / path.name for folder in folders)]
        if path.is_absolute()
        else [folder / path for folder in folders]
    )
    for place in places:
        if place.is_file():
            return place
    raise missing_file(name, target)
