"""Seeded mixes of odd shapes, degenerate values and options: each is refused by name or done soundly."""

import numpy as np
import pytest
from scipy import sparse

import sparsecli
from sparsecli.settings.coding import CODERS
from sparsecli.settings.factorization import FACTORIZERS
from sparsecli.settings.learning import LEARNERS
from sparsecli.settings.selection import SELECTORS

pytestmark = pytest.mark.filterwarnings("ignore::sparsecli.SparsecliWarning")

PREPARING = [{}, {}, {}, {"center": True}, {"normalize": "l2"}, {"log1p": True}]
# One of each list is drawn, and they are merged.
CHOICES = {
    "encode": [
        [{"method": name, **({"l1": 0.1} if "l1" in CODERS[name].takes else {})} for name in CODERS]
        + [{"average_sparsity": 1.5}, {"max_error": 0.1}, {"fused": 0.1}, {"groups": 1, "group_l1": 0.1}],
        [{}, {}, {}, {"nonnegative": True}, {"error_l1": 0.2}, {"l2": 0.1}],
    ],
    "learn_dict": [
        [{"method": name, "iterations": 3} for name in LEARNERS],
        [{"atoms": count} for count in (None, 1, 3, 17, 33)],
        [{}, {"sparsity": 1}, {"sparsity": 17}, {"l1": 0.1}, {"max_error": 0.1}],
        [{}, {}, {"nonnegative": True}, {"nonnegative_atoms": True}, {"batch_size": 3}],
    ],
    "select_dict": [
        [{"method": name} for name in SELECTORS] + [{"online": True}, {"average_sparsity": 1.5}],
        [{"atoms": count} for count in (None, 1, 3, 17, 33)],
        [{"ground_set": name} for name in ("dct", "dct+haar", "odct")],
        [{}, {"sparsity": 1}, {"sparsity": 17}, {"block_size": 3}, {"max_coherence": 0.5}, {"polish": False}],
    ],
    "factorize": [
        [{"method": name} for name in FACTORIZERS if name != "hoyer"]
        + [{"loss": "kl"}, {"l1": 0.1}, {"sparsity": 1}, {"whiten": True}, {"bound": "zero"}]
        + [{"atom_sparseness": 0.4}, {"code_sparseness": 0.4}],
        [{"rank": rank, "iterations": 8} for rank in (1, 2, 9, 17, 33, "1:3")],
        [{}, {}, {"restarts": 2}, {"memory": 0}],
    ],
}


def odd_matrix(random, count, width):
    plain = random.random((count, width))
    return [
        plain,
        plain * (random.random(plain.shape) < 0.1),
        random.poisson(0.5, plain.shape),
        random.random((count, 2)) @ random.random((2, width)),
        plain[random.integers(min(3, count), size=count)],
        plain * 10 ** random.uniform(-3, 3, (count, 1)),
        np.ones(plain.shape),
    ][random.integers(7)]


def odd_job(function, seed):
    random = np.random.default_rng(seed)
    count, width = random.choice([1, 2, 5, 17, 40, 130]), random.choice([1, 2, 3, 7, 16, 33, 70])
    signals, options = odd_matrix(random, count, width).astype(random.choice(["f4", "f8"])), {}
    for choices in [*CHOICES[function], PREPARING]:
        options |= random.choice(choices)
    if function == "encode":
        options["atoms"] = odd_matrix(random, random.choice([1, 3, 17, 65]), width)
    if seed % 4 == 1:
        signals[random.random(signals.shape) < 0.15], options["missing"] = np.nan, "nan"
    return [signals, signals, sparse.csr_array(signals), np.asfortranarray(signals)][seed % 4], options


def check(function, signals, options):
    """Whether it was done."""
    try:
        result = getattr(sparsecli, function)(signals, threads=1, **options)
    except sparsecli.SparsecliError:
        return False
    assert np.isfinite(result.atoms).all()
    assert np.isfinite(result.relative_error)
    if "codes" not in result:
        assert np.linalg.norm(result.atoms, axis=1) == pytest.approx(1, abs=1e-3)
    elif not {"missing", "center", "normalize", "log1p", "error_l1"} & set(options):
        values = (signals.toarray() if sparse.issparse(signals) else signals).astype(float)
        error = np.linalg.norm(values - result.codes.astype(float) @ result.atoms)
        assert result.relative_error == pytest.approx(error / (np.linalg.norm(values) or 1), 1e-3, 1e-3)
    return True


@pytest.mark.parametrize("function", CHOICES)
def test_odd_jobs(function):
    assert sum(check(function, *odd_job(function, seed)) for seed in range(120)) > 30


@pytest.mark.parametrize("model", [{"atom_sparseness": 0.4}, {"sparsity": 1}, {"l1": 0.1}])
def test_a_rank_of_more_vectors_than_the_features_fill(tier, model):
    signals = np.random.default_rng(0).random((40, 7), np.float32)
    assert check("factorize", signals, {"rank": 33, "iterations": 5, **model})
