"""Writing a source in a format that other programs read."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from numpy.lib import format as npy_format

from sparsecli.core.arrays import Array, Matrix, dense, stack
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.core.source import Source
from sparsecli.errors import UsageError
from sparsecli.io.atomic import atomic_output
from sparsecli.io.matrices.text import as_text, is_text, text_column
from sparsecli.io.output_file import OutputFile

BLOCK_VALUES = 1 << 19
SPARSE_BLOCK_ROWS = 1 << 12
MAT_VARIABLE_BYTES = 2**31 - 1024  # MATLAB's limit, less the variable's own header
MAT_HEADER = (
    b"MATLAB 5.0 MAT-file, written by sparsecli".ljust(124) + np.array([0x0100, 0x4D49], "u2").tobytes()
)
MARKET_SIZE_BYTES = 64
FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
NUMBER = re.compile(r"[-+]\d+(\.\d+)?")
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s*$')
NEWLINE, COMMA = b"\n,"


def check_export(path: Path, source: Source) -> None:
    """Refuse what the format of `path` cannot hold, as far as the source's shape tells."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise UsageError(f"{path}: the suffix names no export format; use one of {', '.join(WRITERS)}")
    if suffix == ".mtx" and is_text(source.dtype):
        raise UsageError(f"{path}: Matrix Market cannot hold text; use .csv, .npy or .mat")
    size = (
        4 * max(source.count, source.width)
        if source.is_sparse
        else source.count * source.width * source.dtype.itemsize
    )
    if suffix == ".mat":
        _check_mat_size(path, size, source)
    if suffix in (".mat", ".mtx"):  # both go column by column, so the rows are gathered first
        require_memory(0 if source.is_sparse else 3 * size, f"{path}: writing it", "use .npy, which streams")


def export_matrix(source: Source, path: Path, name: str) -> None:
    """Write `source` in the format of the suffix."""
    check_export(path, source)
    suffix = path.suffix.lower()
    stays_sparse = source.is_sparse and suffix in (".mat", ".mtx")
    step = max(SPARSE_BLOCK_ROWS if stays_sparse else 1, BLOCK_VALUES // max(1, source.width))

    def blocks(file: OutputFile) -> Iterator[Matrix]:
        nonzeros = 0
        for block in map_blocks(partial(_read, source, step), range(0, source.count, step), "Writing"):
            block = (
                scipy.sparse.csr_array(block) if stays_sparse else dense(block) if suffix != ".csv" else block
            )
            if stays_sparse and suffix == ".mat":
                nonzeros += block.size
                _check_mat_size(path, 12 * nonzeros + 4 * source.width, source)
            yield block
            file.check()

    with atomic_output(path) as file:
        WRITERS[suffix](file, source, blocks(file), name)


def _read(source: Source, step: int, start: int) -> Matrix:
    return source.read(start, min(start + step, source.count))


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
        file.write(np.asarray(block, dtype).tobytes())


def _write_mat(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    from scipy.io import savemat

    values = _gathered(source, blocks)
    variables = {name: values.astype(np.float64) if source.is_sparse else values}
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
            file.write(_number_lines(values[start : start + BLOCK_VALUES]))
        return
    # The count of non-zeros is known last: it takes the end of a blank comment that keeps its place.
    sizes_end = file.tell() + file.write(b"%".ljust(MARKET_SIZE_BYTES + 2))
    first_row = nonzeros = 0
    for block in blocks:
        entries = scipy.sparse.coo_array(block)
        positions = (entries.row.astype(np.int64) + first_row, entries.col)
        shape = (source.count, source.width)
        file.write(_market_body(scipy.sparse.coo_array((_widened(entries.data), positions), shape=shape)))
        first_row, nonzeros = first_row + block.shape[0], nonzeros + entries.nnz
    sizes = f"\n{source.count} {source.width} {nonzeros}\n".encode()
    file.seek(sizes_end - len(sizes))
    file.write(sizes)


def _write_csv(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    numbered = [name] if source.width == 1 else [f"{name}_{column}" for column in range(source.width)]
    header = list(numbered if source.feature_names is None else source.feature_names)
    names = None if source.signal_names is None else iter(source.signal_names)
    file.write(_text_row(header if names is None else ["signal", *header]) + b"\n")
    for block in blocks:
        if is_text(source.dtype):
            rows = [_text_row(row) + b"\n" for row in dense(block).tolist()]
        else:
            table = _number_table(block)
            rows = [table] if names is None else table.splitlines(keepends=True)
        if names is not None:
            rows = [_text_row([next(names)]) + b"," + row for row in rows]
        file.write(b"".join(rows))


def _text_row(values: Iterable[object]) -> bytes:
    return ",".join(_text_cell(as_text(value)) for value in values).encode(errors="backslashreplace")


def _text_cell(text: str) -> str:
    if FORMULA.match(text) and not NUMBER.fullmatch(text):
        text = f"'{text}"  # quotes alone do not stop a spreadsheet from evaluating it
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def _number_table(block: Matrix) -> bytes:
    """Rows of comma-separated numbers, with no Python work per value."""
    count, width = block.shape
    if isinstance(block, np.ndarray):
        text = np.frombuffer(_number_lines(block.ravel()), np.uint8).copy()
        text[np.flatnonzero(text == NEWLINE).reshape(count, width)[:, :-1]] = COMMA
        return text.tobytes()
    # In a table of zeros, each non-zero's last character replaces the 0 and the others go in before it.
    entries = block.tocoo(copy=True)
    entries.sum_duplicates()
    table = np.tile(np.frombuffer(b"0," * (width - 1) + b"0\n", np.uint8), count)
    places = 2 * (entries.row.astype(np.int64) * width + entries.col)
    text = np.frombuffer(_number_lines(entries.data), np.uint8)
    ends = np.flatnonzero(text == NEWLINE)
    table[places] = text[ends - 1]
    leading = np.delete(text, np.concatenate([ends - 1, ends]))
    return np.insert(table, np.repeat(places, np.diff(ends, prepend=-1) - 2), leading).tobytes()


def _number_lines(values: Array) -> bytes:
    return _market_body(_widened(values)[:, None]) if len(values) else b""


def _widened(values: Array) -> Array:
    """float32 is printed as the double that it equals, so a reader of either type gets it exactly."""
    wide: Any = (
        np.float64 if values.dtype.kind == "f" else np.uint64 if values.dtype.kind == "u" else np.int64
    )
    return values.astype(wide, copy=False)


def _market_body(matrix: Any) -> bytes:
    """One line for each value, from SciPy's compiled printer of shortest exact decimals."""
    from scipy.io import mmwrite

    buffer = io.BytesIO()
    mmwrite(buffer, matrix, symmetry="general")
    buffer.seek(0)
    while buffer.readline().startswith(b"%"):  # this also consumes the line of sizes
        pass
    return buffer.read()


WRITERS = {".csv": _write_csv, ".npy": _write_npy, ".mat": _write_mat, ".mtx": _write_mtx}
