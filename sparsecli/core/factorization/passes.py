"""A matrix that is read many times: as blocks, of which as many as fit stay in memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from math import ceil
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from sparsecli.core.arrays import Array, Matrix, stack, stored_values
from sparsecli.core.factorization.survey import Features, Totals
from sparsecli.core.memory import machine_bytes
from sparsecli.core.parallel import Span, cut, map_blocks
from sparsecli.core.products import pitch_of
from sparsecli.core.signals import Block, Signals
from sparsecli.core.source import Source

BLOCKS = 32  # aimed at, within the limits below: every block hands back sums the size of the atoms
LEAST_WORK = 1 << 24  # multiplications in the product of a block and a factor
MOST_VALUES = 1 << 22
LEAST_PER_FEATURE = 128  # values in a block, to outweigh those sums
LEAST_ROWS, MOST_ROWS = 48, 1 << 15
PROBE_ROWS = 256

Answer = TypeVar("Answer")


class Passes(Source):
    """`fetch` gives a block by its number. The blocks held never travel: a worker reads and holds its own."""

    worker_room: float | None = 0  # bytes on each worker of a cluster; None for a core's share of its machine

    def __init__(
        self, fetch: Callable[[int], Block], sizes: Sequence[int], like: Source, room: float
    ) -> None:
        self._fetch, self.sizes, self.room = fetch, sizes, room
        self.spans: list[Span] = list(pairwise(accumulate(sizes, initial=0)))
        self.name, self.count, self.width, self.dtype = like.name, sum(sizes), like.width, like.dtype
        self._held: dict[int, Block] = {}
        self._free, self._lock = room, Lock()

    @classmethod
    def over(cls, signals: Signals, rank: int, room: float) -> "Passes":
        cuts = cut(signals.count, _block_rows(signals, rank), signals.chunk_rows)
        return cls(partial(_read, signals, cuts), [stop - start for start, stop in cuts], signals, room)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_held": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())
        self._free = default_room() / (os.cpu_count() or 1) if self.worker_room is None else self.worker_room

    def block(self, number: int) -> Block:
        if (block := self._held.get(number)) is None:
            block = self._fetch(number)
            size = stored_values(block.values).nbytes * (1 if isinstance(block.values, np.ndarray) else 2)
            size += 0 if block.known is None else block.known.nbytes
            with self._lock:
                if size <= self._free:
                    self._held[number], self._free = block, self._free - size
        return block

    def read(self, start: int, stop: int) -> Matrix:
        return self.take(np.arange(start, stop))

    def take(self, rows: Array) -> Matrix:
        return self.block_at(rows).values

    def block_at(self, rows: Array) -> Block:
        """The signals at ascending positions."""
        picks = [(number, own) for number, own in enumerate(self._shares(rows)) if own.size]
        blocks = list(map_blocks(partial(_picked, self), picks))
        if all(block.known is None for block in blocks):
            return Block(stack([block.values for block in blocks]))
        known = [np.ones(each.values.shape, bool) if each.known is None else each.known for each in blocks]
        return Block(stack([block.values for block in blocks]), np.concatenate(known))

    def map(
        self, function: Callable[..., Answer], *factors: Array, label: str | None = None
    ) -> Iterator[Answer]:
        """`function` of each block and of its rows of each of `factors`."""
        items = [
            (number, *(each[slice(*span)] for each in factors)) for number, span in enumerate(self.spans)
        ]
        return map_blocks(partial(_visit, function, self), items, label)

    def changed(self, change: Callable[[Block], Block], width: int | None = None) -> "Passes":
        """With `change` made to each block. The new blocks take the place in memory of the old."""
        passes = Passes(partial(Passes._changed_block, self, change), self.sizes, self, self.room)
        passes.width = width or self.width
        return passes

    def without(self, rows: Array) -> "Passes":
        """All but the signals at ascending positions. It holds only what there is still room for."""
        rests = (
            np.delete(np.arange(size), own) for size, own in zip(self.sizes, self._shares(rows), strict=True)
        )
        kept = [(number, rest) for number, rest in enumerate(rests) if rest.size]
        return Passes(partial(_kept, self, kept), [len(own) for _, own in kept], self, self._free)

    @cached_property
    def totals(self) -> Totals:
        return Totals.joined(list(self.map(Totals.of, label="Reading")), self.spans)

    @cached_property
    def features(self) -> Features:
        return reduce(Features.joined, self.map(Features.of))

    def _changed_block(self, change: Callable[[Block], Block], number: int) -> Block:
        block = self._held.pop(number, None)
        return change(self._fetch(number) if block is None else block)

    def _shares(self, rows: Array) -> list[Array]:
        """Ascending positions, block by block and counted from each block's start."""
        starts = [start for start, _ in self.spans]
        parts = np.split(rows, np.searchsorted(rows, starts[1:]))
        return [part - start for part, start in zip(parts, starts, strict=True)]


def default_room() -> float:
    return machine_bytes() / 4


def _block_rows(signals: Signals, rank: int) -> int:
    """For one block or an even number of them, all alike, so that two workers share them fairly."""
    stored = signals.width  # values of a signal
    if signals.is_sparse:
        probe = signals.read(0, min(PROBE_ROWS, signals.count))
        stored = 1 + probe.size // probe.shape[0]
    least = max(LEAST_WORK // pitch_of(rank, signals.dtype), LEAST_PER_FEATURE * signals.width)
    values = min(max(signals.count * stored / BLOCKS, least), MOST_VALUES)
    blocks = ceil(signals.count / min(max(values / stored, LEAST_ROWS), MOST_ROWS))
    return ceil(signals.count / (blocks + blocks % 2 if blocks > 1 else 1))


def _read(signals: Signals, cuts: Sequence[Span], number: int) -> Block:
    return signals.block(*cuts[number])


def _picked(passes: Passes, pick: tuple[int, Array]) -> Block:
    return passes.block(pick[0])[pick[1]]


def _kept(passes: Passes, kept: Sequence[tuple[int, Array]], number: int) -> Block:
    return _picked(passes, kept[number])


def _visit(function: Callable[..., Answer], passes: Passes, item: tuple[Any, ...]) -> Answer:
    return function(passes.block(item[0]), *item[1:])
