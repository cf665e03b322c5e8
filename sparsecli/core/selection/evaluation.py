"""OMP evaluation (Krause and Cevher, 2010): try every atom by coding the signals with it."""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import State
from sparsecli.core.kernels import kernel, padded
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains, empty_supports
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.sample import Sample
from sparsecli.core.selection.selector import Selector


class OmpEvaluation(Selector):
    default_signals = 1024

    def prepare(self, state: State) -> None:
        self.take(state)

    def take(self, state: State) -> None:
        state["totals"] = np.zeros(len(self.ground))
        answers = map_blocks(partial(_evaluate, self.sample, self.gains(state), self.capacity), self.spans)
        for span, (errors, totals) in zip(self.spans, answers, strict=True):
            state["errors"][slice(*span)] = errors
            state["totals"] += totals


def _evaluate(sample: Sample, gains: Gains, capacity: int, span: Span) -> tuple[Array, Array]:
    signals, count = sample.blocks(span), len(gains.chosen)
    if count < capacity:  # a pursuit then takes every atom, in whatever order
        supports = empty_supports(len(signals), count + 1)
        supports[:, :count] = np.arange(count)
        totals = gains.totals(signals, supports)
    else:
        leading = padded(gains.ground.atoms[gains.chosen].T).T
        both = Ground(np.concatenate([leading, gains.ground.atoms]))
        gram = both.gram(np.arange(len(leading)))
        totals, supports = kernel("evaluation", gram.dtype).evaluate(
            both.packed, signals[:, 0], gram, capacity
        )
    return gains.errors(signals, supports), totals
