"""Selecting in one pass. Each place in the dictionary has an expert, who learns which atom to play there.

In a round the experts draw their atoms in order, before its signals are seen. Expert i is then told what
every atom would have gained after those of the experts before it. Their rates are those of AdaHedge
(de Rooij, van Erven, Grünwald and Koolen, 2014), which needs neither the horizon nor the scale.
"""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import Iteration, State, random_for
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.replacement import Exact
from sparsecli.core.selection.sample import Sample, completed
from sparsecli.core.selection.selector import NEGLIGIBLE
from sparsecli.core.signals import Signals
from sparsecli.settings.selection import DEFAULT_ROUNDS, Selecting

READ_VALUES = 1 << 20
MOST_ROUNDS_A_STEP = 64
DRAWS = 2  # an occasion for random numbers
UNDERFLOW = -60.0  # lower exponents would only make slow subnormal numbers


class Online(Iteration):
    """A step reads the signals of a few rounds. `state["totals"]` is experts × atoms."""

    label = "Selecting"

    def __init__(
        self, signals: Signals, ground: Ground, selecting: Selecting, rule: type[Exact], seed: int
    ) -> None:
        self.signals, self.ground, self.selecting, self.rule, self.seed = (
            signals,
            ground,
            selecting,
            rule,
            seed,
        )
        fitting, members = max(1, READ_VALUES // signals.width), selecting.block_size
        batch = min(-(-signals.count // DEFAULT_ROUNDS), fitting)
        self.batch = min(selecting.batch_size or batch + -batch % members, signals.count)
        self.stretch = self.batch * int(np.clip(fitting // self.batch, 1, MOST_ROUNDS_A_STEP))
        self.steps, self.capacity = -(-signals.count // self.stretch), selecting.capacity(signals.width)

    def start(self) -> State:
        experts, rounds = self.selecting.atoms or 0, -(-self.signals.count // self.batch)
        state = {name: np.zeros(rounds) for name in ("energies", "errors")}
        return {**state, "totals": np.zeros((experts, len(self.ground))), "gaps": np.zeros(experts)}

    def step(self, state: State, number: int) -> float:
        first = number * self.stretch
        block = self.signals.block(first, min(first + self.stretch, self.signals.count))
        values = completed(block, self.ground.atoms, self.selecting)
        for start in range(0, len(values), self.batch):
            sample = Sample(values[start : start + self.batch], self.selecting.block_size)
            self._play(state, sample, (first + start) // self.batch)
        return float(state["errors"].sum())

    def settled(self, state: State, history: list[float]) -> bool:
        return False

    def leaders(self, state: State) -> Array:
        """Each expert's best atom that is still to be had, if it ever gained."""
        totals = state["totals"]
        return distinct_picks(
            self.ground, np.where(totals > NEGLIGIBLE * state["energies"].sum(), totals, -np.inf)
        )

    def _play(self, state: State, sample: Sample, number: int) -> None:
        experts = Experts(state["totals"], state["gaps"])
        chosen = distinct_picks(self.ground, experts.noisy_scores(random_for(self.seed, DRAWS, number)))
        exact = Gains(self.ground, chosen, self.ground.gram(chosen))
        feedback = partial(
            _feedback, sample, self.rule.judging(exact, 0), exact.among_chosen(), self.capacity
        )
        parts = map_blocks(feedback, sample.spans(8 * len(self.ground), self.capacity))
        gains, error = next(parts)
        for more_gains, more_error in parts:
            gains += more_gains
            error += more_error
        unit = 1 / sample.scale / sample.scale
        gains *= unit
        for expert in range(1, len(gains)):  # by rows, which is several times faster than cumsum
            gains[expert] += gains[expert - 1]
        experts.learn(gains)
        state["energies"][number], state["errors"][number] = unit * sample.energies().sum(), unit * error


class Experts:
    """Exponential weights on `totals`. A rate is ln(atoms) over the sum of that expert's mixability gaps."""

    def __init__(self, totals: Array, gaps: Array) -> None:
        self.totals, self.gaps = totals, gaps
        tops = totals.max(axis=1)
        # A rate is infinite until there is a gap; this one acts alike and keeps the arithmetic finite.
        self.temperatures = np.maximum(gaps / np.log(totals.shape[1] + 1), 1e-12 * tops)
        self.tops, self.scores = tops, self._exponents(tops)

    def noisy_scores(self, random: np.random.Generator) -> Array:
        """With Gumbel noise, so that the largest of any set of them is a draw from that set."""
        uniform = random.random(self.scores.shape, np.float32)
        return self.scores - np.log(-np.log(np.maximum(uniform, 1e-30, out=uniform)))

    def learn(self, gains: Array) -> None:
        """Experts for whom no atom was left have no row."""
        if missing := len(self.totals) - len(gains):
            gains = np.pad(gains, ((0, missing), (0, 0)))
        weights = np.exp(np.maximum(self.scores, UNDERFLOW))
        mass = weights.sum(axis=1)
        expected = np.einsum("ij,ij->i", weights, gains) / mass
        self.totals += gains
        tops = self.totals.max(axis=1)
        new_mass = np.exp(np.maximum(self._exponents(tops), UNDERFLOW)).sum(axis=1)
        mixed = tops - self.tops + self.temperatures * np.log(new_mass / mass)
        self.gaps += np.maximum(mixed - expected, 0)

    def _exponents(self, tops: Array) -> Array:
        exponents = self.totals - tops[:, None]
        exponents /= np.where(self.temperatures > 0, self.temperatures, np.maximum(1e-12 * tops, 1e-300))[
            :, None
        ]
        return np.maximum(exponents, -1e30, out=np.empty(exponents.shape, np.float32))


def distinct_picks(ground: Ground, scores: Array) -> Array:
    """Row by row, the atom with the highest finite score that the earlier picks leave open."""
    barred, chosen = np.zeros(len(ground), scores.dtype), list[int]()
    for row in scores:
        atom = int((row + barred).argmax())
        if row[atom] + barred[atom] == -np.inf:
            row[chosen] = -np.inf
            if not ground.yields or row[atom := int(row.argmax())] == -np.inf:
                continue
        chosen.append(atom)
        barred[ground.near(atom)] = -np.inf
    return np.array(chosen, np.int32)


def _feedback(sample: Sample, gains: Gains, inner: Gains, capacity: int, span: Span) -> tuple[Array, float]:
    """How the gains change from expert to expert, and the squared error that the played atoms leave."""
    signals = sample.blocks(span)
    changes, supports = gains.replayed(signals, capacity)
    return changes, float(inner.errors(signals, inner.improved(signals, supports)).sum(dtype=float))
