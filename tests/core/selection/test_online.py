import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import sparsecli
from sparsecli.core.kernels import kernel

NO_NEIGHBOURS = np.zeros(65, np.int32), np.zeros(0, np.int32)


def padded(totals):
    return np.pad(totals, ((0, 0), (0, 64 - totals.shape[1])), constant_values=-np.inf)


def test_learning_adds_the_gains_and_measures_the_gaps(tier):
    random = np.random.default_rng(0)
    before, gains, temperatures = 5 * random.random((3, 50)), random.random((3, 64)), np.array([0.05, 1, 30])
    totals = padded(before)
    gaps = kernel("experts", float).learn(totals, temperatures, np.diff(gains, axis=0, prepend=0) / 4, 4)
    gains, scaled = gains[:, :50], before / temperatures[:, None]
    mixed = temperatures * logsumexp(gains / temperatures[:, None], axis=1, b=softmax(scaled, axis=1))
    np.testing.assert_allclose(totals[:, :50], before + gains)
    np.testing.assert_allclose(gaps, mixed - (softmax(scaled, axis=1) * gains).sum(axis=1), rtol=1e-3)


def test_draws_follow_the_weights_of_the_atoms_that_are_left(tier):
    totals = padded(np.array([[900.0, 0, 0, 0], [900, 2, 0, 1]]))
    draws = [
        kernel("experts", float).draw(totals, np.full(2, 2.0), np.full(2, uniform), *NO_NEIGHBOURS, False)
        for uniform in np.arange(200) / 200
    ]
    shares = np.bincount(np.ravel(draws)) / 200
    np.testing.assert_allclose(shares, [1, *softmax([1, 0, 0.5])], atol=0.006)


@pytest.mark.parametrize(("yields", "expected"), [(False, [0, 2, -1]), (True, [0, 2, 1])])
def test_a_draw_closes_its_neighbours(yields, expected):
    starts, neighbours = np.minimum(np.arange(65), 1).astype(np.int32), np.array([1], np.int32)
    totals = padded(np.tile([3.0, 2, 1], (3, 1)))
    drawn = kernel("experts", float).draw(totals, np.full(3, 1e-300), np.zeros(3), starts, neighbours, yields)
    assert drawn.tolist() == expected


@pytest.mark.parametrize("method", ["replacement-greedy", "replacement-omp", "modular"])
@pytest.mark.parametrize("batch", [1, 7])
def test_one_pass_finds_planted_atoms_and_the_reward_rises(planted, method, batch):
    signals, truth, _ = planted(count=300, width=48, atoms=10, sparsity=2)
    ground = np.concatenate([planted(width=48, atoms=60, seed=1)[1], truth])
    unpolished = {"polish": False} if method == "replacement-greedy" else {}
    result = sparsecli.select_dict(
        signals,
        **unpolished,
        ground_set=ground,
        atoms=10,
        sparsity=2,
        online=True,
        method=method,
        batch_size=batch,
    )
    assert sorted(result.atom_names) == [f"row:{row}" for row in range(60, 70)]
    energies = np.add.reduceat(np.square(signals).sum(axis=1), np.arange(0, 300, batch))
    shares = result.rewards / energies
    assert shares[0] < 0.7 < 0.9 < shares[-20:].mean() <= 1 + 1e-9


def test_the_polish_mends_what_one_round_left(planted):
    signals, truth, _ = planted(count=300, atoms=10)
    ground = np.concatenate([truth, planted(atoms=40, seed=1)[1]])
    options = {"ground_set": ground, "atoms": 10, "sparsity": 3, "online": True, "batch_size": 300}
    rough, polished = (sparsecli.select_dict(signals, polish=polish, **options) for polish in (False, True))
    assert set(rough.atom_names) != set(polished.atom_names) == {f"row:{row}" for row in range(10)}


def test_experts_learn_from_a_sample_of_a_long_round_and_all_of_it_is_rewarded(planted, monkeypatch):
    monkeypatch.setattr("sparsecli.core.selection.online.TEACHERS", 0)
    signals, truth, _ = planted(count=3000, width=48, atoms=10, sparsity=1)
    ground = np.concatenate([truth, planted(width=48, atoms=60, seed=1)[1]])
    options = {"atoms": 10, "sparsity": 1, "online": True, "batch_size": 100, "polish": False}
    result = sparsecli.select_dict(signals, ground_set=ground, **options)
    assert set(result.atom_names) == {f"row:{row}" for row in range(10)}
    energies = np.square(signals).reshape(30, -1).sum(axis=1)
    assert (result.rewards / energies).max() == pytest.approx(1)
