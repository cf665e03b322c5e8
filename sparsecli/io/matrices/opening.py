"""From a path to a source of signals, with its names."""

from math import prod
from pathlib import Path

from sparsecli.core.memory import require_memory
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.formats import contents_of
from sparsecli.io.matrices.text import TEXT_ENTRY_BYTES, as_text, is_text


def list_matrices(path: str | Path) -> list[MatrixEntry]:
    """Every array that `dataset` can name, vectors and text included, from the headers alone."""
    with reading(path):
        return contents_of(Path(path)).entries


def open_matrix(
    path: str | Path,
    dataset: str | None = None,
    signals_in: str = "rows",
    prefer: str = "signals",
    feature_names: str | None = None,
    loaded_names: dict[str, list[str]] | None = None,
) -> Source:
    """The matrix named `dataset`, else the one named `prefer`, else an h5ad's X, else the only one.

    A vector of numbers is one row. Text is one column of strings, of dtype object, whatever `signals_in` is.
    Matrices of one file that are opened with the same `loaded_names` read their names once, and share them.
    """
    flip = signals_in == "columns"
    with reading(path):
        contents = contents_of(Path(path))
        contents.loaded_names = {} if loaded_names is None else loaded_names
        entry = contents.choose(prefer) if dataset is None else contents.named(dataset, "--dataset")
        source = contents.open(entry, flip)
        if source.count and not source.width:
            raise InputError(f"{source.name}: its signals have no features; give a matrix that has values")
        require_memory(source.width * 8, f"{source.name}: one signal", "check its shape and --signals-in")
        rows, columns = _name_entries(contents, entry)
        of_signals, of_features = (columns, rows) if flip and not is_text(source.dtype) else (rows, columns)
        source.signal_names = source.signal_names or _fitting_names(contents, of_signals, source.count)
        source.feature_names = source.feature_names or _fitting_names(contents, of_features, source.width)
        if feature_names is not None:
            source.feature_names = _names(contents, contents.named(feature_names, "--feature-names"))
            if len(source.feature_names) != source.width:
                raise InputError(
                    f"{path}: {feature_names!r} has {len(source.feature_names)} names for {source.width} "
                    "features; check --feature-names and --signals-in"
                )
    return source


def _name_entries(contents: Contents, entry: MatrixEntry) -> tuple[str | None, str | None]:
    """The format's own names of rows and columns, or else those of a result file."""
    if any(own := contents.names.get(entry.name, (None, None))):
        return own
    if entry.name in ("signal_names", "feature_names", "history"):
        return None, None
    if is_text(entry.dtype):
        return "signal_names", None
    if len(entry.shape) == 1:
        return None, "signal_names"
    if entry.name == "codes" and contents.find("atoms"):  # the features are the atoms', not the codes'
        return "signal_names", None
    return None if entry.name == "atoms" else "signal_names", "feature_names"


def _fitting_names(contents: Contents, name: str | None, count: int) -> list[str] | None:
    entry = contents.find(name)
    return _names(contents, entry) if entry and count and prod(entry.shape) == count else None


def _names(contents: Contents, entry: MatrixEntry) -> list[str]:
    if entry.name not in contents.loaded_names:
        subject = entry.within(contents.path)
        require_memory(prod(entry.shape) * TEXT_ENTRY_BYTES, subject, "name a list of names")
        values = contents.open(entry, False).whole().ravel().tolist()
        contents.loaded_names[entry.name] = [as_text(value) for value in values]
    return contents.loaded_names[entry.name]
