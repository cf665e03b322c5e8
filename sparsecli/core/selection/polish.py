"""Exchanging a chosen atom for another one, for as long as that lowers the error."""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import Iteration, State
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.selection.gains import Gains
from sparsecli.core.selection.sample import Sample
from sparsecli.core.selection.selector import Selector

TOLERANCE = 1e-4  # of the error
MOVES = 3  # for each signal in a step


class Polish(Iteration):
    """A step lets the signals make their best moves among the chosen atoms, then makes the best exchange."""

    label = "Polishing"

    def __init__(self, selector: Selector, selected: State) -> None:
        self.selector, self.selected = selector, selected

    def start(self) -> State:
        state = {name: self.selected[name].copy() for name in ("chosen", "supports")}
        return {**state, "is_done": np.array(False)}

    def step(self, state: State, number: int) -> float:
        selector, chosen, supports = self.selector, state["chosen"], state["supports"]
        ground = selector.ground
        gains = Gains(ground, chosen, ground.gram(chosen))
        items = [(span, supports[slice(*span)]) for span in selector.spans]
        answers = map_blocks(partial(_survey, selector.sample, gains, gains.among_chosen()), items)
        table, error = np.zeros((len(chosen), len(ground))), 0.0
        for span, (improved, errors, exchanges) in zip(selector.spans, answers, strict=True):
            supports[slice(*span)] = improved
            table += exchanges
            error += errors
        conflicts = ground.conflicts(chosen)
        table[conflicts.sum(axis=0) > conflicts] = 0  # ruled out by an atom that stays
        table[:, chosen] = 0
        slot, atom = divmod(int(table.argmax()), len(ground))
        state["is_done"] = np.array(table[slot, atom] <= max(TOLERANCE * error, selector.negligible))
        if not state["is_done"]:
            state["chosen"] = np.append(np.delete(chosen, slot), atom).astype(np.int32)
            state["supports"] = _without(supports, slot)
        return selector.sample.objective(error)

    def settled(self, state: State, history: list[float]) -> bool:
        return bool(state["is_done"])


def _without(supports: Array, slot: int) -> Array:
    """Once that chosen atom is gone, with the gaps closed in the supports and among the chosen."""
    is_gone = supports == slot
    renumbered = np.where(is_gone, np.int32(-1), supports - (supports > slot))
    return np.take_along_axis(renumbered, np.argsort(is_gone, axis=1, kind="stable"), axis=1)


def _survey(
    sample: Sample, gains: Gains, inner: Gains, item: tuple[Span, Array]
) -> tuple[Array, float, Array]:
    signals = sample.blocks(item[0])
    supports = inner.improved(signals, item[1], MOVES)
    error = float(inner.errors(signals, supports).sum(dtype=float))
    return supports, error, gains.exchanges(signals, supports)
