"""Opening HDF5 files, ours and other programs'."""

from pathlib import Path

import h5py
import numpy as np

from sparsecli.core.memory import require_memory
from sparsecli.errors import InputError
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.text import TEXT_ENTRY_BYTES, as_text

FORMAT_VERSION = 1


def open_hdf5(path: str | Path) -> h5py.File:
    """Open for reading. No lock is taken, because much shared storage has none."""
    with reading(path):
        file = _open_for_reading(path)
        try:
            version = file.attrs.get("format_version", FORMAT_VERSION) if is_ours(file) else FORMAT_VERSION
            if int(version) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {version} and this sparsecli reads up to "
                    f"version {FORMAT_VERSION}; upgrade sparsecli"
                )
        except BaseException:
            file.close()
            raise
    return file


def _open_for_reading(path: str | Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")  # the caller has it open too, and HDF5 wants both opened alike


def is_ours(file: h5py.File) -> bool:
    return text_attribute(file, "format") == "sparsecli"


def text_attribute(node: h5py.HLObject, name: str) -> str:
    """An attribute's text, however it is stored; empty if it is missing or not text."""
    value = node.attrs.get(name)
    return as_text(value) if isinstance(value, str | bytes) else ""


def read_text(dataset: h5py.Dataset) -> list[str]:
    """Every element of a dataset, as a string."""
    subject = f"{dataset.file.filename}: {dataset.name}"
    require_memory(dataset.nbytes + dataset.size * TEXT_ENTRY_BYTES, subject, "check that the file is sound")
    with reading(subject):
        return [as_text(value) for value in np.ravel(dataset[()]).tolist()]
