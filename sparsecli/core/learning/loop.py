"""The loop of every learner: code some signals, update the atoms, replace the useless ones, and score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.coding.coder import Coded, code_block, make_coder
from sparsecli.core.iteration import Iteration, State, iterate, random_for
from sparsecli.core.learning.revival import DUPLICATE, fresh_atoms, lacking_directions, likeness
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
LASSO_SPARSITY = 2.2  # times the sparsity wanted
LASSO_TOLERANCE = 10  # times that of the greedy phase, which refines the atoms anyway
GROWTH = 2  # a new atom comes to explain more than the residuals first show
PATIENCE = 12  # iterations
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
    """Greedy learning from random signals sticks in a poor optimum. So for a sparsity the online learner
    begins with the lasso, its penalty `state["l1"]` steered to that sparsity, and ends with the greedy coder.
    """

    label = "Learning"

    def __init__(
        self, training: TrainingSet, updater: Updater, coding: Coding, seed: int, initial: Array | None
    ) -> None:
        self.training, self.updater, self.seed, self.initial = training, updater, seed, initial
        self.coding = coding.scaled(training.scale)
        self.learning = updater.learning
        self.is_scale_free = coding.sparsity is not None and coding.max_error is None and not coding.l1
        self.count = self.learning.atoms or 0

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
        state = {
            "atoms": atoms,
            "least": np.array(np.inf),
            "l1": np.array(self._first_l1()),
            "phase_start": np.array(0),
        }
        self.updater.start(state)
        return state

    def step(self, state: State, number: int) -> float:
        energies, seen = np.zeros(self.count), 0
        for batch in self._batches(number):
            coded = code_block(make_coder(state["atoms"], self._phase_coding(state)), batch)
            signals = dense(batch.values)
            if batch.known is not None:  # expectation-maximisation: the missing entries follow the model
                signals = np.where(batch.known, signals, coded.codes @ state["atoms"])
            self.updater.update(state, signals, coded.codes)
            energies += np.bincount(coded.codes.indices, np.square(coded.codes.data), self.count)
            seen += len(batch)
            if state["l1"] and self.is_scale_free:
                ratio = coded.codes.nnz / len(batch) / self._lasso_sparsity()
                state["l1"] = np.clip(state["l1"] * np.clip(ratio, 0.5, 2) ** 0.5, 0.005, 1)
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
        return is_level or history[-1] <= np.finfo(self.training.dtype).eps ** 2 * 1e3

    def _batches(self, number: int) -> Iterable[Block]:
        if not self.updater.is_online:
            return [self.training.whole]
        return self.training.batches(number, ROUND_BATCHES, _batch_size(self.learning), self.is_scale_free)

    def _first_l1(self) -> float:
        if not self.updater.is_online or self.coding.l1 or self.coding.sparsity == 1:
            return 0
        if self.coding.max_error is None:
            return FIRST_L1
        return float(np.clip(2 * self.coding.max_error / np.sqrt(self.training.width), FIRST_L1 / 2, 0.5))

    def _phase_coding(self, state: State) -> Coding:
        return (
            Coding(l1=float(state["l1"]), nonnegative=self.coding.nonnegative) if state["l1"] else self.coding
        )

    def _lasso_sparsity(self) -> float:
        return min(LASSO_SPARSITY * (self.coding.sparsity or 1), 0.6 * min(self.count, self.training.width))

    def _revive(self, state: State, energies: Array, signals: Array, coded: Coded, number: int) -> None:
        """Replace the unused and the repeated atoms, and a few that explain less than a new one would.

        That frees a learner that has spent two atoms on one direction and one atom on two.
        """
        atoms, rows = (
            state["atoms"],
            slice(None, None, max(1, len(signals) // (8 * self.count + LEAST_BATCH))),
        )
        codes, cosines = coded.codes[rows], likeness(atoms)
        residuals = signals[rows] - codes @ atoms
        worth = np.where(cosines > DUPLICATE, 0, energies * (1 - cosines**2))  # what no other atom explains
        order, useless = np.argsort(worth, kind="stable"), int((worth == 0).sum())
        directions, gains = lacking_directions(residuals, 16, 1 + codes.nnz // self.count)
        most = min(len(gains), 1 + self.count // 32) * (number % self.updater.settling_steps == 0)
        count = max(useless, int((GROWTH * gains[:most] > worth[order[:most]]).sum()))
        if count:
            worst = np.argsort(-coded.residual_norms[rows], kind="stable")[: 2 * count]
            candidates = np.concatenate([directions, residuals[worst], signals[rows][worst]])
            random = random_for(self.seed, REVIVAL, number)
            fresh = fresh_atoms(count, atoms[order[count:]], candidates, self.updater.allowed, random)
            self.updater.replace(state, order[:count], fresh)

    def _score(self, atoms: Array) -> float:
        coder, held_out = make_coder(atoms, self.coding), self.training.held_out
        coded = code_block(coder, held_out)
        return (coded.codes.nnz if _counts_atoms(self.coding) else coder.objective(coded)) / len(held_out)


def _counts_atoms(coding: Coding) -> bool:
    """Under an error bound alone, every dictionary leaves that error: the better one needs fewer atoms."""
    return coding.max_error is not None and coding.sparsity is None
