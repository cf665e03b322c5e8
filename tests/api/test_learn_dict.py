import numpy as np
import pytest
from scipy import sparse

import sparsecli
from sparsecli import InputError, SparsecliWarning, UsageError
from sparsecli.settings.learning import LEARNERS


def recovered(truth, atoms, cosine=0.97):
    return (np.abs(truth @ atoms.T).max(axis=1) > cosine).mean()


@pytest.mark.parametrize(
    "options",
    [{"method": name, "sparsity": 3} for name in LEARNERS if name != "sparse-ksvd"]
    + [{"l1": 0.2}, {"l1": 0.2, "method": "lagrange-dual"}, {"max_error": 0.3}],
    ids=str,
)
def test_a_planted_dictionary_is_recovered_from_noisy_signals(planted, options):
    signals, truth, _ = planted(1500, 20, 50, noise=0.04, dtype=np.float32)
    atoms = sparsecli.learn_dict(signals, atoms=50, **options).atoms
    assert recovered(truth, atoms) >= 0.9
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, atol=1e-5)


def test_atoms_that_are_sparse_over_a_base_are_recovered(planted):
    truth, base, _ = planted(30, 20, 24, sparsity=3, seed=1)
    truth /= np.linalg.norm(truth, axis=1, keepdims=True)
    noise = 0.03 * np.random.default_rng(0).standard_normal((1500, 20))
    signals = planted(1500, 20, 30)[2] @ truth + noise
    result = sparsecli.learn_dict(signals, atoms=30, sparsity=3, base=base, atom_sparsity=3)
    assert result.method == "sparse-ksvd"
    assert recovered(truth, result.atoms) >= 0.9
    assert np.count_nonzero(result.atom_codes, axis=1).max() == 3
    np.testing.assert_allclose(result.atom_codes @ result.base, result.atoms, atol=1e-12)


@pytest.mark.parametrize("method", ["online", "ksvd"])
def test_nonnegative_atoms_are_recovered(planted, method):
    _, truth, codes = planted(2000, 30, 30)
    truth = truth.clip(0) / np.linalg.norm(truth.clip(0), axis=1, keepdims=True)
    signals = np.abs(codes) @ truth + 0.02 * np.random.default_rng(0).standard_normal((2000, 30))
    options = {"nonnegative": True, "nonnegative_atoms": True}
    atoms = sparsecli.learn_dict(signals, atoms=30, sparsity=3, method=method, **options).atoms
    assert atoms.min() >= 0
    assert recovered(truth, atoms) >= 0.9


@pytest.mark.parametrize("method", ["online", "ksvd", "mod"])
def test_copies_of_one_atom_end_as_distinct_and_used_atoms(planted, method):
    signals, truth, _ = planted(1000, 16, 16, sparsity=2, noise=0.01)
    result = sparsecli.learn_dict(signals, init=np.tile(truth[0], (16, 1)), sparsity=2, method=method)
    assert sparsecli.inspect(result)["coherence"] < 0.9
    assert sparsecli.encode(signals, result).codes.count_nonzero(axis=0).min() > 20


@pytest.mark.parametrize("method", ["online", "ksvd"])
def test_missing_entries_are_left_out(planted, method):
    signals, truth, _ = planted(3000, 24, 24, sparsity=2, noise=0.02)
    signals[np.random.default_rng(1).random(signals.shape) < 0.3] = np.nan
    atoms = sparsecli.learn_dict(signals, atoms=24, sparsity=2, missing="nan", method=method).atoms
    assert recovered(truth, atoms) >= 0.9


@pytest.mark.parametrize("method", LEARNERS)
def test_scale_threads_and_storage_change_nothing(planted, method):
    signals = planted(600, 12, 10, noise=0.05)[0]
    signals.flags.writeable = False
    options = {"atoms": 10, "method": method, "iterations": 4, "sparsity": 3}
    plain = sparsecli.learn_dict(signals, threads=1, **options)
    np.testing.assert_array_equal(sparsecli.learn_dict(signals, threads=3, **options).atoms, plain.atoms)
    np.testing.assert_allclose(
        sparsecli.learn_dict(sparse.csr_array(signals), **options).atoms, plain.atoms, atol=1e-8
    )
    for factor in (1e-9, 1e9):
        scaled = sparsecli.learn_dict(signals * factor, **options)
        np.testing.assert_allclose(scaled.atoms, plain.atoms, atol=1e-6)
        np.testing.assert_allclose(scaled.history, plain.history * factor**2, rtol=1e-5)


@pytest.mark.parametrize("shape, atoms", [((500, 64), 2), ((1, 5), None), ((7, 3), None), ((40, 1), 3)])
def test_defaults_shrink_to_a_small_problem(shape, atoms):
    result = sparsecli.learn_dict(np.random.default_rng(0).standard_normal(shape), atoms=atoms)
    assert len(result.atoms) == (atoms or max(1, shape[0] // 2))
    assert result.settings["sparsity"] == 1
    assert result.converged
    np.testing.assert_allclose(np.linalg.norm(result.atoms, axis=1), 1)


def test_the_best_held_out_atoms_are_kept(planted):
    result = sparsecli.learn_dict(planted(400, noise=0.3)[0], atoms=64, l1=0.2)
    assert result.objective == pytest.approx(result.history.min())


def test_a_penalty_that_empties_the_codes_is_reported(planted):
    with pytest.warns(SparsecliWarning, match=r"--l1 100 leaves nearly every code empty; try --l1 0\.\d"):
        sparsecli.learn_dict(planted()[0], atoms=8, l1=100)


@pytest.mark.parametrize(
    "signals, options, error, message",
    [
        (np.zeros((0, 64)), {}, InputError, "no usable signals"),
        (np.ones((50, 4)), {"center": True}, InputError, "no usable signals"),
        (np.eye(5), {"atoms": 6}, InputError, "6 is more than the 5 usable signals"),
        (np.eye(5), {"atoms": 2, "sparsity": 3}, UsageError, "3 is more than the 2 atoms"),
        (np.eye(5), {"atoms": 2, "init": np.eye(5)}, InputError, "has 5 atoms"),
        (np.eye(5), {"method": "ksvd", "l1": 1}, UsageError, "does not take --l1; use --method online"),
        (np.eye(5), {"method": "mod", "base": "dct"}, UsageError, "does not take --base"),
        (np.eye(5), {"atom": 3}, UsageError, "atom: no such option"),
    ],
)
def test_refusals(signals, options, error, message):
    with pytest.raises(error, match=message):
        sparsecli.learn_dict(signals, **options)


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["online", "ksvd"])
def test_few_long_signals_are_learned_from_in_their_span(planted, monkeypatch, as_matrix, method):
    signals, _, _ = planted(70, 300, 30, sparsity=1, noise=0.002, dtype=np.float32)
    signals[3], signals[4] = 0, signals[5]
    options = {"atoms": 30, "sparsity": 1, "method": method}
    within = sparsecli.learn_dict(as_matrix(signals), **options)
    monkeypatch.setattr("sparsecli.core.learning.training.MOST_SPAN_VALUES", 0)
    without = sparsecli.learn_dict(as_matrix(signals), **options)
    assert not np.array_equal(within.atoms, without.atoms)
    np.testing.assert_allclose(np.linalg.norm(within.atoms, axis=1), 1, atol=1e-5)
    assert within.relative_error == pytest.approx(without.relative_error, rel=0.1)
    assert within.relative_error < 0.04  # the noise


@pytest.mark.parametrize("method", ["online", "ksvd", "mod"])
def test_signals_that_stay_sparse_give_the_atoms_of_dense_ones(planted, method):
    random = np.random.default_rng(0)
    truth = random.standard_normal((8, 200)) * (random.random((8, 200)) < 0.04)
    signals = planted(500, 200, 8, sparsity=2)[2] @ truth
    signals *= random.normal(1, 0.1, signals.shape)
    options = {"init": truth + random.normal(0, 0.1, truth.shape), "sparsity": 2, "method": method}
    found, expected = (sparsecli.learn_dict(each, **options) for each in (sparse.csr_array(signals), signals))
    np.testing.assert_allclose(found.atoms, expected.atoms, atol=1e-8)
    np.testing.assert_allclose(found.history, expected.history)
