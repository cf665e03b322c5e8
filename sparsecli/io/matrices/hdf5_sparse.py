"""Sparse matrices as anndata, h5sparse, 10x and MATLAB lay them out in an HDF5 group."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy

from sparsecli.core.source import Source
from sparsecli.io.hdf5 import open_hdf5, text_attribute
from sparsecli.io.matrices.compressed import CompressedSource, check_pointers
from sparsecli.io.matrices.contents import MatrixEntry
from sparsecli.io.matrices.failures import damaged
from sparsecli.io.matrices.hdf5_slabs import slabs_of
from sparsecli.io.matrices.loaded import LoadedSource

MEMBERS = ("data", "indices", "indptr")
MATLAB_MEMBERS = ("data", "ir", "jc")


@dataclass(frozen=True)
class SparseLayout:
    shape: tuple[int, ...]
    by_rows: bool
    members: tuple[str, str, str] = MEMBERS


def sparse_layout(group: h5py.Group) -> SparseLayout | None:
    """How a group stores its sparse matrix; None if it is not one."""
    if "MATLAB_sparse" in group.attrs:
        return SparseLayout((int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1), False, MATLAB_MEMBERS)
    encoding = text_attribute(group, "encoding-type") or text_attribute(group, "h5sparse_format")
    if encoding in ("csr_matrix", "csc_matrix", "csr", "csc"):
        shape = group.attrs["h5sparse_shape" if "h5sparse_shape" in group.attrs else "shape"]
        return SparseLayout(tuple(map(int, shape)), encoding.startswith("csr"))
    if all(member in group for member in (*MEMBERS, "shape", "barcodes")):
        genes, cells = group["shape"][:3]  # a third number fails here, without reading a huge array
        return SparseLayout((int(cells), int(genes)), True)
    return None


def open_sparse(path: Path, entry: MatrixEntry, group: h5py.Group, flip: bool) -> Source:
    name, layout = entry.within(path), sparse_layout(group)
    assert layout is not None
    stored = len(group["data"]) if "data" in group else 0
    if layout.by_rows != flip and stored:
        return _stream(group, layout, name)
    return LoadedSource(name, path, entry, flip, _load, stored)


def _stream(group: h5py.Group, layout: SparseLayout, name: str) -> CompressedSource:
    """The stored rows, or the stored columns as rows."""
    count, width = layout.shape if layout.by_rows else layout.shape[::-1]
    datasets = [group[member] for member in layout.members]
    if any(each.ndim != 1 for each in datasets) or any(each.dtype.kind not in "iu" for each in datasets[1:]):
        raise damaged(name, "its sparse matrix is not made of three vectors, two of them of integers")
    values, indices, pointers = (slabs_of(dataset, name) for dataset in datasets)
    if min(count, width) < 0 or pointers.length != count + 1 or values.length != indices.length:
        raise damaged(name, "the arrays of its sparse matrix do not fit its shape")
    ends = np.concatenate([pointers.read(0, 1), pointers.read(count, count + 1)])
    check_pointers(ends, values.length, name)
    has_spare_room = layout.members == MATLAB_MEMBERS
    if ends[0] != 0 or (ends[1] != values.length and not has_spare_room):
        raise damaged(name, "the pointers of its sparse matrix do not span its values")
    return CompressedSource(name, values, indices, pointers, width)


def _load(path: Path, entry: MatrixEntry) -> Any:
    with open_hdf5(path) as file:
        group = file[entry.name]
        layout = sparse_layout(group)
        assert layout is not None
        if layout.members == MATLAB_MEMBERS and "data" not in group and not group["jc"][-1]:
            return scipy.sparse.csr_array(layout.shape, dtype=entry.dtype)  # MATLAB writes no empty arrays
        source = _stream(group, layout, entry.within(path))
    rows = source.read(0, source.count)
    return rows if layout.by_rows else rows.T
