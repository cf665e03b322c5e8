"""The signals that a dictionary is selected on."""

import numpy as np

from sparsecli.core.arrays import Array, dense, row_norms, sum_of_squares
from sparsecli.core.coding.coder import code_block, make_coder
from sparsecli.core.iteration import random_for
from sparsecli.core.kernels import aligned_zeros
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import Span, spans
from sparsecli.core.products import pitch_of
from sparsecli.core.signals import Block, Signals, require_energy
from sparsecli.core.source import ArraySource
from sparsecli.settings.selection import DEFAULT_SIGNALS, Selecting

POOL_BYTES = 1 << 26
POOL_SHARE = 16  # times the sample
POOL = 0  # an occasion for random numbers


class Sample(ArraySource):
    """One row for each block of signals that share a support, padded for the kernel, and times `scale`.

    `weights` multiply the blocks' squared errors, so that the sample stands for `represented` signals.
    """

    def __init__(
        self, values: Array, members: int, rows: Array | None = None, weights: Array | None = None
    ) -> None:
        self.represented, self.features, self.members = *values.shape, members
        self.scale = 1 / (float(max(values.max(), -values.min())) or 1)
        self.unit = 1 / self.scale / self.scale  # of squared errors
        if rows is None or weights is None:
            rows, weights = np.arange(-(-len(values) // members)), np.ones(1)
        else:
            values = values[block_rows(rows, members, len(values))]
        signals = aligned_zeros((len(rows) * members, pitch_of(self.features, values.dtype)), values.dtype)
        np.multiply(values, np.float64(self.scale), out=signals[: len(values), : self.features])
        self.signals = len(values)
        super().__init__(signals.reshape(len(rows), -1))
        self.values *= np.sqrt(weights, dtype=values.dtype)[:, None]

    def blocks(self, span: Span) -> Array:
        return self.read(*span).reshape(span[1] - span[0], self.members, -1)

    def energies(self) -> Array:
        return np.square(row_norms(self.values))

    def spans(self, candidates: int, capacity: int) -> list[Span]:
        work = candidates * (self.features + 4 * capacity**2) / 2 + 4000
        return spans(self.count, self.members * work, self.width)

    def objective(self, squared_error: float) -> float:
        """½‖x − aD‖² of a mean signal, in the input's units."""
        return float(squared_error) * self.unit / self.represented / 2


class Runs(Signals):
    """Signals that are sampled in whole blocks."""

    def __init__(self, signals: Signals, members: int) -> None:
        super().__init__(signals.source, signals.preparing)
        self.members = members

    def sample_rows(self, count: int, random: np.random.Generator) -> Array:
        if self.members == 1 or count >= self.count:
            return super().sample_rows(count, random)
        blocks = random.choice(-(-self.count // self.members), max(1, count // self.members), replace=False)
        return block_rows(np.sort(blocks), self.members, self.count)


def block_rows(blocks: Array, members: int, count: int) -> Array:
    rows = (blocks[:, None] * members + np.arange(members)).ravel()
    return rows[rows < count]


def draw_pool(signals: Signals, selecting: Selecting, atoms: Array, seed: int) -> Array:
    """`count` signals at random, or by default many more than will be used."""
    row_bytes = signals.width * signals.dtype.itemsize
    fitting = np.clip(POOL_BYTES // row_bytes, DEFAULT_SIGNALS // 8, POOL_SHARE * DEFAULT_SIGNALS)
    default = min(fitting, DEFAULT_SIGNALS) if selecting.average_sparsity else fitting
    count = min(selecting.count or int(default), signals.count)
    require_memory(4 * count * row_bytes, f"{signals.name}: a sample of {count:,} signals", "lower --count")
    drawn = Runs(signals, selecting.block_size).sample(count, random_for(seed, POOL))
    pool = completed(drawn, atoms, selecting)
    require_energy(signals.name, sum_of_squares(pool))
    return pool


def thinned(pool: Array, members: int, wanted: int, random: np.random.Generator) -> Sample:
    """About `wanted` blocks, each as likely as its energy says and weighted to make up for that.

    The expected objective is the pool's, and flat patches cost no time.
    """
    energies = np.add.reduceat(np.square(row_norms(pool)), np.arange(0, len(pool), members))
    if len(energies) <= wanted or not energies.any():
        return Sample(pool, members)
    chances = (energies > 0).astype(float)
    if chances.sum() > wanted:  # the strongest are certain, and the others share what is left
        tails = np.cumsum(np.sort(energies))[::-1][:wanted]
        chances = np.minimum(1, energies / (tails / np.arange(wanted, 0, -1)).min())
    marks = np.floor(np.cumsum(chances) + random.random())
    rows = np.flatnonzero(np.diff(marks, prepend=0))
    return Sample(pool, members, rows, 1 / chances[rows])


def completed(block: Block, atoms: Array, selecting: Selecting) -> Array:
    """Missing entries follow each signal's code on the whole ground set."""
    values = dense(block.values)
    if block.known is None:
        return values
    sparsity = selecting.sparsity or int(np.ceil(selecting.average_sparsity or 1))
    coder = make_coder(atoms, Selecting(sparsity=sparsity).coding())
    return np.where(block.known, values, code_block(coder, block).codes @ atoms)
