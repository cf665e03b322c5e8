"""Writing a source in a format that other programs read."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy
from numpy.lib import format as npy_format

from sparsecli.core.arrays import Matrix, dense, is_sparse, stack
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.core.source import Source
from sparsecli.errors import UsageError
from sparsecli.io.atomic import atomic_output
from sparsecli.io.csv_writing import write_csv
from sparsecli.io.matrices.text import is_text, text_column
from sparsecli.io.number_text import market_body, number_lines, widened
from sparsecli.io.output_file import OutputFile

BLOCK_VALUES = 1 << 19
SPARSE_BLOCK_ROWS = {".mtx": 1 << 13, ".mat": 1 << 18}  # at least, where the rows stay sparse
MAT_VARIABLE_BYTES = 2**31 - 1024  # MATLAB's limit, less the variable's own header
MAT_HEADER = (
    b"MATLAB 5.0 MAT-file, written by sparsecli".ljust(124) + np.array([0x0100, 0x4D49], "u2").tobytes()
)
MARKET_SIZE_BYTES = 64


def check_export(path: Path, source: Source) -> None:
    """Refuse what the format of `path` cannot hold, as far as the source's shape tells."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise UsageError(f"{path}: the suffix names no export format; use one of {', '.join(WRITERS)}")
    if suffix == ".mtx" and is_text(source.dtype):
        raise UsageError(f"{path}: Matrix Market cannot hold text; use .csv, .npy or .mat")
    dense_bytes = 0 if source.is_sparse else source.count * source.width * source.dtype.itemsize
    if suffix == ".mat":
        _check_mat_size(path, dense_bytes or 4 * max(source.count, source.width), source)
    if suffix in (".mat", ".mtx"):  # both go column by column, so the rows are gathered first
        require_memory(3 * dense_bytes, f"{path}: writing it", "use .npy, which streams")


def export_matrix(source: Source, path: Path, name: str) -> None:
    """Write `source` in the format of the suffix."""
    check_export(path, source)
    with atomic_output(path) as file:
        WRITERS[path.suffix.lower()](file, source, _blocks(source, path, file), name)


def _blocks(source: Source, path: Path, file: OutputFile) -> Iterator[Matrix]:
    suffix, nonzeros = path.suffix.lower(), 0
    least_rows = SPARSE_BLOCK_ROWS.get(suffix, 1) if source.is_sparse else 1
    step = max(least_rows, BLOCK_VALUES // max(1, source.width))
    for block in map_blocks(partial(_read, source, step), range(0, source.count, step), "Writing"):
        if source.is_sparse and suffix == ".mat":
            nonzeros += block.size
            _check_mat_size(path, 12 * nonzeros + 4 * source.width, source)
        yield block
        file.check()


def _read(source: Source, step: int, start: int) -> Matrix:
    block = source.read(start, min(start + step, source.count))
    return scipy.sparse.csr_array(block) if source.is_sparse and not is_sparse(block) else block


def _check_mat_size(path: Path, size: int, source: Source) -> None:
    if size > MAT_VARIABLE_BYTES:
        other = ".mtx" if source.is_sparse else ".npy"
        raise UsageError(f"{path}: a .mat variable holds at most 2 GB and this one needs more; use {other}")


def _gathered(source: Source, blocks: Iterable[Matrix]) -> Matrix:
    empty = np.empty((0, source.width), source.dtype)
    whole = stack(list(blocks) or [scipy.sparse.csr_array(empty) if source.is_sparse else empty])
    return text_column(dense(whole).flat).reshape(whole.shape) if is_text(source.dtype) else whole


def _write_npy(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    dtype = source.dtype
    if is_text(dtype):  # the longest string sets the type
        text = dense(_gathered(source, blocks)).astype(str)
        dtype, blocks = text.dtype, [text]
    shape = (int(source.count), int(source.width))
    header = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(file, header)
    for block in blocks:
        file.write(np.ascontiguousarray(dense(block), dtype).reshape(-1).view(np.uint8))


def _write_mat(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    from scipy.io import savemat

    values = _gathered(source, blocks)
    if source.is_sparse:
        values = scipy.sparse.csc_array(values, dtype=np.float64)
    variables = {name: values}
    for key, names in (("signal_names", source.signal_names), ("feature_names", source.feature_names)):
        if names is not None:
            variables.setdefault(key, text_column(names))
    file.write(MAT_HEADER)  # SciPy adds its own, with the time in it, only to an empty file
    savemat(file, variables)


def _write_mtx(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    layout = "coordinate" if source.is_sparse else "array"
    field = "real" if source.dtype.kind == "f" else "integer"
    file.write(f"%%MatrixMarket matrix {layout} {field} general\n".encode())
    if not source.is_sparse:
        file.write(f"{source.count} {source.width}\n".encode())
        values = dense(_gathered(source, blocks)).T.flat
        for start in range(0, len(values), BLOCK_VALUES):
            file.write(number_lines(values[start : start + BLOCK_VALUES]))
        return
    # The count of non-zeros is known last: it takes the end of a blank comment that keeps its place.
    sizes_end = file.tell() + file.write(b"%".ljust(MARKET_SIZE_BYTES + 2))
    first_row = nonzeros = 0
    for block in blocks:
        entries = scipy.sparse.coo_array(block)
        positions = (entries.row.astype(np.int64) + first_row, entries.col)
        shape = (source.count, source.width)
        file.write(market_body(scipy.sparse.coo_array((widened(entries.data), positions), shape=shape)))
        first_row, nonzeros = first_row + block.shape[0], nonzeros + entries.nnz
    sizes = f"\n{source.count} {source.width} {nonzeros}\n".encode()
    file.seek(sizes_end - len(sizes))
    file.write(sizes)


WRITERS = {".csv": write_csv, ".npy": _write_npy, ".mat": _write_mat, ".mtx": _write_mtx}
