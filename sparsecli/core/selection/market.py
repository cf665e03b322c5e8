"""Selecting under one budget for all signals. A new atom opens a market in which they trade room for it.

A signal bids c²/M for room to take the atom, and asks Mw² to give up its weakest one. Room that the budget
still has costs nothing. A signal at its cap cannot buy, but may swap by itself.
"""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.iteration import State
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import map_blocks, spans
from sparsecli.core.selection.gains import Gains, empty_supports
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.sample import Sample
from sparsecli.core.selection.selector import NEGLIGIBLE, NONE, Selector
from sparsecli.settings.selection import Selecting, total_budget

BOUND_EVERY = 48  # markets: about what a new bound on all of them costs


class Market:
    """`asks` is infinite for an empty support, and `spare` is the budget that is left."""

    def __init__(self, bids: Array, asks: Array, is_capped: Array, spare: int) -> None:
        self._swaps = np.where(is_capped, np.maximum(bids - asks, 0), 0)
        self._bids = np.where(is_capped, 0, bids)
        self._asks = asks + self._swaps  # to sell is to forgo the swap
        self._spare = spare = min(spare, len(bids))
        demand = np.sort(self._bids)[::-1]
        supply = np.concatenate([np.zeros(spare, bids.dtype), np.sort(self._asks)])[: len(bids)]
        self._trades = trades = int(np.count_nonzero(demand > supply))
        self.gain = float(self._swaps.sum(dtype=float) + (demand[:trades] - supply[:trades]).sum(dtype=float))
        self.price = float(max(demand[trades:].max(initial=0), supply[:trades].max(initial=0)))

    def moves(self) -> tuple[Array, Array]:
        """Masks of the signals that take the atom, and of those that give up their weakest."""
        takes = self._swaps > 0
        drops = takes.copy()
        sellers = _lowest(self._asks, self._trades - self._spare)
        takes[sellers], drops[sellers] = False, True
        takes[_lowest(-self._bids, self._trades)] = True
        return takes, drops


class SharedBudget(Selector):
    """Any price bounds the gain of every atom's market from above, so few markets have to be held."""

    def __init__(
        self, sample: Sample, ground: Ground, selecting: Selecting, curvature: Callable[[Ground, int], float]
    ) -> None:
        super().__init__(sample, ground, selecting)
        self.curvature = curvature
        self.budget = total_budget(selecting.average_sparsity or 0, sample.count)
        self.noise = max(NEGLIGIBLE, np.finfo(sample.dtype).eps ** 2 * 1e4) * sample.energies()

    def prepare(self, state: State) -> None:
        state["supports"] = empty_supports(self.sample.count, self.capacity)
        state["sizes"], state["weakest"] = np.zeros((2, self.sample.count), int)
        state["residuals"] = self.sample.values[:, : self.sample.features].copy()
        state["least_squares"] = np.full(self.sample.count, np.inf, self.sample.dtype)  # of a weight
        state["bounds"] = np.zeros(len(self.ground))

    def best(self, state: State, is_open: Array) -> int:
        curvature = self.curvature(self.ground, len(state["chosen"]))
        bounds, best, most = np.where(is_open, np.inf, -np.inf), NONE, self.negligible
        atom = int(np.where(is_open, state["bounds"], -np.inf).argmax())  # the last step's runner-up
        for held in count():
            market = self._market(state, atom, curvature)
            if market.gain > most:
                best, most = atom, market.gain
            if held % BOUND_EVERY == 0:
                state["bounds"] = self._bounds(state, market.price, curvature)
                bounds = np.minimum(bounds, state["bounds"])
            bounds[atom] = -np.inf
            if bounds[atom := int(bounds.argmax())] <= most:
                break
        return best

    def take(self, state: State) -> None:
        slot = len(state["chosen"]) - 1
        takes, drops = self._market(state, state["chosen"][slot], self.curvature(self.ground, slot)).moves()
        rows = np.flatnonzero(takes | drops)
        rows = rows[np.argsort(state["sizes"][rows], kind="stable")]  # supports are fitted side by side
        takes, drops = takes[rows], drops[rows]
        supports, sizes = state["supports"][rows], state["sizes"][rows] - drops
        gaps = state["weakest"][rows[drops]]
        supports[drops, gaps] = supports[drops, sizes[drops]]
        supports[drops, sizes[drops]] = -1
        supports[takes, sizes[takes]] = slot
        state["supports"][rows], state["sizes"][rows] = supports, sizes + takes
        pieces = [slice(*span) for span in spans(len(rows), 2e4 + 4 * np.mean(sizes**3), self.sample.width)]
        items = [(rows[piece], supports[piece]) for piece in pieces]
        answers = map_blocks(partial(_refit, self.sample, self.gains(state)), items)
        for piece, found in zip(pieces, answers, strict=True):
            for name, values in found.items():
                state[name][rows[piece]] = values

    def _terms(self, state: State, curvature: float) -> tuple[Array, Array, int]:
        spare = self.budget - int(state["sizes"].sum())
        return curvature * state["least_squares"], state["sizes"] == self.capacity, spare

    def _market(self, state: State, atom: int, curvature: float) -> Market:
        squares = np.square(state["residuals"] @ self.ground.atoms[atom])
        return Market(np.where(squares > self.noise, squares, 0) / curvature, *self._terms(state, curvature))

    def _bounds(self, state: State, price: float, curvature: float) -> Array:
        """What all would gain if they could buy and sell as much as they liked at this price."""
        asks, is_capped, spare = self._terms(state, curvature)
        hurdles = curvature * np.where(is_capped, np.maximum(asks, price), price)
        hopeful = np.flatnonzero(state["errors"] > hurdles)  # no correlation exceeds its residual's length
        pieces = spans(len(hopeful), self.ground.atoms.size, self.sample.width)
        items = [(state["residuals"][hopeful[low:high]], hurdles[hopeful[low:high]]) for low, high in pieces]
        buying = sum(map_blocks(partial(_excesses, self.ground), items), np.zeros(len(self.ground)))
        selling = np.maximum(price - asks, 0).sum(dtype=float) + price * min(spare, len(asks))
        return buying / curvature + selling


def _lowest(values: Array, count: int) -> Array:
    """Their positions; of equal values, the first."""
    if count <= 0:
        return np.zeros(0, int)
    last = np.partition(values, count - 1)[count - 1]
    return np.concatenate([np.flatnonzero(values < last), np.flatnonzero(values == last)])[:count]


def _excesses(ground: Ground, item: tuple[Array, Array]) -> Array:
    return kernel("bids", ground.atoms.dtype).excesses(ground.packed, *item)


def _refit(sample: Sample, gains: Gains, item: tuple[Array, Array]) -> dict[str, Array]:
    rows, supports = item
    errors, weights, residuals = gains.refit(sample.take(rows)[:, None], supports)
    squares = np.where(supports >= 0, weights[:, 0] ** 2, np.inf)
    return {
        "residuals": residuals[:, 0, : sample.features],
        "errors": errors,
        "least_squares": squares.min(axis=1),
        "weakest": squares.argmin(axis=1),
    }
