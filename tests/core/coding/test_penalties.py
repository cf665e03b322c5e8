import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from sparsecli import encode
from sparsecli.errors import SparsecliWarning, UsageError
from sparsecli.settings.coding import Coding

solvers = pytest.mark.parametrize("method", ["ista", "fista", "sparsa", "admm"])
signs = pytest.mark.parametrize("nonnegative", [False, True])


@solvers
@signs
@pytest.mark.parametrize(("l1", "l2"), [(None, 0), (0.05, 0.1)])
def test_group_lasso_meets_its_conditions(tier, planted, method, nonnegative, l1, l2):
    signals, atoms, _ = planted(count=6, atoms=60, noise=0.1, dtype=np.float32)
    atoms *= np.linspace(0.5, 2, 60, dtype=np.float32)[:, None]
    sizes = [1, 7, 2, 20, *[3] * 10]
    groups = ",".join(map(str, sizes))
    result = encode(
        signals, atoms, groups=groups, group_l1=0.4, l1=l1, l2=l2, nonnegative=nonnegative, method=method
    )
    codes, l1 = result.codes.toarray().astype(float), l1 or 0
    residuals = signals - codes @ atoms
    objective = (residuals**2).sum() / 2 + l1 * np.abs(codes).sum() + l2 * (codes**2).sum() / 2
    pulls = residuals @ atoms.T - l2 * codes
    idle = np.maximum((pulls if nonnegative else np.abs(pulls)) - l1, 0)
    pulls = np.where(codes != 0, pulls - l1 * np.sign(codes), idle)
    for group in np.split(np.arange(60), np.cumsum(sizes)[:-1]):
        for weights, pull in zip(codes[:, group], pulls[:, group], strict=True):
            objective += 0.4 * np.linalg.norm(weights)
            if weights.any():
                assert_allclose(pull, 0.4 * weights / np.linalg.norm(weights), atol=1e-3)
            else:
                assert np.linalg.norm(pull) < 0.4 + 1e-3
    assert result.objective == pytest.approx(objective / 6, rel=1e-5)
    assert 0 < result.mean_nonzeros < 50


@solvers
@signs
@pytest.mark.parametrize("l1", [None, 0.1])
def test_fused_lasso_agrees_with_its_dual(tier, planted, method, nonnegative, l1):
    signals, atoms, _ = planted(count=4, width=30, atoms=19, noise=0.2)
    result = encode(signals, atoms, fused=0.15, l1=l1, nonnegative=nonnegative, method=method)
    # With independent atoms the dual is least squares within bounds.
    operator = np.vstack([np.diff(np.eye(19), axis=0), np.eye(19)])
    high = np.repeat([0.15, l1 or 1e-12], [18, 19])
    low = np.where((np.arange(37) >= 18) & nonnegative, -np.inf, -high)
    whitening = np.linalg.inv(np.linalg.cholesky(atoms @ atoms.T))
    objective = 0
    for signal, code in zip(signals, result.codes.toarray(), strict=True):
        dual = lsq_linear(
            whitening @ operator.T, whitening @ atoms @ signal, (low, high), "bvls", tol=1e-14
        ).x
        right = np.linalg.solve(atoms @ atoms.T, atoms @ signal - dual @ operator)
        assert_allclose(code, right, atol=3e-4)
        objective += np.sum((signal - right @ atoms) ** 2) / 2 + high @ np.abs(operator @ right)
    assert result.objective == pytest.approx(objective / 4, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"method": "cd", "l1": 1, "fused": 1},
            "does not take --fused; use --method fista or ista or sparsa or admm",
        ),
        ({"method": "lars", "groups": 2, "group_l1": 1}, "use --method fista or"),
        ({"method": "admm", "l1": 1, "continuation": True}, "use --method fista or ista or sparsa$"),
        ({"method": "dalm", "max_error": 1}, "basis-pursuit"),
        ({"method": "lars", "l1": 1, "l2": 1, "error_l1": 1}, "use --method cd"),
        ({"method": "fista"}, "give --l1, --group-l1 or --fused"),
        ({"groups": 2, "l1": 1}, "each needs the other"),
        ({"groups": 2, "group_l1": 1, "fused": 1}, "no method takes these together"),
        ({"groups": 4, "group_l1": 1}, "cover 4 atoms but there are 6"),
        ({"groups": "3,x", "group_l1": 1}, "not a list of sizes"),
        ({"groups": -2, "group_l1": 1}, "not a list of sizes"),
    ],
)
def test_senseless_pairings_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        encode(np.ones((1, 6)), np.eye(6), **options)


@pytest.mark.parametrize(
    ("options", "shape", "method"),
    [
        ({"l1": 1}, (256, 64), "lars"),
        ({"l1": 1}, (10_000, 2000), "cd"),
        ({"l1": 1, "method": "lars"}, (10_000, 2000), "lars"),
        ({"l1": 1, "l2": 1}, (2000, 64), "cd"),
        ({"l1": 1, "error_l1": 1}, (1207, 1024), "cd"),
        ({"fused": 1}, (256, 64), "fista"),
        ({"max_error": 1}, (256, 64), "forward"),
    ],
)
def test_the_method_follows_from_the_options_and_the_shape(options, shape, method):
    assert Coding(**options).resolved(*shape).method == method


def test_scaling_leaves_pure_numbers_alone():
    assert Coding(l1=1, l2=1, fused=2, error_l1=3).scaled(2) == Coding(l1=2, l2=1, fused=4, error_l1=6)
    assert Coding(max_error=1, error_l1=3).scaled(2) == Coding(max_error=2, error_l1=3)


@pytest.mark.parametrize("others", [{}, {"fused": 50}, {"groups": 4, "group_l1": 50}, {"error_l1": 0.01}])
def test_penalties_that_empty_the_codes_get_advice_that_works(planted, others):
    signals, atoms, _ = planted(count=20)
    with pytest.warns(SparsecliWarning, match="leaves nearly every code empty; try") as caught:
        encode(signals, atoms, l1=50, **others)
    words = str(caught[0].message).split("try ")[1].split()
    advice = {
        name[2:].replace("-", "_"): float(value) for name, value in zip(words[::2], words[1::2], strict=True)
    }
    assert encode(signals, atoms, **{**others, **advice}).codes.count_nonzero(axis=1).all()
