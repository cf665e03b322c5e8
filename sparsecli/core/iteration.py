"""The driver of every learner and factorizer: stopping, history, progress, interruption and checkpoints."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.blas import single_threaded_blas
from sparsecli.core.context import bound
from sparsecli.core.observer import check_stop, progress
from sparsecli.core.parallel import is_in_block
from sparsecli.errors import Interrupted

State: TypeAlias = dict[str, Array]


class Iteration(ABC):
    """A step from state to state. All that changes between steps is in the state, so a run can resume."""

    label: str | None = None  # for the progress bar

    @abstractmethod
    def start(self) -> State: ...

    @abstractmethod
    def step(self, state: State, number: int) -> float:
        """Advance `state` in place and return the objective. Draw random numbers from `random_for`."""

    @abstractmethod
    def settled(self, state: State, history: list[float]) -> bool:
        """Whether to stop after this step."""


@dataclass
class Outcome:
    state: State
    history: list[float] = field(default_factory=list)
    settled: bool = False


class Journal:
    """Keeps the iterations of one job, in the order in which they begin. This one keeps nothing."""

    def begin(self) -> Outcome | None:
        """Turn to the next iteration, and return how far an earlier run got with it."""
        return None

    def keep(self, outcome: Outcome, is_last_chance: bool) -> None:
        """Called after every step. The journal decides when saving is worth its cost."""


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


def journaled_in(journal: Journal) -> AbstractContextManager[None]:
    return bound(_journal, journal)


def iterate(iteration: Iteration, limit: int) -> Outcome:
    """Run until settled, or for `limit` steps."""
    # An iteration inside a block or a step is part of that, and is not kept by itself.
    journal = (None if is_in_block() else _journal.get()) or Journal()
    with journaled_in(Journal()), single_threaded_blas(), progress(iteration.label, None) as advance:
        outcome = journal.begin() or Outcome(iteration.start())
        advance(len(outcome.history))
        while not outcome.settled and len(outcome.history) < limit:
            outcome.history.append(float(iteration.step(outcome.state, len(outcome.history))))
            outcome.settled = bool(iteration.settled(outcome.state, outcome.history))
            advance(1)
            try:
                check_stop()
            except Interrupted:
                journal.keep(outcome, True)
                raise
            journal.keep(outcome, outcome.settled or len(outcome.history) == limit)
    return outcome


def random_for(seed: int, *occasion: int) -> np.random.Generator:
    """A generator that depends on the seed and the occasion alone, and so has no state to save."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=occasion))
