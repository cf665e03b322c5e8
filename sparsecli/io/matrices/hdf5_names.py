"""Where h5ad, 10x and pandas files keep the names of a matrix's rows and columns."""

import h5py

from sparsecli.io.hdf5 import text_attribute

ANNDATA_TABLES: dict[str, tuple[str | None, str | None]] = {
    "X": ("obs", "var"),
    "layers": ("obs", "var"),
    "raw/X": ("obs", "raw/var"),
    "raw.X": ("obs", "raw.var"),
    "obsm": ("obs", None),
    "varm": ("var", None),
    "obsp": ("obs", "obs"),
    "varp": ("var", "var"),
}


def is_anndata(file: h5py.File) -> bool:
    return "obs" in file and "var" in file


def name_entries(file: h5py.File, matrix: str, is_sparse: bool) -> tuple[str | None, str | None]:
    """The entries that name the rows and the columns of `matrix`."""
    if is_sparse and f"{matrix}/barcodes" in file:
        genes = "features/name" if f"{matrix}/features" in file else "gene_names"
        return f"{matrix}/barcodes", f"{matrix}/{genes}"
    if matrix.endswith("_values") and (items := f"{matrix.removesuffix('_values')}_items") in file:  # pandas
        return None, items
    if not is_anndata(file):
        return None, None
    rows, columns = ANNDATA_TABLES.get(matrix) or ANNDATA_TABLES.get(matrix.partition("/")[0], (None, None))
    return _index_of(file, rows), _index_of(file, columns)


def _index_of(file: h5py.File, table: str | None) -> str | None:
    if table is None or table not in file:
        return None
    return f"{table}/{text_attribute(file[table], '_index') or 'index'}"
