"""From `-d` to a dictionary."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sparsecli.core.dictionaries import plain_dictionary
from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result, labels_of
from sparsecli.core.signals import Signals
from sparsecli.core.source import Source
from sparsecli.core.unloaded import Unloaded
from sparsecli.errors import InputError, UsageError
from sparsecli.io.matrices import is_matrix_folder, open_matrix
from sparsecli.io.results.reading import is_result, read_result
from sparsecli.settings.signals import Preparing


def open_dictionary(name: str | None) -> Result | str | None:
    """A name that is no file, and does not look like one, is left to be built-in bases."""
    if name is None:
        return None
    path = Path(name)
    is_file = path.is_file() or path.name != name or path.suffix[1:2].isalpha() or is_matrix_folder(path)
    return open_atoms(path) if is_file else name


def open_atoms(path: Path) -> Result:
    """A result file, or the atoms of any matrix file."""
    stored = read_result(path) if is_result(path) else None
    if stored is not None and "atoms" in stored:
        return plain_dictionary(stored)
    rows = Signals(_open_rows(path, stored), Preparing())
    require_memory(8.0 * rows.count * rows.width, rows.name, "give a smaller dictionary")
    return _bare(path, rows, rows.whole())


def open_unloaded(path: Path) -> Result:
    """As `open_atoms`, but they stay in their file."""
    stored = read_result(path) if is_result(path) else None
    rows = _open_rows(path, stored)
    atoms = Unloaded.of(rows, partial(_open_columns, path, rows.width))
    if stored is not None and "atoms" in stored:
        return replace(stored, arrays={**stored.arrays, "atoms": atoms})
    return _bare(path, rows, atoms)


def dictionary_files(*dictionaries: Result | str | None) -> list[Path]:
    return [Path(dictionary.name) for dictionary in dictionaries if isinstance(dictionary, Result)]


def _bare(path: Path, rows: Source, atoms: Any) -> Result:
    settings = {"patch_shape": rows.patch_shape} if rows.patch_shape else {}
    return Result("dictionary", settings, {"atoms": atoms, **labels_of(rows, False)}, name=str(path))


def _open_rows(path: Path, stored: Result | None) -> Source:
    """Of a result its atoms or else its signals, and never a by-product that happens to be a matrix."""
    if stored is None:
        return open_matrix(path, prefer="atoms")
    for name in ("atoms", "signals"):
        if name in stored:
            return open_matrix(path, name)
    raise InputError(f"{path}: holds {stored.kind}, not atoms; give a dictionary, such as learn-dict writes")


def _open_columns(path: Path, width: int) -> Source:
    columns = open_matrix(path, signals_in="columns", prefer="atoms")
    if columns.count != width:
        raise UsageError(f"{path}: a stack of patches cannot be split by columns; use --split rows")
    return columns
