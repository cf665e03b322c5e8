"""What is checked of an output before any work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from sparsecli.errors import InputError, UsageError
from sparsecli.io.matrices.formats import is_hdf5


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a place that cannot be written, and a file that must not be replaced."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = {identity(other) for other in inputs if other.exists()}
    for path in paths:
        _check(path, taken)


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _check(path: Path, taken: set[tuple[int, int]]) -> None:
    if path == Path("-"):
        raise UsageError("-: results are not written to standard output; name a file")
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise InputError(f"{path}: its folder does not exist; create it first")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"{path}: its folder cannot be written; choose another")
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path}: is {'a folder' if path.is_dir() else 'a pipe or a device'}; name a file")
    if identity(path) in taken:
        raise UsageError(f"{path}: is also an input; choose another name for the output")
    if is_hdf5(path):
        from sparsecli.io.hdf5 import is_ours, open_hdf5

        with open_hdf5(path) as file:
            if not is_ours(file):
                raise InputError(
                    f"{path}: is an HDF5 file that sparsecli did not write; remove it, or choose another name"
                )
