"""Matrix Market files."""

import gzip
import os
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import mminfo, mmread

from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.loaded import LoadedSource

FIELD_TYPES = {"integer": np.int64, "unsigned-integer": np.uint64, "complex": np.complex128}


def market_contents(path: Path) -> Contents:
    with _open(path) as file:
        rows, columns, stored, layout, field, symmetry = mminfo(_WholeLines(file))
    name = path.name.removesuffix(".gz").rsplit(".", 1)[0]
    dtype = np.dtype(FIELD_TYPES.get(field, np.float64))

    def open_entry(entry: MatrixEntry, flip: bool) -> Source:
        return LoadedSource(str(path), path, entry, flip, _load, stored * (1 if symmetry == "general" else 2))

    return Contents(path, open_entry, [MatrixEntry(name, (rows, columns), dtype, layout == "coordinate")])


def _load(path: Path, entry: MatrixEntry) -> Any:
    if 0 in entry.shape and not entry.is_sparse:  # SciPy's parser divides by the number of rows
        return np.zeros(entry.shape, entry.dtype)
    with _open(path) as file:
        values = mmread(_WholeLines(file), spmatrix=False)
        if not isinstance(file, gzip.GzipFile):  # which knows its own length
            file.seek(-1, os.SEEK_END)
            if not file.read(1).isspace():
                raise InputError(
                    f"{path}: ends in mid-line, so its last number may be truncated; "
                    "copy it again, or if it is whole add a line break"
                )
    return values


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


class _WholeLines:
    """SciPy's parser crashes the process on a line that a NUL or the file's end cuts short."""

    def __init__(self, file: BufferedIOBase) -> None:
        self.file, self.is_mid_line = file, False

    def read(self, size: int) -> bytes:
        piece = self.file.read(size) or (b"\n" if self.is_mid_line else b"")
        if b"\0" in piece:
            raise ValueError("it holds a NUL byte")
        self.is_mid_line = piece[-1:] not in (b"", b"\n")
        return piece
