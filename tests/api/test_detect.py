import numpy as np
import pytest
from scipy import sparse

from sparsecli import InputError, SparsecliWarning, UsageError, detect, learn_dict
from sparsecli.core.detection.detector import Detector


@pytest.fixture(params=["train", "dictionary"])
def detector(request):
    def detector(signals, normal, **options):
        if request.param == "train":
            return detect(signals, train=normal, false_alarms=0.05, iterations=1, **options)
        return detect(
            signals, learn_dict(normal, atoms=32, iterations=2, **options), false_alarms=0.05, **options
        )

    return detector


def factors(count, seed):
    """Twelve features that follow from two, and 50 rows at the end whose features do not agree."""
    random, mixing = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(2, 12))
    values = random.normal(size=(count, 2)) @ mixing + random.normal(0, 0.05, (count, 12))
    values[-50:] = random.permuted(values[-50:], axis=0)
    return values


@pytest.mark.parametrize(
    ("scales", "offsets"), [(1, 0), (np.logspace(-4, 4, 12), 0), (np.logspace(-4, 4, 12), 50), (1, 1000)]
)
def test_anomalies_are_flagged_and_false_alarms_are_as_asked_at_any_scales(detector, scales, offsets):
    normal, signals = ((factors(4050, seed) + offsets) * scales for seed in (0, 1))
    flags = detector(signals, normal[:-50]).flags
    assert flags[-50:].mean() >= 0.95
    assert 0.025 < flags[:-50].mean() < 0.08


def test_a_small_sample_is_not_scored_by_atoms_that_saw_it(detector):
    normal, signals = np.split(np.random.default_rng(0).normal(size=(2150, 30)), [150])
    assert 0.01 < detector(signals, normal).flags.mean() < 0.11


@pytest.mark.parametrize("value", [0, 0.1, 7e5])
def test_a_constant_feature_is_harmless_until_it_changes(detector, value):
    normal, signals = (np.insert(factors(1050, seed)[:-50], 3, value, axis=1).astype("f4") for seed in (0, 1))
    signals[:10, 3] += 0.05 * (value or 1)
    flags = detector(signals, normal).flags
    assert flags[:10].all()
    assert flags[10:].mean() < 0.12


def test_when_nothing_varies_any_change_is_flagged(detector):
    assert detector([[1.0, 2, 3], [1, 2, 4]], np.tile([1.0, 2, 3], (40, 1))).flags.tolist() == [False, True]


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_scores_depend_on_neither_units_nor_threads(detector, factor):
    normal, signals = factors(600, 0)[:-50].astype("f4"), factors(200, 1).astype("f4")
    scaled = detector(signals * factor, normal * factor, threads=3)
    assert np.allclose(scaled.scores, detector(signals, normal, threads=1).scores, rtol=1e-3)


def test_clicks_silence_and_a_loud_stretch_are_found_at_their_offsets(detector):
    random = np.random.default_rng(0)
    normal, sound = (np.sin(0.4 * np.arange(6400)) + random.normal(0, 0.01, 6400) for _ in range(2))
    sound[1000] += 0.08
    sound[3200:3232] = 0
    sound[4800:4832] = 2 * np.sin(0.4 * np.arange(32))
    result = detector(sound, normal, window=32)
    assert set(result.offsets[np.argsort(result.scores)[-3:]]) == {992, 3200, 4800}


def test_missing_values_are_no_anomaly(detector):
    normal, signals = factors(1050, 0)[:-50], factors(300, 1)
    for values in (normal, signals):
        values[np.arange(len(values)), np.arange(len(values)) % 12] = np.nan
    flags = detector(signals, normal, missing="nan").flags
    assert flags[:-50].mean() < 0.12 < 0.9 < flags[-50:].mean()


def test_sparse_signals_score_as_dense_ones(detector):
    normal = sparse.random_array((400, 20), density=0.1, rng=0, format="csr")
    assert np.allclose(detector(normal, normal).scores, detector(normal.toarray(), normal).scores)


def test_the_score_is_the_fourth_power_mean_of_the_residual():
    result = detect([[5.0, 2, 1, 0]], np.eye(4), sparsity=1, threshold=1)
    assert np.allclose(result.scores, ((16 + 1) / 4) ** 0.25)


def test_the_threshold_leaves_the_share_asked_for_and_warns_past_the_data():
    detector = Detector.stored(learn_dict(factors(50, 0), iterations=1)).calibrated(np.arange(1.0, 200))
    assert detector.threshold(0.01) == pytest.approx(198)
    with pytest.warns(SparsecliWarning, match="extrapolated"):
        assert detector.threshold(1e-4) > 199


def test_the_heat_map_peaks_on_the_flaw():
    stripes = np.sin(np.arange(48) + np.arange(40)[:, None] / 2)
    good, bad = stripes + np.random.default_rng(0).normal(0, 0.02, (2, 40, 48))
    bad[25, 10] += 1
    heat = detect(bad, train=good, patch_size=5, stride=1, iterations=1, false_alarms=0.1).heat_map
    assert (heat.shape, divmod(heat.argmax(), 48)) == ((40, 48), (25, 10))


def test_refusals():
    normal = factors(300, 0)
    dictionary = learn_dict(normal, iterations=1)
    for options, kind, message in [
        ({}, UsageError, "exactly one"),
        ({"dictionary": dictionary, "train": normal}, UsageError, "exactly one"),
        ({"dictionary": dictionary, "atoms": 5}, UsageError, "applies to --train"),
        ({"dictionary": dictionary, "center": True}, UsageError, "--center: the threshold"),
        ({"dictionary": dictionary, "sparsity": 7}, UsageError, "--sparsity: the threshold"),
        ({"dictionary": dictionary, "threshold": 1, "false_alarms": 0.1}, UsageError, "drop one"),
        ({"dictionary": dictionary.atoms}, InputError, "give --threshold"),
        ({"train": normal[:5]}, InputError, "too few"),
        ({"train": normal[:, :5]}, InputError, "has 12 features but"),
    ]:
        with pytest.raises(kind, match=message):
            detect(normal, **options)
