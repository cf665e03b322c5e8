"""Each updater against the plain mathematics."""

import numpy as np
import pytest
from scipy import optimize, sparse

from sparsecli.settings.learning import LEARNERS, Learning


@pytest.fixture
def problem(planted):
    signals, truth, codes = planted(count=120, width=11, atoms=7, noise=0.2)
    atoms = unit(truth + 0.3 * np.random.default_rng(1).standard_normal(truth.shape))
    return signals, atoms, codes


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def updated(method, batches, atoms, base=None, **options):
    updater = LEARNERS[method].load()(Learning(**options), base)
    state = {"atoms": atoms.copy()}
    updater.start(state)
    for signals, codes in batches:
        updater.update(state, signals, sparse.csr_array(codes))
    return state


@pytest.mark.parametrize("nonnegative", [False, True])
def test_online_sweeps_over_fading_statistics(problem, tier, nonnegative, monkeypatch):
    monkeypatch.setattr("sparsecli.core.learning.online.GROUP", 3)
    signals, atoms, codes = problem
    batches = [(signals[part::12], codes[part::12]) for part in range(12)]
    found = updated("online", batches, atoms, nonnegative_atoms=nonnegative)["atoms"]
    a = b = 0
    for number, (x, weights) in enumerate(batches, 1):
        a = (1 - 1 / number) ** 10 * a + weights.T @ weights
        b = (1 - 1 / number) ** 10 * b + weights.T @ x
        for j in np.flatnonzero(a.diagonal()):
            target = b[j] - a[j] @ atoms + a[j, j] * atoms[j]
            atoms[j] = unit(target.clip(0) if nonnegative else target)
    np.testing.assert_allclose(found, atoms, atol=1e-10)


@pytest.mark.parametrize("method", ["ksvd", "approximate-ksvd"])
def test_ksvd_is_a_rank_one_fit_of_each_atoms_residual(problem, tier, method):
    signals, atoms, codes = problem
    found = updated(method, [(signals, codes)], atoms)["atoms"]
    for j in range(len(atoms)):
        users = codes[:, j] != 0
        rest = signals[users] - codes[users] @ atoms + np.outer(codes[users, j], atoms[j])
        atoms[j] = np.linalg.svd(rest)[2][0] if method == "ksvd" else unit(codes[users, j] @ rest)
        codes[users, j] = rest @ atoms[j]
    np.testing.assert_allclose(np.abs((found * atoms).sum(axis=1)), 1, atol=1e-10)


def test_mod_is_least_squares_and_keeps_an_unused_atom(problem):
    signals, atoms, codes = problem
    codes[:, 0] = 0
    found = updated("mod", [(signals, codes)], atoms)["atoms"]
    np.testing.assert_allclose(found[1:], unit(np.linalg.lstsq(codes[:, 1:], signals)[0]), atol=1e-9)
    np.testing.assert_allclose(found[0], atoms[0])


def test_the_lagrange_dual_solves_the_constrained_problem(problem):
    signals, atoms, codes = problem
    codes *= [0.5, 0.7, 2, 0.6, 0.9, 3, 0.8]  # some bounds bind and some do not
    found = updated("lagrange-dual", [(signals, codes)], atoms)["atoms"]
    best = optimize.minimize(
        lambda flat: np.square(signals - codes @ flat.reshape(atoms.shape)).mean(),
        atoms.ravel(),
        constraints={
            "type": "ineq",
            "fun": lambda flat: 1 - np.square(flat.reshape(atoms.shape)).sum(axis=1),
        },
        tol=1e-14,
    ).x.reshape(atoms.shape)
    assert 0 < (np.linalg.norm(best, axis=1) < 0.99).sum() < len(atoms)
    np.testing.assert_allclose(found, unit(best), atol=1e-4)


def test_sparse_ksvd_keeps_the_largest_coefficients_in_an_orthonormal_base(problem):
    signals, atoms, codes = problem
    base = np.linalg.qr(np.random.default_rng(2).standard_normal((11, 11)))[0]
    state = updated("sparse-ksvd", [(signals, codes)], atoms, base, atom_sparsity=3)

    def nearest(direction):
        weights = base @ direction
        return unit(np.where(np.abs(weights) >= np.sort(np.abs(weights))[-3], weights, 0) @ base)

    atoms = np.array([nearest(atom) for atom in atoms])
    for j in range(len(atoms)):
        users = codes[:, j] != 0
        rest = signals[users] - codes[users] @ atoms + np.outer(codes[users, j], atoms[j])
        atoms[j] = nearest(codes[users, j] @ rest)
        codes[users, j] = rest @ atoms[j]
    np.testing.assert_allclose(state["atoms"], atoms, atol=1e-10)
    np.testing.assert_allclose(state["atom_codes"] @ base, atoms, atol=1e-10)
