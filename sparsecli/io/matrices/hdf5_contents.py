"""Finding and opening the arrays of an HDF5 file."""

from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.source import Source
from sparsecli.io.hdf5 import open_hdf5, text_attribute
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.dense import DenseSource, real_type
from sparsecli.io.matrices.hdf5_names import is_anndata, name_entries
from sparsecli.io.matrices.hdf5_slabs import missing_file, slabs_of
from sparsecli.io.matrices.hdf5_small import TEXT_GROUPS, load_small
from sparsecli.io.matrices.hdf5_sparse import open_sparse, sparse_layout
from sparsecli.io.matrices.loaded import LoadedSource
from sparsecli.io.matrices.matlab_classes import CLASS_TYPES
from sparsecli.io.matrices.text import TEXT, is_text

MATLAB_INTERNALS = ("#refs#", "#subsystem#")
MOST_AXES = 32


def hdf5_contents(path: Path) -> Contents:
    contents = Contents(path, partial(_open, path))
    with open_hdf5(path) as file:
        contents.entries = list(_walk(file, "", contents, {file["/"].id}))
        contents.main = "X" if is_anndata(file) else None
        contents.names = {
            entry.name: name_entries(file, entry.name, entry.is_sparse)
            for entry in contents.entries
            if len(entry.shape) > 1
        }
    return contents


def _walk(group: h5py.Group, prefix: str, contents: Contents, ancestors: set[Any]) -> Iterator[MatrixEntry]:
    for key in group:
        if key in MATLAB_INTERNALS:
            continue
        name, link = f"{prefix}{key}", group.get(key, getlink=True)
        node = group[key] if isinstance(link, h5py.HardLink) else group.get(key)
        if node is None and isinstance(link, h5py.ExternalLink):
            contents.broken_links[name] = missing_file(str(contents.path), f"{link.filename}:{link.path}")
        elif isinstance(node, h5py.Dataset) and node.shape is not None:
            yield from _dataset_entries(node, name)
        elif isinstance(node, h5py.Group) and node.id not in ancestors:
            inside = _walk(node, f"{name}/", contents, ancestors | {node.id})
            if layout := sparse_layout(node):
                dtype = _shown_type(node["data"].dtype) if "data" in node else np.dtype(np.float64)
                yield MatrixEntry(name, layout.shape, dtype, True)
                yield from (entry for entry in inside if is_text(entry.dtype))
            elif member := TEXT_GROUPS.get(text_attribute(node, "encoding-type")):
                yield MatrixEntry(name, node[member].shape, TEXT, False)
            else:
                yield from inside


def _dataset_entries(dataset: h5py.Dataset, name: str) -> Iterator[MatrixEntry]:
    dtype = _shown_type(dataset.dtype)
    if matlab_class := text_attribute(dataset, "MATLAB_class"):
        if matlab_class in CLASS_TYPES:
            is_empty = dataset.attrs.get("MATLAB_empty")  # then it holds its shape in place of values
            shape = tuple(dataset[:MOST_AXES].tolist()) if is_empty else dataset.shape[::-1]
            shape = shape[:1] if matlab_class == "char" else shape
            yield MatrixEntry(name, shape, dtype if dtype.kind == "c" else CLASS_TYPES[matlab_class], False)
    elif dtype.names:
        for field in dtype.names:
            shape = dataset.shape + dtype[field].shape
            yield MatrixEntry(f"{name}/{field}", shape, _shown_type(dtype[field].base), False)
    elif dtype.kind != "O" or h5py.check_string_dtype(dataset.dtype):
        yield MatrixEntry(name, dataset.shape, dtype, False)


def _shown_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names == ("real", "imag"):
        return np.dtype(np.complex128)
    return TEXT if is_text(dtype) else dtype


def _open(path: Path, entry: MatrixEntry, flip: bool) -> Source:
    name = entry.within(path)
    if not is_text(entry.dtype):
        real_type(entry.dtype, name)
    with open_hdf5(path) as file:
        node = file.get(entry.name)  # None for a field of a table
        if entry.is_sparse:
            source = open_sparse(path, entry, node, flip)
        elif node is None or is_text(entry.dtype) or node.attrs.get("MATLAB_empty"):
            return LoadedSource(name, path, entry, flip, load_small)
        elif len(entry.shape) < 2:
            if entry.shape and flip:  # each value is a signal
                return DenseSource(name, partial(slabs_of, node, name), False, False)
            return LoadedSource(name, path, entry, flip, load_small)
        else:
            source = DenseSource(name, partial(slabs_of, node, name), "MATLAB_class" in node.attrs, flip)
        stated = np.ravel(node.attrs.get("patch_shape", ()))
    is_shape = stated.dtype.kind in "iu" and len(stated) in (2, 3) and stated.min() > 0
    if is_shape and source.patch_shape is None and prod(stated.tolist()) == source.width:
        source.patch_shape = (*stated.tolist(), 1)[:3]
    return source
