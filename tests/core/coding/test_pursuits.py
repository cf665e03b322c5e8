"""The greedy coders against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsecli import encode
from sparsecli.core.coding.coder import Status, make_coder
from sparsecli.settings.coding import Coding


def refit(signal, atoms, support):
    code = np.zeros(len(atoms))
    code[support] = np.linalg.lstsq(atoms[support].T, signal)[0]
    return code


def orthogonal(signal, atoms, sparsity, method):
    support, lengths = [], np.linalg.norm(atoms, axis=1)
    for _ in range(sparsity):
        if method == "forward":
            fits = np.array([refit(signal, atoms, [*support, atom]) for atom in range(len(atoms))])
            scores = -np.linalg.norm(signal - fits @ atoms, axis=1)
        else:
            fit = refit(signal, atoms, support) @ atoms if method == "omp" and support else 0
            scores = np.abs(atoms @ (signal - fit)) / lengths
        scores[support] = -np.inf
        support.append(scores.argmax())
    return refit(signal, atoms, support)


def matching(signal, atoms, sparsity, weakness):
    code, lengths = np.zeros(len(atoms)), np.linalg.norm(atoms, axis=1)
    while True:
        residual = signal - code @ atoms
        cosines = np.abs(atoms @ residual) / lengths / np.linalg.norm(residual)
        atom = (cosines > weakness).argmax() if cosines.max() > weakness else cosines.argmax()
        if not code[atom] and np.count_nonzero(code) == sparsity:
            return code
        code[atom] += atoms[atom] @ residual / lengths[atom] ** 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["forward", "omp", "threshold", "mp", "weak-mp"])
def test_follows_its_definition(tier, planted, method, dtype):
    signals, atoms, _ = planted(count=5, width=13, atoms=37, noise=0.2)
    atoms *= np.linspace(0.2, 5, 37)[:, None]
    if method in ("mp", "weak-mp"):
        right = [matching(signal, atoms, 6, 0.5 if method == "weak-mp" else 1) for signal in signals]
    else:
        right = [orthogonal(signal, atoms, 6, method) for signal in signals]
    assert_allclose(
        encode(signals.astype(dtype), atoms, method=method, sparsity=6).codes.toarray(), right, atol=1e-4
    )


@pytest.mark.parametrize("method", ["forward", "omp", "threshold"])
def test_awkward_problems_get_least_squares_weights(tier, awkward, method):
    for seed in range(60):
        signals, atoms, known = awkward(seed, 3)
        nonnegative = seed % 5 == 0 and method != "threshold"
        sparsity = 1 + seed % len(atoms)
        coded = make_coder(atoms, Coding(method=method, sparsity=sparsity, nonnegative=nonnegative))(
            signals, known
        )
        assert not coded.status.any()
        for row, code in enumerate(coded.codes.toarray()):
            seen = atoms.astype(float) * (1 if known is None else known[row])
            assert np.count_nonzero(code) <= sparsity
            assert not (nonnegative and code.min() < 0)
            assert_allclose(code @ seen, refit(signals[row], seen, np.flatnonzero(code)) @ seen, atol=5e-3)


@pytest.mark.parametrize("method", ["forward", "omp", "threshold", "mp", "weak-mp"])
def test_a_bound_is_met_or_marked(tier, awkward, method):
    for seed in range(30):
        signals, atoms, known = awkward(seed)
        coded = make_coder(atoms, Coding(method=method, max_error=1.3))(signals, known)
        lengths = np.linalg.norm((signals - coded.codes @ atoms) * (1 if known is None else known), axis=1)
        assert ((lengths <= 1.3 + 1e-5) == (coded.status == Status.SOLVED)).all()


@pytest.mark.parametrize("seed", [245, 665, 779, 1391])
def test_a_running_error_that_drifts_below_the_bound_ends_no_pursuit(tier, awkward, seed):
    signals, atoms, _ = awkward(seed, 8)
    assert np.linalg.matrix_rank(atoms) == atoms.shape[1]
    assert encode(signals, atoms, max_error=0.002).missed_bound == 0
