"""Opening a result file. Its arrays are read when asked for, and checked before anything computes on them."""

import json
from dataclasses import dataclass, field
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.errors import InputError, UsageError
from sparsecli.io.hdf5 import is_ours, open_hdf5, read_text, text_attribute
from sparsecli.io.matrices import list_matrices, open_matrix
from sparsecli.io.matrices.contents import MatrixEntry
from sparsecli.io.matrices.failures import damaged, reading
from sparsecli.io.matrices.formats import is_hdf5
from sparsecli.io.matrices.text import is_text
from sparsecli.settings.signals import Cutting, Preparing

MATRICES = ("signals", "codes", "patches/means", "patches/scales")
VECTORS = ("residual_norms", "status", "means", "scales")
PER_SIGNAL = (*MATRICES, *VECTORS, "signal_names")
FILE_NAMES = ("images/names", "recordings/names")  # which keep their bytes, whatever the encoding


@dataclass(frozen=True, repr=False, eq=False)
class StoredResult(Result):
    entries: tuple[MatrixEntry, ...] = ()
    _names: dict[str, list[str]] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return read_result, (Path(self.name).absolute(),)  # a worker runs in another folder

    def column(self, path: str) -> Source:
        entry = next((entry for entry in self.entries if entry.name == path), None)
        is_vector = entry is not None and len(entry.shape) == 1
        return open_matrix(self.name, path, "columns" if is_vector else "rows", loaded_names=self._names)


def is_result(path: Path) -> bool:
    with reading(path):
        if not (path.is_file() and is_hdf5(path)):
            return False
        with open_hdf5(path) as file:
            return is_ours(file)


def read_result(path: str | Path) -> StoredResult:
    path = Path(path)
    entries = list_matrices(path)
    if not is_result(path):
        raise InputError(f"{path}: is not a result of sparsecli; give a file that one of its commands wrote")
    with reading(path), open_hdf5(path) as file:
        kind = text_attribute(file, "kind")
        settings, summary = (
            {**json.loads(text_attribute(file, name) or "{}")} for name in ("settings", "summary")
        )
        _check_shapes(path, {entry.name: entry for entry in entries}, settings)
    try:
        Preparing.pick(settings), Cutting.pick(settings)
    except UsageError as error:
        raise damaged(path, f"in its settings, {error}") from error
    arrays = {entry.name: partial(_load, path, entry) for entry in entries}
    return StoredResult(kind, settings, arrays, summary, str(path), tuple(entries))


def _check_shapes(path: Path, entries: dict[str, MatrixEntry], settings: dict[str, Any]) -> None:
    shapes = {name: entry.shape for name, entry in entries.items()}
    for name in ("atoms", *MATRICES, *VECTORS):
        axes = 1 if name in VECTORS else 2
        if name in entries and (len(shapes[name]) != axes or entries[name].dtype.kind not in "biuf"):
            raise damaged(path, f"/{name} is not a {'matrix' if axes == 2 else 'list'} of numbers")
    if len({shapes[name][:1] for name in PER_SIGNAL if name in shapes}) > 1:
        raise damaged(path, "its arrays differ in their number of signals")
    if "codes" in shapes and shapes["codes"][1:] != shapes.get("atoms", ())[:1]:
        raise damaged(path, "its codes do not match its atoms")
    patch_shape = settings.get("patch_shape")
    if patch_shape is not None:
        is_shape = len(patch_shape) == 3 and all(type(side) is int and side > 0 for side in patch_shape)
        widths = {shapes[name][1] for name in ("atoms", "signals") if name in shapes}
        if not is_shape or widths - {prod(patch_shape)}:
            raise damaged(path, f"its signals are not patches of shape {patch_shape}")
    for name in ("coder", "patches"):
        if not isinstance(settings.get(name, {}), dict):
            raise damaged(path, f"its settings describe no {name}")


def _load(path: Path, entry: MatrixEntry) -> Any:
    if entry.is_sparse:
        source = open_matrix(path, entry.name)
        return source.read(0, source.count)
    with reading(path), open_hdf5(path) as file:
        dataset: h5py.Dataset = file[entry.name]
        if is_text(entry.dtype):
            return read_text(dataset, "surrogateescape" if entry.name.endswith(FILE_NAMES) else "replace")
        require_memory(dataset.nbytes, entry.within(path), "check that the file is sound")
        return np.asarray(dataset[()], dataset.dtype.newbyteorder("="))
