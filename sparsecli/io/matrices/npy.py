"""NumPy's .npy files."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from sparsecli.core.arrays import Array
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.dense import DenseSource
from sparsecli.io.matrices.loaded import LoadedSource
from sparsecli.io.matrices.slabs import RawSlabs
from sparsecli.io.matrices.stamp import FileStamp
from sparsecli.io.matrices.text import TEXT, is_text


def npy_contents(path: Path) -> Contents:
    with path.open("rb") as file:
        is_first = npy_format.read_magic(file) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise InputError(f"{path}: holds pickled objects, which could run code; save an array of numbers")

    def open_entry(entry: MatrixEntry, flip: bool) -> Source:
        if len(shape) < 2 or is_text(dtype):
            return LoadedSource(str(path), path, entry, flip, _load)
        along = partial(
            RawSlabs, FileStamp.of(path), shape[::-1] if is_fortran else shape, dtype, offset=offset
        )
        return DenseSource(str(path), along, is_fortran, flip)

    return Contents(
        path, open_entry, [MatrixEntry(path.stem, shape, TEXT if is_text(dtype) else dtype, False)]
    )


def _load(path: Path, entry: MatrixEntry) -> Array:
    return np.load(path, allow_pickle=False)
