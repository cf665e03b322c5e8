"""A source as the solvers see it: in working precision, checked, and preprocessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy

from sparsecli.core.arrays import (
    FAINT,
    Array,
    Matrix,
    dense,
    row_norms,
    rows_at,
    scale_rows,
    stack,
    stored_values,
    sum_of_squares,
)
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.settings.signals import Preparing

SCAN_WORK = 128  # what reading and checking one value costs, in multiplications


@dataclass(frozen=True)
class Block:
    """Preprocessed signals. Entries that `known` marks false hold zero; None means that all are known."""

    values: Matrix
    known: Array | None = None
    means: Array | None = None
    scales: Array | None = None

    @cached_property
    def energy(self) -> float:
        return sum_of_squares(self.values)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getitem__(self, rows: Array | slice) -> "Block":
        parts = (self.known, self.means, self.scales)
        return Block(rows_at(self.values, rows), *(None if part is None else part[rows] for part in parts))

    def columns(self) -> dict[str, Matrix]:
        """What undoes the preprocessing, by its paths in a result file."""
        parts = {"means": self.means, "scales": self.scales}
        return {name: part for name, part in parts.items() if part is not None}


class Signals(Source):
    """Options that `preparing` leaves open follow `stored`, a dictionary's settings, and else the data."""

    def __init__(self, source: Source, preparing: Preparing, stored: Mapping[str, Any] | None = None) -> None:
        if source.dtype.kind not in "biuf":
            raise InputError(f"{source.name}: holds text, not numbers; --dataset picks another matrix")
        if not source.count or not source.width:
            raise InputError(f"{source.name}: no usable signals: it is {source.count}x{source.width}")
        stored = stored or {}
        is_patches = source.medium == "images" and not source.recipe.get("whole_images")
        # A dictionary from a matrix of patches was given them centred, and so says nothing about images.
        center = stored.get("center") if not is_patches or stored.get("medium") == "images" else None
        inherited = Preparing.pick({**stored, "center": center, "missing": None, "dtype": None})
        precision = "float64" if source.dtype.kind == "f" and source.dtype.itemsize >= 8 else "float32"
        defaults = {"center": is_patches, "normalize": "none", "log1p": False, "dtype": precision}
        self.preparing = Preparing(**{**defaults, **inherited.given(), **preparing.given()})
        self.source, self.dtype = source, np.dtype(self.preparing.dtype)
        self.is_sparse = source.is_sparse and not (self.preparing.center or self.preparing.missing)
        self.recipe = {"medium": source.medium, **source.recipe, **self.preparing.given()}
        if source.patch_shape is not None:
            self.recipe["patch_shape"] = [int(side) for side in source.patch_shape]
        for name in (
            "name",
            "count",
            "width",
            "chunk_rows",
            "patch_shape",
            "feature_names",
            "signal_names",
            "medium",
        ):
            setattr(self, name, getattr(source, name))

    def read(self, start: int, stop: int) -> Matrix:
        return self.block(start, stop).values

    def sample_rows(self, count: int, random: np.random.Generator) -> Array:
        return self.source.sample_rows(count, random)

    def origins(self) -> dict[str, Any]:
        return self.source.origins()

    def locate(self, row: int, column: int) -> str:
        return self.source.locate(row, column)

    def spans(self, work: float = 0, stretch: float = 1) -> list[Span]:
        """Blocks for a pass that spends `work` multiplications on each signal, `stretch` times the usual."""
        return spans(self.count, (work + SCAN_WORK * self.width) / stretch, self.width, self.chunk_rows)

    def block(self, start: int, stop: int) -> Block:
        return self._prepare(self.source.read(start, stop), lambda row: start + row)

    def block_at(self, rows: Array) -> Block:
        """The signals at ascending positions. Nothing else is read or checked."""
        return self._prepare(self.source.take(rows), lambda row: int(rows[row]))

    def sample(self, count: int, random: np.random.Generator) -> Block:
        """At most `count` signals that stand for the whole, in their order. All the input is checked."""
        rows = self.sample_rows(count, random)
        if self.source.is_finite:
            pieces = [rows[low:high] for low, high in spans(len(rows), SCAN_WORK * self.width, self.width)]
            return self._join(map_blocks(partial(Signals.block_at, self), pieces, "Sampling"), len(rows))
        whole = self.spans()
        picks = np.split(rows, np.searchsorted(rows, [stop for _, stop in whole[:-1]]))
        blocks = map_blocks(partial(_picked, self), list(zip(whole, picks, strict=True)), "Reading")
        return self._join(blocks, len(rows))

    def _join(self, blocks: Any, count: int) -> Block:
        """Filled as the blocks arrive, so that the sample is never held twice."""
        if self.is_sparse:
            return Block(stack([scipy.sparse.csr_array(block.values) for block in blocks]))
        values = np.empty((count, self.width), self.dtype)
        known = np.ones(values.shape, bool) if self.preparing.missing else None
        start = 0
        for block in blocks:
            values[start : start + len(block)] = dense(block.values)
            if known is not None and block.known is not None:
                known[start : start + len(block)] = block.known
            start += len(block)
        return Block(values, None if known is None or known.all() else known)

    def _prepare(self, raw: Matrix, position: Callable[[int], int]) -> Block:
        preparing, known, means, scales = self.preparing, None, None, None
        raw = raw if self.is_sparse else dense(raw)
        with np.errstate(all="ignore"):
            values = raw.astype(self.dtype, copy=False)
            if preparing.log1p:
                values = np.log1p(values) if isinstance(values, np.ndarray) else values.log1p()
        if preparing.missing and (missing := np.isnan(raw)).any():
            values, known = np.where(missing, 0, values), ~missing
        block = Block(values, known)
        if not np.isfinite(block.energy):
            raise self._refusal(raw, values, position)
        if preparing.center:
            values, means = _centered(values, known)
        if preparing.normalize != "none":
            sizes = row_norms(values) if preparing.normalize == "l2" else abs(values).sum(axis=1, dtype=float)
            sizes[sizes == 0] = 1
            values, scales = scale_rows(values, 1 / sizes), sizes.astype(self.dtype)
        return block if values is block.values else Block(values, known, means, scales)

    def _refusal(self, raw: Matrix, values: Matrix, position: Callable[[int], int]) -> InputError:
        bad = first_where(values, ~np.isfinite(stored_values(values)))
        if bad is None:
            return InputError(f"{self.name}: its values are too large to be squared; scale them down")
        value, place = raw[bad], self.locate(position(bad[0]), bad[1])
        if np.isnan(value):
            return InputError(f"{place}: is NaN; replace it, or declare it missing with --missing nan")
        if np.isinf(value):
            return InputError(f"{place}: is infinite; replace it")
        if self.preparing.log1p and value <= -1:
            return InputError(f"{place}: is {value:g}, which has no log(1 + x); drop --log1p")
        return InputError(f"{place}: {value:g} is too large for {self.dtype}; scale the values down")


def require_energy(name: str, energy: float) -> None:
    """`energy` is the signals' sum of squares."""
    if energy < FAINT**2:
        raise InputError(
            f"{name}: no usable signals: all are zero, too small to be squared or, where centred, flat"
        )


def first_where(matrix: Matrix, marks: Array) -> tuple[int, int] | None:
    """The row and column of the first of `stored_values(matrix)` that is marked."""
    if not marks.any():
        return None
    first = int(marks.argmax())
    if isinstance(matrix, np.ndarray):
        return divmod(first, matrix.shape[1])
    return int(np.searchsorted(matrix.indptr, first, side="right")) - 1, int(matrix.indices[first])


def restore(values: Array, means: Array | None, scales: Array | None, log1p: bool) -> Array:
    """Undo the preprocessing, in place."""
    if scales is not None:
        values *= scales.reshape(-1, 1)
    if means is not None:
        values += means.reshape(-1, 1)
    return np.expm1(values, out=values) if log1p else values


def _picked(signals: Signals, item: tuple[Span, Array]) -> Block:
    (start, stop), rows = item
    block = signals.block(start, stop)
    return block if len(rows) == len(block) else block[rows - start]


def _centered(values: Array, known: Array | None) -> tuple[Array, Array]:
    centered, means = np.empty(values.shape, values.dtype), np.empty(len(values), values.dtype)
    marks = None if known is None else np.ascontiguousarray(known).view(np.uint8)
    kernel("centring", values.dtype).centre(
        np.require(values, requirements=["C", "A"]), marks, centered, means
    )
    return centered, means
