"""What holds for every method."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from sparsecli import UsageError, decode, encode, factorize
from sparsecli.core.factorization import passes
from sparsecli.core.iteration import Journal, journaled_in
from sparsecli.core.parallel import Threads

MODELS = {
    "nmf": {},
    "l1": {"l1": 0.01},
    "sparsity": {"sparsity": 2},
    "multiplicative": {"method": "multiplicative"},
    "kl": {"loss": "kl"},
    "sparse atoms": {"atom_sparseness": 0.5},
    "sparse codes": {"code_sparseness": 0.4},
    "shift-invariant": {"method": "shift-invariant"},
    "zero bound": {"bound": "zero"},
    "affine": {"method": "affine"},
    "whitened": {"whiten": True},
}
WITHOUT_A_CODER = ("sparse codes",)

pytestmark = pytest.mark.parametrize("model", MODELS)


def fitted(signals, model, **options):
    return factorize(signals, **{"rank": 4, "iterations": 25, "threads": 1, **MODELS[model], **options})


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(passes, "MOST_ROWS", 35)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_result_says_what_it_holds(tier, mixtures, model, dtype):
    signals = mixtures(noise=0.02)[0].astype(dtype)
    signals.flags.writeable = False
    found = fitted(signals, model)
    assert found.atoms.dtype == found.codes.dtype == dtype
    assert found.codes.min() >= 0
    assert model in ("affine", "whitened") or found.atoms.min() >= 0
    assert (np.diff(found.history) <= 0).all()
    assert found.history[-1] < found.history[0]
    residuals = np.linalg.norm(signals - decode(found), axis=1)
    np.testing.assert_allclose(found.residual_norms, residuals, atol=1e-5)
    assert found.relative_error < (0.9 if model == "whitened" else 0.25)
    if model not in ("affine", "whitened"):  # whose history has a penalty in it
        assert 0.9 * found.history[-1] < found.objective <= found.history[-1] * (1 + 1e-3)
    if model not in WITHOUT_A_CODER:
        np.testing.assert_allclose(encode(signals, found).codes.toarray(), found.codes.toarray(), atol=1e-6)


def test_scale_and_storage_change_nothing(mixtures, model):
    signals = mixtures(noise=0.02)[0]
    wanted = fitted(signals, model)
    for scale, kind in ((1e-9, np.asarray), (1e9, np.asarray), (1, sparse.csr_array)):
        found = fitted(kind(signals * scale), model, **({"l1": 0.01 * scale} if model == "l1" else {}))
        of_atoms = scale if found.method in ("shift-invariant", "affine") else 1
        np.testing.assert_allclose(found.atoms / of_atoms, wanted.atoms, atol=1e-6)
        np.testing.assert_allclose(
            found.codes.toarray() * of_atoms / scale, wanted.codes.toarray(), atol=1e-6
        )


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_threads_and_memory_change_no_bit(mixtures, model, kind):
    signals = kind(mixtures(noise=0.02)[0].astype(np.float32))
    wanted = fitted(signals, model, iterations=6)
    for options in ({"threads": 3}, {"memory": 0}, {"memory": 1e-5, "threads": 2}):
        found = fitted(signals, model, iterations=6, **options)
        assert found.atoms.tobytes() == wanted.atoms.tobytes()
        assert found.codes.data.tobytes() == wanted.codes.data.tobytes()
        assert found.settings == wanted.settings


def test_a_run_resumes_from_a_copy_of_its_state(mixtures, model):
    class Tape(Journal):
        saved = None

        def begin(self):
            return self.saved and pickle.loads(self.saved)

        def keep(self, outcome, is_last_chance):
            if len(outcome.history) == 3:
                state = {name: np.array(values) for name, values in outcome.state.items()}
                self.saved = pickle.dumps(type(outcome)(state, outcome.history))

    signals = mixtures(noise=0.02)[0]
    with journaled_in(tape := Tape()):
        unbroken, resumed = (fitted(signals, model, iterations=12) for _ in range(2))
    assert tape.saved
    assert resumed.atoms.tobytes() == unbroken.atoms.tobytes()
    assert resumed.codes.data.tobytes() == unbroken.codes.data.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_awkward_matrices_have_finite_factors(mixtures, model, dtype):
    uneven = mixtures(20, 5, 3, noise=0.02)[0] * np.geomspace(1, 1e4, 5)
    uneven[3], uneven[:, 2] = 0, 0
    lone = np.zeros((6, 5))
    lone[2, 1] = 3
    for signals in (uneven, lone, sparse.csr_array(lone), *[np.ones((6, 5))] * (model != "whitened")):
        found = fitted(signals.astype(dtype), model, rank=5, iterations=15)
        assert found.atoms.shape == (5, 5)
        assert found.codes.shape == (signals.shape[0], 5)
        assert all(np.isfinite(each).all() for each in (found.atoms, found.codes.data, found.history))
        assert found.atoms.any(axis=1).all() or found.method in ("shift-invariant", "affine")


@pytest.mark.usefixtures("small_blocks")
def test_missing_entries_are_predicted(mixtures, model):
    if model == "whitened":
        with pytest.raises(UsageError, match="needs every entry"):
            fitted(np.eye(5), model, missing="nan")
        return
    signals = mixtures()[0]
    missing = np.random.default_rng(1).random(signals.shape) < 0.3
    missing[:40] = False  # a block with none
    found = fitted(np.where(missing, np.nan, signals), model, missing="nan", iterations=60)
    error = np.linalg.norm((decode(found) - signals)[missing]) / np.linalg.norm(signals[missing])
    assert error < (0.25 if "spars" in model or model == "l1" else 0.05)
    assert (np.diff(found.history) <= 0).all()


@pytest.mark.usefixtures("small_blocks")
def test_blocks_can_travel_to_another_process(mixtures, model, monkeypatch):
    def travelled(value):
        return pickle.loads(pickle.dumps(value))

    def map_copies(self, function, items, pinned=False):
        function = travelled(function)
        return (travelled(function(travelled(item))) for item in items)

    signals = mixtures(noise=0.02)[0]
    wanted = fitted(signals, model, iterations=3)
    monkeypatch.setattr(Threads, "map", map_copies)
    found = fitted(signals, model, iterations=3)
    assert found.atoms.tobytes() == wanted.atoms.tobytes()
    assert found.codes.data.tobytes() == wanted.codes.data.tobytes()
