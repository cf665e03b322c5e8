"""What is checked of an output before any work starts."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sparsecli.errors import InputError, UsageError
from sparsecli.io.atomic import followed
from sparsecli.io.matrices.formats import is_hdf5


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a place that cannot be written, and a file that must not be replaced."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path], makes_folders: bool = False) -> None:
    """With `makes_folders`, a missing folder will do if it can be made."""
    taken, folder_fault = cache(lambda: set(map(identity, inputs))), cache(_folder_fault)
    for path in paths:
        if str(path) == "-":
            raise UsageError("-: results are not written to standard output; name a file")
        if fault := folder_fault(followed(path).parent, makes_folders):
            raise InputError(f"{path}: its folder {fault}")
        if old := identity(path):
            if old in taken() and path.is_file():
                raise UsageError(f"{path}: is also an input; choose another name for the output")
            _check_replaceable(path)


def make_folders(paths: Iterable[Path]) -> None:
    """Those that these files are to be in."""
    for folder in dict.fromkeys(path.parent for path in paths):
        make_folder(folder)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}; choose another") from error


def identity(path: Path) -> tuple[int, int] | None:
    """The same for all the names of one file. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _folder_fault(folder: Path, may_be_made: bool) -> str | None:
    if may_be_made:
        folder = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    if not folder.is_dir():
        return "is a file; choose another" if folder.exists() else "does not exist; create it first"
    return None if os.access(folder, os.W_OK | os.X_OK) else "cannot be written; choose another"


def _check_replaceable(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"{path}: is {'a folder' if path.is_dir() else 'a pipe or a device'}; name a file")
    if is_hdf5(path):
        from sparsecli.io.results.reading import is_result

        if not is_result(path):
            raise InputError(
                f"{path}: is an HDF5 file that sparsecli did not write; remove it, or choose another name"
            )
