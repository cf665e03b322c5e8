"""The kernel's closed forms against least-squares refits of every possible move."""

from collections import Counter

import numpy as np
import pytest

from sparsecli.core.arrays import unit_rows
from sparsecli.core.selection.gains import Gains
from sparsecli.core.selection.ground import Ground

COUNT, WIDTH, CAPACITY = 21, 16, 3
CHOSEN = np.array([17, 3, 8, 20, 1, 12], np.int32)
FAMILIES = np.arange(COUNT) % 3
SUPPORTS = np.array([[-1, -1, -1], [2, -1, -1], [0, 1, -1], [4, 1, 5], [5, 0, 4], [1, 5, 3]], np.int32)


class Case:
    def __init__(self, members, quotas, curvature=0.0, dtype=np.float64):
        random = np.random.default_rng(members)
        self.atoms = unit_rows(random.standard_normal((COUNT, WIDTH)) + 0.5)
        self.signals = random.standard_normal((len(SUPPORTS), members, WIDTH)).astype(dtype)
        self.quotas, self.curvature = quotas, curvature
        ground = Ground(self.atoms.astype(dtype), FAMILIES, quotas and np.array(quotas, np.int32)[FAMILIES])
        self.gains = Gains(ground, CHOSEN, ground.gram(CHOSEN), curvature)
        self.tolerance = 1e-10 if dtype == np.float64 else 2e-3

    def fit(self, block, support):
        weights = np.linalg.lstsq(self.atoms[support].T, block.T)[0].T
        return block - weights @ self.atoms[support], weights

    def error(self, block, support):
        return np.square(self.fit(block, support)[0]).sum()

    def is_feasible(self, support):
        counts = Counter(FAMILIES[support]).items()
        return len(support) <= CAPACITY and not (self.quotas and any(n > self.quotas[f] for f, n in counts))

    def best_move(self, block, support, atom):
        residuals, weights = self.fit(block, support)
        moves = [(0.0, support)]
        for place in [None, *range(len(support))] if atom not in support else []:
            new = [each for at, each in enumerate(support) if at != place] + [atom]
            gain = self.error(block, support) - self.error(block, new)
            if self.curvature:
                price = 0 if place is None else np.square(weights[:, place]).sum()
                gain = np.square(residuals @ self.atoms[atom]).sum() / self.curvature - self.curvature * price
            moves += [(gain, new)] * self.is_feasible(new)
        return max(moves, key=lambda move: move[0])

    def row(self, block, support):
        return np.array([self.best_move(block, support, atom)[0] for atom in range(COUNT)])


def atoms_of(support):
    return [int(CHOSEN[slot]) for slot in support if slot >= 0]


constraints = pytest.mark.parametrize(
    ("members", "quotas"), [(1, None), (3, None), (1, (2, 1, 1)), (30, (2, 1, 1))], ids=str
)


@constraints
@pytest.mark.parametrize("curvature", [0.0, 0.7])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gains_are_those_of_the_best_move(tier, members, quotas, curvature, dtype):
    case = Case(members, quotas, curvature, dtype)
    rows = [case.row(block, atoms_of(each)) for block, each in zip(case.signals, SUPPORTS, strict=True)]
    for at, row in enumerate(rows):
        found = case.gains.totals(case.signals[at : at + 1], SUPPORTS[at : at + 1])
        np.testing.assert_allclose(found, row, atol=case.tolerance)
    np.testing.assert_allclose(case.gains.totals(case.signals, SUPPORTS), sum(rows), atol=case.tolerance)


@constraints
@pytest.mark.parametrize("curvature", [0.0, 0.7])
def test_each_block_makes_its_best_move(tier, members, quotas, curvature):
    case = Case(members, quotas, curvature)
    for atom in (0, 4, 5, 18, 19):
        chosen = np.append(CHOSEN, atom).astype(np.int32)
        gains = Gains(case.gains.ground, chosen, case.gains.ground.gram(chosen), curvature)
        moved = gains.moved(case.signals, SUPPORTS)
        for block, before, after, error in zip(
            case.signals, SUPPORTS, moved, gains.errors(case.signals, moved), strict=True
        ):
            expected = case.best_move(block, atoms_of(before), atom)[1]
            assert sorted(chosen[after[after >= 0]]) == sorted(expected)
            assert error == pytest.approx(case.error(block, expected))
        mended = gains.totals(case.signals, SUPPORTS) + gains.totals(case.signals, moved, SUPPORTS)
        np.testing.assert_allclose(mended, gains.totals(case.signals, moved), atol=1e-10)


@constraints
def test_an_exchange_gains_what_the_table_says(members, quotas):
    case = Case(members, quotas)
    table = case.gains.exchanges(case.signals, SUPPORTS)
    for slot, leaving in enumerate(CHOSEN):
        for atom in (0, 7, 14):
            expected = 0
            for block, support in zip(case.signals, map(atoms_of, SUPPORTS), strict=True):
                rest = [each for each in support if each != leaving]
                options = [case.best_move(block, support, atom)[1]]
                if rest != support:
                    swaps = [[*rest, each] for each in {atom, *CHOSEN} - set(support)]
                    options = [rest, *filter(case.is_feasible, swaps)]
                after = min(case.error(block, option) for option in options)
                expected += case.error(block, support) - after
            assert table[slot, atom] == pytest.approx(expected, abs=1e-9)


@constraints
@pytest.mark.parametrize("curvature", [0.0, 0.7])
def test_each_expert_sees_the_gains_after_those_before_it(tier, members, quotas, curvature):
    case = Case(members, quotas, curvature)
    changes = case.gains.replayed(case.signals[:3], CAPACITY)
    supports = [[], [], []]
    for atom, row in zip(CHOSEN, np.cumsum(changes[:, :COUNT], axis=0), strict=True):
        np.testing.assert_allclose(row, sum(map(case.row, case.signals, supports)), atol=1e-10)
        supports = [case.best_move(case.signals[at], each, atom)[1] for at, each in enumerate(supports)]


@constraints
def test_improving_makes_three_best_moves_among_the_chosen(tier, members, quotas):
    case = Case(members, quotas)
    improved = case.gains.among_chosen().improved(case.signals, SUPPORTS, 3)
    for block, support, found in zip(case.signals, map(atoms_of, SUPPORTS), improved, strict=True):
        for _ in range(3):
            support = max(
                (case.best_move(block, support, atom) for atom in CHOSEN), key=lambda move: move[0]
            )[1]
        assert sorted(atoms_of(found)) == sorted(support)


@pytest.mark.parametrize("members", [1, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_block_is_fitted_alike_in_any_lane_and_batch(tier, members, dtype):
    case, order = Case(members, None, dtype=dtype), np.random.default_rng(0).permutation(19 * 6) % 6
    gains, few, many = case.gains, (case.signals, SUPPORTS), (case.signals[order], SUPPORTS[order])
    np.testing.assert_allclose(gains.totals(*many), 19 * gains.totals(*few), rtol=1e-12)
    np.testing.assert_array_equal(gains.errors(*many), gains.errors(*few)[order])
    inner = gains.among_chosen()
    np.testing.assert_array_equal(inner.improved(*many, 2), inner.improved(*few, 2)[order])
