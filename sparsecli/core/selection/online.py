"""Selecting in one pass. Each place in the dictionary has an expert, who learns which atom to play there.

In a round the experts draw their atoms in order, before its signals are seen. Expert i is then told what
every atom would have gained after those of the experts before it. Their rates are those of AdaHedge
(de Rooij, van Erven, Grünwald and Koolen, 2014), which needs neither the horizon nor the scale.
"""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import Iteration, State, random_for
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.replacement import Exact
from sparsecli.core.selection.reservoir import Reservoir
from sparsecli.core.selection.sample import Sample, completed
from sparsecli.core.selection.selector import NEGLIGIBLE
from sparsecli.core.signals import Signals
from sparsecli.settings.selection import DEFAULT_ROUNDS, Selecting

READ_VALUES = 1 << 20
MOST_ROUNDS_A_STEP = 64
DRAWS, KEEPING = 2, 3  # occasions for random numbers
COLDEST = 1e-300  # until an expert has a gap, it follows the leader


class Online(Iteration):
    """A step reads the signals of a few rounds. `state["totals"]` is experts × atoms."""

    label = "Selecting"

    def __init__(
        self, signals: Signals, ground: Ground, selecting: Selecting, rule: type[Exact], seed: int
    ) -> None:
        self.signals, self.ground, self.selecting = signals, ground, selecting
        self.rule, self.seed, self._experts = rule, seed, kernel("experts", np.float64)
        self.reservoir = Reservoir(signals.width, selecting.block_size, signals.dtype)
        fitting, members = max(1, READ_VALUES // signals.width), selecting.block_size
        batch = min(-(-signals.count // DEFAULT_ROUNDS), fitting)
        self.batch = min(selecting.batch_size or batch + -batch % members, signals.count)
        self.stretch = self.batch * int(np.clip(fitting // self.batch, 1, MOST_ROUNDS_A_STEP))
        self.steps, self.capacity = -(-signals.count // self.stretch), selecting.capacity(signals.width)

    def start(self) -> State:
        experts, rounds = self.selecting.atoms or 0, -(-self.signals.count // self.batch)
        state = {name: np.zeros(rounds) for name in ("energies", "errors")}
        totals = np.zeros((experts, self.ground.padded_count))
        totals[:, len(self.ground) :] = -np.inf
        return {**state, **self.reservoir.start(), "totals": totals, "gaps": np.zeros(experts)}

    def step(self, state: State, number: int) -> float:
        first = number * self.stretch
        block = self.signals.block(first, min(first + self.stretch, self.signals.count))
        values = completed(block, self.ground.atoms, self.selecting)
        for start in range(0, len(values), self.batch):
            sample = Sample(values[start : start + self.batch], self.selecting.block_size)
            self._play(state, sample, (first + start) // self.batch)
        if self.selecting.polish:
            self.reservoir.offer(state, values, random_for(self.seed, KEEPING, number))
        return float(state["errors"].sum())

    def settled(self, state: State, history: list[float]) -> bool:
        return False

    def leaders(self, state: State, turns: int) -> Array:
        """At each turn, each expert's best atom that is still to be had, if it ever gained."""
        totals, zeros = state["totals"], np.zeros(len(state["gaps"]))
        totals, picks = np.where(totals > NEGLIGIBLE * state["energies"].sum(), totals, -np.inf), []
        for _ in range(turns):
            picks.append(self._draw(totals, zeros + COLDEST, zeros))
            totals[:, picks[-1]] = -np.inf
        return np.concatenate(picks)

    def _draw(self, totals: Array, temperatures: Array, uniforms: Array) -> Array:
        near, yields = self.ground.neighbours, self.ground.yields
        chosen = self._experts.draw(totals, temperatures, uniforms, near.indptr, near.indices, yields)
        return chosen[chosen >= 0]

    def _play(self, state: State, sample: Sample, number: int) -> None:
        temperatures = np.maximum(state["gaps"] / np.log(max(2, len(self.ground))), COLDEST)
        uniforms = random_for(self.seed, DRAWS, number).random(len(temperatures))
        chosen = self._draw(state["totals"], temperatures, uniforms)
        exact = Gains(self.ground, chosen, self.ground.gram(chosen))
        gains = self.rule.judging(exact, 0)
        feedback = partial(_feedback, sample, gains, exact.among_chosen(), self.capacity)
        parts = map_blocks(feedback, sample.spans(8 * len(self.ground), self.capacity))
        changes, error = next(parts)
        for more_changes, more_error in parts:
            changes += more_changes
            error += more_error
        unit = 1 / sample.scale / sample.scale
        state["gaps"] += self._experts.learn(state["totals"], temperatures, changes, unit)
        state["energies"][number], state["errors"][number] = unit * sample.energies().sum(), unit * error


def _feedback(sample: Sample, gains: Gains, inner: Gains, capacity: int, span: Span) -> tuple[Array, float]:
    """How the gains change from expert to expert, and the squared error that the played atoms leave."""
    signals = sample.blocks(span)
    changes, supports = gains.replayed(signals, capacity)
    return changes, float(inner.errors(signals, inner.improved(signals, supports)).sum(dtype=float))
