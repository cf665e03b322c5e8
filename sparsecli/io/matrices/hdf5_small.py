"""Loading the HDF5 entries that are not streamed: vectors, text, and the fields of tables."""

from pathlib import Path

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.io.hdf5 import open_hdf5, read_text, text_attribute
from sparsecli.io.matrices.contents import MatrixEntry
from sparsecli.io.matrices.hdf5_slabs import check_readable
from sparsecli.io.matrices.matlab_classes import not_text
from sparsecli.io.matrices.text import text_column

# anndata's groups that stand for one column of text, each with its member that has an element per row
TEXT_GROUPS = {"categorical": "codes", "nullable-string-array": "values"}


def load_small(path: Path, entry: MatrixEntry) -> Array:
    name = entry.within(path)
    with open_hdf5(path) as file:
        node, field = file, entry.name
        while field and isinstance(node, h5py.Group):  # what follows a dataset's path names a field of it
            key, _, field = field.partition("/")
            node = node[key]
        if isinstance(node, h5py.Group):
            return _text_of_group(node)
        check_readable(node, name)
        if field:
            return node[field]
        if node.attrs.get("MATLAB_empty"):
            return np.zeros(entry.shape, entry.dtype)
        match text_attribute(node, "MATLAB_class"):
            case "char":
                return text_column(_matlab_lines(node, name))
            case "cell":
                return text_column("".join(_matlab_lines(file[cell], name)) for cell in node[()].flat)
        return np.asarray(node[()])


def _text_of_group(node: h5py.Group | h5py.Dataset) -> Array:
    if isinstance(node, h5py.Dataset):
        return text_column(read_text(node))
    if "codes" not in node:
        return _text_of_group(node["values"])
    # The code -1, for no category, picks the empty string at the end.
    return np.append(_text_of_group(node["categories"]), "")[node["codes"][()]]


def _matlab_lines(node: h5py.Dataset, name: str) -> list[str]:
    if text_attribute(node, "MATLAB_class") != "char":
        raise not_text(name)
    if node.attrs.get("MATLAB_empty"):
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip(" ") for row in node[()].T]
