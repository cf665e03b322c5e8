"""Arrays that are written block by block, because they may not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.signals import Signals


@dataclass
class Tape:
    blocks: Callable[[], Iterator[Array]]
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    rows: int = 0


@dataclass
class SparseTapes:
    """The parts of a CSR matrix."""

    data: Tape
    indices: Tape
    indptr: Tape
    width: int


def tapes_of(matrix: Signals) -> Tape | SparseTapes:
    def blocks() -> Iterator[Any]:
        return (matrix.read(*span) for span in matrix.spans())

    if not matrix.is_sparse:
        return Tape(blocks, matrix.dtype, (matrix.width,), matrix.count)
    pointers = np.cumsum(np.concatenate([[0], *(np.diff(block.indptr) for block in blocks())]))
    return SparseTapes(
        Tape(lambda: (block.data for block in blocks()), matrix.dtype, (), int(pointers[-1])),
        Tape(lambda: (block.indices for block in blocks()), pointers.dtype, (), int(pointers[-1])),
        Tape(lambda: iter([pointers]), pointers.dtype, (), len(pointers)),
        matrix.width,
    )
