"""Saving the state of each iteration of a job, as plain arrays under a checksum."""

from contextlib import suppress

import numpy as np

from sparsecli.core.iteration import Journal, Outcome
from sparsecli.errors import SparsecliError, warn
from sparsecli.io.atomic import atomic_output
from sparsecli.io.checkpoint import Checkpoint

STATE = "state."


class SavedJournal(Journal):
    """An iteration that was not saved, or whose file is damaged, is simply done again."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._begun, self._has_warned = checkpoint, 0, False

    @property
    def _name(self) -> str:
        return f"iteration-{self._begun}.npz"

    def begin(self) -> Outcome | None:
        self._begun += 1
        if (path := self._checkpoint.find(self._name)) is None:
            return None
        with suppress(Exception), path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            state = {name.removeprefix(STATE): saved[name] for name in saved if name.startswith(STATE)}
            outcome = Outcome(state, saved["history"].tolist(), bool(saved["settled"]))
            self._checkpoint.has_resumed = True
            return outcome
        return None

    def keep(self, outcome: Outcome, is_last_chance: bool) -> None:
        if not self._checkpoint.is_due(is_last_chance):
            return
        arrays = {STATE + name: values for name, values in outcome.state.items()}
        try:
            with self._checkpoint.saving(), atomic_output(self._checkpoint.place(self._name)) as file:
                np.savez(file, allow_pickle=False, history=outcome.history, settled=outcome.settled, **arrays)
        except (OSError, SparsecliError) as error:
            # If the folder is gone, another run has finished this output. Either way the work goes on.
            if self._checkpoint.folder.exists() and not self._has_warned:
                self._has_warned = True
                cause = getattr(error.__cause__ or error, "strerror", None) or error
                warn(f"{self._checkpoint.output}: its progress cannot be saved: {cause}")
