import numpy as np
import pytest

from sparsecli import factorize

POINTS = np.array([[0.0, 0], [2, 0], [3, 3]])


@pytest.mark.parametrize(
    ("bound", "before", "after"),
    [("zero", 1.49091, 1.27816), ("minimum", 1.49091, 1.49091), ("none", 1.27816, 1.27816)],
)
def test_three_points_before_and_after_a_shift(bound, before, after):
    for shift, wanted in ((0, before), (1, after)):
        found = factorize(POINTS + shift, rank=2, bound=bound, tolerance=1e-9)
        assert np.square(found.residual_norms).sum() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("options", [{"method": "shift-invariant"}, {"bound": "none"}, {"method": "affine"}])
@pytest.mark.parametrize("is_counts", [False, True])
def test_a_shift_moves_the_atoms_and_not_the_codes(mixtures, options, is_counts):
    random, signals = np.random.default_rng(1), mixtures(200, 60, noise=0.02)[0]
    signals = random.poisson(10 * signals).astype(float) if is_counts else signals
    shift = random.uniform(-100, 100, 60)
    before, after = (factorize(each, rank=4, restarts=2, **options) for each in (signals, signals + shift))
    assert np.abs(before.codes - after.codes).max() < 1e-6
    np.testing.assert_allclose(after.atoms - shift, before.atoms, atol=1e-6)
    np.testing.assert_allclose(before.codes.sum(axis=1), 1)


def test_the_atoms_keep_above_the_minima(mixtures):
    signals = mixtures(noise=0.05)[0] + np.arange(30)
    assert (factorize(signals, rank=4, method="shift-invariant").atoms - signals.min(axis=0)).min() == 0


def test_a_free_simplex_reaches_the_error_of_principal_components(mixtures):
    signals = mixtures(noise=0.05)[0] - 1
    found = factorize(signals, rank=4, shrink=0, tolerance=1e-8)
    rest = np.linalg.svd(signals - signals.mean(axis=0), compute_uv=False)[3:]
    assert np.square(found.residual_norms).sum() == pytest.approx(rest @ rest, rel=1e-5)


def test_affine_finds_planted_vertices_among_negative_values(mixtures):
    signals, atoms = mixtures(400, noise=0.002)
    found = factorize(signals - 0.5, rank=4, method="affine")
    assert np.linalg.norm(found.atoms[:, None] - (atoms - 0.5), axis=2).min(axis=0).max() < 0.05


def test_whitened_codes_survive_any_affine_map(mixtures):
    random, signals = np.random.default_rng(1), mixtures(100, 6)[0]
    turn = random.standard_normal((6, 6)) * np.geomspace(1, 1e4, 6)
    before, after = (factorize(each, rank=4, whiten=True) for each in (signals, signals @ turn + 7))
    assert np.abs(before.codes - after.codes).max() < 1e-6
    np.testing.assert_allclose(before.atoms @ turn + 7, after.atoms, rtol=1e-5)
