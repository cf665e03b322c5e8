"""One budget of atoms for all signals.

A signal bids for each further atom what that atom takes off its residual. Once the price is known at which
the winning bids fit the budget, every block can be coded by itself.
"""

from functools import partial
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, Matrix, dense
from sparsecli.core.coding.coder import Coded, Coder, Status
from sparsecli.core.coding.greedy import ForwardRegression
from sparsecli.core.iteration import random_for
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.signals import Block, Signals
from sparsecli.errors import UsageError
from sparsecli.settings.selection import check_average, total_budget

SAMPLE_VALUES = 1 << 18
LEAST_SAMPLE = 256
MARGIN = 1.2  # times the budget, for the first guess at a price that is low enough
BIN_BITS = 20
UNSPENT = 1e-4  # the share of the budget that is not worth another pass
INFINITY = 0x7FF << 52


class PricedCoder(Coder):
    """Greedy coding in which a signal takes atoms for as long as it bids more than `price`."""

    def __init__(self, greedy: ForwardRegression, price: float, capacity: int) -> None:
        super().__init__(greedy.atoms, greedy.coding)
        self.greedy, self.price, self.capacity = greedy, price, capacity

    def __reduce__(self) -> tuple[type, Any]:
        return type(self), (self.greedy, self.price, self.capacity)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        values = dense(signals)
        coded, bids = self._bid(values, known)
        # In float64 the bids would differ, so a signal that is redone keeps the count that it has won.
        counts = np.count_nonzero(bids, axis=1)
        doubtful = coded.status == Status.UNCONVERGED
        coded.status[doubtful & (counts == 0)] = Status.SOLVED
        for count in np.unique(counts[doubtful & (counts > 0)]):
            rows = np.flatnonzero(doubtful & (counts == count))
            pursue = partial(self.greedy.pursue, sparsity=count)
            marks = None if known is None else known[rows]
            coded = coded.replacing(rows, self.greedy.run(pursue, self.greedy.precise, values[rows], marks))
        return coded

    def winning_bids(self, block: Block) -> Array:
        bids = self._bid(dense(block.values), block.known)[1]
        return bids[bids > 0]

    def _bid(self, signals: Array, known: Array | None) -> tuple[Coded, Array]:
        bids = np.zeros((len(signals), self.capacity))
        pursue = partial(self.greedy.pursue, sparsity=self.capacity, price=self.price, bids=bids)
        return self.greedy.run(pursue, self.greedy.packed, signals, known), bids


def share_budget(greedy: ForwardRegression, signals: Signals) -> PricedCoder:
    """The coder that spends `average_sparsity` on these signals. Equal signals get equal codes."""
    average = greedy.coding.average_sparsity or 0
    if greedy.coding.max_error is not None:
        raise UsageError(
            "--average-sparsity and --max-error: each decides when a signal has enough; drop one"
        )
    check_average(average, greedy.coding.sparsity, *greedy.atoms.shape)
    budget = total_budget(average, signals.count)
    rows = signals.sample_rows(max(LEAST_SAMPLE, SAMPLE_VALUES // signals.width), random_for(0))
    sample = signals.block_at(rows)
    if len(sample) == signals.count:
        return PricedCoder(greedy, _sample_price(greedy, sample, budget), greedy.capacity)
    return PricedCoder(greedy, _streamed_price(greedy, signals, sample, budget), greedy.capacity)


def _sample_price(greedy: ForwardRegression, sample: Block, budget: int) -> float:
    """The highest bid that loses. A run under a low cap bounds it, which spares coding anything in full."""
    pieces = [sample[low:high] for low, high in spans(len(sample), greedy.work, greedy.atoms.shape[1])]
    price, capacity = 0.0, 2 * budget // len(sample) + 1
    while True:
        coder = PricedCoder(greedy, price, min(capacity, greedy.capacity))
        bids = np.concatenate(list(map_blocks(partial(PricedCoder.winning_bids, coder), pieces)))
        if len(bids) > budget:
            price = float(np.partition(bids, -budget - 1)[-budget - 1])
        if capacity >= greedy.capacity:
            return price
        capacity = greedy.capacity if price else 2 * capacity


def _streamed_price(greedy: ForwardRegression, signals: Signals, sample: Block, budget: int) -> float:
    """Narrow a range of prices by histograms, as a rule in one pass. Floats order as their bits do."""
    share = MARGIN * budget * len(sample) / signals.count
    low = _bits(_sample_price(greedy, sample, int(share) + 8))
    high = low + (4 << 52) if low else INFINITY
    while True:
        shift = max(0, (high - low - 1).bit_length() - BIN_BITS)
        counts = np.zeros((1 << BIN_BITS) + 1, np.int64)  # the last bin is open above
        bidding = partial(_bids_at, signals, PricedCoder(greedy, _number(low), greedy.capacity))
        for bids in map_blocks(bidding, signals.spans(greedy.work), "Sharing the budget"):
            np.add.at(counts, np.minimum((bids.view(np.int64) - low - 1) >> shift, len(counts) - 1), 1)
        winners = np.cumsum(counts[::-1])[::-1]  # at the price of each bin's lower edge
        edge = int(np.count_nonzero(winners > budget))
        if edge == len(counts):
            low, high = low + (1 << BIN_BITS + shift), INFINITY
        elif budget - winners[edge] <= UNSPENT * budget or (shift == 0 if edge else low == 0):
            return _number(min(low + (edge << shift), INFINITY))
        elif edge:
            low, high = low + (edge - 1 << shift), low + (edge << shift)
        else:
            share *= 2
            low, high = min(_bits(_sample_price(greedy, sample, int(share) + 8)), low - 1), low


def _bids_at(signals: Signals, coder: PricedCoder, span: Span) -> Array:
    return coder.winning_bids(signals.block(*span))


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


def _number(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
