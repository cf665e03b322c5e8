"""The loop of every learner: code some signals, update the atoms, replace the useless ones, and score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array, dense, unit_rows
from sparsecli.core.coding.coder import Coded, code_block, make_coder
from sparsecli.core.iteration import Iteration, State, iterate, random_for
from sparsecli.core.learning.revival import duplicates, fresh_atoms
from sparsecli.core.learning.training import TrainingSet
from sparsecli.core.learning.updater import Updater
from sparsecli.core.memory import require_memory
from sparsecli.core.signals import Block
from sparsecli.errors import InputError
from sparsecli.settings.coding import Coding
from sparsecli.settings.learning import DEFAULT_ATOMS, LEARNERS, Learning

ROUND_BATCHES = 16
SIGNALS_PER_ATOM = 4  # in a batch
LEAST_BATCH = 256
FIRST_L1 = 0.15  # for signals of unit length; it is steered from there
LASSO_SPARSITY = 1.5  # times the sparsity wanted
RARE = 0.05  # of the median use
REVIVAL = 2  # an occasion for random numbers


@dataclass(frozen=True)
class Learned:
    atoms: Array
    learning: Learning  # with every default filled in
    coding: Coding
    history: Array  # the held-out objective of a signal, after each iteration
    settled: bool
    held_out: Block  # the signals that it was scored on


def learn(
    sample: Block, learning: Learning, seed: int, initial: Array | None = None, name: str = "signals"
) -> Learned:
    """Unit atoms for the sample. `initial` gives all or the first of those to start from."""
    training = TrainingSet(sample, name, seed)
    fitting = max(1, min(DEFAULT_ATOMS, training.count // 2, 16 * training.width))
    count = learning.atoms or (fitting if initial is None else len(initial))
    if initial is not None and len(initial) > count:
        raise InputError(f"--init: has {len(initial)} atoms, more than --atoms {count}; drop --atoms")
    if initial is None and count > training.count:
        raise InputError(f"--atoms: {count} is more than the {training.count} usable signals; lower it")
    size = count * (4 * count + 8 * training.width) * training.dtype.itemsize
    require_memory(size, f"--atoms: learning {count:,} atoms", "ask for fewer")
    coding = learning.coding().resolved(count, training.width)
    learning = replace(learning.with_method(), atoms=count, sparsity=coding.sparsity)
    outcome = iterate(Learner(training, learning, coding, seed, initial), learning.iterations)
    history = np.array(outcome.history) / (1 if _counts_atoms(coding) else training.scale**2)
    held_out = sample[training.held_out_rows]
    return Learned(outcome.state["best"], learning, coding, history, outcome.settled, held_out)


class Learner(Iteration):
    """Greedy learning from random signals sticks in a poor optimum. So for a sparsity the online learner
    begins with the lasso, its penalty `state["l1"]` steered to that sparsity, and ends with the greedy coder.
    """

    label = "Learning"

    def __init__(
        self, training: TrainingSet, learning: Learning, coding: Coding, seed: int, initial: Array | None
    ) -> None:
        self.training, self.learning, self.seed, self.initial = training, learning, seed, initial
        self.coding = coding.scaled(training.scale)
        self.updater: Updater = LEARNERS[str(learning.method)].load()(learning)
        self.is_scale_free = coding.sparsity is not None and coding.max_error is None and not coding.l1
        self.count = learning.atoms or 0

    def start(self) -> State:
        given = np.empty((0, self.training.width)) if self.initial is None else self.initial
        atoms = np.zeros((self.count, self.training.width), self.training.dtype)
        atoms[: len(given)] = unit_rows(given)
        empty = duplicates(atoms)
        candidates = self.training.first(2 * int(empty.sum()) + 16)
        atoms[empty] = fresh_atoms(
            int(empty.sum()), atoms[~empty], candidates, random_for(self.seed, REVIVAL)
        )
        begins_with_lasso = self.updater.is_online and self.is_scale_free and self.coding.sparsity != 1
        state = {
            "atoms": atoms,
            "best": atoms.copy(),
            "least": np.array(np.inf),
            "l1": np.array(FIRST_L1 * begins_with_lasso),
            "phase_start": np.array(0),
        }
        self.updater.start(state)
        return state

    def step(self, state: State, number: int) -> float:
        usage = np.zeros(self.count)
        for batch in self._batches(number):
            coded = code_block(make_coder(state["atoms"], self._phase_coding(state)), batch)
            signals = dense(batch.values)
            if batch.known is not None:  # expectation-maximisation: the missing entries follow the model
                signals = np.where(batch.known, signals, coded.codes @ state["atoms"])
            self.updater.update(state, signals, coded.codes)
            usage += np.bincount(coded.codes.indices, minlength=self.count)
            if state["l1"]:
                ratio = coded.codes.nnz / len(batch) / self._lasso_sparsity()
                state["l1"] = np.clip(state["l1"] * np.clip(ratio, 0.5, 2) ** 0.5, 0.005, 1)
        self._revive(state, usage, signals, coded, number)
        objective = self._score(state["atoms"])
        if objective < state["least"]:
            state["best"], state["least"] = state["atoms"].copy(), np.array(objective)
        return objective

    def settled(self, state: State, history: list[float]) -> bool:
        phase = history[int(state["phase_start"]) :]
        half = len(phase) // 2
        is_level = half >= 2 and min(phase[:half]) - min(phase) < self.learning.tolerance * min(phase)
        if state["l1"] and (is_level or len(history) >= 0.75 * self.learning.iterations - 0.5):
            state["l1"], state["phase_start"] = np.array(0.0), np.array(len(history))
            self.updater.start(state)
            return False
        return is_level or history[-1] <= np.finfo(self.training.dtype).eps ** 2 * 1e3

    def _batches(self, number: int) -> Iterable[Block]:
        if not self.updater.is_online:
            return [self.training.whole]
        size = self.learning.batch_size or max(LEAST_BATCH, SIGNALS_PER_ATOM * self.count)
        return self.training.batches(number, ROUND_BATCHES, size, self.is_scale_free)

    def _phase_coding(self, state: State) -> Coding:
        return (
            Coding(l1=float(state["l1"]), nonnegative=self.coding.nonnegative) if state["l1"] else self.coding
        )

    def _lasso_sparsity(self) -> float:
        return min(LASSO_SPARSITY * (self.coding.sparsity or 1), 0.6 * min(self.count, self.training.width))

    def _revive(self, state: State, usage: Array, signals: Array, coded: Coded, number: int) -> None:
        """Unused and repeated atoms give way to what the worst coded signals still lack."""
        atoms = state["atoms"]
        useless = duplicates(atoms) | (usage <= RARE * np.median(usage) * (number % 4 == 1))
        if not (count := int(useless.sum())):
            return
        worst = np.argsort(-coded.residual_norms, kind="stable")[: 2 * count + 16]
        candidates = np.concatenate([signals[worst] - coded.codes[worst] @ atoms, signals[worst]])
        fresh = fresh_atoms(count, atoms[~useless], candidates, random_for(self.seed, REVIVAL, number))
        self.updater.replace(state, np.flatnonzero(useless), fresh)

    def _score(self, atoms: Array) -> float:
        coder, held_out = make_coder(atoms, self.coding), self.training.held_out
        coded = code_block(coder, held_out)
        return (coded.codes.nnz if _counts_atoms(self.coding) else coder.objective(coded)) / len(held_out)


def _counts_atoms(coding: Coding) -> bool:
    """Under an error bound alone, every dictionary leaves that error: the better one needs fewer atoms."""
    return coding.max_error is not None and coding.sparsity is None
