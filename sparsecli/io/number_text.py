"""Printing numbers exactly, with no Python work for each."""

import io
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, Matrix

NEWLINE, COMMA = b"\n,"


def number_table(block: Matrix) -> bytes:
    """Rows of comma-separated numbers."""
    count, width = block.shape
    if isinstance(block, np.ndarray):
        text = np.frombuffer(number_lines(block.ravel()), np.uint8).copy()
        text[np.flatnonzero(text == NEWLINE).reshape(count, width)[:, :-1]] = COMMA
        return text.tobytes()
    # In a table of zeros, each non-zero's last character replaces the 0 and the others go in before it.
    entries = block.tocoo(copy=True)
    entries.sum_duplicates()
    table = np.tile(np.frombuffer(b"0," * (width - 1) + b"0\n", np.uint8), count)
    places = 2 * (entries.row.astype(np.int64) * width + entries.col)
    text = np.frombuffer(number_lines(entries.data), np.uint8)
    ends = np.flatnonzero(text == NEWLINE)
    table[places] = text[ends - 1]
    leading = np.delete(text, np.concatenate([ends - 1, ends]))
    return np.insert(table, np.repeat(places, np.diff(ends, prepend=-1) - 2), leading).tobytes()


def number_lines(values: Array) -> bytes:
    return market_body(widened(values)[:, None]) if len(values) else b""


def widened(values: Array) -> Array:
    """float32 is printed as the double that it equals, so a reader of either type gets it exactly."""
    wide: Any = (
        np.float64 if values.dtype.kind == "f" else np.uint64 if values.dtype.kind == "u" else np.int64
    )
    return values.astype(wide, copy=False)


def market_body(matrix: Any) -> bytes:
    """One line for each value, from SciPy's compiled printer of shortest exact decimals."""
    from scipy.io import mmwrite

    buffer = io.BytesIO()
    mmwrite(buffer, matrix, symmetry="general")
    buffer.seek(0)
    while buffer.readline().startswith(b"%"):  # this also consumes the line of sizes
        pass
    return buffer.read()
