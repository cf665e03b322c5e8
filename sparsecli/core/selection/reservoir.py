"""A sample of fixed size from a stream: priority sampling by energy (Duffield, Lund and Thorup, 2007)."""

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.iteration import State
from sparsecli.core.selection.sample import Sample

MOST_BLOCKS = 8192
MOST_VALUES = 1 << 23


class Reservoir:
    """`state["kept"]` has a row for each block of `members` signals, by falling `state["priorities"]`."""

    def __init__(self, width: int, members: int, dtype: np.dtype) -> None:
        self.width, self.members, self.dtype = width, members, dtype
        self.size = int(np.clip(MOST_VALUES // (members * width), 1, MOST_BLOCKS))

    def start(self) -> State:
        return {"kept": np.zeros((0, self.members * self.width), self.dtype), "priorities": np.zeros(0)}

    def offer(self, state: State, signals: Array, random: np.random.Generator) -> None:
        whole = np.pad(signals, ((0, -len(signals) % self.members), (0, 0)))
        blocks = whole.reshape(-1, self.members * self.width)
        priorities = np.append(state["priorities"], row_norms(blocks) ** 2 / (1 - random.random(len(blocks))))
        best = np.argsort(-priorities, kind="stable")[: min(self.size + 1, np.count_nonzero(priorities))]
        state["kept"], state["priorities"] = np.concatenate([state["kept"], blocks])[best], priorities[best]

    def sample(self, state: State) -> Sample:
        """The first priority to lose tells how likely each block was to be kept."""
        kept, losing = state["kept"][: self.size], state["priorities"][self.size :].sum()
        weights = np.maximum(1, losing / row_norms(kept) ** 2)
        return Sample(kept.reshape(-1, self.width), self.members, np.arange(len(kept)), weights)
