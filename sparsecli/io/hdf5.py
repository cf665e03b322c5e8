"""Opening HDF5 files, ours and other programs'."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.memory import require_memory
from sparsecli.core.result import to_json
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


def mark_as_ours(file: h5py.File, kind: str, settings: Mapping[str, Any]) -> None:
    file.attrs.update(format="sparsecli", format_version=FORMAT_VERSION, kind=kind)
    file.attrs["settings"] = to_json(dict(sorted(settings.items())))


def is_ours(file: h5py.File) -> bool:
    return text_attribute(file, "format") == "sparsecli"


def text_attribute(node: h5py.HLObject, name: str) -> str:
    """An attribute's text, however it is stored; empty if it is missing or not text."""
    value = node.attrs.get(name)
    return as_text(value) if isinstance(value, str | bytes) else ""


def read_text(dataset: h5py.Dataset, errors: str = "replace") -> list[str]:
    """Every element of a dataset, as a string. `errors` is for bytes that are not UTF-8."""
    subject = f"{dataset.file.filename}: {dataset.name}"
    require_memory(dataset.nbytes + dataset.size * TEXT_ENTRY_BYTES, subject, "check that the file is sound")
    with reading(subject):
        return [as_text(value, errors) for value in np.ravel(dataset[()]).tolist()]
