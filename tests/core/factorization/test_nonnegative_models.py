import numpy as np
import pytest
from scipy import optimize, sparse

from sparsecli import SparsecliWarning, decode, factorize
from sparsecli.core.factorization.hoyer import with_sparseness


def sparseness(rows):
    root = np.sqrt(rows.shape[-1])
    return (root - np.abs(rows).sum(axis=-1) / np.linalg.norm(rows, axis=-1)) / (root - 1)


@pytest.mark.parametrize("options", [{}, {"method": "multiplicative"}, {"loss": "kl"}])
def test_planted_atoms_come_back_in_order_and_of_unit_length(mixtures, options):
    signals, atoms = mixtures()
    found = factorize(signals, rank=4, iterations=200, **options)
    assert (found.atoms @ atoms.T).max(axis=0).min() > 0.999
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=1), 1)
    assert (np.diff(np.linalg.norm(found.codes.toarray(), axis=0)) < 0).all()


def test_a_tight_fit_is_a_stationary_point(mixtures):
    signals = mixtures(noise=0.05)[0]
    found = factorize(signals, rank=3, tolerance=1e-10)
    slopes = found.codes.T @ (found.codes @ found.atoms - signals)
    assert found.converged
    assert np.abs(np.minimum(slopes, found.atoms)).max() < 1e-5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"method": "multiplicative"}, {"loss": "kl"}])
def test_the_missing_corner_of_an_outer_product(options, dtype):
    signals = np.outer([1, 2, 3], [1, 2, 4]).astype(dtype)
    signals[2, 2] = np.nan
    assert decode(factorize(signals, rank=1, missing="nan", **options))[2, 2] == pytest.approx(12, abs=1e-3)


def test_hidden_entries_leave_the_planted_atoms(mixtures):
    signals, atoms = mixtures(200, noise=0.005)
    signals[np.random.default_rng(1).random(signals.shape) < 0.3] = np.nan
    assert (factorize(signals, rank=4, missing="nan").atoms @ atoms.T).max(axis=0).min() > 0.995


@pytest.mark.parametrize("options", [{}, {"loss": "kl"}])
@pytest.mark.parametrize(
    ("rows", "rank"), [(np.outer([1000, 2000, 3000], [1, 2, 4]), 1), ([[1, 2, 0], [2, 4, 0], [0, 0, 3]], 2)]
)
def test_exact_sparse_matrices_come_back(rows, rank, options):
    found = factorize(sparse.csr_array(np.array(rows, np.float32)), rank=rank, **options)
    np.testing.assert_allclose(decode(found), rows, rtol=1e-5, atol=1e-5)
    assert np.isfinite(found.history).all()
    assert found.history.min() >= 0


def test_a_penalty_leaves_bounded_atoms_and_true_zeros(mixtures):
    found = factorize(mixtures(30, 10, 3, noise=0.02)[0], rank=3, l1=0.05, iterations=5000, tolerance=0)
    assert found.iterations == 5000
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=1), 1)
    assert found.codes.count_nonzero() == found.codes.nnz < 0.8 * 90


def test_a_penalty_that_empties_the_codes_is_reported(mixtures):
    with pytest.warns(SparsecliWarning, match="try --l1"):
        factorize(mixtures()[0], rank=4, l1=100)


def test_more_atoms_than_features_with_one_for_a_signal():
    random = np.random.default_rng(0)
    rays = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1.0]])
    found = factorize(rays[random.integers(5, size=100)] * random.uniform(1, 2, (100, 1)), rank=5, sparsity=1)
    assert found.codes.count_nonzero(axis=1).max() == 1
    assert found.relative_error < 1e-6


def test_hoyer_sets_both_sparsenesses(mixtures):
    found = factorize(
        mixtures(noise=0.02)[0], rank=4, atom_sparseness=0.7, code_sparseness=0.3, iterations=30
    )
    np.testing.assert_allclose(sparseness(found.atoms), 0.7, atol=1e-6)
    np.testing.assert_allclose(sparseness(found.codes.toarray().T), 0.3, atol=1e-6)


@pytest.mark.parametrize("wanted", [0.01, 0.3, 0.8, 1])
@pytest.mark.parametrize("values", [[3, -1, 0.5, 2, 0.1], [0, 0, 0, 0], [1, 1, 1, 0, -2], [-1, -2, -4]])
def test_no_vector_of_that_sparseness_is_better_aligned(values, wanted):
    values = np.array(values, float)
    found = with_sparseness(wanted, values)
    assert found.min() >= 0
    assert sparseness(found) == pytest.approx(wanted, abs=1e-6)
    total = wanted + (1 - wanted) * np.sqrt(len(values))
    relaxed = optimize.minimize(  # the ball in place of the sphere makes it convex, and a bound
        lambda y: -values @ y,
        np.full(len(values), total / len(values)),
        bounds=[(0, None)] * len(values),
        constraints=[
            {"type": "eq", "fun": lambda y: y.sum() - total},
            {"type": "ineq", "fun": lambda y: 1 - y @ y},
        ],
    )
    assert values @ found == pytest.approx(-relaxed.fun, abs=1e-4)


def test_a_sparse_matrix_is_never_made_dense():
    size = 100_000  # dense, it would take 40 GB
    marks = np.arange(size)
    signals = sparse.csr_array((np.ones(size, np.float32), (marks, marks % 2 * (size - 1))))
    for options in ({}, {"method": "shift-invariant"}):
        assert factorize(signals, rank=2, iterations=2, **options).relative_error < 1e-3
