"""The signals that a learner trains on, and those that it is scored on."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array, dense, is_sparse, row_norms, scale_rows
from sparsecli.core.blas import single_threaded_blas
from sparsecli.core.iteration import random_for
from sparsecli.core.signals import Block, require_energy

HELD_OUT = 2048
LEAST_HELD_OUT = 20  # a score on fewer says nothing, so the training signals are scored instead
MOST_SPAN_VALUES = 1 << 27
MOST_DENSITY = 0.1  # above it, dense products are faster
SPLIT, BATCHES = range(2)  # occasions for random numbers


class TrainingSet:
    """The non-zero signals of a sample. All come out multiplied by `scale`, to a length of about one."""

    def __init__(self, sample: Block, name: str, seed: int) -> None:
        self._sample, self._seed = sample, seed
        self._norms = row_norms(sample.values)
        usable = random_for(seed, SPLIT).permutation(np.flatnonzero(self._norms))
        require_energy(name, energy := np.square(self._norms).sum())
        self.count, self.width, self.dtype = len(usable), sample.values.shape[1], sample.values.dtype
        self.scale = float(1 / np.sqrt(energy / self.count))
        held = min(HELD_OUT, self.count // 10)
        has_held_out = held >= LEAST_HELD_OUT
        self.held_out_rows = np.sort(usable[:held] if has_held_out else usable)
        self._rows = usable[held:] if has_held_out else usable
        self._usable = usable
        self.coordinates = self.width  # how many values a signal comes out with
        self.as_features: Callable[[Array], Array] = lambda atoms: atoms

    @property
    def is_wide(self) -> bool:
        """Whether `move_into_span` would halve the signals' length, in modest memory."""
        return 2 * len(self._sample) <= self.width and len(self._sample) * self.width <= MOST_SPAN_VALUES

    @property
    def is_sparse(self) -> bool:
        """Whether signals come out as sparse matrices."""
        values = self._sample.values
        return is_sparse(values) and values.size <= MOST_DENSITY * len(self._sample) * self.width

    def move_into_span(self) -> None:
        """From now on signals come out in an orthonormal basis of their span, where all useful atoms lie."""
        from scipy.linalg import get_lapack_funcs, qr

        with single_threaded_blas():
            (reflectors, factors), triangle = qr(dense(self._sample.values).T, mode="raw", check_finite=False)
        reflect = get_lapack_funcs("ormqr", [reflectors])

        def to_features(rows: Array) -> Array:
            columns = np.pad(rows, [(0, 0), (0, self.width - self.coordinates)]).T
            with single_threaded_blas():
                return reflect("L", "N", reflectors, factors, columns, lwork=64 * (len(rows) + 65))[0].T

        self._sample, self.coordinates = Block(np.ascontiguousarray(triangle.T)), len(triangle)
        self.as_features = to_features

    @cached_property
    def held_out(self) -> Block:
        return self._take(self.held_out_rows)

    @cached_property
    def whole(self) -> Block:
        return self._take(np.sort(self._rows))

    def first(self, count: int) -> Array:
        """Some signals at random, held-out ones last."""
        return dense(self._take(self._usable[::-1][:count]).values)

    def batches(self, number: int, count: int, size: int, by_energy: bool) -> Iterator[Block]:
        """Round `number`, of `count` batches, going round and round the shuffled signals.

        `by_energy` suits an objective that grows with the square of a signal: signals then come at unit
        length and as often as their energy says. That has the same expectation and far less noise, as flat
        patches cost nothing and strong edges do not swamp a batch.
        """
        if size >= len(self._rows):
            yield from [self.whole] * count
            return
        if by_energy:
            random, total = random_for(self._seed, BATCHES, number), count * size
            marks = (np.arange(total) + random.random(total)) / total * self._energies[-1]
            places = random.permutation(np.searchsorted(self._energies, marks))
        else:
            places = np.arange(number * count * size, (number + 1) * count * size)
        for rows in self._rows.take(places, mode="wrap").reshape(count, size):
            yield self._take(rows, 1 / self._norms[rows] if by_energy else None)

    @cached_property
    def _energies(self) -> Array:
        return np.cumsum(np.square(self._norms[self._rows]))

    def _take(self, rows: Array, factors: Array | None = None) -> Block:
        block = self._sample[rows]
        factors = np.full(len(rows), self.scale) if factors is None else factors
        values = scale_rows(block.values, factors.astype(self.dtype))
        return Block(values if self.is_sparse else dense(values), block.known)
