import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from sparsecli import encode
from sparsecli.core.coding.coder import Status, make_coder
from sparsecli.settings.coding import Coding

EXACT = ["basis-pursuit", "bregman", "palm", "dalm"]


def least_norm(signal, atoms, nonnegative=False):
    columns = atoms.T if nonnegative else np.hstack([atoms.T, -atoms.T])
    return linprog(np.ones(columns.shape[1]), A_eq=columns, b_eq=signal).fun


@pytest.mark.parametrize("method", EXACT)
def test_agrees_with_the_linear_program(awkward, method):
    for seed in range(60 if method == "basis-pursuit" else 18):
        signals, atoms, known = awkward(seed, 2)
        nonnegative = method == "basis-pursuit" and seed % 5 == 0
        coded = make_coder(atoms, Coding(method=method, nonnegative=nonnegative))(signals, known)
        for row, code in enumerate(coded.codes.toarray()):
            right = least_norm(signals[row], atoms * (1 if known is None else known[row]), nonnegative)
            assert coded.status[row] == (Status.MISSED_BOUND if right is None else Status.SOLVED)
            if right is not None:
                assert np.abs(code).sum() == pytest.approx(right, rel=1e-5)
                assert coded.residual_norms[row] < 1e-4


@pytest.mark.parametrize("seed", [465, 1840, 2631, 2664])
def test_the_path_ends_where_only_rounding_is_left(tier, awkward, seed):
    """On these, following it further takes in a dependent atom and loses the least norm."""
    signals, atoms, known = awkward(seed, 5 if seed == 465 else 20)
    coded = make_coder(atoms, Coding(method="basis-pursuit"))(signals, known)
    for row, code in enumerate(coded.codes.toarray()):
        seen = atoms * (1 if known is None else known[row])
        reachable = np.linalg.lstsq(seen.T, signals[row], rcond=1e-10)[0] @ seen
        assert np.abs(code).sum() == pytest.approx(least_norm(reachable, seen), rel=1e-5)


def test_atoms_that_were_centred_in_float32_fit_float64_signals(tier):
    random = np.random.default_rng(0)
    rows = (3 + random.standard_normal((400, 36))).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    result = encode(rows[:300].astype(np.float64), rows[300:], method="basis-pursuit")
    assert not result.status.any()
    assert result.relative_error < 1e-6


@pytest.mark.parametrize("method", [*EXACT, "focuss"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_planted_codes_and_nothing_else(tier, planted, method, dtype):
    signals, atoms, truth = planted(count=10, width=30, atoms=60, dtype=dtype)
    result = encode(signals, atoms, method=method)
    assert_allclose(result.codes.toarray(), truth, atol=1e-5)
    assert result.mean_nonzeros == 3
    power = 0.5 if method == "focuss" else 1
    assert result.objective == pytest.approx((np.abs(truth) ** power).sum() / 10)


@pytest.mark.parametrize("method", EXACT)
def test_sets_gross_errors_apart(planted, method):
    signals, atoms, truth = planted(count=3, width=60, atoms=30)
    errors = 4.0 * (np.random.default_rng(1).random(signals.shape) < 0.1)
    result = encode(signals + errors, atoms, method=method, error_l1=0.8)
    assert_allclose(result.codes.toarray(), truth, atol=1e-6)
    assert_allclose(result.errors.toarray(), errors, atol=1e-6)


def test_within_a_bound_it_is_a_lasso_that_meets_the_bound(tier, awkward):
    for seed in range(1, 60):
        signals, atoms, known = awkward(seed)
        coded = make_coder(atoms, Coding(method="basis-pursuit", max_error=3))(signals, known)
        codes = coded.codes.toarray().astype(float)
        residuals = (signals - codes @ atoms) * (1 if known is None else known)
        pulls, lengths = residuals @ atoms.T, np.linalg.norm(residuals, axis=1)
        met = (coded.status == Status.SOLVED) & codes.any(axis=1)
        assert_allclose(lengths[met], 3, rtol=1e-4)
        assert_allclose(
            (pulls * codes).sum(axis=1)[met],
            (abs(pulls).max(axis=1) * abs(codes).sum(axis=1))[met],
            rtol=1e-3,
        )
        assert (lengths[coded.status == Status.SOLVED] <= 3).all()
        assert_allclose(pulls[coded.status != Status.SOLVED], 0, atol=1e-3)


def test_focuss_recovers_codes_of_a_quarter_of_the_width(planted):
    signals, atoms, truth = planted(count=10, width=40, atoms=100, sparsity=11)
    assert_allclose(encode(signals, atoms, method="focuss").codes.toarray(), truth, atol=1e-5)


def test_focuss_does_not_share_a_weight_among_copies():
    assert encode([[2.0, 0]], [[1, 0], [1, 0], [0, 1]], method="focuss").codes.data == pytest.approx([2])


def test_focuss_with_exponent_one_is_basis_pursuit(planted):
    signals, atoms, _ = planted(count=2, width=6, atoms=12, noise=0.3)
    norms = abs(encode(signals, atoms, method="focuss", exponent=1).codes).sum(axis=1)
    assert_allclose(norms, [least_norm(signal, atoms) for signal in signals], rtol=1e-4)


@pytest.mark.parametrize("exponent", [0, 0.5])
def test_focuss_ends_on_a_stationary_point_of_the_bound(planted, exponent):
    signals, atoms, _ = planted(count=5, noise=0.05)
    codes = encode(signals, atoms, method="focuss", exponent=exponent, max_error=0.25).codes.toarray()
    for code, residual in zip(codes, signals - codes @ atoms, strict=True):
        multipliers = (atoms @ residual * np.sign(code) * np.abs(code) ** (1 - exponent))[code != 0]
        assert_allclose(multipliers, multipliers[0], rtol=1e-3)
        assert np.linalg.norm(residual) == pytest.approx(0.25)
