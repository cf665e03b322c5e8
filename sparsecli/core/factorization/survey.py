"""What one look at every block tells of a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array, stored_values
from sparsecli.core.parallel import Span
from sparsecli.core.signals import Block, first_where


@dataclass(frozen=True)
class Totals:
    energy: float
    stored: int
    has_missing: bool
    first_negative: tuple[int, int] | None

    @classmethod
    def of(cls, block: Block) -> Self:
        values = stored_values(block.values)
        negative = first_where(block.values, values < 0) if values.min(initial=0) < 0 else None
        return cls(block.energy, values.size, block.known is not None, negative)

    @classmethod
    def joined(cls, parts: Sequence[Self], spans: Sequence[Span]) -> Self:
        places = zip(spans, (part.first_negative for part in parts), strict=True)
        return cls(
            sum(part.energy for part in parts),
            sum(part.stored for part in parts),
            any(part.has_missing for part in parts),
            next(((start + place[0], place[1]) for (start, _), place in places if place), None),
        )


@dataclass(frozen=True)
class Features:
    """Of each feature's known entries. Its minimum and mean are zero if it has none."""

    least_stored: Array
    sums: Array
    known: Array
    left_out: Array  # the zeros that a sparse matrix does not store

    @property
    def minima(self) -> Array:
        is_stored = (self.left_out == 0) & (self.known > 0)
        return np.where(is_stored, self.least_stored, np.minimum(self.least_stored, 0))

    @property
    def means(self) -> Array:
        return self.sums / np.maximum(self.known, 1)

    @classmethod
    def of(cls, block: Block) -> Self:
        values, (count, width) = block.values, block.values.shape
        counts = np.full(width, count) if block.known is None else block.known.sum(axis=0)
        if isinstance(values, np.ndarray):
            known = True if block.known is None else block.known
            least, sums = values.min(0, initial=np.inf, where=known), values.sum(0, float, where=known)
            return cls(least.astype(float), sums, counts, np.zeros(width, int))
        least = np.full(width, np.inf, values.dtype)
        np.minimum.at(least, values.indices, values.data)
        sums, stored = (np.bincount(values.indices, weights, width) for weights in (values.data, None))
        return cls(least.astype(float), sums, counts, count - stored)

    def joined(self, other: Self) -> "Features":
        least = np.minimum(self.least_stored, other.least_stored)
        return Features(
            least, self.sums + other.sums, self.known + other.known, self.left_out + other.left_out
        )
