"""The hard cases and the dull invariants, over the whole name table."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsecli import decode, encode
from sparsecli.core import parallel
from sparsecli.core.coding.coder import Status, make_coder
from sparsecli.errors import InputError, SparsecliWarning, UsageError
from sparsecli.settings.coding import CODERS, Coding

pytestmark = pytest.mark.filterwarnings("ignore:.*missed --max-error")


def taking(*names):
    return [name for name, method in CODERS.items() if set(names) <= set(method.takes)]


def options(method, scale=1.0):
    takes = CODERS[method].takes
    usual = {"l1": 0.05 * scale} if "l1" in takes else {"sparsity": 3} if "sparsity" in takes else {}
    return {"method": method, **usual}


def code(signals, atoms, dtype=np.float64, **options):
    return encode(np.array(signals, dtype, ndmin=2), np.array(atoms, dtype), **options).codes.toarray()


every = pytest.mark.parametrize("method", CODERS)
lassos = pytest.mark.parametrize("method", taking("l1"))
precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture
def problem():
    """Not negative, so that every coder can take it."""
    random = np.random.default_rng(0)
    atoms = random.random((14, 10)) ** 4
    codes = random.random((6, 14)) * (random.random((6, 14)) < 0.3)
    return codes @ atoms + 0.05 * random.random((6, 10)), atoms


@lassos
@precisions
@pytest.mark.parametrize(
    ("atoms", "signal", "settings", "right"),
    [
        (np.eye(4), (3, 3, 0, 0), {"l1": 1}, (2, 2, 0, 0)),
        ([(2, 0), (0, 1)], (3, 3), {"l1": 1}, (1.25, 2)),
        (
            [(1, 0, 0), (0, 1, 0), (2 / 3, 2 / 3, 1 / 3)],
            (3, 3, -1),
            {"l1": 0.1, "nonnegative": True},
            (2.9, 2.9, 0),
        ),
    ],
)
def test_known_lassos(tier, method, dtype, atoms, signal, settings, right):
    assert_allclose(code(signal, atoms, dtype, method=method, **settings)[0], right, rtol=1e-4)


@pytest.mark.parametrize("method", taking("sparsity"))
def test_greedy_coders_compare_directions(tier, method):
    assert_allclose(code((1, 3), [(10, 0), (0, 1)], method=method, sparsity=1)[0], (0, 3))


@pytest.mark.parametrize("method", taking("max_error"))
@precisions
def test_the_bound_is_a_norm(tier, method, dtype):
    codes = code((3, 0.5, 0), np.eye(3), dtype, method=method, max_error=0.4)
    assert np.count_nonzero(codes) == 2
    assert np.linalg.norm(codes - (3, 0.5, 0)) <= 0.4


@pytest.mark.parametrize("method", [*taking("max_error"), "bregman", "palm", "dalm"])
def test_a_bound_out_of_reach_is_reported(tier, method):
    bound = {"max_error": 0.5} if method in taking("max_error") else {}
    with pytest.warns(SparsecliWarning, match="1 of 1 signals missed"):
        result = encode([[1.0, 2, 2]], np.eye(3)[:2], method=method, **bound)
    assert_allclose(result.codes.toarray(), [[1, 2]])
    assert (result.missed_bound, list(result.status)) == (1, [Status.MISSED_BOUND])


@pytest.mark.parametrize("method", [name for name in CODERS if name not in ("simplex", "kl")])
@precisions
def test_repeated_and_zero_atoms_and_a_zero_signal(tier, method, dtype):
    atom = np.array([0.6, 0.8, 0])
    atoms, settings = np.array([atom, atom, -atom, 0 * atom]), options(method)
    codes = code([2 * atom, 0 * atom], atoms, dtype, **settings)
    weight = 2 - settings.get("l1", 0)
    assert_allclose(codes[0] @ atoms, weight * atom, atol=2e-5)
    assert np.abs(codes[0]).sum() == pytest.approx(weight, abs=2e-5)
    assert not codes[1].any()


@pytest.mark.parametrize("method", [name for name in CODERS if name != "simplex"])
def test_a_signal_whose_squares_vanish_is_coded_like_any_other(problem, method):
    signals, atoms = problem
    chosen = options(method) | ({"normalize": "l2"} if method in taking("l1") else {})
    usual, faint = decode(encode(signals[0] * [[1], [1e-200]], atoms, **chosen))
    assert usual.any()
    assert_allclose(faint * 1e200, usual, atol=1e-5)


@every
@precisions
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scaling_the_signals_scales_the_codes(problem, method, dtype, scale):
    signals, atoms = problem
    usual = code(signals, atoms, dtype, **options(method))
    if method == "simplex":  # its codes sum to one, whatever the signals are
        scaled = code(signals * scale, atoms * scale, dtype, **options(method))
    else:
        scaled = code(signals * scale, atoms, dtype, **options(method, scale)) / scale
    assert_allclose(scaled, usual, atol=2e-3)
    assert_array_equal(scaled != 0, usual != 0)


@pytest.mark.parametrize("method", taking("max_error"))
def test_scaling_the_bound_keeps_the_supports(problem, method):
    signals, atoms = problem
    usual, small = (code(signals * scale, atoms, method=method, max_error=0.1 * scale) for scale in (1, 1e-9))
    assert_array_equal(small != 0, usual != 0)


@every
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_scaling_the_atoms_too_keeps_the_codes(problem, method, scale):
    signals, atoms = problem
    scaled = code(signals * scale, atoms * scale, np.float32, **options(method, scale**2))
    assert_allclose(scaled, code(signals, atoms, np.float32, **options(method)), atol=2e-3)


@every
@precisions
def test_results_are_well_formed_and_inputs_untouched(tier, problem, method, dtype):
    signals, atoms = (values.astype(dtype) for values in problem)
    signals.flags.writeable = atoms.flags.writeable = False
    result = encode(signals, atoms, **options(method))
    result.codes.check_format(full_check=True)
    assert result.codes.has_canonical_format
    assert result.codes.data.all()
    assert result.codes.dtype == result.residual_norms.dtype == dtype
    assert_allclose(result.residual_norms, np.linalg.norm(signals - result.codes @ atoms, axis=1), atol=1e-5)
    assert result.unconverged == 0


@every
def test_storage_does_not_matter(problem, method):
    signals, atoms = np.rint(problem[0] * 40), problem[1]
    settings = options(method, 40)
    right = encode(signals, atoms, **settings).codes.toarray()
    for stored in (
        signals.astype(np.uint8),
        signals.astype(">f4"),
        sparse.csr_array(signals),
        signals.T.copy().T,
    ):
        assert_allclose(encode(stored, atoms, **settings).codes.toarray(), right, atol=2e-3 * right.max())


@every
def test_threads_do_not_matter(problem, method, monkeypatch):
    monkeypatch.setattr(parallel, "BLOCK_VALUES", 20)
    one, many = (code(*problem, np.float32, threads=threads, **options(method)) for threads in (1, 3))
    assert_array_equal(one, many)


@every
def test_a_pickled_coder_is_the_same(problem, method):
    signals, atoms = problem
    coder = make_coder(atoms, Coding(**options(method)))
    assert_array_equal(
        pickle.loads(pickle.dumps(coder))(signals).codes.toarray(), coder(signals).codes.toarray()
    )


@every
def test_missing_features_are_left_out(tier, problem, method):
    signals, atoms = problem
    known = np.random.default_rng(1).random(signals.shape) < 0.75
    known[0], known[1] = True, False
    masked = encode(np.where(known, signals, np.nan), atoms, missing="nan", **options(method))
    codes = masked.codes.toarray()
    assert method == "simplex" or not codes[1].any()
    assert_allclose(
        masked.residual_norms, np.linalg.norm((signals - codes @ atoms) * known, axis=1), atol=1e-9
    )
    for row in (0, 2, 3):
        seen = atoms[:, known[row]]
        alone = code(signals[row, known[row]], seen, **options(method))[0]
        assert_allclose(codes[row] @ seen, alone @ seen, atol=1e-3)


@every
def test_bad_input_is_refused(problem, method):
    signals, atoms = problem
    with pytest.raises(InputError, match=r"14 features.*10.*transpose"):
        encode(signals, atoms.T, **options(method))
    signals[4, 7] = np.nan
    with pytest.raises(InputError, match=r"row 4.*column 7"):
        encode(signals, atoms, **options(method))


@pytest.mark.parametrize("method", taking("sparsity"))
def test_more_sparsity_than_atoms_is_refused(problem, method):
    with pytest.raises(UsageError, match="15 is more than the 14 atoms"):
        encode(*problem, method=method, sparsity=15)


@pytest.mark.parametrize("method", taking("iterations"))
def test_signals_that_do_not_converge_are_counted(run, planted, method):
    signals, atoms, _ = planted(count=6, width=40, atoms=200, noise=0.3)
    np.save("signals.npy", signals)
    np.save("atoms.npy", atoms)
    flags = [word for name, value in options(method, 0.01).items() for word in (f"--{name}", value)]
    ran = run(
        "encode", "signals.npy", "-d", "atoms.npy", "-o", "codes.h5", "--iterations", 1, "--json", *flags
    )
    assert ran.json["unconverged"] > 0
    assert f"{ran.json['unconverged']} of 6 signals did not converge" in ran.err
