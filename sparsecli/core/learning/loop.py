"""The loop of every learner: code some signals, update the atoms, replace the useless ones, and score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array, Matrix
from sparsecli.core.coding.coder import Coded, code_block, make_coder
from sparsecli.core.coding.projected import FEATURES_PER_ATOM, InSpan
from sparsecli.core.iteration import Iteration, State, iterate, random_for
from sparsecli.core.learning.phases import first_l1, steered_l1
from sparsecli.core.learning.revival import DUPLICATE, fresh_atoms, likeness, trades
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
LASSO_TOLERANCE = 10  # times that of the greedy phase, which refines the atoms anyway
PATIENCE = 12  # iterations
EXACT = 1e3  # squared roundings, below which an objective counts as none
REVIVAL = 2  # an occasion for random numbers


@dataclass(frozen=True)
class Learned:
    arrays: State  # the atoms, and whatever else the updater produces
    learning: Learning  # with every default filled in
    coding: Coding
    history: Array  # the held-out objective of a signal, after each iteration
    settled: bool
    held_out: Block  # the signals that it was scored on

    @property
    def atoms(self) -> Array:
        return self.arrays["atoms"]


def learn(
    sample: Block,
    learning: Learning,
    seed: int,
    initial: Array | None = None,
    name: str = "signals",
    base: Array | None = None,
) -> Learned:
    """Unit atoms for the sample. `initial` gives all or the first of those to start from.

    `base` is for the learner whose atoms are sparse themselves.
    """
    training = TrainingSet(sample, name, seed)
    count = _atom_count(training, learning, initial)
    coding = learning.coding().resolved(count, training.width)
    learning = replace(learning.with_method(), atoms=count, sparsity=coding.sparsity)
    updater: Updater = LEARNERS[str(learning.method)].load()(learning, base)
    is_free = initial is None and base is None and sample.known is None
    if is_free and _gains_from_span(training, learning, updater):
        training.move_into_span()
    outcome = iterate(Learner(training, updater, coding, seed, initial), learning.iterations)
    history = np.array(outcome.history) / (1 if _counts_atoms(coding) else training.scale**2)
    held_out = sample[training.held_out_rows]
    arrays = {name: outcome.state[f"best_{name}"] for name in updater.products}
    arrays["atoms"] = training.as_features(arrays["atoms"])
    return Learned(arrays, learning, coding, history, outcome.settled, held_out)


def _atom_count(training: TrainingSet, learning: Learning, initial: Array | None) -> int:
    fitting = max(1, min(DEFAULT_ATOMS, training.count // 2, 16 * training.width))
    count = learning.atoms or (fitting if initial is None else len(initial))
    if initial is not None and len(initial) > count:
        raise InputError(f"--init: has {len(initial)} atoms, more than --atoms {count}; drop --atoms")
    if initial is None and count > training.count:
        raise InputError(f"--atoms: {count} is more than the {training.count} usable signals; lower it")
    size = count * (4 * count + 8 * training.width) * training.dtype.itemsize
    require_memory(size, f"--atoms: learning {count:,} atoms", "ask for fewer")
    return count


def _gains_from_span(training: TrainingSet, learning: Learning, updater: Updater) -> bool:
    """Whether the model ignores rotations, and learning on few long signals costs more than their QR."""
    if learning.nonnegative_atoms or learning.coder == "kl":
        return False
    count, atoms = training.count, learning.atoms or 0
    each = ROUND_BATCHES * min(count, _batch_size(learning)) if updater.is_online else count
    products = min(learning.iterations, PATIENCE) * each * atoms
    return training.is_wide and products > count**2


def _batch_size(learning: Learning) -> int:
    return learning.batch_size or max(LEAST_BATCH, SIGNALS_PER_ATOM * (learning.atoms or 0))


class Learner(Iteration):
    """While `state["l1"]` is above zero, the online learner is in the lasso phase of phases.py."""

    label = "Learning"

    def __init__(
        self, training: TrainingSet, updater: Updater, coding: Coding, seed: int, initial: Array | None
    ) -> None:
        self.training, self.updater, self.seed, self.initial = training, updater, seed, initial
        self.coding = coding.scaled(training.scale)
        self.learning = updater.learning
        self.is_scale_free = coding.sparsity is not None and coding.max_error is None and not coding.l1
        self.count = self.learning.atoms or 0
        is_long = training.is_sparse and FEATURES_PER_ATOM * self.count <= training.width
        self.make_coder = InSpan if is_long and coding.is_isotropic else make_coder

    def start(self) -> State:
        atoms = np.zeros((self.count, self.training.coordinates), self.training.dtype)
        empty = np.ones(self.count, bool)
        if self.initial is not None:
            given = slice(len(self.initial))
            atoms[given] = self.updater.allowed(self.initial)
            empty[given] = likeness(atoms[given]) > DUPLICATE
        candidates = self.training.first(2 * int(empty.sum()) + 16)
        random = random_for(self.seed, REVIVAL)
        atoms[empty] = fresh_atoms(int(empty.sum()), atoms[~empty], candidates, self.updater.allowed, random)
        l1 = first_l1(self.coding, self.training.width) if self.updater.is_online else 0.0
        state = {"atoms": atoms, "least": np.array(np.inf), "l1": np.array(l1), "phase_start": np.array(0)}
        self.updater.start(state)
        return state

    def step(self, state: State, number: int) -> float:
        energies, seen = np.zeros(self.count), 0
        for batch in self._batches(number):
            l1 = float(state["l1"])
            coding = Coding(l1=l1, nonnegative=self.coding.nonnegative) if l1 else self.coding
            signals, coded = batch.values, code_block(self.make_coder(state["atoms"], coding), batch)
            if batch.known is not None:  # expectation-maximisation: the missing entries follow the model
                signals = np.where(batch.known, signals, coded.codes @ state["atoms"])
            self.updater.update(state, signals, coded.codes)
            energies += np.bincount(coded.codes.indices, np.square(coded.codes.data), self.count)
            seen += len(batch)
            if l1 and self.is_scale_free:
                nonzeros, most = coded.codes.nnz / len(batch), min(self.count, self.training.width)
                state["l1"] = np.array(steered_l1(l1, nonzeros, self.coding.sparsity or 1, most))
        self._revive(state, energies / seen, signals, coded, number)
        objective = self._score(state["atoms"])
        if objective < state["least"]:
            state.update({f"best_{name}": state[name].copy() for name in self.updater.products})
            state["least"] = np.array(objective)
        return objective

    def settled(self, state: State, history: list[float]) -> bool:
        phase = history[int(state["phase_start"]) :]
        recent = min(len(phase) // 2, PATIENCE)
        tolerance = self.learning.tolerance * (LASSO_TOLERANCE if state["l1"] else 1)
        is_level = recent >= 2 and min(phase[:-recent]) - min(phase) < tolerance * min(phase)
        if state["l1"] and (is_level or 2 * len(history) >= self.learning.iterations):
            state["l1"], state["phase_start"] = np.array(0.0), np.array(len(history))
            self.updater.start(state)
            return False
        return is_level or history[-1] <= EXACT * np.finfo(self.training.dtype).eps ** 2

    def _batches(self, number: int) -> Iterable[Block]:
        if not self.updater.is_online:
            return [self.training.whole]
        return self.training.batches(number, ROUND_BATCHES, _batch_size(self.learning), self.is_scale_free)

    def _revive(self, state: State, energies: Array, signals: Matrix, coded: Coded, number: int) -> None:
        are_settled = number % self.updater.settling_steps == 0
        rows, candidates = trades(state["atoms"], energies, signals, coded, are_settled)
        if rows.size:
            kept, random = np.delete(state["atoms"], rows, axis=0), random_for(self.seed, REVIVAL, number)
            fresh = fresh_atoms(len(rows), kept, candidates, self.updater.allowed, random)
            self.updater.replace(state, rows, fresh)

    def _score(self, atoms: Array) -> float:
        coder, held_out = self.make_coder(atoms, self.coding), self.training.held_out
        coded = code_block(coder, held_out)
        return (coded.codes.nnz if _counts_atoms(self.coding) else coder.objective(coded)) / len(held_out)


def _counts_atoms(coding: Coding) -> bool:
    """Under an error bound alone, every dictionary leaves that error: the better one needs fewer atoms."""
    return coding.max_error is not None and coding.sparsity is None
