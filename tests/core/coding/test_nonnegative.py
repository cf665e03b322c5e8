"""The coders nnls, simplex and kl, against SciPy and their optimality conditions."""

import numpy as np
import pytest
from scipy import optimize, sparse, special

from sparsecli import InputError, encode

METHODS = ["nnls", "simplex", "kl"]
SHAPES = [(1, 4), (7, 30), (20, 21), (40, 6)]


def problem(count, width, seed=0):
    random = np.random.default_rng(seed)
    atoms = random.gamma(0.7, size=(count, width)) * random.uniform(0.2, 5, (count, 1))
    return random.poisson(2, (40, width)).astype(float), atoms


@pytest.mark.parametrize("shape", SHAPES)
def test_nnls_leaves_the_residual_that_scipy_leaves(tier, shape):
    signals, atoms = problem(*shape)
    signals, atoms = signals - 1, atoms - 0.3
    found = encode(signals, atoms, method="nnls")
    assert found.codes.min() >= 0
    wanted = [optimize.nnls(atoms.T, signal)[1] for signal in signals]
    np.testing.assert_allclose(np.linalg.norm(signals - found.codes @ atoms, axis=1), wanted, atol=1e-8)
    np.testing.assert_allclose(found.residual_norms, wanted, atol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shift", [0, -1e6])
def test_no_vertex_is_nearer_than_the_simplex_code(tier, shape, shift):
    signals, atoms = problem(*shape)
    codes = encode(signals + shift, atoms + shift, method="simplex").codes.toarray()
    assert codes.min() >= 0
    np.testing.assert_allclose(codes.sum(axis=1), 1, atol=1e-12)
    slopes = (codes @ atoms - signals) @ atoms.T
    assert ((codes * slopes).sum(axis=1) - slopes.min(axis=1)).max() < 1e-6


@pytest.mark.parametrize("shape", SHAPES)
def test_kl_codes_meet_the_optimality_conditions(tier, shape):
    signals, atoms = problem(*shape)
    found = encode(signals, atoms, method="kl")
    codes, fitted = found.codes.toarray(), found.codes @ atoms
    slopes = (1 - signals / np.maximum(fitted, 1e-300)) @ atoms.T / atoms.sum(axis=1)
    assert codes.min() >= 0
    assert slopes.min() > -1e-6
    assert np.abs(codes * slopes).max() < 1e-6
    assert found.objective == pytest.approx(special.kl_div(signals, fitted).sum(axis=1).mean(), abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_storage_scale_and_precision_change_nothing(method):
    signals, atoms = problem(7, 30)
    wanted = encode(signals, atoms, method=method).codes.toarray()
    for scale in (1e-9, 1e9):
        for given in (sparse.csr_array(signals * scale), (signals * scale).astype(np.float32)):
            found = encode(given, atoms * scale, method=method).codes
            assert found.dtype == given.dtype
            np.testing.assert_allclose(found.toarray(), wanted, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_missing_entry_is_a_feature_left_out(method):
    signals, atoms = problem(7, 30)
    known = np.random.default_rng(1).random(signals.shape) < 0.7
    known[-1] = False
    found = encode(np.where(known, signals, np.nan), atoms, method=method, missing="nan").codes.toarray()
    assert np.isfinite(found).all()
    for row in range(5):
        wanted = encode(signals[row, known[row]], atoms[:, known[row]], method=method).codes.toarray()[0]
        np.testing.assert_allclose(found[row], wanted, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_repeated_and_zero_atoms_and_a_zero_signal(method):
    atoms = np.array([[1.0, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0]])
    found = encode([[0.25, 0.5, 0], [0, 0, 0], [0.25, 0.5, 0.0001]], atoms, method=method)
    np.testing.assert_allclose(found.codes @ atoms, [[0.25, 0.5, 0], [0, 0, 0], [0.25, 0.5, 0]], atol=1e-7)
    assert found.unconverged == 0


def test_kl_refuses_negative_values():
    with pytest.raises(InputError, match="an atom has a negative value"):
        encode([[1.0, 1]], [[1, -1]], method="kl")
    with pytest.raises(InputError, match="a signal has a negative value"):
        encode([[1.0, -1]], [[1, 1]], method="kl")
