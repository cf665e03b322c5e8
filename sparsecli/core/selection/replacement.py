"""The replacement selectors: a signal keeps a support, and swaps a newly chosen atom in if that pays."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import State
from sparsecli.core.kernels import aligned_zeros
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains, empty_supports
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.sample import Sample
from sparsecli.core.selection.selector import Selector


class Exact(Selector):
    """Replacement Greedy. Only the sum of the gains is kept, and it is mended for the signals that move."""

    @staticmethod
    def curvature(ground: Ground, chosen: int) -> float:
        return 0.0

    @classmethod
    def judging(cls, exact: Gains, chosen: int) -> Gains:
        """This selector's gains, after so many atoms."""
        return replace(exact, curvature=cls.curvature(exact.ground, chosen))

    def prepare(self, state: State) -> None:
        state["supports"] = empty_supports(self.sample.count, self.capacity)
        first = partial(_first_totals, self.sample, self.judging(self.gains(state), 0), self.capacity)
        state["totals"] = sum(map_blocks(first, self.spans), np.zeros(len(self.ground)))

    def take(self, state: State) -> None:
        exact, count, supports = self.gains(state), len(state["chosen"]), state["supports"]
        now, then = self.judging(exact, count - 1), self.judging(exact, count)
        # While most signals move, it is cheaper to add up all gains again.
        mends = now.curvature == then.curvature and count > 2 * self.capacity
        if not mends:
            state["totals"][:] = 0
        items = [(span, supports[slice(*span)]) for span in self.spans]
        answers = map_blocks(partial(_offer, self.sample, exact, now, then, mends), items)
        for (start, _), (rows, moved, errors, change) in zip(self.spans, answers, strict=True):
            supports[start + rows], state["errors"][start + rows] = moved, errors
            state["totals"] += change


class Bounded(Exact):
    """Replacement OMP. With a curvature of 1 + μ its gains are lower bounds on the exact ones."""

    @staticmethod
    def curvature(ground: Ground, chosen: int) -> float:
        return 1 + ground.coherence


class Decaying(Exact):
    """Replacement OMP with a curvature that falls, so that supports do not freeze early."""

    @staticmethod
    def curvature(ground: Ground, chosen: int) -> float:
        return float((1 + ground.coherence) / np.sqrt(chosen + 1))


class Modular(Exact):
    """A signal is worth its largest squared correlations: the gains are those of orthogonal atoms."""

    @classmethod
    def judging(cls, exact: Gains, chosen: int) -> Gains:
        return replace(exact, gram=aligned_zeros(exact.gram.shape, exact.gram.dtype), curvature=1.0)


def _first_totals(sample: Sample, gains: Gains, capacity: int, span: Span) -> Array:
    signals = sample.blocks(span)
    return gains.totals(signals, empty_supports(len(signals), capacity))


def _offer(
    sample: Sample, exact: Gains, now: Gains, then: Gains, mends: bool, item: tuple[Span, Array]
) -> tuple[Array, ...]:
    """The blocks that take the new atom, their supports and errors, and what to add to the totals."""
    signals, former = sample.blocks(item[0]), item[1]
    supports = now.moved(signals, former)
    rows = np.flatnonzero(supports.ravel() == len(now.chosen) - 1) // supports.shape[1]
    movers, moved = signals[rows], supports[rows]
    change = then.totals(movers, moved, former[rows]) if mends else then.totals(signals, supports)
    return rows, moved, exact.errors(movers, moved), change
