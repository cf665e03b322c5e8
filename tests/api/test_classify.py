import numpy as np
import pytest
from scipy import sparse

from sparsecli import InputError, SparsecliWarning, UsageError, classify

NAMES = np.array(["=wren", "élan", "7", "crow"])
both_methods = pytest.mark.parametrize("method", ["src", "crc"])


def birds(count, seed, width=60):
    """Each class fills a plane of its own."""
    planes, random = np.random.default_rng(99).normal(size=(4, 2, width)), np.random.default_rng(seed)
    numbers = np.arange(count) % 4
    signals = np.einsum("ij,ijk->ik", random.normal(size=(count, 2)), planes[numbers])
    return signals + random.normal(0, 0.01, signals.shape), NAMES[numbers]


@both_methods
@pytest.mark.parametrize("factor", [1e-9, 1, 1e9])
def test_labels_come_back_as_given(method, factor):
    (train, labels), (signals, truth) = birds(40, 0), birds(30, 1)
    result = classify((factor * signals).astype("f4"), train, labels, true_labels=truth, method=method)
    assert (result.labels.tolist(), result.accuracy) == (truth.tolist(), 1)


def test_src_residuals_are_those_of_the_soft_threshold_on_orthogonal_examples():
    result = classify([[0.8, 0.6, 0]], 5 * np.eye(3), [9, 4, 4], l1=0.1)
    assert (result["classes"].tolist(), result.labels.tolist()) == ([4, 9], [9])
    assert np.allclose(result.class_residuals, [[np.hypot(0.8, 0.1), np.hypot(0.1, 0.6)]])
    assert np.allclose(result.confidence, 1 - np.hypot(0.1, 0.6) / np.hypot(0.8, 0.1))


@pytest.mark.parametrize("count", [12, 80])
def test_crc_residuals_are_those_of_ridge_regression(count):
    (train, labels), (signals, _) = birds(count, 0), birds(1, 1)
    atoms, signal = train / np.linalg.norm(train, axis=1)[:, None], signals[0] / np.linalg.norm(signals)
    code = np.linalg.lstsq(np.vstack([atoms.T, 0.1 * np.eye(count)]), np.append(signal, np.zeros(count)))[0]
    parts = [code * (labels == name) for name in sorted(NAMES)]
    expected = [np.linalg.norm(signal - part @ atoms) / np.linalg.norm(part) ** 0.5 for part in parts]
    assert np.allclose(
        classify(sparse.csr_array(signals), train, labels, l2=0.01).class_residuals, [expected]
    )


@both_methods
def test_one_example_is_a_class_and_a_constant_feature_does_no_harm(method):
    train, labels = birds(20, 0)
    train = np.vstack([train, np.random.default_rng(5).normal(size=60)])
    train[:, 0], train[:, 1] = 0, 1
    result = classify(train[[20, 1]] + 0.01, train, [*labels, "lone"], method=method)
    assert result.labels.tolist() == ["lone", "élan"]


@both_methods
def test_an_unknown_class_is_rejected(method):
    (train, labels), (signals, truth) = birds(40, 0), birds(30, 1)
    result = classify(
        signals, train[labels != "crow"], labels[labels != "crow"], method=method, min_confidence=0.8
    )
    assert result.rejected.tolist() == (truth == "crow").tolist()


def test_the_error_term_sees_through_gross_errors():
    (train, labels), (signals, truth) = birds(24, 0), birds(40, 1)
    signals[:, :9] = np.random.default_rng(2).normal(0, 30, (40, 9))
    plain, robust = (
        classify(signals, train, labels, true_labels=truth, occlusion=on) for on in (False, True)
    )
    assert plain.accuracy < 0.8 < 0.95 <= robust.accuracy


def test_missing_features_are_left_out():
    (train, labels), (signals, truth) = birds(24, 0), birds(12, 1)
    signals[:, 20:] = np.nan
    result = classify(signals, train, labels, true_labels=truth, missing="nan")
    assert (result.accuracy, result.class_residuals.min(axis=1).max() < 0.3) == (1, True)


@both_methods
def test_a_blank_signal_has_no_confidence(method):
    with pytest.warns(SparsecliWarning, match="two classes equally"):
        assert classify(np.zeros(60), *birds(8, 0), method=method).confidence.tolist() == [0]


def test_refusals():
    train, labels = birds(8, 0)
    for changes, kind, message in [
        ({"labels": labels[:7]}, InputError, "8 signals but 7 labels"),
        ({"labels": labels.reshape(2, 4)}, InputError, "8 signals but 2x4 labels"),
        ({"true_labels": labels[:3]}, InputError, "8 signals but 3 labels"),
        ({"labels": [1] * 8}, InputError, "two classes or more"),
        ({"labels": [1, 2, np.nan] + [1] * 5}, InputError, "row 2 is missing"),
        ({"labels": ["a", None] + ["b"] * 6}, InputError, "row 1 is missing"),
        ({"train": train[:, :9]}, InputError, "60 features but train has 9"),
        ({"train": np.where(np.eye(8, 60), np.nan, train), "missing": "nan"}, InputError, "must be whole"),
        ({"method": "crc", "occlusion": True}, UsageError, "does not take --occlusion"),
        ({"sparsity": 2, "l1": 0.1}, UsageError, "--sparsity"),
    ]:
        with pytest.raises(kind, match=message):
            classify(train, **{"train": train, "labels": labels, **changes})
