"""MATLAB files of versions 4 to 7. Version 7.3 is HDF5."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat

from sparsecli.core.source import Source
from sparsecli.io.matrices.compressed import check_pointers, checked_rows
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.loaded import LoadedSource
from sparsecli.io.matrices.matlab_classes import CLASS_TYPES, not_text
from sparsecli.io.matrices.text import text_column

# The header gives no count of non-zeros. Deflated, one rarely takes less of the file than this.
NONZERO_FILE_BYTES = 4


def matlab_contents(path: Path) -> Contents:
    def open_entry(entry: MatrixEntry, flip: bool) -> Source:
        nonzeros = path.stat().st_size // NONZERO_FILE_BYTES
        return LoadedSource(entry.within(path), path, entry, flip, _load, nonzeros)

    entries = [
        MatrixEntry(name, tuple(map(int, shape)), CLASS_TYPES[kind], kind == "sparse")
        for name, shape, kind in whosmat(str(path), appendmat=False)
        if kind in CLASS_TYPES and not name.startswith("__")
    ]
    return Contents(path, open_entry, entries)


def _load(path: Path, entry: MatrixEntry) -> Any:
    name = entry.within(path)
    values = loadmat(str(path), appendmat=False, variable_names=[entry.name], spmatrix=False)[entry.name]
    if sparse.issparse(values):
        columns = values.tocsc()
        check_pointers(columns.indptr, len(columns.data), name)
        return checked_rows(columns.data, columns.indices, columns.indptr, columns.shape[0], name).T
    if values.dtype.kind == "U":
        return np.strings.rstrip(values, " ")  # the rows of a char matrix are padded
    if values.dtype.kind == "O":
        if any(cell.dtype.kind != "U" for cell in values.flat):
            raise not_text(name)
        return text_column("".join(cell.flat) for cell in values.ravel(order="F"))
    # Whole doubles are stored as small integers. SciPy's own way back, mat_dtype, drops imaginary parts.
    return values if values.dtype.kind == "c" else values.astype(entry.dtype, copy=False)
