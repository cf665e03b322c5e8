"""Telling a file's format. Each reader is imported only when a file needs it."""

import shlex
from pathlib import Path

from sparsecli.errors import InputError
from sparsecli.io.matrices.contents import Contents
from sparsecli.io.matrices.failures import damaged
from sparsecli.io.matrices.npy import npy_contents
from sparsecli.io.matrices.tenx_folder import tenx_contents

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
NPY_SIGNATURE = b"\x93NUMPY"
TABLE_READERS = {
    ".csv": "read_csv(sys.argv[1])",
    ".tsv": "read_table(sys.argv[1])",
    ".txt": "read_csv(sys.argv[1], sep=r'\\s+')",
    ".xlsx": "read_excel(sys.argv[1])",
    ".xls": "read_excel(sys.argv[1])",
}


def contents_of(path: Path) -> Contents:
    if path.is_dir():
        return tenx_contents(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is a pipe or a device; save the matrix to a file first")
    with path.open("rb") as file:
        start = file.read(len(HDF5_SIGNATURE))
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if start.startswith(NPY_SIGNATURE):
        return npy_contents(path)
    if is_hdf5(path):
        from sparsecli.io.matrices.hdf5_contents import hdf5_contents

        return hdf5_contents(path)
    if suffix == ".mat":
        from sparsecli.io.matrices.matlab import matlab_contents

        return matlab_contents(path)
    if suffix == ".mtx":
        from sparsecli.io.matrices.market import market_contents

        return market_contents(path)
    if suffix in TABLE_READERS:
        raise _table_refusal(path, TABLE_READERS[suffix])
    if path.suffix.lower() in (".h5", ".hdf5", ".h5ad", ".npy"):
        raise damaged(path, f"it does not start as {suffix} files do")
    raise InputError(f"{path}: is not a matrix file; give HDF5, .npy, .mat, .mtx or a 10x folder")


def is_hdf5(path: Path) -> bool:
    """The signature is at the start, or after a user block of 512 bytes times a power of two."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for offset in (0, *(1 << power for power in range(9, size.bit_length()))):
            file.seek(offset)
            if file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE:
                return True
    return False


def _table_refusal(path: Path, reader: str) -> InputError:
    script = f"import sys, numpy, pandas; numpy.save(sys.argv[2], pandas.{reader}.select_dtypes('number'))"
    command = f'python -c "{script}" {shlex.quote(str(path))} {shlex.quote(str(path.with_suffix(".npy")))}'
    return InputError(
        f"{path}: text tables are not read; convert it (add header=None if it has no header row): {command}"
    )
