"""Selecting in one pass. Each place in the dictionary has an expert, who learns which atom to play there.

In a round the experts draw their atoms in order, before its signals are seen. Expert i is then told what
every atom would have gained after those of the experts before it. Their rates are those of AdaHedge
(de Rooij, van Erven, Grünwald and Koolen, 2014), which needs neither the horizon nor the scale.
"""

from functools import partial, reduce
from math import ceil
from operator import iadd

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import Iteration, State, random_for
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains, empty_supports
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.replacement import Exact
from sparsecli.core.selection.reservoir import Reservoir
from sparsecli.core.selection.sample import Sample, completed, thinned
from sparsecli.core.selection.selector import NEGLIGIBLE
from sparsecli.core.signals import Signals
from sparsecli.settings.selection import DEFAULT_ROUNDS, Selecting

READ_VALUES = 1 << 20
MOST_ROUNDS_A_STEP = 64
TEACHERS = 1 << 17  # blocks whose gains the experts are told, in all; a quarter of that for a mere shortlist
LEAST_TEACHERS = 16  # in a round
DRAWS, KEEPING = 2, 3  # occasions for random numbers
COLDEST = 1e-300  # until an expert has a gap, it follows the leader


class Online(Iteration):
    """A step reads the signals of a few rounds. `state["totals"]` is experts × atoms."""

    label = "Selecting"

    def __init__(
        self, signals: Signals, ground: Ground, selecting: Selecting, rule: type[Exact], seed: int
    ) -> None:
        self.signals, self.ground, self.selecting = signals, ground, selecting
        self.rule, self.seed = rule, seed
        self.capacity, members = selecting.capacity(signals.width), selecting.block_size
        self.reservoir = Reservoir(signals.width, members, signals.dtype)
        fitting = max(1, READ_VALUES // signals.width)
        usual = min(ceil(signals.count / DEFAULT_ROUNDS), fitting)
        self.batch = min(selecting.batch_size or members * ceil(usual / members), signals.count)
        self.stretch = self.batch * int(np.clip(fitting // self.batch, 1, MOST_ROUNDS_A_STEP))
        self.rounds, self.steps = ceil(signals.count / self.batch), ceil(signals.count / self.stretch)
        self.teachers = max(LEAST_TEACHERS, TEACHERS // (4 if selecting.polish else 1) // self.rounds)
        self._experts = kernel("experts", np.float64)

    def start(self) -> State:
        experts = self.selecting.atoms or 0
        state = {name: np.zeros(self.rounds) for name in ("energies", "errors")}
        totals = np.zeros((experts, self.ground.padded_count))
        totals[:, len(self.ground) :] = -np.inf
        return {**state, **self.reservoir.start(), "totals": totals, "gaps": np.zeros(experts)}

    def step(self, state: State, number: int) -> float:
        first = number * self.stretch
        block = self.signals.block(first, min(first + self.stretch, self.signals.count))
        values = completed(block, self.ground.atoms, self.selecting)
        for start in range(0, len(values), self.batch):
            self._play(state, values[start : start + self.batch], (first + start) // self.batch)
        if self.selecting.polish:
            self.reservoir.offer(state, values, random_for(self.seed, KEEPING, number))
        return float(state["errors"].sum())

    def settled(self, state: State, history: list[float]) -> bool:
        return False

    def leaders(self, state: State, turns: int) -> Array:
        """At each turn, each expert's best atom that is still to be had, if it ever gained."""
        totals = np.where(state["totals"] > NEGLIGIBLE * state["energies"].sum(), state["totals"], -np.inf)
        coldest, picks = np.full(len(totals), COLDEST), []
        for _ in range(turns):
            picks.append(self._draw(totals, coldest, np.zeros(len(totals))))
            totals[:, picks[-1]] = -np.inf
        return np.concatenate(picks)

    def _draw(self, totals: Array, temperatures: Array, uniforms: Array) -> Array:
        near, yields = self.ground.neighbours, self.ground.yields
        chosen = self._experts.draw(totals, temperatures, uniforms, near.indptr, near.indices, yields)
        return chosen[chosen >= 0]

    def _play(self, state: State, signals: Array, number: int) -> None:
        random, members = random_for(self.seed, DRAWS, number), self.selecting.block_size
        temperatures = np.maximum(state["gaps"] / np.log(max(2, len(self.ground))), COLDEST)
        chosen = self._draw(state["totals"], temperatures, random.random(len(temperatures)))
        exact = Gains(self.ground, chosen, self.ground.gram(chosen))

        some = thinned(signals, members, self.teachers, random)
        feedback = partial(_feedback, some, self.rule.judging(exact, 0), self.capacity)
        changes = reduce(iadd, map_blocks(feedback, some.spans(8 * len(self.ground), self.capacity)))
        state["gaps"] += self._experts.learn(state["totals"], temperatures, changes, some.unit)

        whole = Sample(signals, members)
        errors_of = partial(_error, whole, exact.among_chosen(), self.capacity)
        errors = map_blocks(errors_of, whole.spans(8 * len(chosen), self.capacity))
        state["errors"][number] = whole.unit * sum(errors)
        state["energies"][number] = whole.unit * whole.energies().sum()


def _feedback(sample: Sample, gains: Gains, capacity: int, span: Span) -> Array:
    return gains.replayed(sample.blocks(span), capacity)


def _error(sample: Sample, played: Gains, capacity: int, span: Span) -> float:
    """What forward regression on the played atoms leaves, within the quotas."""
    signals = sample.blocks(span)
    supports = played.improved(signals, empty_supports(len(signals), capacity), capacity)
    return float(played.errors(signals, supports).sum(dtype=float))
