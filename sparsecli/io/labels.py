"""Finding the labels of signals: in their matrix file, in a file of their own, or as the names of folders."""

import re
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.inputs import Inputs
from sparsecli.io.label_tables import TEXT_SUFFIXES, USUAL_NAMES, read_label_table
from sparsecli.io.matrices import list_matrices, open_matrix
from sparsecli.io.matrices.text import as_text, is_text

NOT_LABELS = re.compile(r"(signal|feature)_names|.*/(_?index|barcodes|categories)")
WRITTEN_AT_ONCE = 1 << 18


def label_files(*names: str | None) -> list[Path]:
    """Those of the names that are files rather than arrays within one."""
    return [Path(name) for name in names if name and Path(name).suffix and Path(name).is_file()]


def named_labels(name: str, inputs: Inputs, source: Source) -> Array:
    """From the file `name`, or from the array `name` of each input. A label may be a whole file's."""
    files = label_files(name)
    if not files and inputs.medium in ("images", "sound"):
        raise InputError(f"{name}: no such file; give a text file with a label on each line")
    counts = _counts_by_file(source)
    if files and files[0].suffix.lower() in TEXT_SUFFIXES:
        parts = [read_label_table(files[0], [source.count, *([] if counts is None else [len(counts)])])]
    else:
        parts = [_read(files[0], None)] if files else [_read(path, name) for path in inputs.paths]
    if len({is_text(part.dtype) for part in parts}) > 1:
        parts = [part.astype(str) for part in parts]
    labels = np.concatenate(parts)
    return np.repeat(labels, counts) if counts is not None and len(labels) == len(counts) else labels


def labels_name(path: Path, count: int) -> str:
    """The vector of a file that has a usual name for labels, or else the only one of `count` entries."""
    entries = [entry for entry in list_matrices(path) if not NOT_LABELS.fullmatch(entry.name)]
    sizes = {
        entry.name.removesuffix("/codes"): prod(entry.shape)
        for entry in entries
        if prod(entry.shape) in entry.shape
    }
    usual = [name for name in USUAL_NAMES if name in sizes]
    fitting = [name for name, size in sizes.items() if size == count]
    if len(choices := usual[:1] or fitting or list(sizes)) != 1:
        held = f"one of {', '.join(choices[:12])}, or " if choices else ""
        raise InputError(f"{path}: its labels are not plain to see; give --labels {held}a file of them")
    return choices[0]


def holds_labels(paths: Sequence[Path], name: str) -> bool:
    return all(_full_name(name, {entry.name for entry in list_matrices(path)}) for path in paths)


def folder_labels(inputs: Inputs, source: Source) -> Array | Path:
    """For each signal, the subfolder of an input that its file lies below; or else a file that is in none."""
    names = []
    for file in inputs.files:
        below = next((file.relative_to(root).parts for root in inputs.paths if file.is_relative_to(root)), ())
        if len(below) < 2:
            return file
        names.append(below[0])
    return np.repeat(np.array(names, object), _counts_by_file(source))


def add_labels(file: h5py.File) -> None:
    """`/labels`, from the classes and each signal's number among them."""
    classes, numbers = file["classes"][()], file["class_numbers"]
    labels = file.create_dataset("labels", numbers.shape, file["classes"].dtype)
    for start in range(0, len(numbers), WRITTEN_AT_ONCE):
        rows = slice(start, start + WRITTEN_AT_ONCE)
        labels[rows] = classes[numbers[rows]]


def _counts_by_file(source: Any) -> Any:
    """None for the rows of matrices."""
    if source.medium == "matrix":
        return None
    return np.diff(source.image_starts if source.medium == "images" else source.first_rows)


def _full_name(name: str, held: set[str]) -> str | None:
    """A column of an h5ad is known to its users without the `obs/`."""
    names = (name.strip("/"), f"obs/{name.strip('/')}")
    return next((each for each in names if {each, f"{each}/codes"} & held), None)


def _read(path: Path, name: str | None) -> Array:
    held = {entry.name for entry in list_matrices(path)}
    name = labels_name(path, 0) if name is None else _full_name(name, held) or name
    group, _, column = name.rpartition("/")
    for numbers, names in (  # a categorical column, as each generation of anndata stores it
        (f"{name}/codes", f"{name}/categories"),
        (name, f"{group}/__categories/{column}"),
        (name, f"uns/{column}_categories"),
    ):
        if {numbers, names} <= held:
            codes, categories = _vector(path, numbers), _vector(path, names)
            if (lacking := ~np.isin(codes, np.arange(len(categories)))).any():
                raise InputError(f"{path}: the label of row {lacking.argmax()} is missing; leave it out")
            return categories[codes.astype(int)]
    if name not in held:
        raise InputError(
            f"{path}: has no array {name!r}, and that is no file; correct the name of the labels"
        )
    return _vector(path, name)


def _vector(path: Path, name: str) -> Array:
    source = open_matrix(path, name)
    if min(source.count, source.width) > 1:
        raise InputError(
            f"{source.name}: is {source.count}x{source.width}; give a list, with one label a signal"
        )
    values = source.whole().ravel()
    return np.array(list(map(as_text, values)), object) if is_text(values.dtype) else values
