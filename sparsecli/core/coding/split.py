"""A dictionary D in parts, by rows or by columns, and its products (Peng, Yan and Yin, 2013).

Each part is read by one worker and stays there. Parts are sized by the matrix alone, and their terms are
summed in order, so a product is the same on any workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, Matrix, dense, row_norms
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.signals import Signals
from sparsecli.core.source import Source

LEADER_BYTES = 1 << 27
WORKER_SHARE = 0.5
SHARED_BYTES = 1 << 25  # of the atoms that several signals fetch together
SHARED_GRAM_ATOMS = 512


class Parts(Source):
    """Keeps the blocks that it reads while this process has room. The others are read again each time."""

    def __init__(self, matrix: Signals, is_on_worker: bool = False) -> None:
        self.name, self.count, self.width, self.dtype = matrix.name, matrix.count, matrix.width, matrix.dtype
        self._matrix, self._lock = matrix, Lock()
        self._kept: dict[int, Matrix] = {}
        self._room: float = LEADER_BYTES
        if is_on_worker:
            from sparsecli.core.connection import worker_bytes

            self._room = WORKER_SHARE * worker_bytes()

    def __reduce__(self) -> tuple[type, tuple[Signals, bool]]:
        return Parts, (self._matrix, True)

    def read(self, start: int, stop: int) -> Matrix:
        if (part := self._kept.get(start)) is None:
            part = self._matrix.read(start, stop)
            size = part.nbytes if isinstance(part, np.ndarray) else 3 * part.data.nbytes + part.indptr.nbytes
            with self._lock:
                self._room -= size
                if self._room >= 0:
                    self._kept[start] = part
        return part

    def rows_of(self, span: Span, rows: Array) -> Matrix:
        """Some of a part's rows, by their places in the whole."""
        part = self._kept.get(span[0])
        return self._matrix.block_at(rows).values if part is None else part[rows - span[0]]


class Split(ABC):
    """Takes and returns float64, and multiplies in the precision of the matrix."""

    most_shared: int  # how many atoms to give `gram` for several signals at once
    gathered_width = 0  # the values of each atom that `gram` brings to the leading process

    def __init__(self, matrix: Signals) -> None:
        self.dtype, self._parts, self._spans = matrix.dtype, Parts(matrix), matrix.spans()

    @abstractmethod
    def squared_norms(self) -> Array:
        """Of the atoms."""

    @abstractmethod
    def evaluate(self, codes: Array, signals: Array, known: Array | None) -> tuple[Array, Array]:
        """The residuals r = x − aD, which are zero where x is not known, and their correlations rDᵀ."""

    @abstractmethod
    def gram(self, atoms: Array, known: Array | None) -> Array:
        """Of the atoms at ascending positions, over the features that one signal knows."""

    def _map(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> Iterator[Any]:
        return map_blocks(partial(function, self._parts, *shared), list(items), pinned=True)


class ByRows(Split):
    """Each part holds some of the atoms."""

    def __init__(self, atoms: Signals) -> None:
        super().__init__(atoms)
        self.gathered_width = atoms.width
        self.most_shared = min(SHARED_BYTES // (8 * atoms.width), SHARED_GRAM_ATOMS)

    def squared_norms(self) -> Array:
        return np.concatenate(list(self._map(_row_squares, self._spans)))

    def evaluate(self, codes: Array, signals: Array, known: Array | None) -> tuple[Array, Array]:
        used = self._by_part(np.flatnonzero(codes.any(axis=0)))
        residuals = signals.astype(np.float64)
        for term in self._map(
            _combined, ((span, rows, codes[:, rows].astype(self.dtype)) for span, rows in used)
        ):
            residuals -= term
        if known is not None:
            residuals *= known
        correlations = self._map(_correlated, self._spans, residuals.astype(self.dtype))
        return residuals, np.hstack(list(correlations), dtype=np.float64)

    def gram(self, atoms: Array, known: Array | None) -> Array:
        chosen = np.vstack(
            [rows for rows in self._map(_picked, self._by_part(atoms)) if len(rows)], dtype=float
        )
        chosen = chosen if known is None else chosen[:, known]
        return chosen @ chosen.T

    def _by_part(self, rows: Array) -> Iterable[tuple[Span, Array]]:
        cuts = np.searchsorted(rows, [stop for _, stop in self._spans[:-1]])
        return zip(self._spans, np.split(rows, cuts), strict=True)


class ByColumns(Split):
    """Each part holds some features of every atom. It is made from Dᵀ."""

    most_shared = SHARED_GRAM_ATOMS

    def squared_norms(self) -> Array:
        return sum(self._map(_column_squares, self._spans), np.zeros(self._parts.width))

    def evaluate(self, codes: Array, signals: Array, known: Array | None) -> tuple[Array, Array]:
        items = [
            (span, signals[:, slice(*span)], None if known is None else known[:, slice(*span)])
            for span in self._spans
        ]
        residuals, correlations = np.empty(signals.shape), np.zeros(codes.shape)
        terms = self._map(_evaluated, items, codes.astype(self.dtype))
        for (start, stop), (residual, term) in zip(self._spans, terms, strict=True):
            residuals[:, start:stop] = residual
            correlations += term
        return residuals, correlations

    def gram(self, atoms: Array, known: Array | None) -> Array:
        items = [(span, None if known is None else known[slice(*span)]) for span in self._spans]
        gram = np.zeros((len(atoms), len(atoms)))
        for term in self._map(_gram_term, items, atoms):
            gram += term if len(term) == len(atoms) else _gram_of(term)
        return gram


def _row_squares(parts: Parts, span: Span) -> Array:
    return np.square(row_norms(parts.read(*span)))


def _column_squares(parts: Parts, span: Span) -> Array:
    return np.square(row_norms(parts.read(*span).T))


def _combined(parts: Parts, item: tuple[Span, Array, Array]) -> Array | float:
    span, rows, weights = item
    return weights @ parts.rows_of(span, rows) if len(rows) else 0.0


def _correlated(parts: Parts, residuals: Array, span: Span) -> Array:
    return (parts.read(*span) @ residuals.T).T


def _picked(parts: Parts, item: tuple[Span, Array]) -> Array:
    span, rows = item
    return dense(parts.rows_of(span, rows)) if len(rows) else rows


def _evaluated(parts: Parts, codes: Array, item: tuple[Span, Array, Array | None]) -> tuple[Array, Array]:
    span, signals, known = item
    part = parts.read(*span)
    residuals = np.ascontiguousarray(signals - (part @ codes.T).T)
    if known is not None:
        residuals *= known
    return residuals, residuals @ part


def _gram_term(parts: Parts, atoms: Array, item: tuple[Span, Array | None]) -> Array:
    """A part's term of the Gram matrix, or its features of the atoms if those are less to send."""
    span, known = item
    chosen = parts.read(*span)[:, atoms]
    chosen = chosen if known is None else chosen[known]
    return dense(chosen) if chosen.shape[0] < len(atoms) else _gram_of(chosen)


def _gram_of(columns: Matrix) -> Array:
    columns = columns.astype(np.float64)
    return dense(columns.T @ columns)
