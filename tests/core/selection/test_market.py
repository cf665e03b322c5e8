from itertools import product

import numpy as np
import pytest

from sparsecli.core.iteration import iterate
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.market import Market, SharedBudget
from sparsecli.core.selection.replacement import Decaying
from sparsecli.core.selection.sample import Sample
from sparsecli.settings.selection import Selecting


@pytest.mark.parametrize("seed", range(60))
def test_a_market_finds_the_best_feasible_moves(seed):
    random = np.random.default_rng(seed)
    sizes, spare = random.integers(0, 3, 5), int(random.integers(0, 3) ** 3)
    bids, asks = random.exponential(size=5), np.where(sizes, random.exponential(size=5), np.inf)
    cap = 2 if seed % 2 else 9

    def worth(takes, drops):
        after = sizes + takes - drops
        is_feasible = (after <= cap).all(axis=-1) & (after.sum(axis=-1) <= sizes.sum() + spare)
        return np.where(is_feasible, (takes * bids - np.where(drops, asks, 0)).sum(axis=-1), -np.inf)

    best = worth(*np.split(np.array(list(product([0, 1], repeat=10))), 2, axis=1)).max()
    market = Market(bids, asks, sizes == cap, spare)
    assert market.gain == pytest.approx(best)
    assert worth(*market.moves()) == pytest.approx(best)


@pytest.mark.parametrize("cap", [None, 3])
def test_the_bounds_miss_no_better_atom_and_the_budget_holds(planted, cap):
    signals, atoms, _ = planted(count=80, noise=0.2)
    signals *= np.random.default_rng(0).lognormal(size=(80, 1))
    selecting = Selecting(atoms=12, sparsity=cap, average_sparsity=2)

    class Checked(SharedBudget):
        def best(self, state, is_open):
            curvature = self.curvature(self.ground, len(state["chosen"]))
            gains = [self._market(state, atom, curvature).gain for atom in range(32)]
            found = super().best(state, is_open)
            assert found == np.argmax(gains * is_open)
            return found

    sample = Sample(signals, 1)
    state = iterate(Checked(sample, Ground(atoms), selecting, Decaying.curvature), 12).state
    sizes = (state["supports"] >= 0).sum(axis=1)
    assert sizes.sum() == 160
    assert sizes.max() == 3 if cap else sizes.max() > 3
    for signal, support, error in zip(
        signals * sample.scale, state["supports"], state["errors"], strict=True
    ):
        used = atoms[state["chosen"][support[support >= 0]]]
        assert error == pytest.approx(np.square(signal - np.linalg.lstsq(used.T, signal)[0] @ used).sum())
