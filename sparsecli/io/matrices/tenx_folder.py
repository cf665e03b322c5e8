"""The folder that 10x's Cell Ranger writes: a genes × cells matrix and two lists of names."""

import gzip
from pathlib import Path

from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.contents import Contents, MatrixEntry
from sparsecli.io.matrices.failures import damaged, reading


def is_matrix_folder(path: str | Path) -> bool:
    return _member(Path(path), "matrix.mtx") is not None


def tenx_contents(folder: Path) -> Contents:
    from sparsecli.io.matrices.market import market_contents

    matrix = _member(folder, "matrix.mtx")
    if matrix is None:
        raise InputError(f"{folder}: is a folder without a matrix.mtx; give a matrix file or a 10x folder")
    market = market_contents(matrix)
    (stored,) = market.entries
    gene_count, cell_count = stored.shape

    def open_entry(entry: MatrixEntry, flip: bool) -> Source:
        source = market.open(stored, not flip)
        cells = _names(_member(folder, "barcodes.tsv"), 0, cell_count)
        genes = _names(_member(folder, "features.tsv") or _member(folder, "genes.tsv"), 1, gene_count)
        source.signal_names, source.feature_names = (genes, cells) if flip else (cells, genes)
        return source

    return Contents(folder, open_entry, [stored._replace(shape=(cell_count, gene_count))])


def _member(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def _names(path: Path | None, column: int, count: int) -> list[str] | None:
    """One column of a table, or the last if there are fewer."""
    if path is None:
        return None
    with reading(path):
        table = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    names = [
        line.split(b"\t")[: column + 1][-1].decode(errors="replace") for line in table.splitlines() if line
    ]
    if len(names) != count:
        raise damaged(path, f"it has {len(names)} names and the matrix needs {count}")
    return names
