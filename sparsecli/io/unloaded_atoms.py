"""From `-d` to a dictionary whose atoms stay in their file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.core.unloaded import Unloaded
from sparsecli.errors import UsageError
from sparsecli.io.inputs import open_atom_rows
from sparsecli.io.matrices import open_matrix
from sparsecli.io.results.reading import is_result, read_result


def open_unloaded(path: Path) -> Result:
    rows = open_atom_rows(path)
    atoms = Unloaded.of(rows, partial(_open_columns, path, rows.width))
    if is_result(path) and "atoms" in (stored := read_result(path)):
        return replace(stored, arrays={**stored.arrays, "atoms": atoms})
    names = {} if rows.feature_names is None else {"feature_names": rows.feature_names}
    settings = {"patch_shape": rows.patch_shape} if rows.patch_shape else {}
    return Result("dictionary", settings, {"atoms": atoms, **names}, name=str(path))


def _open_columns(path: Path, width: int) -> Source:
    columns = open_matrix(path, signals_in="columns", prefer="atoms")
    if columns.count != width:
        raise UsageError(f"{path}: a stack of patches cannot be split by columns; use --split rows")
    return columns
