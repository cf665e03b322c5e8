import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsecli import encode
from sparsecli.core.coding.coder import Status, make_coder
from sparsecli.core.coding.lars import Lars
from sparsecli.settings.coding import Coding

SOLVERS = [
    *({"method": name} for name in ("lars", "admm")),
    *({"method": "cd", "order": order} for order in ("cyclic", "greedy", "random")),
    *({"method": name, "continuation": on} for name in ("ista", "fista", "sparsa") for on in (False, True)),
]
solvers = pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: "-".join(map(str, solver.values())))


def violation(signals, atoms, known, coding, coded):
    """The distance from the optimality conditions, as a share of l1."""
    codes, atoms = coded.codes.toarray().astype(float), atoms.astype(float)
    residuals = (signals - codes @ atoms) * (1 if known is None else known)
    if coding.error_l1:
        errors = coded.errors.toarray()
        assert_allclose(residuals - errors, np.clip(residuals, -coding.error_l1, coding.error_l1), atol=1e-4)
        residuals = np.clip(residuals, -coding.error_l1, coding.error_l1)
    pulls = residuals @ atoms.T - coding.l2 * codes
    assert not (coding.nonnegative and codes.min() < 0)
    unused = (pulls if coding.nonnegative else np.abs(pulls)) - coding.l1
    return np.where(codes != 0, np.abs(pulls - coding.l1 * np.sign(codes)), unused).max() / coding.l1


def check(signals, atoms, known=None, within=3e-4, **options):
    coding = Coding(**options)
    coded = make_coder(atoms, coding)(signals, known)
    assert not coded.status.any()
    assert violation(signals, atoms, known, coding, coded) < within
    return coded


@solvers
def test_awkward_problems_meet_the_conditions(tier, awkward, solver):
    for seed in range(120 if solver["method"] == "lars" else 24):
        signals, atoms, known = awkward(seed)
        l1 = (np.abs(signals @ atoms.T).max() or 1) * [0.5, 0.1, 0.02][seed // 6 % 3]
        check(signals, atoms, known, l1=l1, l2=0.1 * (seed % 5 == 0), nonnegative=seed % 7 < 2, **solver)


@solvers
def test_gross_errors_meet_the_conditions(tier, awkward, solver):
    for seed in range(12):
        signals, atoms, known = awkward(seed)
        check(signals, atoms, known, 1e-3, l1=0.7, error_l1=0.5, nonnegative=seed % 7 < 2, **solver)


@solvers
@pytest.mark.parametrize("l1", [0.01, 0.2])
def test_coherent_atoms_on_real_patches(samples, solver, l1):
    with h5py.File(samples / "patches.h5") as file:
        patches = file["signals"][:140].reshape(140, -1)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True)
    best = encode(patches[:8].astype(float), patches[8:], l1=l1, method="lars").objective
    assert encode(patches[:8], patches[8:], l1=l1, **solver).objective == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("method", ["lars", "cd", "fista", "admm"])
def test_a_ridge_may_use_more_atoms_than_a_path_holds(planted, method):
    signals, atoms, _ = planted(count=2, width=8, atoms=1500, dtype=np.float32)
    assert check(signals, atoms, l1=0.01, l2=30, method=method).codes.nnz > 2 * 1000


@pytest.mark.parametrize("order", ["cyclic", "greedy"])
def test_long_signals_and_large_supports(tier, planted, order):
    signals, atoms, _ = planted(count=2, width=300, atoms=700, sparsity=30, noise=0.1, dtype=np.float32)
    assert check(signals, atoms, l1=0.05, order=order).codes.nnz > 2 * 150


@pytest.mark.parametrize("method", ["lars", "cd"])
def test_a_penalty_below_the_resolution_of_float32(planted, method):
    signals, atoms, truth = planted(count=10, width=32, atoms=48, dtype=np.float32)
    result = encode(signals, atoms, l1=1e-7, method=method)
    assert result.unconverged == 0
    assert_allclose(result.codes.toarray(), truth, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_descent_finishes_a_path_that_fails(planted, monkeypatch, dtype):
    monkeypatch.setattr(Lars, "capacity", 2)
    signals, atoms, _ = planted(count=20, noise=0.1, dtype=dtype)
    coder = make_coder(atoms, Coding(l1=0.05))
    assert (coder.solve(coder.pack(dtype), signals, None)[2] == Status.UNCONVERGED).all()
    check(signals, atoms, l1=0.05, method="lars")


def test_corrupted_features_are_found(run, planted):
    signals, atoms, truth = planted(count=5, width=100, atoms=40)
    corrupted = np.random.default_rng(1).random(signals.shape) < 0.2
    np.save("signals.npy", signals + 5 * corrupted)
    np.save("atoms.npy", atoms)
    run("encode", "signals.npy", "-d", "atoms.npy", "-o", "codes.h5", "--l1", 1e-3, "--error-l1", 1e-3)
    run("export", "codes.h5", "--what", "errors", "-o", "errors.npy")
    run("export", "codes.h5", "--what", "codes", "-o", "codes.npy")
    assert_allclose(np.load("errors.npy"), 5 * corrupted, atol=0.02)
    assert_allclose(np.load("codes.npy"), truth, atol=0.02)
    with h5py.File("codes.h5") as file:
        assert file["residual_norms"][:].max() <= 1e-3 * np.sqrt(100)


def test_the_rounding_of_long_coherent_atoms_is_not_passed_as_optimal(tier):
    rows = (1 + np.random.default_rng(0).random((110, 2000))).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    check(rows[:10], rows[10:], within=2e-3, l1=0.0003, method="lars")
