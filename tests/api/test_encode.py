import numpy as np
import pytest

import sparsecli


def test_whitened_factors_code_their_own_signals_alike(tmp_path):
    signals = np.random.default_rng(0).standard_normal((80, 5)) * [1, 30, 0.1, 5, 1]
    factors = sparsecli.factorize(signals, rank=3, whiten=True)
    sparsecli.write_result(tmp_path / "factors.h5", factors)
    again = sparsecli.encode(signals, sparsecli.read_result(tmp_path / "factors.h5"))
    for result in (again, sparsecli.encode(signals, again)):
        np.testing.assert_allclose(result.codes.toarray(), factors.codes.toarray(), atol=1e-9)
    plain = sparsecli.encode(signals, factors, method="simplex")
    assert abs(plain.codes - factors.codes).max() > 0.1
    with pytest.raises(sparsecli.UsageError, match="mixes the features"):
        sparsecli.encode(signals, factors, missing="nan")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tied_greedy_gains_give_one_support_at_every_scale(tier, dtype):
    signals = np.random.default_rng(0).integers(0, 256, (50, 16))
    right = sparsecli.encode(signals.astype(float), "dct+haar").codes.indices
    for factor in (1e-9, 1, 1e9):
        found = sparsecli.encode((signals * factor).astype(dtype), "dct+haar").codes.indices
        np.testing.assert_array_equal(found, right)
