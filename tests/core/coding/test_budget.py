import pickle

import numpy as np
import pytest

import sparsecli
from sparsecli.api.arguments import as_signals
from sparsecli.core.coding import budget
from sparsecli.core.coding.coder import make_coder
from sparsecli.settings.coding import Coding


@pytest.fixture(params=["in one sample", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(budget, "SAMPLE_VALUES", 0)
        monkeypatch.setattr(budget, "LEAST_SAMPLE", 16)
        monkeypatch.setattr(budget, "BIN_BITS", 10)


@pytest.fixture
def uneven(planted):
    signals, atoms, _ = planted(noise=0.3)
    return signals * np.random.default_rng(1).lognormal(size=(len(signals), 1)), atoms


def counts(result):
    return np.diff(result.codes.indptr)


@pytest.mark.parametrize("method", ["forward", "omp"])
@pytest.mark.parametrize("cap", [None, 4])
def test_the_budget_goes_to_the_largest_gains(uneven, either_way, method, cap):
    signals, atoms = uneven
    plain = [
        sparsecli.encode(signals, atoms, sparsity=size, method=method) for size in range(1, (cap or 16) + 1)
    ]
    errors = np.square([np.linalg.norm(signals, axis=1), *(each.residual_norms for each in plain)]).T
    gains = np.minimum.accumulate(-np.diff(errors), axis=1)
    winners = np.argsort(-gains.ravel(), kind="stable")[:500] // gains.shape[1]
    expected = np.bincount(winners, minlength=200)
    shared = sparsecli.encode(signals, atoms, average_sparsity=2.5, sparsity=cap, method=method)
    np.testing.assert_array_equal(counts(shared), expected)
    np.testing.assert_allclose(shared.residual_norms**2, errors[np.arange(200), expected], atol=1e-9)


@pytest.mark.parametrize("average", [0.29, 1, 3.5, 16])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_never_over_budget_on_near_copies_in_float32(uneven, either_way, average, nonnegative):
    signals, atoms = uneven
    atoms = np.concatenate([atoms[:8], atoms[:8] + 0.003 * atoms[8:16]]).astype(np.float32)
    result = sparsecli.encode(
        signals.astype(np.float32), atoms, average_sparsity=average, nonnegative=nonnegative
    )
    assert 0 < result.codes.nnz <= round(average * 200)
    assert result.unconverged == 0
    lengths = np.linalg.norm(signals - result.codes @ atoms.astype(float), axis=1)
    np.testing.assert_allclose(result.residual_norms, lengths, rtol=0.01, atol=0.01)


def test_equal_gains_still_spend_the_budget(either_way):
    signals = np.random.default_rng(0).random((200, 32)) < 0.3
    assert 570 <= sparsecli.encode(signals, np.eye(32), average_sparsity=3).codes.nnz <= 600


@pytest.mark.parametrize("rare", [1e-3, 1e3, 0])
def test_a_sample_that_misleads(uneven, either_way, rare):
    signals, atoms = uneven
    prepared = as_signals(signals, {})
    signals[prepared.sample_rows(16, budget.random_for(0))] *= rare
    assert sparsecli.encode(signals, atoms, average_sparsity=2).codes.nnz == 400


def test_scale_and_missing_values(uneven):
    signals, atoms = uneven
    signals[::3, 5] = np.nan
    small, large = (
        sparsecli.encode(signals * by, atoms, average_sparsity=2, missing="nan") for by in (1e-9, 1e9)
    )
    assert small.codes.nnz == 400
    np.testing.assert_array_equal(small.codes.indices, large.codes.indices)


def test_a_worker_gets_the_price(uneven):
    signals, atoms = uneven
    coder = make_coder(atoms, Coding(average_sparsity=2)).fitted_to(as_signals(signals, {}))
    assert pickle.loads(pickle.dumps(coder))(signals).codes.nnz == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average_sparsity": 3, "sparsity": 2}, "3 is more than the 2 that --sparsity"),
        ({"average_sparsity": 17}, "17 is more than the 16 features"),
        ({"average_sparsity": 0.001}, "not one atom for 200 signals"),
        ({"average_sparsity": 2, "max_error": 1}, "--max-error"),
        ({"average_sparsity": 2, "l1": 1}, "no method takes these together"),
    ],
)
def test_refusals(uneven, options, message):
    with pytest.raises(sparsecli.UsageError, match=message):
        sparsecli.encode(*uneven, **options)
