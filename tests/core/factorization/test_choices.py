"""Choosing among starts and among ranks."""

import numpy as np
import pytest
from scipy import sparse

from sparsecli import SparsecliWarning, factorize


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("noisy", {}),
        ("exact", {}),
        ("missing", {"missing": "nan"}),
        ("counts", {}),
        ("counts", {"loss": "kl"}),
        ("noisy", {"method": "shift-invariant"}),
    ],
)
def test_the_search_finds_a_planted_rank(mixtures, case, options):
    random, signals = np.random.default_rng(1), mixtures(250, 40, noise=0.02 * (case != "exact"))[0]
    if case == "missing":
        signals[random.random(signals.shape) < 0.2] = np.nan
    elif case == "counts":
        signals = sparse.csr_array(random.poisson(30 * signals))
    found = factorize(signals, rank="3:5", iterations=40, **options)
    assert found.rank == len(found.atoms) == 4
    assert found.rank_curve[:, 0].tolist() == [3, 4, 5]
    assert found.rank_curve[0, 1] > 1.05 * found.rank_curve[1, 1]


def test_a_range_that_ends_too_low_is_reported(mixtures):
    with pytest.warns(SparsecliWarning, match="highest rank"):
        assert factorize(mixtures()[0], rank="1:3:2", iterations=10).rank == 3


def test_restarts_keep_the_best_and_tell_structure_from_noise(mixtures):
    planted = factorize(mixtures(noise=0.01)[0], rank=4, restarts=3)
    assert planted.stability.shape == (4,)
    assert planted.summary["stability"] > 0.999
    noise = factorize(np.random.default_rng(0).random((60, 40)) ** 4, rank=8, restarts=4, iterations=60)
    assert noise.summary["stability"] < 0.95
    assert noise.history[-1] == noise.restart_objectives.min() < noise.restart_objectives.max()


def test_given_atoms_are_the_start(mixtures):
    signals, atoms = mixtures()
    assert factorize(signals, init=7 * atoms, iterations=1).relative_error < 1e-3
    assert factorize(signals, rank=4, iterations=1).relative_error > 1e-2


def test_copies_of_one_atom_do_not_stay_copies(mixtures):
    signals, atoms = mixtures()
    found = factorize(signals, init=atoms[[0, 0, 0, 0]])
    assert (found.atoms @ atoms.T).max(axis=0).min() > 0.999
